//! MCP's own result shapes, for results that are not one JSON value, such as images or a prompt's messages.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;
use serde_json::{Value, json};

/// One piece of a tool's result or of a prompt's message.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Block(Value);

impl Block {
    /// Plain text.
    pub fn text(text: impl Into<String>) -> Self {
        Self(json!({ "type": "text", "text": text.into() }))
    }

    /// A remark about the other blocks, such as that one was cut. A model reads it as text, and `mortise call` prints it on
    /// stderr, apart from the data.
    pub fn note(text: impl Into<String>) -> Self {
        Self(json!({ "type": "text", "text": text.into(), "_meta": { "mortise/note": true } }))
    }

    /// An image file's bytes.
    pub fn image(bytes: &[u8], mime_type: &str) -> Self {
        Self(json!({ "type": "image", "data": BASE64_STANDARD.encode(bytes), "mimeType": mime_type }))
    }

    /// An audio file's bytes.
    pub fn audio(bytes: &[u8], mime_type: &str) -> Self {
        Self(json!({ "type": "audio", "data": BASE64_STANDARD.encode(bytes), "mimeType": mime_type }))
    }

    /// A resource, embedded whole.
    pub fn resource(contents: ResourceContents) -> Self {
        Self(json!({ "type": "resource", "resource": contents.0 }))
    }

    /// A resource that the client may read.
    pub fn link(uri: &str, name: &str) -> Self {
        Self(json!({ "type": "resource_link", "uri": uri, "name": name }))
    }

    /// Sets MCP's `annotations`, such as `audience` and `priority`.
    pub fn annotated(mut self, annotations: Value) -> Self {
        self.0["annotations"] = annotations;
        self
    }
}

/// A tool's result, block by block. It has no `structuredContent` unless you add it.
#[derive(Debug, Clone, PartialEq)]
pub struct Content(Value);

impl Content {
    /// A result with these blocks, in order.
    pub fn new(blocks: impl IntoIterator<Item = Block>) -> Self {
        Self(json!({ "content": Vec::from_iter(blocks) }))
    }

    /// A result with exactly one text block.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new([Block::text(text)])
    }

    /// Adds `structuredContent`.
    pub fn structured(mut self, value: Value) -> Self {
        self.0["structuredContent"] = value;
        self
    }

    /// The result as the client gets it.
    pub fn into_json(self) -> Value {
        self.0
    }
}

/// A prompt's messages.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Messages(Vec<Value>);

impl Messages {
    /// Adds a message from the user.
    pub fn user(self, block: Block) -> Self {
        self.push("user", block)
    }

    /// Adds a message from the assistant.
    pub fn assistant(self, block: Block) -> Self {
        self.push("assistant", block)
    }

    /// The result as the client gets it.
    pub fn into_json(self) -> Value {
        json!({ "messages": self.0 })
    }

    fn push(mut self, role: &str, block: Block) -> Self {
        self.0.push(json!({ "role": role, "content": block }));
        self
    }
}

/// What a resource holds.
#[derive(Debug, Clone, PartialEq)]
pub struct ResourceContents(Value);

impl ResourceContents {
    /// A resource that holds text.
    pub fn text(uri: &str, mime_type: &str, text: impl Into<String>) -> Self {
        Self(json!({ "uri": uri, "mimeType": mime_type, "text": text.into() }))
    }

    /// A resource that holds bytes.
    pub fn blob(uri: &str, mime_type: &str, bytes: &[u8]) -> Self {
        Self(json!({ "uri": uri, "mimeType": mime_type, "blob": BASE64_STANDARD.encode(bytes) }))
    }

    /// The result as the client gets it.
    pub fn into_json(self) -> Value {
        json!({ "contents": [self.0] })
    }
}
