//! The `[allow]` table of a grant file.

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::grant::is_default;
use crate::views::BrowserFeature;
use crate::{Access, AddressRange, CommandPattern, Manifest, Name, OriginPattern, Permission, RequestPattern};

/// What an operator allows a plugin. The fields are the file's keys; other code sees a list of [`Permission`]s.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Granted {
    #[serde(skip_serializing_if = "is_default")]
    http: Vec<RequestPattern>,
    #[serde(skip_serializing_if = "is_default")]
    addresses: Vec<AddressRange>,
    #[serde(skip_serializing_if = "is_default")]
    datasets: Vec<String>,
    workspace: Option<Access>,
    #[serde(skip_serializing_if = "is_default")]
    sql: Option<Access>,
    #[serde(skip_serializing_if = "is_default")]
    env: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    commands: Vec<CommandPattern>,
    #[serde(skip_serializing_if = "is_default")]
    commands_for: Callers,
    #[serde(skip_serializing_if = "is_default")]
    approval: bool,
    #[serde(skip_serializing_if = "is_default")]
    accounts: bool,
    #[serde(skip_serializing_if = "is_default")]
    user: bool,
    #[serde(skip_serializing_if = "is_default")]
    views: bool,
    #[serde(skip_serializing_if = "is_default")]
    view_origins: Vec<OriginPattern>,
    #[serde(skip_serializing_if = "is_default")]
    view_features: Vec<BrowserFeature>,
    #[serde(skip_serializing_if = "is_default")]
    sampling: bool,
    #[serde(skip_serializing_if = "is_default")]
    roots: bool,
    #[serde(skip_serializing_if = "is_default")]
    folders: BTreeMap<Name, FolderGrant>,
}

word_enum! {
    /// For whom a plugin may run its commands.
    #[derive(Default)]
    Callers {
        /// Those on stdio and the command line.
        #[default]
        Local = "local",
        All = "all",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct FolderGrant {
    path: PathBuf,
    access: Access,
}

impl Granted {
    pub fn list(&self) -> Vec<Permission> {
        let Self {
            http,
            addresses,
            datasets,
            workspace,
            sql,
            env,
            commands,
            commands_for,
            approval,
            accounts,
            user,
            views,
            view_origins,
            view_features,
            sampling,
            roots,
            folders,
        } = self.clone();
        let folder = |(name, FolderGrant { path, access })| Permission::Folder { name, access, path: Some(path) };
        let mut list = Vec::from_iter(http.into_iter().map(Permission::Http));
        list.extend(datasets.into_iter().map(Permission::Dataset));
        list.extend(workspace.map(Permission::Workspace));
        list.extend(sql.map(Permission::Sql));
        list.extend(folders.into_iter().map(folder));
        list.extend(env.into_iter().map(Permission::Env));
        list.extend(commands.into_iter().map(Permission::Command));
        list.extend(approval.then_some(Permission::Approval));
        list.extend(accounts.then_some(Permission::Accounts));
        list.extend(user.then_some(Permission::User));
        list.extend(views.then_some(Permission::Views));
        list.extend(view_origins.into_iter().map(Permission::ViewOrigin));
        list.extend(view_features.into_iter().map(Permission::ViewFeature));
        list.extend(sampling.then_some(Permission::Sampling));
        list.extend(roots.then_some(Permission::Roots));
        list.extend(addresses.into_iter().map(Permission::Address));
        list.extend((commands_for == Callers::All).then_some(Permission::RemoteCommands));
        list
    }

    /// One phrase for each permission.
    pub fn phrases(&self) -> Vec<String> {
        self.list().iter().map(Permission::to_string).collect()
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn addresses(&self) -> &[AddressRange] {
        &self.addresses
    }

    /// Adds a permission. A folder with no path is left out, since only the operator can say where it is.
    pub fn insert(&mut self, permission: Permission) {
        fn add<T: PartialEq>(list: &mut Vec<T>, item: T) {
            if !list.contains(&item) {
                list.push(item);
            }
        }
        match permission {
            Permission::Http(requests) => add(&mut self.http, requests),
            Permission::Address(range) => add(&mut self.addresses, range),
            Permission::Dataset(glob) => add(&mut self.datasets, glob),
            Permission::Workspace(access) => self.workspace = self.workspace.max(Some(access)),
            Permission::Sql(access) => self.sql = self.sql.max(Some(access)),
            Permission::Folder { name, access, path } => {
                self.folders.extend(path.map(|path| (name, FolderGrant { path, access })));
            }
            Permission::Env(name) => add(&mut self.env, name),
            Permission::Command(pattern) => add(&mut self.commands, pattern),
            Permission::RemoteCommands => self.commands_for = Callers::All,
            Permission::Approval => self.approval = true,
            Permission::Accounts => self.accounts = true,
            Permission::User => self.user = true,
            Permission::Views => self.views = true,
            Permission::ViewOrigin(origin) => add(&mut self.view_origins, origin),
            Permission::ViewFeature(feature) => add(&mut self.view_features, feature),
            Permission::Sampling => self.sampling = true,
            Permission::Roots => self.roots = true,
        }
    }

    /// Takes a permission back, and says whether it was there. Taking back writing leaves reading, and taking back
    /// reading leaves nothing. A pattern must be written as the grant has it.
    pub fn remove(&mut self, revoked: &Permission) -> bool {
        let before = std::mem::take(self);
        self.extend(before.list().into_iter().filter_map(|held| match (&held, revoked) {
            (Permission::Workspace(_), Permission::Workspace(Access::Write)) => {
                Some(Permission::Workspace(Access::Read))
            }
            (Permission::Workspace(_), Permission::Workspace(Access::Read)) => None,
            (Permission::Sql(_), Permission::Sql(Access::Write)) => Some(Permission::Sql(Access::Read)),
            (Permission::Sql(_), Permission::Sql(Access::Read)) => None,
            (Permission::Folder { name, .. }, Permission::Folder { name: other, .. }) if name == other => None,
            _ => (held != *revoked).then_some(held),
        }));
        *self != before
    }

    /// Keeps its HTTP permissions to the methods that change nothing, and its database to queries.
    pub fn narrow_to_reading(&mut self) {
        self.sql = self.sql.min(Some(Access::Read));
        let requests = std::mem::take(&mut self.http).into_iter();
        self.extend(requests.map(|requests| Permission::Http(requests.for_reading())));
    }

    /// What both this and `other` allow.
    pub fn common_with(&self, other: &Self) -> Self {
        let covered = |these: &Self, by: &Self| {
            let by = by.list();
            these.list().into_iter().filter(move |item| by.iter().any(|wider| wider.covers(item)))
        };
        covered(self, other).chain(covered(other, self)).collect()
    }

    /// What is left of this grant for a new version of its plugin: nothing that the new version has stopped asking for,
    /// and nothing more than before. `old` is the version that the grant was for, if that is known.
    pub fn carried_over(&self, old: Option<&Manifest>, new: &Manifest) -> Self {
        let (asks, old_asks) = (new.all_asks(), old.map(Manifest::all_asks));
        let of_kind = |asks: &[Permission], like: &Permission| {
            Vec::from_iter(asks.iter().filter(|ask| discriminant(*ask) == discriminant(like)).cloned())
        };
        // An optional `...` covers every command, and must not keep alive a pattern that the plugin has withdrawn.
        let was_withdrawn =
            |held: &Permission| old.is_some_and(|old| old.permissions.list().contains(held)) && !asks.contains(held);
        let mut kept = Self::default();
        for held in self.list() {
            match held {
                // `list` gives these two last.
                Permission::Address(_) => kept.extend((kept.reaches_out() || !self.reaches_out()).then_some(held)),
                Permission::RemoteCommands => {
                    kept.extend((!kept.commands.is_empty() || self.commands.is_empty()).then_some(held));
                }
                _ if old_asks.as_ref().is_some_and(|old| of_kind(old, &held) == of_kind(&asks, &held)) => {
                    kept.insert(held);
                }
                _ => kept.extend(asks.iter().filter_map(|ask| held.overlap(ask)).filter(|left| !was_withdrawn(left))),
            }
        }
        kept
    }

    /// Whether it allows anything that `addresses` apply to.
    fn reaches_out(&self) -> bool {
        !self.http.is_empty() || self.sql.is_some()
    }

    /// The same for a grant that was pinned to a file which is gone. Nothing then tells a command that the operator added
    /// from one that the plugin has withdrawn, so only those are kept that the new version asks for outright.
    pub fn carried_over_from_unknown(&self, new: &Manifest) -> Self {
        let mut new = new.clone();
        new.optional_permissions.commands.clear();
        self.carried_over(None, &new)
    }
}

impl Extend<Permission> for Granted {
    fn extend<I: IntoIterator<Item = Permission>>(&mut self, permissions: I) {
        permissions.into_iter().for_each(|permission| self.insert(permission));
    }
}

impl FromIterator<Permission> for Granted {
    fn from_iter<I: IntoIterator<Item = Permission>>(permissions: I) -> Self {
        let mut granted = Self::default();
        granted.extend(permissions);
        granted
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const WHOLE: &str = "http = ['a.example']\naddresses = ['10.0.0.0/24']\ndatasets = ['ads/*']\nworkspace = 'read'\n\
        sql = 'read'\nenv = ['A']\ncommands = ['make ...']\ncommands_for = 'all'\napproval = true\nsampling = true\nroots = true\n\
        accounts = true\nuser = true\nviews = true\nview_origins = ['v.example']\nview_features = ['camera']\n\
        folders.drafts = { path = '/srv/drafts', access = 'write' }";

    fn granted(text: &str) -> Granted {
        toml::from_str(text).unwrap()
    }

    #[test]
    fn a_grant_is_the_sum_of_its_permissions_and_each_can_be_taken_back() {
        let whole = granted(WHOLE);
        assert_eq!(Granted::from_iter(whole.list()), whole);
        for permission in whole.list() {
            let mut less = whole.clone();
            assert!(less.remove(&permission) && !less.remove(&permission), "{permission}");
            assert_eq!(less.list().len(), whole.list().len() - 1, "{permission}");
        }
    }

    #[test]
    fn taking_back_writing_leaves_reading() {
        let mut grant = granted("workspace = 'write'");
        assert!(grant.remove(&Permission::Workspace(Access::Write)));
        assert!(!grant.remove(&Permission::Workspace(Access::Write)));
        assert_eq!(grant, granted("workspace = 'read'"));
        let mut grant = granted("sql = 'write'");
        assert!(grant.remove(&Permission::Sql(Access::Write)));
        assert_eq!(grant, granted("sql = 'read'"));
    }

    #[test]
    fn fixed_words_are_read_in_any_letter_case() {
        assert_eq!(
            granted("workspace = ' READ'\ncommands_for = 'All'"),
            granted("workspace = 'read'\ncommands_for = 'all'")
        );
        assert!(toml::from_str::<Granted>("workspace = 'reed'").unwrap_err().to_string().contains("`read` or `write`"));
    }

    #[test]
    fn what_two_grants_have_in_common_is_never_more_than_either() {
        let read_only = "folders.drafts = { path = '/srv/drafts', access = 'read' }";
        let cases = [
            (WHOLE, WHOLE, WHOLE),
            (WHOLE, "", ""),
            (WHOLE, read_only, read_only),
            (WHOLE, "folders.drafts = { path = '/elsewhere', access = 'write' }", ""),
            (WHOLE, "http = ['*']\nworkspace = 'write'\nenv = ['*']", "http = ['a.example']\nworkspace = 'read'"),
        ];
        for (one, other, common) in cases {
            assert_eq!(granted(one).common_with(&granted(other)), granted(common), "{other}");
            assert_eq!(granted(other).common_with(&granted(one)), granted(common), "{other}");
        }
    }

    #[test]
    fn an_upgrade_keeps_only_what_is_still_asked_for() {
        let manifest = |asks: &Value| serde_json::from_value::<Manifest>(asks.clone()).unwrap();
        let asks = |permissions: Value| json!({ "permissions": permissions });
        let checker = |pattern: &str| json!({ "permissions": { "commands": [pattern] }, "optionalPermissions": { "commands": ["..."], "env": ["*"] } });
        let cases = [
            (WHOLE, Value::Null, json!({}), ""),
            (
                "http = ['a.example', 'b.example']",
                Value::Null,
                asks(json!({ "http": ["b.example", "c.example"] })),
                "http = ['b.example']",
            ),
            ("http = ['*']", Value::Null, asks(json!({ "http": ["b.example"] })), "http = ['b.example']"),
            (
                "http = ['*']",
                asks(json!({ "http": ["b.example"] })),
                asks(json!({ "http": ["b.example"], "approval": true })),
                "http = ['*']",
            ),
            ("workspace = 'write'", Value::Null, asks(json!({ "workspace": "read" })), "workspace = 'read'"),
            ("workspace = 'read'", Value::Null, asks(json!({ "workspace": "write" })), "workspace = 'read'"),
            (
                WHOLE,
                Value::Null,
                asks(json!({ "folders": { "drafts": "read" } })),
                "folders.drafts = { path = '/srv/drafts', access = 'read' }",
            ),
            (
                "commands = ['npm run * ...', 'make']\ncommands_for = 'all'\nenv = ['CI']",
                checker("npm run * ..."),
                checker("npm run <name> -- ..."),
                "commands = ['npm run <name> -- ...', 'make']\ncommands_for = 'all'\nenv = ['CI']",
            ),
        ];
        for (before, old, new, after) in cases {
            let old = (!old.is_null()).then(|| manifest(&old));
            assert_eq!(granted(before).carried_over(old.as_ref(), &manifest(&new)), granted(after), "{before} {new}");
        }
        let new = json!({ "permissions": { "commands": ["npm run <name>"] }, "optionalPermissions": { "commands": ["..."] } });
        let kept = granted("commands = ['npm run * ...', 'make']").carried_over_from_unknown(&manifest(&new));
        assert_eq!(kept, granted("commands = ['npm run <name>']"));
    }
}
