//! Which of a tenant's connections a call uses.

use super::Call;
use super::run::Run;
use crate::config::{Failure, Name};
use crate::store::Connection;

const DEFAULT: &str = "default";

impl Call {
    /// Picks from the tenant's connections. Before it fails it reads them anew, so that a `connect` counts at once.
    pub(super) async fn pick_connection<T>(
        &self,
        pick: impl Fn(&[Connection]) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (store, tenant) = (&self.host.store, &self.caller.tenant.id);
        match pick(&store.connections(tenant).await.map_err(unreadable)?) {
            Ok(picked) => Ok(picked),
            Err(_) => pick(&store.read_connections(tenant).await.map_err(unreadable)?),
        }
    }

    /// The one named, or else the default one, or else the only one.
    pub(super) fn choose(&self, all: &[Connection], plugin: &Name, name: Option<&str>) -> Result<Connection, Failure> {
        let own: Vec<_> = all.iter().filter(|connection| connection.plugin == *plugin).collect();
        let named = own.iter().find(|connection| connection.name.eq_ignore_ascii_case(name.unwrap_or(DEFAULT)));
        let only = own.first().filter(|_| own.len() == 1 && name.is_none());
        if let Some(connection) = named.or(only) {
            return Ok((*connection).clone());
        }
        let tenant = &self.caller.tenant.name;
        if own.is_empty() {
            let message = format!(
                "The tenant {tenant} has no connection to {plugin}. Add one: mortise connect {tenant} {plugin}"
            );
            return Err(Failure::new("not_connected", message));
        }
        let names = own.iter().map(|connection| &*connection.name).collect::<Vec<_>>().join(", ");
        Err(Failure::new(
            "invalid_arguments",
            format!("`account` must name one of the connections to {plugin}: {names}"),
        ))
    }
}

impl Run {
    pub(super) async fn connection(&self) -> Result<&Connection, Failure> {
        let pick = || self.call.pick_connection(|all| self.call.choose(all, &self.plugin.name, None));
        self.connection.get_or_try_init(pick).await
    }

    pub(super) fn connect_command(&self) -> String {
        let name = self.connection.get().map(|connection| &connection.name).filter(|name| &***name != DEFAULT);
        let flag = name.map(|name| format!(" --name {name}")).unwrap_or_default();
        format!("mortise connect {} {}{flag}", self.call.caller.tenant.name, self.plugin.name)
    }
}

pub fn unreadable(cause: anyhow::Error) -> Failure {
    Failure::internal("unavailable", "The tenant's connections could not be read", cause)
}
