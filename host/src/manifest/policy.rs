use std::path::Path;
use std::sync::Arc;

use url::Url;
use wildmatch::WildMatch;

use super::{Access, AddressRange, Callers, CommandPattern, Granted, Manifest, Permissions};
use crate::config::{Failure, Name};

/// What a plugin may do: the overlap of what it asks for and what was granted.
#[derive(Debug, Clone)]
pub struct Policy {
    plugin: Name,
    manifest: Arc<Manifest>,
    granted: Granted,
    /// For a plugin that is not installed, which `mortise plugin grant` cannot reach: its grant file's name.
    grant_beside: Option<String>,
}

impl Policy {
    pub fn new(plugin: Name, manifest: Arc<Manifest>, granted: Granted) -> Self {
        Self { plugin, manifest, granted, grant_beside: None }
    }

    /// Has denials name this grant file in place of a command. Guests read them, so its folder is left out.
    pub fn with_grant_beside(self, file: Option<&Path>) -> Self {
        Self { grant_beside: file.and_then(Path::file_name).map(|name| name.to_string_lossy().into_owned()), ..self }
    }

    pub fn plugin(&self) -> &Name {
        &self.plugin
    }

    pub fn granted(&self) -> &Granted {
        &self.granted
    }

    pub fn http(&self, url: &Url) -> Result<(), Failure> {
        let fits = |patterns: &[super::OriginPattern]| patterns.iter().any(|pattern| pattern.matches(url));
        let origin = url.origin().ascii_serialization();
        let what = format!("send requests to {origin}");
        self.decide(|asked| fits(&asked.http), fits(&self.granted.http), &what, &["--http", &origin])
    }

    pub fn addresses(&self) -> &[AddressRange] {
        &self.granted.addresses
    }

    pub fn dataset(&self, id: &str) -> Result<(), Failure> {
        let fits = |globs: &[String]| globs.iter().any(|glob| WildMatch::new(glob).matches(id));
        let what = format!("read the dataset {id}");
        self.decide(|asked| fits(&asked.datasets), fits(&self.granted.datasets), &what, &["--dataset", id])
    }

    pub fn workspace_access(&self) -> Option<Access> {
        self.asks().filter_map(|asked| asked.workspace).max().min(self.granted.workspace)
    }

    pub fn workspace(&self) -> Result<Access, Failure> {
        self.workspace_access().ok_or_else(|| {
            let access = self.manifest.permissions.workspace.unwrap_or(Access::Read).to_string();
            self.refusal(
                self.asks().any(|asked| asked.workspace.is_some()),
                "use the workspace",
                &["--workspace", &access],
            )
        })
    }

    pub fn folders(&self) -> impl Iterator<Item = (&Name, &Path, Access)> {
        self.granted.folders.iter().filter_map(|(name, folder)| {
            let asked = self.asks().filter_map(|asked| asked.folders.get(name)).max()?;
            Some((name, folder.path.as_path(), folder.access.min(*asked)))
        })
    }

    pub fn variables(&self) -> impl Iterator<Item = &String> {
        let is_asked =
            |name: &&String| self.asks().flat_map(|asked| &asked.env).any(|asked| asked == *name || asked == "*");
        self.granted.env.iter().filter(is_asked)
    }

    pub fn command(&self, command: &[String], caller_is_local: bool) -> Result<(), Failure> {
        let fits = |patterns: &[CommandPattern]| patterns.iter().any(|pattern| pattern.matches(command));
        let text = CommandPattern::exactly(command).to_string();
        let what = format!("run `{text}`");
        self.decide(|asked| fits(&asked.commands), fits(&self.granted.commands), &what, &["--command", &text])?;
        let for_this_caller = caller_is_local || self.granted.commands_for == Callers::All;
        self.decide(|_| true, for_this_caller, "run commands for a remote caller", &["--remote-commands"])
    }

    pub fn approval(&self) -> Result<(), Failure> {
        self.decide(|asked| asked.approval, self.granted.approval, "ask the person at this machine", &["--approval"])
    }

    /// Whether a call may change something that outlasts a crash.
    pub fn has_side_effects(&self) -> bool {
        let runs_commands = !self.granted.commands.is_empty() && self.asks().any(|asked| !asked.commands.is_empty());
        let writes_workspace = self.workspace_access() == Some(Access::Write);
        runs_commands || writes_workspace || self.folders().any(|(_, _, access)| access == Access::Write)
    }

    /// A denial that names the command, or the line of a grant file, which would lift it.
    pub fn refusal(&self, is_asked: bool, what: &str, flags: &[&str]) -> Failure {
        let plugin = &self.plugin;
        if let Some((file, line)) = self.grant_beside.as_ref().zip(allow_line(flags)).filter(|_| is_asked) {
            let advice = format!("To allow that, put this under [allow] in {file}, beside the plugin's file: {line}");
            return Failure::new("denied", format!("The plugin {plugin} may not {what}. {advice}"));
        }
        let command = shlex::try_join(["mortise", "plugin", "grant", plugin].into_iter().chain(flags.iter().copied()));
        match command.ok().filter(|_| is_asked) {
            Some(command) => {
                let message = format!("The plugin {plugin} may not {what}. Its operator can allow that: {command}");
                Failure::new("denied", message).with("grant", command)
            }
            None => {
                Failure::new("denied", format!("The plugin {plugin} may not {what}: its manifest does not ask to."))
            }
        }
    }

    fn asks(&self) -> impl Iterator<Item = &Permissions> {
        [&self.manifest.permissions, &self.manifest.optional_permissions].into_iter()
    }

    fn decide(
        &self,
        asks: impl Fn(&Permissions) -> bool,
        granted: bool,
        what: &str,
        flags: &[&str],
    ) -> Result<(), Failure> {
        let is_asked = self.asks().any(asks);
        if is_asked && granted { Ok(()) } else { Err(self.refusal(is_asked, what, flags)) }
    }
}

/// What these options of `mortise plugin grant` write under `[allow]`.
fn allow_line(flags: &[&str]) -> Option<String> {
    let list = |key: &str, item: &str| format!("{key} = [{}]", toml::Value::from(item));
    Some(match *flags {
        ["--http", origin] => list("http", origin),
        ["--address", address] => list("addresses", address),
        ["--dataset", id] => list("datasets", id),
        ["--command", command] => list("commands", command),
        ["--workspace", access] => format!("workspace = {access:?}"),
        ["--remote-commands"] => r#"commands_for = "all""#.to_owned(),
        ["--approval"] => "approval = true".to_owned(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn policy(manifest: serde_json::Value, granted: serde_json::Value) -> Policy {
        let manifest = Manifest::parse(manifest.to_string().as_bytes()).unwrap();
        Policy::new("probe".parse().unwrap(), manifest.into(), serde_json::from_value(granted).unwrap())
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
                assert_eq!(policy.http(&format!("https://{host}").parse().unwrap()).is_ok(), overlaps);
                assert_eq!(policy.dataset(host).is_ok(), overlaps);
                assert_eq!(policy.variables().any(|name| name == host), overlaps);
                assert_eq!(policy.command(&[host.to_owned()], true).is_ok(), overlaps);
                assert!(policy.command(&[host.to_owned()], false).is_err());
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
    fn the_line_suggested_for_a_grant_file_lifts_the_denial() {
        let asked = json!({ "http": ["a.example"], "datasets": ["a/*"], "workspace": "write", "commands": ["..."], "approval": true });
        let attempts: [fn(&Policy) -> Option<Failure>; 5] = [
            |policy| policy.http(&"https://a.example".parse().unwrap()).err(),
            |policy| policy.dataset("a/b@1").err(),
            |policy| policy.workspace().err(),
            |policy| policy.command(&["echo".to_owned(), "$(id); x".to_owned()], true).err(),
            |policy| policy.approval().err(),
        ];
        let refusing =
            policy(json!({ "permissions": asked }), json!({})).with_grant_beside(Some(Path::new("a/b.toml")));
        for attempt in attempts {
            let message = attempt(&refusing).unwrap().message;
            let (_, line) = message.split_once(" in b.toml, beside the plugin's file: ").unwrap();
            assert_eq!(attempt(&Policy { granted: toml::from_str(line).unwrap(), ..refusing.clone() }), None, "{line}");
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
