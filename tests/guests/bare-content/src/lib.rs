//! A prompt, a resource and their completions on the WIT alone, so that the component is tiny.
#![allow(unsafe_code, reason = "the generated bindings")]

use exports::mortise::plugin::{completions, manifest, prompts, resources};
use mortise::plugin::types::{Failure, Reply};

wit_bindgen::generate!({
    path: "../../../wit",
    inline: "package frozen:content; world content {
        export mortise:plugin/manifest@0.1.1;
        export mortise:plugin/prompts@0.1.1;
        export mortise:plugin/resources@0.1.1;
        export mortise:plugin/completions@0.1.1;
    }",
    world: "frozen:content/content",
    generate_all,
});
export!(Plugin);

struct Plugin;

impl manifest::Guest for Plugin {
    fn describe() -> String {
        include_str!("manifest.json").into()
    }
}

impl prompts::Guest for Plugin {
    fn get(_name: String, arguments: String) -> Result<Reply, Failure> {
        Ok(Reply::Value(arguments))
    }
}

impl resources::Guest for Plugin {
    fn read(_name: String, _uri: String, variables: String) -> Result<Reply, Failure> {
        Ok(Reply::Value(variables))
    }
}

impl completions::Guest for Plugin {
    fn complete(_request: String) -> Result<Vec<String>, Failure> {
        Ok(vec!["oak".into(), "ash".into()])
    }
}
