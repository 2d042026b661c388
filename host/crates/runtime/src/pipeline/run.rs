//! One start of one plugin within a call: the state that its imports share.

use std::path::PathBuf;
use std::sync::Arc;

use model::{Code, Failure};
use parking_lot::Mutex;
use store::Connection;

use super::call::Call;
use super::job::PluginPart;
use super::kv_session::KvSession;
use crate::accounts;
use crate::denials::Denials;

pub struct Run {
    pub call: Arc<Call>,
    pub part: PluginPart,
    pub kv: Arc<KvSession>,
    /// The real path of the caller's workspace. None if the plugin may neither see it nor run commands in it.
    pub workspace: Option<Result<PathBuf, Failure>>,
    pub denials: Denials,
    pub last_denial: Mutex<Option<Failure>>,
}

impl Run {
    pub fn connection(&self) -> Result<&Connection, Failure> {
        match &self.part.connection {
            Some(chosen) => chosen.as_ref().map_err(Failure::clone),
            None => Err(accounts::not_connected(&self.call.principal.tenant.name, &self.part.plugin.name)),
        }
    }

    /// Passes a result on, and remembers a denial for the operator and for the call's own error.
    pub fn noting_denial<T>(&self, result: Result<T, Failure>) -> Result<T, Failure> {
        result.inspect_err(|failure| {
            if failure.code == Code::Denied && self.last_denial.lock().replace(failure.clone()).is_none() {
                self.denials.add(self.part.owner.clone(), failure.clone());
                self.call.note("denied", true);
            }
        })
    }

    /// Adds to a plugin's error what the plugin could not know: the command that would mend it.
    pub fn explain(&self, mut failure: Failure) -> Failure {
        let plugin = &self.part.plugin;
        // A report passes on its adapter's error, which has the command already.
        if let Some(connection) = self.part.chosen_connection()
            && failure.code == Code::Reconnect
            && !failure.details.contains_key("connect")
        {
            let mut command = accounts::command_for("connect", &self.call.principal.tenant.name, connection);
            if plugin.manifest().connection.as_ref().is_some_and(|spec| spec.protected_resource.is_some()) {
                command += " --browser";
            }
            let scopes = accounts::wanted_scopes(plugin, &failure);
            if !scopes.is_empty() {
                command += &format!(" --scope={}", accounts::quoted(&scopes.join(" ")));
            }
            failure.message = format!("{}{}{command}", failure.message, accounts::CONNECT_AGAIN);
            failure = failure.with("connect", command);
        }
        // WASI reports a missing mount or a refused request with a bare code, which hides the denial.
        let wants_workspace = plugin.manifest().permissions.workspace.is_some();
        let denial =
            self.last_denial.lock().clone().or_else(|| wants_workspace.then(|| plugin.policy.workspace().err())?);
        match denial {
            Some(denial) if failure.code != Code::Denied => failure.with("denied", denial.message),
            _ => failure,
        }
    }
}
