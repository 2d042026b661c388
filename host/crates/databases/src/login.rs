//! What a connection's fields lead to, and the checks that `connect` makes of them.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use home::Home;
use model::{AddressRange, DatabaseField, DatabaseUrl, ServerUrl, is_loopback};
use store::{Actor, DatabaseLogin, Login};
use url::{Host, Url};

use crate::server::{Server, addresses_of};
use crate::{sqlite, tls};

pub enum Target {
    Postgres(Arc<Server>),
    Mysql(Arc<Server>),
    Sqlite(Arc<Home>, PathBuf),
}

impl Target {
    pub fn of(home: &Arc<Home>, login: &Login, granted_addresses: &[AddressRange]) -> Result<Self> {
        let DatabaseLogin { may_be_private } =
            login.database.context("it was made before the plugin used a database")?;
        let server = |url: ServerUrl| {
            let authority = login.fields.get(DatabaseField::Authority.name()).map(String::as_str);
            let tls = tls::connector(url.tls_mode(authority.is_some()), authority)?;
            let private_addresses = (!may_be_private).then(|| granted_addresses.to_vec());
            let connect_timeout = home.settings.sql.connect_timeout;
            anyhow::Ok(Arc::new(Server { url, tls, private_addresses, connect_timeout }))
        };
        Ok(match url_of(login)? {
            DatabaseUrl::Postgres(url) => Self::Postgres(server(url)?),
            DatabaseUrl::Mysql(url) => Self::Mysql(server(url)?),
            DatabaseUrl::Sqlite(file) => Self::Sqlite(home.clone(), file),
        })
    }
}

/// Checks a new login's fields, and records what its giver thereby allows. A file's path is made absolute.
pub async fn accept_login(home: &Arc<Home>, login: &mut Login, by: &Actor) -> Result<()> {
    // Only an operator may name a file or a private address. Any new kind of actor must be judged here.
    match by {
        Actor::CommandLine | Actor::Console { .. } => {}
        Actor::User(_) => anyhow::bail!("only an operator may connect a database"),
    }
    let may_be_private = match url_of(login)? {
        DatabaseUrl::Sqlite(file) => {
            let file = std::path::absolute(file)?;
            sqlite::real_path(home, &file).map_err(|fault| anyhow!("{} {fault}", file.display()))?;
            let path = file.to_str().context("the file's path is not UTF-8")?.replace('%', "%25").replace('?', "%3F");
            login.fields.insert(DatabaseField::Url.name().to_owned(), format!("sqlite://{path}"));
            false
        }
        DatabaseUrl::Postgres(url) | DatabaseUrl::Mysql(url) => {
            let is_own = home.settings.database_url.as_deref().is_some_and(|own| is_same_database(own, &url));
            ensure!(!is_own, "that is Mortise's own database, which no plugin may use");
            let found = tokio::time::timeout(home.settings.sql.connect_timeout, addresses_of(&url)).await;
            !is_public(found.unwrap_or_else(|elapsed| Err(elapsed.into())))
        }
    };
    login.database = Some(DatabaseLogin { may_be_private });
    // A certificate is public, and too long to look for in the plugin's HTTP replies.
    login.secret.retain(|name| name != DatabaseField::Authority.name());
    Target::of(home, login, &[]).map(drop).context("the connection is not valid")
}

fn url_of(login: &Login) -> Result<DatabaseUrl> {
    login.fields.get(DatabaseField::Url.name()).context("it has no URL")?.parse()
}

/// A name that leads nowhere yet is taken for a private one, such as that of a container which has not started.
fn is_public(found: io::Result<Vec<SocketAddr>>) -> bool {
    let is_public = |address: &SocketAddr| egress::permitted(vec![*address], &[]).is_ok();
    found.is_ok_and(|found| !found.is_empty() && found.iter().all(is_public))
}

/// Goes by how the two are written, so it catches a pasted URL and not another name for the server.
fn is_same_database(own: &str, url: &ServerUrl) -> bool {
    let Ok(own) = Url::parse(own) else { return false };
    let Ok(host) = Host::parse(own.host_str().unwrap_or_default()) else { return false };
    let is_same_host = host == url.host || is_loopback(Some(host)) && is_loopback(Some(url.host.clone()));
    is_same_host && own.port().unwrap_or(5432) == url.port && own.path().trim_matches('/') == url.database
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_held_to_public_addresses_only_if_it_had_no_others_at_connect() {
        let found = |addresses: &[&str]| Ok(Vec::from_iter(addresses.iter().map(|address| address.parse().unwrap())));
        assert!(is_public(found(&["1.2.3.4:1", "[2a00:1::1]:1"])));
        assert!(!is_public(found(&["1.2.3.4:1", "10.0.0.7:1"])));
        assert!(!is_public(found(&["127.0.0.1:1"])));
        assert!(!is_public(Err(io::ErrorKind::NotFound.into())));
    }

    #[test]
    fn the_hosts_own_database_is_known_under_any_account() {
        let own = "postgres://mortise:a@localhost/mortise?sslrootcert=a";
        for (other, is_same) in [
            ("127.0.0.1:5432/mortise", true),
            ("localhost/shop", false),
            ("localhost:5433/mortise", false),
            ("db/mortise", false),
        ] {
            let Ok(DatabaseUrl::Postgres(url)) = format!("postgres://ada@{other}").parse() else { panic!("{other}") };
            assert_eq!(is_same_database(own, &url), is_same, "{other}");
        }
    }
}
