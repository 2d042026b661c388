//! Checks the groups of the settings against what the home holds.

use anyhow::Result;
use model::{Scope, Settings};
use runtime::catalog::Snapshot;
use store::Store;

use crate::keys::check_scope;

/// Names each tenant and glob of a group that matches nothing. A misspelt `!glob` would leave nothing out.
pub async fn faults(settings: &Settings, store: &Store, plugins: Option<&Snapshot>) -> Result<Vec<String>> {
    let (tenants, mut faults) = (store.tenants.all().await?, Vec::new());
    for (name, group) in &settings.groups {
        let mut note = |cause: String| faults.push(format!("In the group {name:?}, {cause}"));
        if let Some(Err(cause)) =
            group.tools.as_deref().zip(plugins).map(|(tools, plugins)| check_scope(&Scope::typed(tools), plugins))
        {
            note(cause.to_string());
        }
        let own =
            Vec::from_iter(tenants.iter().filter(|tenant| group.tenant.as_ref().is_none_or(|own| *own == tenant.name)));
        if let Some(tenant) = group.tenant.as_ref().filter(|_| own.is_empty()) {
            note(format!("the tenant {tenant} does not exist"));
        }
        let Some(accounts) = group.accounts.as_deref().map(Scope::of_accounts) else { continue };
        let mut names = Vec::new();
        for tenant in own {
            names.extend(
                store.connections.of_tenant(&tenant.id).await?.iter().map(|connection| connection.name.to_string()),
            );
        }
        for glob in accounts.unmatched(&names).into_iter().filter(|glob| glob != "*") {
            note(format!("{glob:?} matches the name of no connection"));
        }
    }
    Ok(faults)
}
