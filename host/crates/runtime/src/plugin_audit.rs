//! Puts each change to the plugins that are served, and to their grants, in the audit log.

use std::time::Duration;

use serde_json::json;
use store::ServedPlugins;
use tokio_util::sync::CancellationToken;

use crate::catalog::Catalog;

const RETRY: Duration = Duration::from_secs(5);

pub async fn audit_plugins(catalog: Catalog, last_served: ServedPlugins, draining: CancellationToken) {
    let mut changes = catalog.changes();
    while let Some(snapshot) = draining.run_until_cancelled(catalog.complete()).await {
        let served = snapshot.plugins.iter().map(|(name, plugin)| {
            let (digest, grant) = (&plugin.version.digest, &plugin.grant);
            (
                name.to_string(),
                json!({ "plugin": name, "digest": digest, "grant": grant, "granted": plugin.is_granted }),
            )
        });
        let noted = last_served.record(&served.collect()).await;
        drop(snapshot);
        if let Err(cause) = noted {
            tracing::warn!("A change to the plugins is not in the audit log yet: {cause:#}");
            draining.run_until_cancelled(tokio::time::sleep(RETRY)).await;
        } else if !matches!(draining.run_until_cancelled(changes.changed()).await, Some(Ok(()))) {
            return;
        }
    }
}
