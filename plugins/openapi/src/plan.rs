//! All that a call needs to know about its operation.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {
    pub method: String,
    /// The origin and the path that goes before every operation's, with no last `/`.
    pub server: String,
    /// Starts with `/`, and has a `{name}` for each of the path's parameters.
    pub path: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<Parameter>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Body>,
    /// The media type to ask for first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accept: Option<String>,
    /// The headers that the document promises in a reply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reply_headers: Vec<String>,
}

/// One value of a request: a parameter, or a field of the body.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameter {
    /// Its name in the request.
    pub name: String,
    /// The name of the tool's argument, if that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub argument: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub place: Place,
    #[serde(skip_serializing_if = "is_default")]
    pub style: Style,
    /// Whether each item of a list or an object is written by itself.
    #[serde(skip_serializing_if = "is_default")]
    pub explode: bool,
    /// In a path, whether `/` may stay. In a query, whether the reserved characters that separate nothing may.
    #[serde(skip_serializing_if = "is_default")]
    pub keeps_reserved: bool,
    /// Whether it is a field of a PATCH that the document lets nobody clear. A null for it is left out, with a note.
    #[serde(skip_serializing_if = "is_default")]
    pub is_never_null: bool,
    /// The media type of its part in a multipart body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    #[default]
    Body,
    Path,
    Query,
    /// The whole query, from one value.
    QueryString,
    Header,
    Cookie,
}

/// OpenAPI's ways to write a value.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Style {
    #[default]
    Form,
    Simple,
    Label,
    Matrix,
    SpaceDelimited,
    PipeDelimited,
    /// Swagger's `tsv`.
    TabDelimited,
    DeepObject,
    /// As `Form`, for a cookie whose value is not percent-encoded.
    Cookie,
    /// As JSON text.
    Json,
    /// As a file in a multipart body.
    File,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Body {
    pub media_type: String,
    pub format: BodyFormat,
    /// The argument that is the whole body. Without one, the body is made of the parameters whose place it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub argument: Option<String>,
    /// Whether it is sent even with no field in it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub required: bool,
}

/// In the order in which they are preferred, where an operation takes several.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BodyFormat {
    Json,
    Form,
    Multipart,
    Text,
    Binary,
}

impl Parameter {
    pub fn argument(&self) -> &str {
        self.argument.as_deref().unwrap_or(&self.name)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
