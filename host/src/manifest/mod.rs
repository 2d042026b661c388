//! What a plugin offers and asks for, what was granted, and how schemas are checked and repaired. Does no I/O.

mod coerce;
mod connection;
mod content;
mod grant;
mod offers;
mod patterns;
mod permissions;
mod policy;
mod repair;
mod schema;
pub mod section;
mod template;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::coerce::coerce;
pub use self::connection::{Attach, AuthRule, ConnectionSpec, ConnectionTest, Field, Fields, OAuthGrant};
pub use self::content::ResultKind;
pub use self::grant::{Callers, FolderGrant, GrantFile, Granted};
pub use self::offers::{Dataset, DatasetNeed, Prompt, PromptArgument, Report, Resource, ResourceTemplate, Tool};
pub use self::patterns::{AddressRange, CommandPattern, OriginPattern};
pub use self::permissions::{Access, Permissions};
pub use self::policy::Policy;
pub use self::repair::{Repaired, repair_name, repair_schema};
pub use self::schema::Schema;
pub use self::template::UriTemplate;
use crate::config::LimitOverrides;

/// Some thousands of tools would fit.
const MAX_MANIFEST_BYTES: usize = 4 << 20;

/// What a Mortise plugin offers, and what it asks for.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Manifest {
    /// The name that the author suggests. The host goes by the file's name.
    pub name: String,
    pub version: String,
    pub description: String,
    pub tools: Vec<Tool>,
    pub prompts: Vec<Prompt>,
    pub resources: Vec<Resource>,
    pub resource_templates: Vec<ResourceTemplate>,
    /// What the plugin supplies as an adapter.
    pub datasets: Vec<Dataset>,
    /// What `mortise plugin grant` grants unless told otherwise.
    pub permissions: Permissions,
    /// What the plugin can also use, if the operator grants it by name.
    pub optional_permissions: Permissions,
    /// Limits that apply once they are granted.
    pub limits: LimitOverrides,
    pub connection: Option<ConnectionSpec>,
}

impl Manifest {
    pub fn parse(json: &[u8]) -> Result<Self> {
        ensure!(json.len() <= MAX_MANIFEST_BYTES, "its manifest is over {} MiB", MAX_MANIFEST_BYTES >> 20);
        let manifest: Self = serde_json::from_slice(json).context("its manifest is not valid")?;
        if let Some(connection) = &manifest.connection {
            connection.check().context("its manifest's `connection` is not valid")?;
        }
        Ok(manifest)
    }

    pub fn supplies(&self, dataset: &str) -> bool {
        self.datasets.iter().any(|supplied| supplied.id == dataset)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_published_schema_of_manifests_is_current() {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../schemas/manifest.json");
        let schema = format!("{:#}\n", schemars::schema_for!(super::Manifest).as_value());
        if std::fs::read_to_string(file).unwrap_or_default() != schema {
            assert!(std::env::var_os("UPDATE").is_some(), "{file} is out of date: make manifests");
            std::fs::write(file, schema).unwrap();
        }
    }
}
