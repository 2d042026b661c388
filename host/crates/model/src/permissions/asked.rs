//! The `permissions` of a manifest.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::grant::is_default;
use crate::views::BrowserFeature;
use crate::{Access, CommandPattern, Name, OriginPattern, Permission, RequestPattern};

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
    /// Statements on the tenant's database. The host adds the field `url` to the plugin's connection.
    pub sql: Option<Access>,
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
    /// Listing the caller's accounts, and running its `accountReports` on them.
    #[serde(skip_serializing_if = "is_default")]
    pub accounts: bool,
    /// Learning which user calls.
    #[serde(skip_serializing_if = "is_default")]
    pub user: bool,
    /// Offering views. A plugin that lists a `ui://` resource asks for this by that alone.
    #[serde(skip_serializing_if = "is_default")]
    pub views: bool,
    /// Origins that its views may reach, beyond those in the `_meta.ui.csp` of its resources.
    #[serde(rename = "viewOrigins", skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<String>")]
    pub view_origins: Vec<OriginPattern>,
    /// What its views may ask the browser for, beyond the `_meta.ui.permissions` of its resources.
    #[serde(rename = "viewFeatures", skip_serializing_if = "is_default")]
    pub view_features: Vec<BrowserFeature>,
    // Only an upstream server needs these two, so they are no keys of a manifest.
    #[serde(skip)]
    pub sampling: bool,
    #[serde(skip)]
    pub roots: bool,
}

impl Permissions {
    pub fn list(&self) -> Vec<Permission> {
        let Self {
            http,
            datasets,
            workspace,
            sql,
            folders,
            env,
            commands,
            approval,
            accounts,
            user,
            views,
            view_origins,
            view_features,
            sampling,
            roots,
        } = self.clone();
        let mut list = Vec::from_iter(http.into_iter().map(Permission::Http));
        list.extend(datasets.into_iter().map(Permission::Dataset));
        list.extend(workspace.map(Permission::Workspace));
        list.extend(sql.map(Permission::Sql));
        list.extend(folders.into_iter().map(|(name, access)| Permission::Folder { name, access, path: None }));
        list.extend(env.into_iter().map(Permission::Env));
        list.extend(commands.into_iter().map(Permission::Command));
        list.extend(approval.then_some(Permission::Approval));
        list.extend(accounts.then_some(Permission::Accounts));
        list.extend(user.then_some(Permission::User));
        list.extend(views.then_some(Permission::Views));
        list.extend(view_origins.into_iter().map(Permission::ViewOrigin));
        list.extend(view_features.into_iter().map(Permission::ViewFeature));
        list.extend(sampling.then_some(Permission::Sampling));
        list.extend(roots.then_some(Permission::Roots));
        list
    }

    /// One phrase for each permission.
    pub fn phrases(&self) -> Vec<String> {
        self.list().iter().map(Permission::to_string).collect()
    }
}
