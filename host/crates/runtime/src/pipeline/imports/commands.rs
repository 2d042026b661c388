//! The `process` import: whether a command may run, and where.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use model::{Failure, Permission};

use crate::imports::Commands;
use crate::pipeline::run::Run;

pub struct CommandsImport(pub Arc<Run>);

#[async_trait]
impl Commands for CommandsImport {
    async fn allow(&self, command: &[String]) -> Result<PathBuf, Failure> {
        let (run, plugin) = (&self.0, &self.0.part.plugin);
        run.noting_denial(plugin.policy.command(command, run.call.principal.is_local))?;
        // An operator who withholds the workspace from a plugin that asks for it also keeps its commands out of there.
        if plugin.manifest().all_asks().iter().any(|asked| matches!(asked, Permission::Workspace(_))) {
            run.noting_denial(plugin.policy.workspace())?;
        }
        let workspace = run.workspace.clone().expect("it is looked up for every plugin that may run commands")?;
        run.kv.before_effect().await.map(|()| workspace)
    }
}
