//! The URI templates of resources.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

/// The part of RFC 6570 that can be read backwards: `{name}` is one segment and `{+name}` several.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UriTemplate {
    start: String,
    variables: Vec<Variable>,
    /// An upstream server's own text, if it uses more of the RFC than that.
    written: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Variable {
    name: String,
    spans_segments: bool,
    followed_by: String,
}

impl UriTemplate {
    /// A template that an upstream server lists. The server reads its variables, so where the host cannot, any URI fits
    /// that starts as the template does.
    pub fn of_server(text: &str) -> Result<Self> {
        text.parse().or_else(|error| {
            let start = text.split('{').next().filter(|start| start.contains(':')).ok_or(error)?.to_owned();
            let rest = Variable { name: "rest".to_owned(), spans_segments: true, followed_by: String::new() };
            Ok(Self { start, variables: vec![rest], written: Some(text.to_owned()) })
        })
    }

    /// The variables' decoded values, if the URI fits. Each but the last ends where the text after it first appears.
    pub fn read(&self, uri: &str) -> Option<Map<String, Value>> {
        let mut rest = uri.strip_prefix(&self.start)?;
        let mut values = Map::new();
        for (index, variable) in self.variables.iter().enumerate() {
            let value;
            (value, rest) = match index + 1 == self.variables.len() {
                true => (rest.strip_suffix(&variable.followed_by)?, ""),
                false => rest.split_once(&variable.followed_by)?,
            };
            if value.is_empty() || !variable.spans_segments && value.contains(['/', '?', '#']) {
                return None;
            }
            values.insert(variable.name.clone(), percent_decode_str(value).decode_utf8().ok()?.into());
        }
        rest.is_empty().then_some(values)
    }
}

impl FromStr for UriTemplate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wrong = || format!("{text:?} is no URI template: use `{{name}}` and `{{+name}}`, with text between them");
        let mut parts = text.split('{');
        let mut template =
            Self { start: parts.next().unwrap_or_default().to_owned(), variables: Vec::new(), written: None };
        for part in parts {
            let (expression, followed_by) = part.split_once('}').with_context(wrong)?;
            let name = expression.strip_prefix('+').unwrap_or(expression);
            let is_name =
                !name.is_empty() && name.chars().all(|character| character.is_alphanumeric() || character == '_');
            ensure!(is_name && template.variables.last().is_none_or(|last| !last.followed_by.is_empty()), wrong());
            let (spans_segments, followed_by) = (name != expression, followed_by.to_owned());
            template.variables.push(Variable { name: name.to_owned(), spans_segments, followed_by });
        }
        Ok(template)
    }
}

impl fmt::Display for UriTemplate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(written) = &self.written {
            return formatter.write_str(written);
        }
        formatter.write_str(&self.start)?;
        self.variables.iter().try_for_each(|Variable { name, spans_segments, followed_by }| {
            write!(formatter, "{{{}{name}}}{followed_by}", if *spans_segments { "+" } else { "" })
        })
    }
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use serde_json::json;

    use super::*;

    #[test]
    fn any_encoded_values_read_back() {
        let text = "notes://{user}/files/{+path}.md";
        let template: UriTemplate = text.parse().unwrap();
        assert_eq!(template.to_string(), text);
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..1000 {
            let mut value = || (0..random.usize(1..6)).map(|_| random.char(' '..'\u{300}')).collect::<String>();
            let (user, file) = (value(), value());
            let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
            let values = template.read(&format!("notes://{}/files/a/{}.md", encode(&user), encode(&file)));
            assert_eq!(json!(values), json!({ "user": user, "path": format!("a/{file}") }));
        }
    }

    #[test]
    fn a_servers_template_that_cannot_be_read_backwards_goes_by_its_start() {
        let text = "repo://{owner}/contents{/path*}{?ref}";
        let template = UriTemplate::of_server(text).unwrap();
        assert_eq!(template.to_string(), text);
        assert!(template.read("repo://a/contents/b/c?ref=d").is_some() && template.read("file://a").is_none());
        assert!(UriTemplate::of_server("{/path*}").is_err());
    }

    #[test]
    fn what_does_not_fit_is_refused() {
        let template: UriTemplate = "notes://{id}/data".parse().unwrap();
        for uri in ["notes://a/b/data", "notes:///data", "notes://a/data/more", "other://a/data"] {
            assert_eq!(template.read(uri), None, "{uri}");
        }
        for text in ["a://{x", "a://{x}{y}", "a://{?query}", "a://{}"] {
            assert!(text.parse::<UriTemplate>().is_err(), "{text}");
        }
    }
}
