//! Tells a tenant from the removed ones that had its name.
//!
//! Rows hold ids. The first `acme` has the id `acme`, and the next ones `acme.2`, `acme.3` and so on. People type a name
//! for the tenant that has it now, so they write the first one `acme.1` once it is removed.

use std::collections::BTreeMap;

use anyhow::Result;

use super::AuditLog;

/// By id, the tenants that were removed or that took a removed one's name. Any other tenant's id is its name.
#[derive(Debug, Clone, Default)]
pub struct TenantNames(BTreeMap<String, Option<String>>);

impl AuditLog {
    pub async fn tenant_names(&self) -> Result<TenantNames> {
        self.ensure_reachable()?;
        let select = sqlx::query_as("SELECT id, name FROM tenants WHERE name IS NULL OR name <> id");
        Ok(TenantNames(select.fetch_all(&self.database.pool).await?.into_iter().collect()))
    }
}

impl TenantNames {
    /// The id of the tenant that someone typed.
    pub fn id(&self, typed: &str) -> String {
        let typed = typed.trim().to_lowercase();
        match self.0.iter().find(|(_, name)| name.as_deref() == Some(&typed)) {
            Some((id, _)) => id.clone(),
            None => typed.strip_suffix(".1").filter(|name| !name.is_empty()).unwrap_or(&typed).to_owned(),
        }
    }

    /// What to type for the tenant with this id.
    pub fn spelling(&self, id: &str) -> String {
        match self.0.get(id) {
            Some(Some(name)) => name.clone(),
            Some(None) if !id.contains('.') => format!("{id}.1"),
            _ => id.to_owned(),
        }
    }

    pub fn is_removed(&self, id: &str) -> bool {
        self.0.get(id) == Some(&None)
    }

    /// The ids of the other tenants that have or had this one's name.
    pub fn namesakes(&self, id: &str) -> Vec<&str> {
        let has_name = |other: &&str| other.split('.').next() == id.split('.').next();
        self.0.keys().map(String::as_str).filter(has_name).filter(|other| *other != id).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tenant_has_one_spelling_which_leads_back_to_it() {
        let tenants = [("acme", None), ("acme.2", None), ("acme.3", Some("acme")), ("gone", None)];
        let names = TenantNames(tenants.map(|(id, name)| (id.to_owned(), name.map(str::to_owned))).into());
        for (id, spelling) in [("acme", "acme.1"), ("acme.2", "acme.2"), ("acme.3", "acme"), ("new", "new"), ("", "")] {
            assert_eq!([names.spelling(id), names.id(spelling)], [spelling, id]);
        }
        assert_eq!([" ACME ", "gone", "gone.1", ".1"].map(|typed| names.id(typed)), ["acme.3", "gone", "gone", ".1"]);
        assert_eq!([names.namesakes("acme.3"), names.namesakes("")], [vec!["acme", "acme.2"], vec![]]);
    }
}
