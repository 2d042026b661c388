use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CommandPattern, OriginPattern};
use crate::config::Name;

/// What a plugin asks for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    /// Origins, such as `https://api.example.com`, `https://*.example.com` or `https://*`.
    #[schemars(with = "Vec<String>")]
    pub http: Vec<OriginPattern>,
    /// Globs over dataset ids, such as `ads/*`.
    pub datasets: Vec<String>,
    /// The tenant's workspace, mounted at its real path.
    pub workspace: Option<Access>,
    /// Folders of the operator's choice, each mounted at `/mnt/NAME`.
    #[schemars(with = "BTreeMap<String, Access>")]
    pub folders: BTreeMap<Name, Access>,
    /// The host's environment variables, by name. `*` asks for whichever the operator names.
    pub env: Vec<String>,
    /// Patterns of words, such as `npm run * ...`.
    #[schemars(with = "Vec<String>")]
    pub commands: Vec<CommandPattern>,
    /// Putting questions to the person at the host's machine.
    pub approval: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Write,
}

impl fmt::Display for Access {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Permissions {
    /// One phrase for each permission.
    pub fn phrases(&self) -> Vec<String> {
        let mut phrases = Vec::new();
        phrases.extend(self.http.iter().map(|origin| format!("send requests to {origin}")));
        phrases.extend(self.datasets.iter().map(|pattern| format!("read the datasets {pattern}")));
        phrases.extend(self.workspace.map(|access| format!("{access} the workspace")));
        phrases.extend(self.folders.iter().map(|(name, access)| format!("{access} the folder {name}")));
        phrases.extend(self.env.iter().map(|name| format!("read the variable {name}")));
        phrases.extend(self.commands.iter().map(|pattern| format!("run `{pattern}` outside the sandbox")));
        phrases.extend(self.approval.then(|| "ask the person at this machine".to_owned()));
        phrases
    }
}
