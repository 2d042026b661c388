//! The settings as a backup holds them. The private ones stay out: secrets, and where this one home keeps its data.

use anyhow::{Context, Result};
use toml::{Table, Value};
use url::Url;

/// A restored copy must not take over the database or the plugins of the home that it was copied from.
const PLACES: [&str; 3] = ["database_url", "plugins_dir", "cache_dir"];

/// Gives the text without the private settings, and their names. Comments go too, since they may hold old secrets.
pub fn without_private(text: &str) -> Result<(String, Vec<String>)> {
    let (mut table, mut names) = (text.parse()?, Vec::new());
    take_private(&mut table, "", &mut names);
    Ok((table.to_string(), names))
}

/// A backup's settings, with the private ones of the home that it is restored into.
pub fn with_private(backed_up: &str, present: Option<&str>) -> Result<String> {
    let mut table: Table = backed_up.parse().context("the backup's settings are damaged")?;
    take_private(&mut table, "", &mut Vec::new());
    let mut present: Table = present.unwrap_or_default().parse()?;
    drop_other_issuers(&mut present, &table);
    merge(&mut table, take_private(&mut present, "", &mut Vec::new()));
    Ok(table.to_string())
}

/// Takes out the settings of each issuer that the backup does not have in the same place. Its client's secret would
/// otherwise be sent to the backup's issuer, or be left with none, which keeps a host from starting.
fn drop_other_issuers(present: &mut Table, backed_up: &Table) {
    let is_another = present.get("issuer").is_some_and(|issuer| backed_up.get("issuer") != Some(issuer));
    present.retain(|key, value| match value {
        Value::Table(inner) => {
            drop_other_issuers(inner, backed_up.get(key).and_then(Value::as_table).unwrap_or(&Table::new()));
            true
        }
        _ => !is_another,
    });
}

/// Moves the private settings out of a table, and adds their names to `names`.
fn take_private(table: &mut Table, prefix: &str, names: &mut Vec<String>) -> Table {
    let mut private = Table::new();
    table.retain(|key, value| {
        let name = format!("{prefix}{key}");
        if let Value::Table(inner) = value {
            let taken = take_private(inner, &format!("{name}."), names);
            private.extend((!taken.is_empty()).then(|| (key.to_owned(), taken.into())));
        } else if PLACES.contains(&&*name) || key == "client_secret" || may_hold_secret(value) {
            private.insert(key.to_owned(), value.clone());
            names.push(name);
            return false;
        }
        true
    });
    private
}

fn may_hold_secret(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(may_hold_secret),
        Value::String(text) => Url::parse(text)
            .is_ok_and(|url| !url.username().is_empty() || url.password().is_some() || url.query().is_some()),
        _ => false,
    }
}

fn merge(table: &mut Table, more: Table) {
    for (key, value) in more {
        match (table.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(more)) => merge(inner, more),
            (_, value) => _ = table.insert(key, value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SETTINGS: &str = "# was postgres://me:hunter1@old/db\ndatabase_url = 'postgres://db/mortise'\n\
        [tenant]\nqueue = 7\n[traces]\nendpoint = 'https://me:hunter2@traces.example'\n\
        [oauth]\nissuer = 'https://id.example'\nclient_secret = 'hunter4'\njwks_url = 'https://id.example/keys?token=hunter3'";

    #[test]
    fn secrets_and_places_stay_out_and_the_restored_home_keeps_its_own() {
        let (backed_up, left_out) = without_private(SETTINGS).unwrap();
        assert!(!backed_up.contains("hunter") && !backed_up.contains("postgres") && backed_up.contains("id.example"));
        assert_eq!(left_out.len(), 4);
        let restored = with_private(&backed_up, Some(&SETTINGS.replace("queue = 7", "queue = 8"))).unwrap();
        assert_eq!(restored.parse::<Table>(), SETTINGS.parse());
    }

    #[test]
    fn a_clients_secret_is_kept_only_for_its_own_issuer() {
        let backed_up = "oauth.issuer = 'https://a.example'\n";
        for (present, kept) in [
            ("oauth = { issuer = 'https://a.example', client_secret = 's' }", "oauth.client_secret = 's'"),
            ("oauth.client_secret = 's'", "oauth.client_secret = 's'"),
            ("oauth = { issuer = 'https://b.example', client_secret = 's' }", ""),
            ("oauth.issuers.b = { issuer = 'https://b.example', client_secret = 's' }", ""),
        ] {
            let restored = with_private(backed_up, Some(present)).unwrap();
            assert_eq!(restored.parse::<Table>(), format!("{backed_up}{kept}").parse(), "{present}");
        }
    }
}
