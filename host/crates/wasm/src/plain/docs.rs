//! WIT's doc comments, which a component carries only in a `package-docs` section.
//!
//! `wit-parser` applies that section only to a package, whose names a built component has lost. So it is read by name.

use serde_json::Value;

#[derive(Default)]
pub struct Docs(Value);

impl Docs {
    /// Parses the section. One that cannot be read gives no docs, and the plugin still loads.
    pub fn parse(section: &[u8]) -> Self {
        let after_version = section.get(1..).unwrap_or_default();
        Self(serde_json::from_slice(after_version).unwrap_or_default())
    }

    pub fn of_package(&self) -> Option<String> {
        self.worlds().chain([&self.0]).find_map(|scope| text(&scope["docs"]))
    }

    pub fn of_function(&self, interface: Option<&str>, name: &str) -> Option<String> {
        let mut entries =
            self.scopes(interface).flat_map(|scope| [&scope["func_exports"][name], &scope["funcs"][name]]);
        entries.find_map(|entry| text(entry).or_else(|| text(&entry["docs"])))
    }

    pub fn of_type(&self, interface: Option<&str>, name: &str) -> Option<String> {
        self.scopes(interface).find_map(|scope| text(&scope["types"][name]["docs"]))
    }

    /// The docs of a field, a case or a flag.
    pub fn of_member(&self, interface: Option<&str>, type_name: &str, name: &str) -> Option<String> {
        self.scopes(interface).find_map(|scope| text(&scope["types"][type_name]["items"][name]))
    }

    /// Where the items of an interface may be, or those of the world itself.
    fn scopes(&self, interface: Option<&str>) -> impl Iterator<Item = &Value> {
        let scopes: Vec<_> = match interface {
            None => self.worlds().collect(),
            Some(name) => {
                let inline = self.worlds().flat_map(|world| [&world["interface_exports"], &world["interfaces"]]);
                inline.chain([&self.0["interfaces"]]).map(|interfaces| &interfaces[name]).collect()
            }
        };
        scopes.into_iter()
    }

    fn worlds(&self) -> impl Iterator<Item = &Value> {
        self.0["worlds"].as_object().into_iter().flat_map(|worlds| worlds.values())
    }
}

fn text(docs: &Value) -> Option<String> {
    docs.as_str().map(|docs| docs.trim().to_owned())
}
