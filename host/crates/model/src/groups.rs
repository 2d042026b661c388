//! What the settings give to a user's groups.

use std::collections::BTreeMap;

use crate::{AccountScope, GroupSettings, Name, Role, Scope};

/// One user's place among the groups of the settings.
pub struct Membership<'a> {
    all: &'a BTreeMap<String, GroupSettings>,
    own: Vec<&'a GroupSettings>,
}

impl<'a> Membership<'a> {
    pub fn new(all: &'a BTreeMap<String, GroupSettings>, names: &[String]) -> Self {
        Self { all, own: names.iter().filter_map(|name| all.get(name)).collect() }
    }

    pub fn tenants(&self) -> impl Iterator<Item = &Name> {
        self.own.iter().filter_map(|group| group.tenant.as_ref())
    }

    /// The highest role of any of the groups.
    pub fn role(&self) -> Option<Role> {
        self.own.iter().filter_map(|group| group.role).max()
    }

    /// What a key may use. One in no group has only its own limits. One whose group has left the settings has nothing,
    /// since nobody knows any more what that group limited.
    pub fn of_key(
        all: &BTreeMap<String, GroupSettings>,
        names: &[String],
        tenant: &Name,
        (tools, accounts): (&Scope, &Scope),
    ) -> (Scope, AccountScope) {
        match Membership::new(all, names) {
            _ if names.is_empty() => (tools.clone(), accounts.clone().into()),
            known if known.own.len() < names.len() => (tools.and_one_of(Some([].into())), accounts.clone().into()),
            known => known.narrow(tenant, tools, accounts),
        }
    }

    /// Narrows a credential's own tools and accounts to what the groups give in this tenant.
    ///
    /// Once any group there names tools, a user has only those that their own groups name, and likewise for accounts.
    /// So a token that has lost its groups gets less, never more. A user whose own group limits them in another tenant
    /// is limited here too.
    pub fn narrow(&self, tenant: &Name, tools: &Scope, accounts: &Scope) -> (Scope, AccountScope) {
        let counts = |group: &&GroupSettings| group.tenant.as_ref().is_none_or(|own| own == tenant);
        let all = || self.all.values().filter(counts).chain(self.own.iter().copied());
        let own = || self.own.iter().copied().filter(counts);
        let tools_of = |group: &GroupSettings| group.tools.as_deref().map(Scope::typed);
        // A group's accounts are for its own tools, so that two groups never add up to more than each gives.
        let accounts_of = |group: &GroupSettings| {
            Some((tools_of(group).unwrap_or_else(Scope::everything), Scope::of_accounts(group.accounts.as_deref()?)))
        };
        let group_tools = all().any(|group| group.tools.is_some()).then(|| own().filter_map(tools_of).collect());
        let group_accounts =
            all().any(|group| group.accounts.is_some()).then(|| own().filter_map(accounts_of).collect());
        (tools.and_one_of(group_tools), AccountScope::from(accounts.clone()).and_one_of(group_accounts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GROUPS: &str = "readers = { tools = ['get_*'], accounts = ['*'], role = 'viewer' }
        editors = { tools = ['set_*'], accounts = ['Acme'], role = 'approver' }
        pingers = { tools = ['ping'] }
        globex-team = { accounts = ['globex'] }
        elsewhere = { tenant = 'other', tools = ['*'], accounts = ['*'] }";

    fn narrowed(settings: &str, groups: &str, own_tools: &str) -> (Scope, AccountScope, Option<Role>) {
        let (all, names) = (toml::from_str(settings).unwrap(), Vec::from_iter(groups.split(' ').map(str::to_owned)));
        let membership = Membership::new(&all, &names);
        let (tools, accounts) =
            membership.narrow(&"agency".parse().unwrap(), &Scope::typed(&[own_tools]), &Scope::everything());
        (tools, accounts, membership.role())
    }

    #[test]
    fn a_user_has_what_one_of_their_groups_gives_and_their_credential_allows() {
        for (groups, own_tools, tool, account, is_allowed) in [
            ("readers", "*", "get_a", "globex", true),
            ("readers", "*", "set_a", "acme", false),
            ("readers", "!get_a", "get_a", "acme", false),
            ("readers editors", "*", "set_a", "acme", true),
            ("readers editors", "*", "set_a", "globex", false),
            ("pingers", "*", "ping", "globex", false),
            ("pingers globex-team", "*", "ping", "globex", true),
            ("globex-team", "*", "ping", "globex", false),
            ("elsewhere", "*", "get_a", "acme", false),
            ("unknown", "*", "get_a", "acme", false),
        ] {
            let (tools, accounts, _) = narrowed(GROUPS, groups, own_tools);
            assert_eq!(tools.allows(tool) && accounts.allows(tool, account), is_allowed, "{groups} {tool} {account}");
        }
    }

    #[test]
    fn a_key_never_gains_by_a_group_that_is_gone_or_is_for_another_tenant() {
        let (all, everything) =
            (toml::from_str("far = { tenant = 'other', tools = ['*'] }\nnear = {}").unwrap(), Scope::everything());
        for (groups, is_allowed) in [("", true), ("near", true), ("far", false), ("near gone", false)] {
            let names = Vec::from_iter(groups.split_whitespace().map(str::to_owned));
            let (tools, _) = Membership::of_key(&all, &names, &"agency".parse().unwrap(), (&everything, &everything));
            assert_eq!(tools.allows("ping"), is_allowed, "{groups}");
        }
    }

    #[test]
    fn groups_that_name_no_tools_or_are_for_another_tenant_limit_nothing() {
        let settings = "admins = { role = 'admin' }\nothers = { tenant = 'other', tools = [], accounts = [] }";
        let (tools, accounts, role) = narrowed(settings, "unknown", "*");
        assert!(tools.allows("ping") && !accounts.is_limited() && role.is_none());
        assert_eq!(narrowed(GROUPS, "editors readers", "*").2, Some(Role::Approver));
    }
}
