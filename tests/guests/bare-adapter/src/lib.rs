//! An adapter on the WIT alone, so that the component is tiny. Its page is whatever its platform sends.
#![allow(unsafe_code, reason = "the generated bindings")]

use exports::mortise::plugin::{adapter, manifest};
use mortise::plugin::types::Failure;
use mortise::plugin::{context, http};

wit_bindgen::generate!({ path: "../../../wit", world: "adapter-plugin" });
export!(Plugin);

struct Plugin;

impl manifest::Guest for Plugin {
    fn describe() -> String {
        include_str!("manifest.json").into()
    }
}

impl adapter::Guest for Plugin {
    fn fetch(_dataset: String, _query: String, _cursor: Option<String>) -> Result<String, Failure> {
        let (method, url) = ("POST".into(), "https://platform.example/totals".into());
        let reply = http::send(&http::Request { method, url, headers: Vec::new(), body: context::settings()?.into() })?;
        Ok(String::from_utf8(reply.body).unwrap_or_default())
    }
}
