//! A driver on the WIT alone, so that the component is tiny. Its documents are their own descriptions, and a call gives
//! its plan back. It links every import that 0.1.1 added, which pins their types.
#![allow(unsafe_code, reason = "the generated bindings")]

use exports::mortise::plugin::{driver, manifest};
use mortise::plugin::types::{Failure, Reply};
use mortise::plugin::{context, files, platform, sql, storage};

wit_bindgen::generate!({ path: "../../../wit", world: "driver-plugin" });
export!(Plugin);

struct Plugin;

impl manifest::Guest for Plugin {
    fn describe() -> String {
        r#"{ "name": "driver", "version": "1", "driver": true }"#.into()
    }
}

impl driver::Guest for Plugin {
    fn describe(document: Vec<u8>, _options: String) -> Result<String, Failure> {
        Ok(String::from_utf8(document).unwrap_or_default())
    }

    fn call(plan: String, _arguments: String) -> Result<Reply, Failure> {
        Ok(Reply::Value(if std::hint::black_box(false) { use_the_new_imports()? } else { plan }))
    }
}

fn use_the_new_imports() -> Result<String, Failure> {
    let _ = (context::result_budget(), context::user()?, files::list_folders(&[]), files::read_files(&[], 0));
    let _ = (platform::accounts("")?, platform::run_report("", "", "", 0)?);
    let _ = (storage::get("")?, storage::set("", &[]), storage::stage(&[]), sql::dialect()?);
    sql::run("", "", "")
}
