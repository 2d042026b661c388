//! The names that a plugin's tools and prompts are listed under, and which tools a grant file's globs mean.

use std::collections::BTreeSet;

use model::{Access, Digest, GrantFile, Manifest, Name, Permissions, RequestPattern, Tool, repair_name};
use wildmatch::WildMatch;

use super::Offers;

const MAX_NAME: usize = 64;
const HASH_LENGTH: usize = 8;

/// One plugin's offers, as its grant file names and chooses them.
#[derive(Clone, Copy)]
pub struct Naming<'a> {
    pub offers: &'a Offers,
    pub grant: &'a GrantFile,
}

impl Naming<'_> {
    /// The name that the plugin or the operator wants a tool or a prompt to have, before it is repaired.
    pub fn wanted_name(&self, declared: &str) -> String {
        match (self.grant.aliases.get(declared), &self.offers.prefix) {
            (Some(alias), _) => alias.trim().to_owned(),
            (None, Some(plugin)) => prefixed(plugin, declared),
            (None, None) => declared.to_owned(),
        }
    }

    pub fn listed_name(&self, declared: &str) -> String {
        repair_name(&self.wanted_name(declared))
    }

    /// Whether any of these globs fits the tool's own name, its listed name, or in any letter case one of its labels.
    pub fn means(&self, globs: &[String], tool: &Tool) -> bool {
        globs.iter().map(|glob| glob.trim()).any(|glob| {
            let (exact, any_case) = (WildMatch::new(glob), WildMatch::new_case_insensitive(glob));
            // Only a glob with a `:` is for labels, so that `*issue*` does not take in all of `tag:issue`.
            let has_label = glob.contains(':') && tool.labels.iter().any(|label| any_case.matches(label));
            has_label || exact.matches(&tool.name) || exact.matches(&self.listed_name(&tool.name))
        })
    }

    /// Whether the grant's `only` and `read_only` keep this tool.
    pub fn keeps(&self, tool: &Tool) -> bool {
        (self.grant.only.is_empty() || self.means(&self.grant.only, tool))
            && (!self.grant.read_only || tool.is_read_only())
    }

    /// What the plugin asks for, less what only the tools that the grant leaves out need. That is known for a document:
    /// a plan may name its tool's `server`, and a tool that is listed as read-only cannot write to a database.
    pub fn needed_permissions(&self) -> Permissions {
        let manifest = &self.offers.manifest;
        let mut needed = manifest.permissions.clone();
        let (kept, left_out): (Vec<_>, Vec<_>) = manifest.tools.iter().partition(|tool| self.keeps(tool));
        if !left_out.iter().any(|tool| tool.plan.is_some()) {
            return needed;
        }
        let (used, unused) = (servers_of(&kept), servers_of(&left_out));
        needed.http.retain(|requests| used.contains(requests) || !unused.contains(requests));
        if kept.iter().all(|tool| tool.is_read_only()) {
            needed.sql = needed.sql.min(Some(Access::Read));
        }
        needed
    }

    /// The manifest less the tools that the grant leaves out, and less what only they need.
    pub fn served_manifest(&self) -> Manifest {
        let mut manifest =
            Manifest { permissions: self.needed_permissions(), ..Manifest::clone(&self.offers.manifest) };
        manifest.tools.retain(|tool| self.keeps(tool));
        manifest
    }

    /// Those of these globs that mean none of the tools.
    pub fn unmatched(&self, globs: &[String]) -> Vec<String> {
        let is_used = |glob| self.offers.manifest.tools.iter().any(|tool| self.means(std::slice::from_ref(glob), tool));
        globs.iter().filter(|glob| !is_used(glob)).map(|glob| glob.trim().to_owned()).collect()
    }

    /// The `needs_approval` globs that mean none of the tools. Each may be a misspelt restriction.
    pub fn unmatched_approvals(&self) -> Vec<String> {
        self.unmatched(&self.grant.needs_approval)
    }
}

/// All requests to each server that these tools' plans name.
fn servers_of(tools: &[&Tool]) -> Vec<RequestPattern> {
    let servers = BTreeSet::from_iter(tools.iter().filter_map(|tool| tool.plan.as_ref()?["server"].as_str()));
    servers.into_iter().filter_map(|server| format!("{server}/**").parse().ok()).collect()
}

/// A name that is too long ends in a hash, so that two which begin alike stay apart.
fn prefixed(plugin: &Name, declared: &str) -> String {
    let name = format!("{plugin}_{declared}");
    if name.chars().count() <= MAX_NAME {
        return name;
    }
    let start = String::from_iter(name.chars().take(MAX_NAME - HASH_LENGTH - 1));
    format!("{start}_{}", &Digest::of(declared.as_bytes()).hex()[..HASH_LENGTH])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn offers(prefix: Option<&str>) -> Offers {
        let reads = json!({ "readOnlyHint": true });
        let tools = json!([
            { "name": "mail.send", "inputSchema": {}, "labels": ["tag:Mail", "method:POST"] },
            { "name": "drop", "inputSchema": {}, "labels": ["method:DELETE"] },
            { "name": "list", "inputSchema": {}, "labels": ["tag:Mail", "method:GET"], "annotations": reads },
        ]);
        let manifest = serde_json::from_value(json!({ "tools": tools })).unwrap();
        Offers { prefix: prefix.map(|name| name.parse().unwrap()), ..Offers::new(manifest) }
    }

    #[test]
    fn an_approval_glob_must_match_a_declared_name_a_listed_name_or_a_label() {
        for (prefix, glob, matches) in [
            (None, "*", true),
            (None, "mail.*", true),
            (None, "mail_send", true),
            (None, "erase", true),
            (None, "drop", true),
            (None, "method:delete", true),
            (Some("crm"), "crm_mail_send", true),
            (Some("crm"), "crm_drop", false),
            (None, "Drop", false),
            (None, "sned*", false),
            (None, "*DELETE", false),
        ] {
            let grant = GrantFile::parse(&format!("needs_approval = ['{glob}']\naliases.drop = 'erase'")).unwrap();
            assert_eq!(
                Naming { offers: &offers(prefix), grant: &grant }.unmatched_approvals().is_empty(),
                matches,
                "{glob}"
            );
        }
    }

    #[test]
    fn only_takes_any_of_its_globs_and_read_only_narrows_that() {
        for (grant, kept) in [
            ("", "mail.send drop list"),
            ("only = ['tag:mail']", "mail.send list"),
            ("only = [' crm_list ', 'method:DELETE']", "drop list"),
            ("read_only = true", "list"),
            ("only = ['drop']\nread_only = true", ""),
        ] {
            let (offers, grant) = (offers(Some("crm")), GrantFile::parse(grant).unwrap());
            let tools =
                offers.manifest.tools.iter().filter(|tool| Naming { offers: &offers, grant: &grant }.keeps(tool));
            assert_eq!(Vec::from_iter(tools.map(|tool| tool.name.as_str())).join(" "), kept);
        }
    }

    #[test]
    fn long_names_that_begin_alike_stay_apart() {
        let [one, other] = ["a", "b"].map(|end| prefixed(&"git".parse().unwrap(), &format!("{}{end}", "x".repeat(70))));
        assert!(one != other && one.len() == MAX_NAME && one.starts_with("git_xxx"), "{one} {other}");
    }
}
