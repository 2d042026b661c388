//! `--no-pin`: writes a server's lists into its plugin's file, which every host then loads like any changed file.
//!
//! All tenants are served that one file. So only the lists of the tenant that the operator named are written. Where the
//! server takes no secret, another tenant's session leads to a look at the server as no tenant.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use home::{Home, write_atomically};
use runtime::SessionHost;
use tokio::sync::Mutex;

use crate::client::Connector;
use crate::session::Approved;
use crate::{Definitions, Reach, UpstreamFile};

#[derive(Clone)]
pub struct Follower {
    connector: Arc<Connector>,
    /// Keeps writes in the order of the lists, and the looks as no tenant to one at a time.
    one_at_a_time: Arc<Mutex<()>>,
}

impl Follower {
    pub fn new(connector: Arc<Connector>) -> Self {
        Self { connector, one_at_a_time: Arc::default() }
    }

    /// Works in the background.
    pub fn follow(&self, approved: &Approved, host: &SessionHost, reach: &Arc<Reach>, live: &Definitions) {
        let is_followed = approved.file.follows.as_ref() == Some(&host.tenant)
            && host.named_connection().is_none()
            && host.owner.user.is_none();
        let may_look = reach.server.secrets.is_empty() && *live != approved.file.definitions;
        let Some(path) = host.plugin_file().filter(|_| is_followed || may_look) else { return };
        let (Self { connector, one_at_a_time }, reach, live) = (self.clone(), reach.clone(), live.clone());
        self.connector.work.spawn(async move {
            let (_turn, name) = (one_at_a_time.lock().await, reach.name.clone());
            let followed = async {
                let live = if is_followed { live } else { connector.open(&reach).await?.definitions(true).await? };
                tokio::task::spawn_blocking(move || rewrite(&connector.home, &path, &reach, live)).await?
            };
            if let Err(cause) = followed.await {
                tracing::warn!("{}", model::printable(&format!("The lists of {name} stay as they were: {cause:#}")));
            }
        });
    }
}

fn rewrite(home: &Home, path: &Path, reach: &Reach, definitions: Definitions) -> Result<()> {
    let _one_at_a_time = home.lock_plugins()?;
    let file = UpstreamFile::parse(&std::fs::read(path)?)?;
    // The operator may have changed the file since the session began.
    if file.follows.is_none() || file.server != reach.server || file.definitions == definitions {
        return Ok(());
    }
    let listed_for = file.follows.clone().filter(|_| !file.server.secrets.is_empty());
    write_atomically(&path.canonicalize()?, &UpstreamFile { definitions, listed_for, ..file }.to_bytes(), 0o644)
}
