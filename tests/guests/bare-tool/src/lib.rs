//! Tools on the WIT alone, so that the component is tiny. It links every import, which pins their types.
#![allow(unsafe_code, reason = "the generated bindings")]

use exports::mortise::plugin::{manifest, tools};
use mortise::plugin::types::{Failure, Reply};
use mortise::plugin::{context, http, kv, platform, process};

wit_bindgen::generate!({ path: "../../../wit", world: "tool-plugin" });
export!(Plugin);

struct Plugin;

impl manifest::Guest for Plugin {
    fn describe() -> String {
        include_str!("manifest.json").into()
    }
}

impl tools::Guest for Plugin {
    fn call(name: String, arguments: String) -> Result<Reply, Failure> {
        Ok(Reply::Value(match name.as_str() {
            "swap" => {
                let before = kv::get("last")?.and_then(|bytes| String::from_utf8(bytes).ok());
                kv::set("last", arguments.as_bytes())?;
                before.unwrap_or_else(|| "{}".into())
            }
            "totals" => platform::fetch("frozen/totals@1", "{}", None)?,
            "nest" => ["[".repeat(1_000_000), "]".repeat(1_000_000)].concat(),
            _ if std::hint::black_box(false) => use_the_other_imports()?,
            _ => arguments,
        }))
    }
}

fn use_the_other_imports() -> Result<String, Failure> {
    let _ = (context::tenant_id(), context::request_id(), context::client_capabilities(), context::state());
    let _ = (context::workspace()?, context::today("")?, context::answer(""), context::approval(""));
    context::log(context::Level::Info, "");
    context::progress(0.0, None, None);
    context::changed(&context::Change::ToolList);
    let _ = (kv::delete(""), kv::keys("")?, platform::name(), platform::supplies(""));
    http::send(&http::Request { method: String::new(), url: String::new(), headers: Vec::new(), body: Vec::new() })?;
    process::start(&[], None)?.wait()?;
    context::settings()
}
