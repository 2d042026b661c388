//! The `permissions` of a manifest.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Access, CommandPattern, Name, Permission, RequestPattern};

/// What a plugin asks for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    /// Origins, such as `https://api.example.com`, `https://*.example.com` or `https://*`. Each may name
    /// methods and a path, as in `GET,POST https://api.example.com/v1/**`.
    #[schemars(with = "Vec<String>")]
    pub http: Vec<RequestPattern>,
    /// Globs over dataset ids, such as `ads/*`.
    pub datasets: Vec<String>,
    /// The tenant's workspace, mounted at its real path.
    pub workspace: Option<Access>,
    /// Folders of the operator's choice, each mounted at `/mnt/NAME`.
    #[schemars(with = "BTreeMap<String, Access>")]
    pub folders: BTreeMap<Name, Access>,
    /// The host's environment variables, by name. `*` asks for whichever the operator names.
    pub env: Vec<String>,
    /// Patterns of words, such as `npm run <name> -- ...`.
    #[schemars(with = "Vec<String>")]
    pub commands: Vec<CommandPattern>,
    /// Putting questions to the person at the host's machine.
    pub approval: bool,
}

impl Permissions {
    pub fn list(&self) -> Vec<Permission> {
        let Self { http, datasets, workspace, folders, env, commands, approval } = self.clone();
        let mut list = Vec::from_iter(http.into_iter().map(Permission::Http));
        list.extend(datasets.into_iter().map(Permission::Dataset));
        list.extend(workspace.map(Permission::Workspace));
        list.extend(folders.into_iter().map(|(name, access)| Permission::Folder { name, access, path: None }));
        list.extend(env.into_iter().map(Permission::Env));
        list.extend(commands.into_iter().map(Permission::Command));
        list.extend(approval.then_some(Permission::Approval));
        list
    }

    /// One phrase for each permission.
    pub fn phrases(&self) -> Vec<String> {
        self.list().iter().map(Permission::to_string).collect()
    }
}
