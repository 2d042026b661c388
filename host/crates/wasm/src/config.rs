//! `wasi:config`, which components written for other hosts read their settings from.
//!
//! Its values are the granted variables and the plain fields of the call's connection. A plugin can read both already,
//! so this gives it nothing more.

use std::collections::BTreeMap;

use anyhow::Result;
use wasmtime::component::{ComponentType, Linker, Lower};

use crate::state::State;

/// A pre-release matches only itself, so each is linked by name. `runtime` is the interface's first name.
const INTERFACES: [&str; 3] =
    ["wasi:config/store@0.2.0-draft", "wasi:config/store@0.2.0-rc.1", "wasi:config/runtime@0.2.0-draft"];

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(dead_code, reason = "no read fails here, but the functions' types must have these cases")]
enum ConfigError {
    #[component(name = "upstream")]
    Upstream(String),
    #[component(name = "io")]
    Io(String),
}

pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    for name in INTERFACES {
        let mut interface = linker.instance(name)?;
        interface.func_wrap("get", |store, (key,): (String,)| {
            Ok((Ok::<_, ConfigError>(find(&values(store.data()), &key)),))
        })?;
        interface
            .func_wrap("get-all", |store, (): ()| Ok((Ok::<_, ConfigError>(Vec::from_iter(values(store.data()))),)))?;
    }
    Ok(())
}

/// A connection's field wins over a variable, since it is the tenant's own.
fn values(state: &State) -> BTreeMap<String, String> {
    let fields = state.outside.imports.context.settings().ok();
    let fields: BTreeMap<String, String> = fields.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
    state.variables.iter().cloned().chain(fields).collect()
}

/// A key such as `api-key` or `api.key` also finds the variable `API_KEY`, since no variable can have such a name.
fn find(values: &BTreeMap<String, String>, key: &str) -> Option<String> {
    values.get(key).or_else(|| values.get(&key.to_uppercase().replace(['-', '.'], "_"))).cloned()
}
