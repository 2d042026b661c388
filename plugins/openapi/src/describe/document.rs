//! A document's version, its references and its operations.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::Reason;

const METHODS: [&str; 9] = ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];
const MAX_REFERENCE_CHAIN: usize = 32;

#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub root: &'a Value,
    pub version: Version,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Version {
    Swagger,
    OpenApi30,
    /// 3.1 and 3.2, whose schemas are JSON Schema.
    OpenApi31,
}

pub struct Operation<'a> {
    /// In upper case.
    pub method: String,
    pub path: &'a str,
    /// The path's entry, with what its operations share.
    pub item: &'a Value,
    pub own: &'a Value,
}

impl<'a> Document<'a> {
    pub fn new(root: &'a Value) -> Result<Self, Reason> {
        // In YAML, a version without quotes is a number.
        let written = ["openapi", "swagger"].into_iter().find_map(|key| root.get(key));
        let written = written.ok_or("it is no OpenAPI document: it has neither `openapi` nor `swagger` at its top")?;
        let written = written.as_str().map_or_else(|| written.to_string(), |text| text.trim().to_owned());
        let version = match Vec::from_iter(written.split('.')).as_slice() {
            ["2"] | ["2", "0", ..] => Version::Swagger,
            ["3"] | ["3", "0", ..] => Version::OpenApi30,
            ["3", "1" | "2", ..] => Version::OpenApi31,
            _ => return Err(format!("its version is {}; 2.0, 3.0, 3.1 and 3.2 can be read", shortened(&written, 40))),
        };
        Ok(Self { root, version })
    }

    /// What a reference points to. Only the document's own parts can be reached.
    pub fn target(self, reference: &str) -> Result<&'a Value, Reason> {
        let shown = || shortened(reference, 200);
        let pointer = reference.trim().strip_prefix('#').ok_or_else(|| {
            format!("its `$ref` to {} is outside the document, and is never fetched. Bundle it in", shown())
        })?;
        // Some generators leave a `%` in a name unescaped.
        let found =
            self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy()).or_else(|| self.root.pointer(pointer));
        found.ok_or_else(|| format!("its `$ref` to {} points at nothing", shown()))
    }

    /// The value itself, or what its chain of references ends in.
    pub fn resolve(self, mut value: &'a Value) -> Result<&'a Value, Reason> {
        for _ in 0..MAX_REFERENCE_CHAIN {
            let Some(reference) = value["$ref"].as_str() else { return Ok(value) };
            value = self.target(reference)?;
        }
        Err("its `$ref`s go in a circle".to_owned())
    }

    /// The operations, and each path that cannot be read, with the reason.
    pub fn operations(self) -> (Vec<Operation<'a>>, Vec<(&'a str, Reason)>) {
        let (mut operations, mut unreadable) = (Vec::new(), Vec::new());
        for (path, item) in entries(&self.root["paths"]).filter(|(path, _)| !path.starts_with("x-")) {
            match self.resolve(item) {
                Ok(item) => {
                    let usual =
                        entries(item).filter(|(key, _)| METHODS.iter().any(|method| key.eq_ignore_ascii_case(method)));
                    let all = usual.chain(entries(&item["additionalOperations"]));
                    operations.extend(all.map(|(method, own)| Operation {
                        method: method.to_ascii_uppercase(),
                        path,
                        item,
                        own,
                    }));
                }
                Err(reason) => unreadable.push((path, reason)),
            }
        }
        (operations, unreadable)
    }
}

/// An object's entries. Any other value has none.
pub fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

/// A list's items. Any other value has none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string's text, trimmed. Any other value has none.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default().trim()
}

/// Some generators put their booleans in quotes.
pub fn is_true(value: &Value) -> bool {
    *value == true || text(value).eq_ignore_ascii_case("true")
}

pub fn shortened(text: &str, most_bytes: usize) -> String {
    match text.len() > most_bytes {
        true => format!("{}…", &text[..text.floor_char_boundary(most_bytes)]),
        false => text.to_owned(),
    }
}
