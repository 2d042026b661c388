//! The fields that the host adds to the connection of a plugin that asks for `sql`.

use anyhow::{Result, ensure};

use super::{ConnectionSpec, Field, Manifest};

/// What a field holds, if the host defined it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DatabaseField {
    Url,
    /// The certificates, as PEM, of the authority that signed the server's.
    Authority,
}

impl DatabaseField {
    pub fn name(self) -> &'static str {
        match self {
            Self::Url => "url",
            Self::Authority => "ca",
        }
    }

    fn field(self) -> Field {
        let description = match self {
            Self::Url => {
                "The database's URL: postgres://USER:PASSWORD@HOST/DATABASE, the same with mysql://, or sqlite:FILE."
            }
            Self::Authority => "The certificate that signed the server's, as PEM, if this system does not trust it.",
        };
        Field {
            name: self.name().to_owned(),
            description: description.to_owned(),
            secret: true,
            optional: self == Self::Authority,
            shared: false,
            pattern: None,
            database: Some(self),
        }
    }
}

impl ConnectionSpec {
    /// Whether its connections hold a database's URL.
    pub fn is_to_database(&self) -> bool {
        self.fields.iter().any(|field| field.database.is_some())
    }
}

impl Manifest {
    /// Whether it takes a connection, and not only for a database that it can do without.
    pub fn needs_connection(&self) -> bool {
        let is_only_database =
            |spec: &ConnectionSpec| spec.is_to_database() && spec.fields.iter().all(|field| field.database.is_some());
        self.connection.as_ref().is_some_and(|spec| self.permissions.sql.is_some() || !is_only_database(spec))
    }

    /// The host's fields replace any that the plugin gave the same names, so that it cannot have the URL shown to it.
    pub(super) fn add_database_fields(&mut self) -> Result<()> {
        if self.permissions.sql.or(self.optional_permissions.sql).is_none() {
            return Ok(());
        }
        let (spec, own) = (self.connection.get_or_insert_default(), [DatabaseField::Url, DatabaseField::Authority]);
        let is_reserved = |name: &str| own.iter().any(|field| field.name().eq_ignore_ascii_case(name.trim()));
        for name in spec.auth.iter().flat_map(|rule| rule.attach.fields()) {
            ensure!(
                !is_reserved(name),
                "`auth` names {name:?}, which belongs to the database and is sent nowhere else"
            );
        }
        spec.fields.retain(|field| !is_reserved(&field.name));
        spec.fields.splice(..0, own.map(DatabaseField::field));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn fields(manifest: Value) -> Result<Vec<(String, bool)>> {
        let spec = Manifest::parse(manifest.to_string().as_bytes())?.connection.unwrap_or_default();
        Ok(spec.fields.into_iter().map(|field| (field.name, field.secret)).collect())
    }

    #[test]
    fn a_plugin_that_asks_for_sql_can_neither_read_the_url_nor_send_it() {
        let (asks, readable) = (json!({ "sql": "read" }), json!([{ "name": "region" }, { "name": "URL" }]));
        let found = fields(json!({ "permissions": asks, "connection": { "fields": readable } })).unwrap();
        assert_eq!(json!(found), json!([["url", true], ["ca", true], ["region", false]]));
        assert_eq!(fields(json!({ "optionalPermissions": asks })).unwrap().len(), 2);

        let rule = json!({ "origins": ["a.example"], "type": "header", "name": "x-url", "field": "url" });
        let sending = json!({ "fields": [{ "name": "url", "secret": true }], "auth": [rule] });
        assert!(fields(json!({ "permissions": asks, "connection": sending })).is_err());
        assert_eq!(fields(json!({ "connection": sending })).unwrap().len(), 1);
    }
}
