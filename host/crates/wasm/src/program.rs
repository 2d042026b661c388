//! A compiled component, which is the runtime's executor for it.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use model::{Code, Failure, Manifest};
use runtime::{Executor, Instance, Setup};
use wasmtime::component::{Component, ComponentExportIndex, InstancePre, Linker};

use crate::bindings::UNKNOWN_IMPORT;
use crate::instance::Sandbox;
use crate::plain::Plain;
use crate::state::State;

/// The functions that a plugin may export, each in an interface of its own.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Export {
    Describe,
    CallTool,
    GetPrompt,
    ReadResource,
    Complete,
    Fetch,
    DescribeDocument,
    CallPlan,
}

impl Export {
    const ALL: [Self; 8] = [
        Self::Describe,
        Self::CallTool,
        Self::GetPrompt,
        Self::ReadResource,
        Self::Complete,
        Self::Fetch,
        Self::DescribeDocument,
        Self::CallPlan,
    ];

    /// The names of the export's interface and function.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Describe => ("manifest", "describe"),
            Self::CallTool => ("tools", "call"),
            Self::GetPrompt => ("prompts", "get"),
            Self::ReadResource => ("resources", "read"),
            Self::Complete => ("completions", "complete"),
            Self::Fetch => ("adapter", "fetch"),
            Self::DescribeDocument => ("driver", "describe"),
            Self::CallPlan => ("driver", "call"),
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

    /// The component's functions, if it is a plain component that knows nothing of Mortise.
    pub fn plain(&self) -> Option<&Plain> {
        self.plain.as_ref()
    }

    pub(super) fn index(&self, export: Export) -> Option<ComponentExportIndex> {
        self.exports[export as usize]
    }
}

#[async_trait]
impl Executor for Program {
    async fn describe(self: Arc<Self>, setup: Setup) -> Result<String> {
        if let Some(plain) = self.plain() {
            return Ok(plain.manifest().to_string());
        }
        ensure!(self.exports(Export::Describe), "it does not export mortise:plugin/manifest@0.1");
        let timeout = setup.limits.timeout;
        let described = async { Sandbox::new(self, setup).await?.describe().await };
        described.await.map_err(|failure| match failure.code {
            Code::Timeout => anyhow!("its `describe` did not finish in {timeout:?}"),
            _ => anyhow!("its `describe` failed: {}", failure.for_operator.unwrap_or(failure.message)),
        })
    }

    fn faults(&self, manifest: &Manifest) -> Vec<String> {
        let computed = manifest.resources.iter().filter(|resource| resource.text.is_none()).count();
        let lists = [
            ("tools", manifest.tools.len(), Export::CallTool),
            ("prompts", manifest.prompts.len(), Export::GetPrompt),
            ("resources", computed + manifest.resource_templates.len(), Export::ReadResource),
            ("datasets", manifest.datasets.len(), Export::Fetch),
            ("a driver", manifest.driver.into(), Export::CallPlan),
        ];
        let missing = lists.into_iter().filter(|(_, count, export)| *count > 0 && !self.exports(*export));
        let explain = |(list, _, export): (_, _, Export)| {
            format!("its manifest lists {list}, but it does not export `{}`. Add that to its world", export.names().0)
        };
        missing.map(explain).collect()
    }

    async fn start(self: Arc<Self>, setup: Setup) -> Result<Box<dyn Instance>, Failure> {
        Ok(Box::new(Sandbox::new(self, setup).await?))
    }
}
