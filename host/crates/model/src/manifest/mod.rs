//! What a plugin says about itself: what it offers, what it asks for, and what a connection to it holds.

mod connection;
mod database;
mod offers;
mod sign_in;
mod template;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::connection::{Attach, AuthRule, ConnectionSpec, ConnectionTest, Field, Fields, OAuthGrant};
pub use self::database::DatabaseField;
pub use self::offers::{
    Dataset, DatasetNeed, Prompt, PromptArgument, Report, Resource, ResourceTemplate, Tool, Withheld,
};
pub use self::sign_in::{ACCOUNTS_DATASET, AccountList, CLIENT_ID, CLIENT_SECRET, SignIn};
pub use self::template::UriTemplate;
use crate::{LimitOverrides, Name, Permission, Permissions};

/// The largest manifest, which has room for about ten thousand tools.
pub const MAX_MANIFEST_BYTES: usize = 16 << 20;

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
    // For an upstream server: the one tenant that is shown its resources, other than views. It is no key of a manifest.
    #[serde(skip)]
    pub resources_for: Option<Name>,
    /// Reports that no client sees. The plugin's tools run them on the caller's accounts, through `platform`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub account_reports: Vec<Tool>,
    /// What the plugin supplies as an adapter.
    pub datasets: Vec<Dataset>,
    /// Whether the plugin exports `driver`, and so serves the documents that have its name as their middle word.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub driver: bool,
    /// The parts of a document that could not become tools.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<Withheld>,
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
        let mut manifest: Self = serde_json::from_slice(json).map_err(|cause| match cause.is_data() {
            true => anyhow::anyhow!(
                "its manifest is not valid: {cause}. If that is no slip, the plugin may need a newer Mortise"
            ),
            false => anyhow::anyhow!("its manifest is not valid: {cause}"),
        })?;
        manifest.add_database_fields().context("its manifest's `connection` is not valid")?;
        if let Some(connection) = &manifest.connection {
            connection.check().context("its manifest's `connection` is not valid")?;
        }
        manifest.ask_for_views();
        Ok(manifest)
    }

    /// What it asks for, and then what it can also use.
    pub fn all_asks(&self) -> Vec<Permission> {
        [self.permissions.list(), self.optional_permissions.list()].concat()
    }

    /// Whether it is of no use without the person at the host's machine. A plugin that asks for `approval`, and also lists
    /// it as optional, says that it can do without.
    pub fn needs_local_person(&self) -> bool {
        self.permissions.approval && !self.optional_permissions.approval
    }

    pub fn has_tool_or_prompt(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool.name == name) || self.prompts.iter().any(|prompt| prompt.name == name)
    }

    pub fn supplies(&self, dataset: &str) -> bool {
        self.datasets.iter().any(|supplied| supplied.id == dataset)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_published_schema_of_manifests_is_current() {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../schemas/manifest.json");
        let schema = format!("{:#}\n", schemars::schema_for!(super::Manifest).as_value());
        if std::fs::read_to_string(file).unwrap_or_default() != schema {
            assert!(std::env::var_os("UPDATE").is_some(), "{file} is out of date: make manifests");
            std::fs::write(file, schema).unwrap();
        }
    }
}
