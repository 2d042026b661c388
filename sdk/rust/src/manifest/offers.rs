use schemars::JsonSchema;
use serde_json::{Value, json};

use super::{Report, builder, push};
use crate::{Output, Result, schema};

builder! {
    /// The options of `#[tool(...)]`: `title = "Weather"` calls [`Tool::title`], and `read_only` calls [`Tool::read_only`].
    Tool
}

impl Tool {
    #[doc(hidden)]
    pub fn of<A: JsonSchema, O: Output>(name: &str, description: &str, _: fn(A) -> Result<O>) -> Self {
        let tool = Self(json!({ "name": name, "description": description, "inputSchema": schema::of_input::<A>() }));
        O::schema().into_iter().fold(tool, |tool, schema| tool.set("outputSchema", schema))
    }

    /// A tool that no function declares, for a [driver](crate::driver).
    pub fn new(name: &str, description: &str, input_schema: Value) -> Self {
        Self(json!({ "name": name, "description": description })).input_schema(input_schema)
    }

    /// The name that clients show to people.
    pub fn title(self, title: &str) -> Self {
        self.set("title", title)
    }

    /// Adds something that a grant file can choose the tool by: `label("tag", "billing")` for `only = ["tag:billing"]`.
    pub fn label(mut self, kind: &str, value: &str) -> Self {
        push(&mut self.0, "labels", format!("{kind}:{value}"));
        self
    }

    /// Tells clients that the tool changes nothing.
    pub fn read_only(self) -> Self {
        self.hint("readOnlyHint", true)
    }

    /// Tells clients outright that the tool changes something.
    pub fn writes(self) -> Self {
        self.hint("readOnlyHint", false)
    }

    /// Tells clients whether the tool may delete or overwrite. Without this hint, clients assume that it may.
    pub fn destructive(self, destructive: bool) -> Self {
        self.hint("destructiveHint", destructive)
    }

    /// Tells clients that a repeated call changes nothing more.
    pub fn idempotent(self) -> Self {
        self.hint("idempotentHint", true)
    }

    /// Tells clients whether the tool reaches outside systems. Without this hint, clients assume that it does.
    pub fn open_world(self, open: bool) -> Self {
        self.hint("openWorldHint", open)
    }

    /// Makes the tool a cached report over an adapter's datasets.
    pub fn report(self, report: Report) -> Self {
        self.set("report", report.0)
    }

    /// Replaces the schema that the parameters give.
    pub fn input_schema(self, schema: Value) -> Self {
        self.set("inputSchema", schema)
    }

    /// Replaces the schema that the return type gives.
    pub fn output_schema(self, schema: Value) -> Self {
        self.set("outputSchema", schema)
    }

    /// Has the host list only this many levels of the output schema's fields, which saves a model's tokens. It still
    /// checks each result against the whole schema.
    pub fn listed_output_levels(self, levels: u8) -> Self {
        self.set("listedOutputLevels", levels)
    }

    /// Has clients show a view beside the result. `uri` is that of one of the plugin's `ui://` resources.
    pub fn view(mut self, uri: &str) -> Self {
        self.0["_meta"]["ui"]["resourceUri"] = uri.into();
        self
    }

    /// Keeps the tool from models, for the plugin's views to call.
    pub fn view_only(mut self) -> Self {
        self.0["_meta"]["ui"]["visibility"] = json!(["app"]);
        self
    }

    /// Has the host send the schemas as written, without its repairs for clients that reject some schema keywords.
    pub fn verbatim_schemas(self) -> Self {
        self.set("verbatimSchemas", true)
    }

    /// MCP's `icons`.
    pub fn icons(self, icons: Value) -> Self {
        self.set("icons", icons)
    }

    /// Adds to MCP's `_meta`.
    pub fn meta(mut self, meta: Value) -> Self {
        meta.as_object().into_iter().flatten().for_each(|(key, value)| self.0["_meta"][key] = value.clone());
        self
    }

    fn hint(mut self, name: &str, value: bool) -> Self {
        self.0["annotations"][name] = value.into();
        self
    }
}

builder! {
    /// The options of `#[prompt(...)]`.
    Prompt
}

impl Prompt {
    #[doc(hidden)]
    pub fn of<A: JsonSchema, O: Output>(name: &str, description: &str, _: fn(A) -> Result<O>) -> Self {
        let schema = schema::of_input::<A>();
        let arguments = schema["properties"].as_object().into_iter().flatten().map(|(name, property)| {
            let required = schema["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name));
            json!({ "name": name, "description": property["description"], "required": required })
        });
        Self(json!({ "name": name, "description": description, "arguments": Vec::from_iter(arguments) }))
    }

    /// The name that clients show to people.
    pub fn title(self, title: &str) -> Self {
        self.set("title", title)
    }
}

builder! {
    /// The options of `#[resource(...)]`. `uri` is required.
    Resource
}

impl Resource {
    #[doc(hidden)]
    pub fn of<A, O: Output>(name: &str, description: &str, _: fn(A) -> Result<O>) -> Self {
        Self(json!({ "name": name, "description": description }))
    }

    /// The URI, or a template in which `{name}` stands for one segment and `{+name}` for several.
    pub fn uri(self, uri: &str) -> Self {
        self.set(if uri.contains('{') { "uriTemplate" } else { "uri" }, uri)
    }

    /// The name that clients show to people.
    pub fn title(self, title: &str) -> Self {
        self.set("title", title)
    }

    /// The resource's media type, such as `text/markdown`.
    pub fn mime_type(self, mime_type: &str) -> Self {
        self.set("mimeType", mime_type)
    }

    /// For a view, whose URI starts with `ui://`: what it needs of the client, as `_meta.ui` of MCP Apps has it, such as
    /// `json!({"csp": {"resourceDomains": ["https://tiles.example.com"]}})`. The operator must grant those origins.
    pub fn ui(self, ui: Value) -> Self {
        self.set("_meta", json!({ "ui": ui }))
    }
}
