//! Decides what one plugin may do.

use std::path::Path;

use url::Url;

use crate::{
    Access, AddressRange, Code, CommandPattern, Failure, FolderPath, FolderSplit, Granted, Manifest, Name,
    OriginPattern, Permission, RequestPattern,
};

/// What a plugin may do: the overlap of what it asks for and what was granted.
#[derive(Debug, Clone)]
pub struct Policy {
    plugin: Name,
    asked: Vec<Permission>,
    granted: Granted,
    /// The same as `granted`, in the form that checks read.
    held: Vec<Permission>,
    /// For a plugin that is not installed, which `mortise plugin grant` cannot reach: its grant file's name.
    grant_beside: Option<String>,
}

impl Policy {
    pub fn new(plugin: Name, manifest: &Manifest, granted: Granted) -> Self {
        Self { plugin, asked: manifest.all_asks(), held: granted.list(), granted, grant_beside: None }
    }

    /// Has denials name this grant file in place of a command. Plugins read denials, so its folder is left out.
    pub fn with_grant_beside(self, file: Option<&Path>) -> Self {
        Self { grant_beside: file.and_then(Path::file_name).map(|name| name.to_string_lossy().into_owned()), ..self }
    }

    pub fn granted(&self) -> &Granted {
        &self.granted
    }

    /// Allows `wanted` only if the plugin asks for it and was granted it.
    pub fn check(&self, wanted: &Permission) -> Result<(), Failure> {
        self.check_as(wanted, || wanted.to_string())
    }

    pub fn http(&self, method: &str, url: &Url) -> Result<(), Failure> {
        let whole_origin = Permission::Http(OriginPattern::of(url).into());
        if self.allows(&whole_origin) {
            return Ok(());
        }
        let is_for_origin = |permission: &Permission| matches!(permission, Permission::Http(requests) if requests.origin().matches(url));
        // Where nothing at all is granted for the origin, the denial names the origin and not just this request.
        if !self.held.iter().any(is_for_origin)
            && self.asked.iter().all(|ask| !is_for_origin(ask) || ask.covers(&whole_origin))
        {
            return self.check(&whole_origin);
        }
        RequestPattern::readings_of(method, url)
            .into_iter()
            .try_for_each(|reading| self.check(&Permission::Http(reading)))
    }

    fn allows(&self, wanted: &Permission) -> bool {
        [&self.asked, &self.held].iter().all(|list| list.iter().any(|held| held.covers(wanted)))
    }

    pub fn addresses(&self) -> &[AddressRange] {
        self.granted.addresses()
    }

    pub fn dataset(&self, id: &str) -> Result<(), Failure> {
        // It names accounts that the caller may have no connection to.
        if id == crate::ACCOUNTS_DATASET {
            return Err(self.refusal("list the accounts of a login"));
        }
        self.check_as(&Permission::Dataset(id.to_owned()), || format!("read the dataset {id}"))
    }

    pub fn command(&self, command: &[String], caller_is_local: bool) -> Result<(), Failure> {
        let pattern = CommandPattern::exactly(command);
        self.check_as(&Permission::Command(pattern.clone()), || format!("run `{pattern}`"))?;
        match caller_is_local || self.held.contains(&Permission::RemoteCommands) {
            true => Ok(()),
            false => Err(self.denial("run commands for a remote caller", Some(&Permission::RemoteCommands))),
        }
    }

    pub fn workspace_access(&self) -> Option<Access> {
        workspace_in(&self.asked).min(workspace_in(&self.held))
    }

    pub fn workspace(&self) -> Result<Access, Failure> {
        let asked = || workspace_in(&self.asked).map(Permission::Workspace);
        self.workspace_access().ok_or_else(|| self.denial("use the workspace", asked().as_ref()))
    }

    /// The folders to mount, each with the lesser of the access that was asked for and the one that was granted.
    pub fn folders(&self) -> impl Iterator<Item = (&Name, &Path, Access)> {
        self.held.iter().filter_map(|held| {
            let Permission::Folder { name, access, path } = held else { return None };
            let asked = self.asked.iter().filter_map(|asked| match asked {
                Permission::Folder { name: other, access, .. } if other == name => Some(*access),
                _ => None,
            });
            Some((name, path.as_deref()?, asked.max()?.min(*access)))
        })
    }

    /// Whether one of its folders has a part for each account.
    pub fn splits_by_account(&self) -> bool {
        self.folders()
            .any(|(_, path, _)| FolderPath::parse(path).is_ok_and(|path| path.split == FolderSplit::ByAccount))
    }

    pub fn may_learn_user(&self) -> bool {
        self.allows(&Permission::User)
    }

    /// The names of the host's environment variables that the plugin sees.
    pub fn variables(&self) -> impl Iterator<Item = &String> {
        self.held.iter().filter_map(|held| match held {
            Permission::Env(name) if self.asked.iter().any(|asked| held.overlap(asked).is_some()) => Some(name),
            _ => None,
        })
    }

    pub fn may_use_network(&self) -> bool {
        self.has_any(|permission| matches!(permission, Permission::Http(_)))
    }

    pub fn may_run_commands(&self) -> bool {
        self.has_any(|permission| matches!(permission, Permission::Command(_)))
    }

    pub fn may_write_files(&self) -> bool {
        self.workspace_access() == Some(Access::Write) || self.folders().any(|(_, _, access)| access == Access::Write)
    }

    pub fn may_write_database(&self) -> bool {
        self.has_any(|permission| *permission == Permission::Sql(Access::Write))
    }

    /// Says that the plugin may not do `what`, whatever it asks for or is granted.
    pub fn refusal(&self, what: &str) -> Failure {
        Failure::new(Code::Denied, format!("The plugin {} may not {what}.", self.plugin))
    }

    /// Says that the plugin may not do `what`. With `needed`, it names the command, or the line of a grant file, which
    /// would allow it. Without, the manifest does not ask for it, so no grant would help.
    pub fn denial(&self, what: &str, needed: Option<&Permission>) -> Failure {
        let plugin = &self.plugin;
        let refuse = |advice: &str| Failure {
            needed: needed.cloned().map(Box::new),
            ..Failure::new(Code::Denied, format!("The plugin {plugin} may not {what}{advice}"))
        };
        let Some(needed) = needed else { return refuse(": its manifest does not ask to.") };
        if let Some(file) = &self.grant_beside {
            let line = toml::to_string(&Granted::from_iter([needed.clone()])).unwrap_or_default();
            return refuse(&format!(
                ". To allow that, put this under [allow] in {file}, beside the plugin's file: {}",
                line.trim_end()
            ));
        }
        let options = needed.grant_options();
        match shlex::try_join(
            ["mortise", "plugin", "grant", plugin].into_iter().chain(options.iter().map(String::as_str)),
        ) {
            Ok(command) => refuse(&format!(". Its operator can allow that: {command}")).with("grant", command),
            Err(_) => refuse("."),
        }
    }

    /// Whether a denial that [named](Failure::needed) this permission has stopped being true.
    pub fn lifts_denial_of(&self, needed: &Permission) -> bool {
        match needed {
            // These name all of an origin or of the workspace, and are given only while no part of it is granted.
            Permission::Http(_) | Permission::Workspace(_) => self.holds_part_of(needed),
            Permission::Address(address) => self.addresses().iter().any(|range| range.covers(address)),
            _ => self.holds_all_of(needed),
        }
    }

    /// Whether the grant allows anything that `asked` does.
    pub fn holds_part_of(&self, asked: &Permission) -> bool {
        self.held.iter().any(|held| held.overlap(asked).is_some())
    }

    /// Whether one granted permission allows all that `asked` does.
    pub fn holds_all_of(&self, asked: &Permission) -> bool {
        self.held.iter().any(|held| held.covers(asked))
    }

    fn check_as(&self, wanted: &Permission, what: impl FnOnce() -> String) -> Result<(), Failure> {
        if self.allows(wanted) {
            return Ok(());
        }
        Err(self.denial(&what(), self.asked.iter().any(|asked| asked.covers(wanted)).then_some(wanted)))
    }

    /// Whether the plugin both asks for and was granted some permission of a kind.
    fn has_any(&self, is_of_kind: impl Fn(&Permission) -> bool) -> bool {
        self.held.iter().any(&is_of_kind) && self.asked.iter().any(&is_of_kind)
    }
}

fn workspace_in(permissions: &[Permission]) -> Option<Access> {
    let access = |permission: &Permission| match permission {
        Permission::Workspace(access) => Some(*access),
        _ => None,
    };
    permissions.iter().filter_map(access).max()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn policy(manifest: serde_json::Value, granted: serde_json::Value) -> Policy {
        let manifest = Manifest::parse(manifest.to_string().as_bytes()).unwrap();
        Policy::new("probe".parse().unwrap(), &manifest, serde_json::from_value(granted).unwrap())
    }

    #[test]
    fn a_call_gets_exactly_the_overlap() {
        let mut random = fastrand::Rng::with_seed(4);
        let hosts = ["a.example", "b.example", "c.example"];
        for _ in 0..300 {
            let mut some = || Vec::from_iter(hosts.into_iter().filter(|_| random.bool()));
            let (asked, optional, granted) = (some(), some(), some());
            let lists = |names: &[&str]| json!({ "http": names, "datasets": names, "env": names, "commands": names });
            let manifest = json!({ "permissions": lists(&asked), "optionalPermissions": lists(&optional) });
            let policy = policy(manifest, lists(&granted));
            for host in hosts {
                let overlaps = (asked.contains(&host) || optional.contains(&host)) && granted.contains(&host);
                assert_eq!(policy.http("GET", &format!("https://{host}").parse().unwrap()).is_ok(), overlaps);
                assert_eq!(policy.dataset(host).is_ok(), overlaps);
                assert_eq!(policy.variables().any(|name| name == host), overlaps);
                assert_eq!(policy.command(&[host.to_owned()], true).is_ok(), overlaps);
                assert!(policy.command(&[host.to_owned()], false).is_err());
            }
        }
    }

    #[test]
    fn a_request_needs_its_method_and_path_both_asked_for_and_granted() {
        for (asked, granted, request, outcome) in [
            ("a.example/v1/**", "GET a.example", "GET /v1/x", Ok(())),
            ("a.example/v1/**", "GET a.example", "PUT /v1/x", Err("--http 'PUT https://a.example/v1/x'")),
            ("a.example/v1/**", "GET a.example", "GET /v2/x", Err("does not ask to")),
            ("a.example", "b.example", "GET /v1/x", Err("--http https://a.example")),
        ] {
            let policy = policy(json!({ "permissions": { "http": [asked] } }), json!({ "http": [granted] }));
            let (method, path) = request.split_once(' ').unwrap();
            match (policy.http(method, &format!("https://a.example{path}").parse().unwrap()), outcome) {
                (Err(denial), Err(part)) => assert!(denial.message.contains(part), "{}", denial.message),
                (found, outcome) => assert_eq!(found.is_ok(), outcome.is_ok(), "{request}"),
            }
        }
    }

    #[test]
    fn the_lesser_access_holds() {
        let access = |asked, granted| {
            policy(json!({ "permissions": { "workspace": asked } }), json!({ "workspace": granted })).workspace().ok()
        };
        assert_eq!(access(Some("write"), Some("write")), Some(Access::Write));
        assert_eq!(access(Some("read"), Some("write")), Some(Access::Read));
        assert_eq!(access(Some("write"), Some("read")), Some(Access::Read));
        assert_eq!((access(None, Some("read")), access(Some("read"), None)), (None, None));
    }

    #[test]
    fn a_folder_needs_asking_for_and_gets_the_lesser_access() {
        for (asked, granted, mounted) in [
            (json!({ "a": "write" }), "write", Some(Access::Write)),
            (json!({ "a": "read" }), "write", Some(Access::Read)),
            (json!({ "a": "write" }), "read", Some(Access::Read)),
            (json!({ "b": "write" }), "write", None),
        ] {
            let granted = json!({ "folders": { "a": { "path": "/a", "access": granted } } });
            let policy = policy(json!({ "permissions": { "folders": asked } }), granted);
            assert_eq!(policy.folders().map(|(_, _, access)| access).next(), mounted);
            assert_eq!(policy.may_write_files(), mounted == Some(Access::Write));
        }
    }

    #[test]
    fn what_is_only_asked_for_or_only_granted_counts_as_no_effect() {
        let (some, none) = (json!({ "http": ["a.example"], "commands": ["make"], "workspace": "write" }), json!({}));
        for (asked, granted, may) in [(&some, &some, true), (&some, &none, false), (&none, &some, false)] {
            let policy = policy(json!({ "permissions": asked }), granted.clone());
            assert_eq!([policy.may_use_network(), policy.may_run_commands(), policy.may_write_files()], [may; 3]);
        }
    }

    #[test]
    fn the_line_suggested_for_a_grant_file_lifts_the_denial() {
        let asked = json!({ "http": ["a.example"], "datasets": ["a/*"], "workspace": "write", "commands": ["..."], "approval": true });
        let attempts: [fn(&Policy) -> Option<Failure>; 5] = [
            |policy| policy.http("GET", &"https://a.example".parse().unwrap()).err(),
            |policy| policy.dataset("a/b@1").err(),
            |policy| policy.workspace().err(),
            |policy| policy.command(&["echo".to_owned(), "$(id); x".to_owned()], true).err(),
            |policy| policy.check(&Permission::Approval).err(),
        ];
        let refusing =
            policy(json!({ "permissions": asked }), json!({})).with_grant_beside(Some(Path::new("a/b.toml")));
        for attempt in attempts {
            let message = attempt(&refusing).unwrap().message;
            let (_, line) = message.split_once(" in b.toml, beside the plugin's file: ").unwrap();
            assert_eq!(
                attempt(&policy(json!({ "permissions": asked }), toml::from_str(line).unwrap())),
                None,
                "{line}"
            );
        }
    }

    #[test]
    fn a_denial_is_lifted_by_any_grant_that_makes_it_untrue_and_by_no_other() {
        let origin = Permission::Http("a.example".parse().unwrap());
        let request = Permission::Http("PUT a.example/v1/x".parse().unwrap());
        let address = Permission::Address("10.0.0.7".parse().unwrap());
        for (needed, granted, is_lifted) in [
            (&origin, json!({ "http": ["GET a.example/v1/**"] }), true),
            (&origin, json!({ "http": ["b.example"] }), false),
            (&request, json!({ "http": ["a.example/v1/**"] }), true),
            (&request, json!({ "http": ["GET a.example"] }), false),
            (&address, json!({ "addresses": ["10.0.0.0/24"] }), true),
            (&address, json!({ "addresses": ["10.0.0.8"] }), false),
            (&Permission::Workspace(Access::Write), json!({ "workspace": "read" }), true),
            (&Permission::Sql(Access::Write), json!({ "sql": "read" }), false),
            (&Permission::Sql(Access::Read), json!({ "sql": "write" }), true),
        ] {
            assert_eq!(policy(json!({}), granted.clone()).lifts_denial_of(needed), is_lifted, "{needed}: {granted}");
        }
    }

    #[test]
    fn the_suggested_grant_is_safe_to_paste() {
        let policy = policy(json!({ "optionalPermissions": { "commands": ["..."] } }), json!({}));
        let failure = policy.command(&["echo".to_owned(), "$(id); x".to_owned()], true).unwrap_err();
        let words = shlex::split(failure.details["grant"].as_str().unwrap()).unwrap();
        assert_eq!(words, ["mortise", "plugin", "grant", "probe", "--command", r#"echo "$(id); x""#]);
    }
}
