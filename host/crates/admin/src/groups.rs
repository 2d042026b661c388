//! Checks the groups of the settings against what the home holds.

use anyhow::Result;
use model::{Scope, Settings};
use runtime::catalog::Snapshot;
use store::Store;

use crate::keys::{check_accounts, check_scope};

/// Names each tenant and glob of a group that matches nothing. A misspelt `!glob` would leave nothing out.
pub async fn faults(settings: &Settings, store: &Store, plugins: Option<&Snapshot>) -> Result<Vec<String>> {
    let mut faults = Vec::new();
    for (name, group) in &settings.groups {
        let mut note = |cause: String| faults.push(format!("In the group {name:?}, {cause}"));
        if let Some(Err(cause)) =
            group.tools.as_deref().zip(plugins).map(|(tools, plugins)| check_scope(&Scope::typed(tools), plugins))
        {
            note(cause.to_string());
        }
        let Some(tenant) = group.tenant.as_ref().or(settings.oauth.tenant.as_ref()) else { continue };
        match (store.tenants.find(tenant).await?, &group.accounts) {
            (None, _) => note(format!("the tenant {tenant} does not exist")),
            (Some(tenant), Some(accounts)) => {
                if let Err(cause) = check_accounts(&Scope::of_accounts(accounts), store, &tenant.id).await {
                    note(cause.to_string());
                }
            }
            (Some(_), None) => {}
        }
    }
    Ok(faults)
}
