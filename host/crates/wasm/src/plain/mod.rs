//! A component that knows nothing of Mortise: each function that it exports is a tool.

mod docs;
mod function;
#[cfg(test)]
mod round_trip;
mod schema;
mod shape;
mod values;

use crate::section;
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};
use wit_parser::decoding::{DecodedWasm, decode};
use wit_parser::{Resolve, WorldId, WorldItem};

use self::docs::Docs;
use self::function::{Exported, Function};
use super::program::UNKNOWN_IMPORT;

/// The most functions that a component may export, which is more than a client would list.
const MAX_FUNCTIONS: usize = 500;

pub struct Plain {
    description: Option<String>,
    functions: Vec<Function>,
    /// Each export that is no tool, and why.
    pub skipped: Vec<(String, String)>,
}

impl Plain {
    /// Reads a component's types without compiling it. Returns `None` for a component that is written for Mortise.
    pub fn read(component: &[u8]) -> Result<Option<Self>> {
        if section::is_for_mortise(component)? {
            return Ok(None);
        }
        let docs = section::read_wit_docs(component)?.map(Docs::parse).unwrap_or_default();
        let code = section::code(component)?;
        // The decoder panics on some components that were not made from WIT, and the file may be anything.
        let decoded =
            std::panic::catch_unwind(|| decode(&code)).unwrap_or_else(|_| Err(anyhow!("the decoder gave up")));
        match decoded.context("its exports cannot be read as WIT")? {
            DecodedWasm::Component(resolve, world) => Self::of_world(&resolve, world, &docs).map(Some),
            DecodedWasm::WitPackage(..) => {
                bail!("it is a WIT package, which has types and no code. Build a component from it")
            }
        }
    }

    /// The manifest that the component would give if it had a `describe` function.
    pub fn manifest(&self) -> Value {
        let tools = Vec::from_iter(self.functions.iter().map(Function::tool));
        // Such a component cannot ask for permissions, so the operator may grant by name whatever WASI reaches.
        let optional = json!({ "http": ["https://*", "http://*"], "workspace": "write", "env": ["*"] });
        let description = self.description.as_deref().unwrap_or_default();
        json!({ "description": description, "tools": tools, "optionalPermissions": optional })
    }

    pub(super) fn function(&self, tool: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.tool_name == tool)
    }

    fn of_world(resolve: &Resolve, world: WorldId, docs: &Docs) -> Result<Self> {
        if let Some(import) = foreign_import(resolve, world) {
            bail!("{UNKNOWN_IMPORT}: `{import}`");
        }
        let exports = exported_functions(resolve, world);
        ensure!(exports.len() <= MAX_FUNCTIONS, "it exports over {MAX_FUNCTIONS} functions. Export fewer");
        let mut plain = Self { description: docs.of_package(), functions: Vec::new(), skipped: Vec::new() };
        for export in &exports {
            let is_shared = exports.iter().filter(|other| other.short_name() == export.short_name()).count() > 1;
            let name = if is_shared { export.long_name() } else { export.short_name() };
            let function = match plain.function(&name) {
                Some(_) => Err(anyhow!("another export is the tool `{name}`")),
                None => Function::new(name, export, resolve, docs),
            };
            match function {
                Ok(function) => plain.functions.push(function),
                Err(reason) => plain.skipped.push((export.to_string(), format!("it is skipped, since {reason}"))),
            }
        }
        ensure!(
            !plain.functions.is_empty(),
            "it exports no function that can be a tool. Export one that takes and gives plain data, or start from \
             `mortise plugin new`{}",
            String::from_iter(plain.skipped.iter().take(5).map(|(export, why)| format!(". `{export}`: {why}")))
        );
        Ok(plain)
    }
}

/// Finds an import that the host does not provide. Linking would fail on it too, but only after clients had listed the
/// tools.
fn foreign_import(resolve: &Resolve, world: WorldId) -> Option<String> {
    let with_functions = resolve.worlds[world].imports.iter().filter(|(_, item)| match item {
        WorldItem::Function(_) => true,
        WorldItem::Interface { id, .. } => !resolve.interfaces[*id].functions.is_empty(),
        WorldItem::Type { .. } => false,
    });
    let mut names = with_functions.map(|(key, _)| resolve.name_world_key(key));
    names.find(|name| !name.starts_with("wasi:") && !name.starts_with("mortise:plugin/"))
}

fn exported_functions(resolve: &Resolve, world: WorldId) -> Vec<Exported<'_>> {
    let mut exports = Vec::new();
    for (key, item) in &resolve.worlds[world].exports {
        match item {
            WorldItem::Function(function) => exports.push(Exported { instance: None, function }),
            WorldItem::Interface { id, .. } => {
                let (instance, functions) = (resolve.name_world_key(key), &resolve.interfaces[*id].functions);
                // componentize-py leaves in every component the function that set its interpreter up.
                if !(instance == "exports" && functions.keys().eq(["init"])) {
                    exports.extend(
                        functions.values().map(|function| Exported { instance: Some(instance.clone()), function }),
                    );
                }
            }
            WorldItem::Type { .. } => {}
        }
    }
    exports
}

#[cfg(test)]
mod tests {
    use wit_parser::PackageMetadata;

    use super::*;

    fn plain(items: &str) -> Result<Plain> {
        let mut resolve = Resolve::new();
        let package = resolve.push_str("test.wit", &format!("package test:plain;\n{items}")).unwrap();
        let docs = Docs::parse(&PackageMetadata::extract(&resolve, package).encode().unwrap());
        Plain::of_world(&resolve, resolve.select_world(&[package], None).unwrap(), &docs)
    }

    fn names(plain: &Plain) -> Vec<&str> {
        plain.functions.iter().map(|function| function.tool_name.as_str()).collect()
    }

    #[test]
    fn only_a_name_that_two_interfaces_share_gains_theirs() {
        let wit = "interface my-users { get: func(); get-URL: func(); }
                   world w { export my-users; export teams: interface { get: func(); } export teams-get: func(); }";
        let plain = plain(wit).unwrap();
        assert_eq!(names(&plain), ["teams_get", "my_users_get", "get_url"]);
        assert_eq!(
            plain.skipped,
            [("teams#get".into(), "it is skipped, since another export is the tool `teams_get`".into())]
        );
    }

    #[test]
    fn docs_are_found_in_an_interface_inside_a_world() {
        let wit = "world w { export x: interface {
                       /// A size.
                       enum size { /** Tiny. */ s, m }
                       /// Orders one.
                       order: func(size: size);
                   } }";
        let tool = &plain(wit).unwrap().manifest()["tools"][0];
        assert_eq!(tool["description"], "Orders one.");
        assert_eq!(tool["inputSchema"]["properties"]["size"]["description"], "A size.\ns: Tiny.");
    }

    #[test]
    fn what_cannot_be_a_tool_is_skipped_with_the_reason() {
        let doubling = String::from_iter((0..12).map(|n| format!("type t{} = tuple<t{n}, t{n}>;", n + 1)));
        let deep = format!("{}u8{}", "list<".repeat(25), ">".repeat(25));
        let wit = format!(
            "world w {{ type t0 = u8; {doubling} export fits: func(a: t8); export huge: func(a: t12);
                export deep: func(a: {deep}); export later: async func(); export flow: func() -> stream<u8>; }}"
        );
        let plain = plain(&wit).unwrap();
        assert_eq!(names(&plain), ["fits"]);
        let reasons = ["over 2000 parts", "nest over 24 deep", "is async", "uses a stream"];
        assert!(
            reasons.iter().zip(&plain.skipped).all(|(reason, (_, line))| line.contains(reason)),
            "{:?}",
            plain.skipped
        );
        assert_eq!(plain.skipped.len(), reasons.len());
    }

    #[test]
    fn an_import_of_types_is_accepted_and_one_of_functions_is_refused() {
        let with = |item| plain(&format!("interface i {{ {item} }} world w {{ import i; export run: func(); }}"));
        assert!(with("type id = u8;").is_ok());
        assert!(with("ask: func();").err().unwrap().to_string().contains("`test:plain/i`"));
    }

    #[test]
    fn a_component_with_no_tool_says_so() {
        let error = plain("world w { export later: async func(); }").err().unwrap().to_string();
        assert!(
            error.contains("no function that can be a tool") && error.contains("`later`: it is skipped"),
            "{error}"
        );
    }
}
