//! Generated types, which stay inside this module's parent.

use anyhow::Result;
use serde_json::Value;
use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker};

pub use self::mortise::plugin::{context, http, kv, platform, process, types};
use super::State;
use crate::config::Failure;
use crate::telemetry::shortened;

wasmtime::component::bindgen!({
    path: "../wit",
    world: "imports",
    imports: { default: async | trappable },
    with: { "mortise:plugin/process.child": super::process::Child },
});

const MAX_MESSAGE: usize = 16 << 10;

/// All of WASI is linked, since language runtimes import it whether they use it or not.
pub fn linker(engine: &Engine) -> Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    Imports::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    Ok(linker)
}

/// What an import returns: a trap, or else a result for the guest.
pub type Answer<T> = wasmtime::Result<Result<T, types::Failure>>;

impl types::Host for State {}

impl From<Failure> for types::Failure {
    fn from(failure: Failure) -> Self {
        let details = (!failure.details.is_empty()).then(|| Value::Object(*failure.details).to_string());
        Self { code: failure.code, message: failure.message, details }
    }
}

impl From<types::Failure> for Failure {
    fn from(failure: types::Failure) -> Self {
        let is_code = |code: &&str| {
            (1..=64).contains(&code.len())
                && code.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
        };
        let code = Some(failure.code.as_str()).filter(is_code).unwrap_or("tool_error");
        let details = failure.details.filter(|details| details.len() <= MAX_MESSAGE);
        let details = details.and_then(|details| serde_json::from_str(&details).ok()).unwrap_or_default();
        Self { details, from_plugin: true, ..Self::new(code, shortened(&failure.message, MAX_MESSAGE)) }
    }
}
