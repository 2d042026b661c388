use anyhow::{Context, Result};
use wasmtime::component::{Component, ComponentExportIndex, InstancePre, Linker};

use super::{Plain, State};

pub(super) const UNKNOWN_IMPORT: &str = "it imports what this host does not offer. Mortise offers WASI 0.2 and \
    mortise:plugin@0.1: rebuild it against those, or compose it with a component that supplies the import";

/// The functions that a plugin may export, each in an interface of its own.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Export {
    Describe,
    CallTool,
    GetPrompt,
    ReadResource,
    Complete,
    Fetch,
}

impl Export {
    const ALL: [Self; 6] =
        [Self::Describe, Self::CallTool, Self::GetPrompt, Self::ReadResource, Self::Complete, Self::Fetch];

    /// Its interface and its function.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Describe => ("manifest", "describe"),
            Self::CallTool => ("tools", "call"),
            Self::GetPrompt => ("prompts", "get"),
            Self::ReadResource => ("resources", "read"),
            Self::Complete => ("completions", "complete"),
            Self::Fetch => ("adapter", "fetch"),
        }
    }
}

/// A compiled and linked component, ready to be instantiated.
pub struct Program {
    pub(super) linked: InstancePre<State>,
    plain: Option<Plain>,
    exports: [Option<ComponentExportIndex>; Export::ALL.len()],
}

impl Program {
    pub(super) fn link(linker: &Linker<State>, component: &Component, plain: Option<Plain>) -> Result<Self> {
        let linked = linker.instantiate_pre(component).map_err(anyhow::Error::from).context(UNKNOWN_IMPORT)?;
        component.initialize_copy_on_write_image()?;
        let exports = Export::ALL.map(|export| {
            let (interface, function) = export.names();
            let interface = component.get_export_index(None, format!("mortise:plugin/{interface}@0.1.0"))?;
            component.get_export_index(Some(&interface), function)
        });
        Ok(Self { linked, plain, exports })
    }

    pub fn exports(&self, export: Export) -> bool {
        self.index(export).is_some() || export == Export::CallTool && self.plain.is_some()
    }

    /// Its functions, if it knows nothing of Mortise.
    pub fn plain(&self) -> Option<&Plain> {
        self.plain.as_ref()
    }

    pub(super) fn index(&self, export: Export) -> Option<ComponentExportIndex> {
        self.exports[export as usize]
    }
}
