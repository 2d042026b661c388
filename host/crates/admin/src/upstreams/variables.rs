//! Fills in the variables of a client's configuration, such as `${env:HOME}` and `${workspaceFolder}`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::ClientKind;
use super::secrets::{FoundSecrets, could_be_secret, is_secret_name};

pub struct Variables<'a> {
    pub client: ClientKind,
    pub project: &'a Path,
    pub look_up: &'a dyn Fn(&str) -> Option<String>,
    /// The variables that the entry sets for its command. Some commands fill those into their arguments by themselves.
    pub own: BTreeSet<String>,
    pub secrets: FoundSecrets,
}

impl Variables<'_> {
    /// A variable that holds a secret, or that the client would ask for, becomes a connection's field.
    pub fn fill(&mut self, text: &str) -> Result<String> {
        if matches!(self.client, ClientKind::ClaudeDesktop | ClientKind::Codex) {
            return Ok(text.to_owned());
        }
        let (mut filled, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            filled += before;
            let bare = after
                .find(|character: char| !character.is_ascii_alphanumeric() && character != '_')
                .unwrap_or(after.len());
            let is_bare =
                self.client == ClientKind::GeminiCli && after.starts_with(|first: char| first.is_ascii_alphabetic());
            let braced = after.strip_prefix('{').and_then(|inner| inner.split_once('}'));
            match braced.or(is_bare.then(|| after.split_at(bare))) {
                Some((name, next)) if !self.own.contains(name) => {
                    (filled, rest) = (filled + &self.value_of(name)?, next)
                }
                _ => (filled, rest) = (filled + "$", after),
            }
        }
        Ok(filled + rest)
    }

    /// One of the environment's variables, for which `default` stands if it is not set.
    pub fn of_environment(&mut self, name: &str, default: Option<&str>) -> Result<String> {
        Ok(match (self.look_up)(name).filter(|value| !value.is_empty()).or(default.map(str::to_owned)) {
            value if is_secret_name(name) && value.as_deref().is_none_or(could_be_secret) => {
                self.secrets.add(name, value)
            }
            Some(value) => value,
            None => bail!("it uses the variable {name}, which is not set here. Set it, and import again"),
        })
    }

    fn value_of(&mut self, name: &str) -> Result<String> {
        let path = |path: &Path| path.to_string_lossy().into_owned();
        Ok(match name.split_once(':').unwrap_or((name, "")) {
            ("workspaceFolder" | "workspaceRoot", "") => path(self.project),
            ("workspaceFolderBasename", "") => path(self.project.file_name().unwrap_or_default().as_ref()),
            ("userHome", "") => (self.look_up)("HOME").context("it uses ${userHome}, and HOME is not set")?,
            ("pathSeparator" | "/", "") => "/".to_owned(),
            ("input", id) if !id.is_empty() => self.secrets.add(id, None),
            ("env", name) if !name.is_empty() => self.of_environment(name, None)?,
            (name, default) if default.is_empty() || default.starts_with('-') => {
                self.of_environment(name, default.get(1..))?
            }
            _ => bail!("it uses ${{{name}}}, which only its client can fill in"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_client_has_its_own_forms() {
        use ClientKind::{ClaudeCode, ClaudeDesktop, Cursor, GeminiCli, VsCode};
        let look_up = |name: &str| ["HOME", "A", "A_TOKEN"].contains(&name).then(|| format!("<{name}>"));
        for (client, text, expected) in [
            (ClaudeCode, "${A} $A ${B:-b} ${B:-} ${OWN} $ ${", Ok("<A> $A b  ${OWN} $ ${")),
            (GeminiCli, "$A/${A} $1", Ok("<A>/<A> $1")),
            (
                Cursor,
                "${env:A}${/}${userHome} ${workspaceFolder} ${workspaceFolderBasename}",
                Ok("<A>/<HOME> /srv/app app"),
            ),
            (VsCode, "Bearer ${input:my-key}", Ok("Bearer ${my_key}")),
            (Cursor, "${env:A_TOKEN} ${env:UNSET_TOKEN}", Ok("${a_token} ${unset_token}")),
            (ClaudeDesktop, "${A}", Ok("${A}")),
            (ClaudeCode, "${B}", Err("B, which is not set")),
            (VsCode, "${command:pick}", Err("only its client")),
        ] {
            let (project, own) = (Path::new("/srv/app"), BTreeSet::from(["OWN".to_owned()]));
            let mut variables = Variables { client, project, look_up: &look_up, own, secrets: FoundSecrets::default() };
            match (variables.fill(text), expected) {
                (Err(error), Err(part)) => assert!(error.to_string().contains(part), "{error}"),
                (filled, expected) => assert_eq!(filled.ok().as_deref(), expected.ok(), "{text}"),
            }
        }
    }
}
