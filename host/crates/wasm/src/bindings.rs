//! Generated types, which stay inside this crate.

use anyhow::Result;
use model::{Code, Failure, shortened};
use serde_json::Value;
use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker};

pub use self::mortise::plugin::{context, files, http, kv, platform, process, sql, storage, types};
use super::State;

wasmtime::component::bindgen!({
    path: "../../../wit",
    world: "imports",
    imports: { default: async | trappable },
    with: { "mortise:plugin/process.child": super::process::Child },
});

pub const MAX_MESSAGE: usize = 16 << 10;

pub const UNKNOWN_IMPORT: &str = "it imports what this host does not offer. Mortise offers WASI 0.2 and \
    mortise:plugin@0.1: rebuild it against those, or compose it with a component that supplies the import";

/// Links every import that a plugin may have. That includes all of WASI, since language runtimes import it whether they
/// use it or not.
pub fn linker(engine: &Engine) -> Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    Imports::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    super::config::add_to_linker(&mut linker)?;
    Ok(linker)
}

/// What an import returns: a trap, or else a result for the guest.
pub type ImportResult<T> = wasmtime::Result<Result<T, types::Failure>>;

impl types::Host for State {}

impl State {
    /// Hands an import's result to the plugin. The code of an error is remembered, so that if the plugin passes it on,
    /// the host knows it for its own.
    pub fn give<T>(&mut self, result: Result<T, Failure>) -> ImportResult<T> {
        Ok(result.map_err(|failure| {
            if !self.given_codes.contains(&failure.code) {
                self.given_codes.push(failure.code);
            }
            let code = failure.shown_code().to_owned();
            let details = (!failure.details.is_empty()).then(|| Value::Object(*failure.details).to_string());
            types::Failure { code, message: failure.message, details }
        }))
    }
}

impl types::Failure {
    /// Converts an error that a plugin returned, and cuts its text to size.
    pub fn checked(self, given_codes: &[Code]) -> Failure {
        let details = self.details.filter(|details| details.len() <= MAX_MESSAGE);
        let details = details.and_then(|details| serde_json::from_str(&details).ok()).unwrap_or_default();
        Failure { details, ..Failure::from_plugin(&self.code, shortened(&self.message, MAX_MESSAGE), given_codes) }
    }
}
