//! What a plugin asks for, what its operator granted, and the overlap that a call gets.
//!
//! To add a permission, add a variant to [`Permission`]. The compiler then points to each place that must know of it.

mod asked;
mod folder_path;
mod grant;
mod granted;
mod patterns;
mod policy;
mod requests;

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use wildmatch::WildMatch;

pub use self::asked::Permissions;
pub use self::folder_path::{FolderPath, FolderSplit};
pub use self::grant::{DriverOptions, GrantFile};
pub use self::granted::Granted;
pub use self::patterns::{AddressRange, CommandPattern, OriginPattern};
pub use self::policy::Policy;
pub use self::requests::RequestPattern;
use crate::Name;
use crate::views::BrowserFeature;

/// One thing that a plugin may do.
#[derive(Debug, Clone, PartialEq)]
pub enum Permission {
    Http(RequestPattern),
    /// An address that is not public, which a granted origin may lead to. Plugins do not ask for it.
    Address(AddressRange),
    /// A glob over dataset ids.
    Dataset(String),
    Workspace(Access),
    /// Statements on the database of the caller's connection.
    Sql(Access),
    /// A plugin asks for a folder by name, and only a grant gives it a path.
    Folder {
        name: Name,
        access: Access,
        path: Option<PathBuf>,
    },
    /// An environment variable of the host's.
    Env(String),
    Command(CommandPattern),
    /// Running the granted commands for callers over HTTP too. Plugins do not ask for it.
    RemoteCommands,
    /// Putting questions to the person at the host's machine.
    Approval,
    /// Listing the caller's accounts, and running its own reports on several of them.
    Accounts,
    /// Learning which user calls.
    User,
    /// Offering views, which run in the user's client.
    Views,
    /// An origin that its views may reach from there.
    ViewOrigin(OriginPattern),
    ViewFeature(BrowserFeature),
    /// For an upstream server: putting questions to a caller's model.
    Sampling,
    /// For an upstream server: reading a caller's roots.
    Roots,
}

word_enum! {
    #[derive(PartialOrd, Ord, JsonSchema)]
    #[schemars(rename_all = "lowercase")]
    Access { Read = "read", Write = "write" }
}

impl Permission {
    /// Whether this allows all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Http(own), Self::Http(other)) => own.covers(other),
            (Self::Dataset(glob), Self::Dataset(other)) => WildMatch::new(glob).matches(other),
            (Self::Workspace(own), Self::Workspace(other)) | (Self::Sql(own), Self::Sql(other)) => own >= other,
            (Self::Folder { name, access, path }, Self::Folder { name: other, access: less, path: other_path }) => {
                name == other && access >= less && (path == other_path || path.is_none() || other_path.is_none())
            }
            (Self::Command(own), Self::Command(other)) => own.covers(other),
            (Self::ViewOrigin(own), Self::ViewOrigin(other)) => own.covers(other),
            _ => self == other,
        }
    }

    /// What this granted permission and one that a manifest asks for have in common, if one of them covers the other.
    fn overlap(&self, asked: &Self) -> Option<Self> {
        match (self, asked) {
            (Self::Env(_), Self::Env(any)) if any == "*" => Some(self.clone()),
            (Self::Http(held), Self::Http(asked)) => held.overlap(asked).map(Self::Http),
            _ if asked.covers(self) => Some(self.clone()),
            _ if !self.covers(asked) => None,
            (Self::Folder { path, .. }, Self::Folder { name, access, .. }) => {
                Some(Self::Folder { name: name.clone(), access: *access, path: path.clone() })
            }
            _ => Some(asked.clone()),
        }
    }

    /// The options of `mortise plugin grant` that give it.
    pub fn grant_options(&self) -> Vec<String> {
        let (option, value) = match self {
            Self::Http(requests) => ("--http", Some(requests.to_string())),
            Self::Address(range) => ("--address", Some(range.to_string())),
            Self::Dataset(glob) => ("--dataset", Some(glob.clone())),
            Self::Workspace(access) => ("--workspace", Some(access.to_string())),
            Self::Sql(access) => ("--sql", Some(access.to_string())),
            Self::Folder { name, access, .. } => ("--folder", Some(format!("{name}=DIR:{access}"))),
            Self::Env(name) => ("--env", Some(name.clone())),
            Self::Command(pattern) => ("--command", Some(pattern.to_string())),
            Self::RemoteCommands => ("--remote-commands", None),
            Self::Approval => ("--approval", None),
            Self::Accounts => ("--accounts", None),
            Self::User => ("--user", None),
            Self::Views => ("--views", None),
            Self::ViewOrigin(origin) => ("--view-origin", Some(origin.to_string())),
            Self::ViewFeature(feature) => ("--view-feature", Some(feature.to_string())),
            Self::Sampling => ("--sampling", None),
            Self::Roots => ("--roots", None),
        };
        std::iter::once(option.to_owned()).chain(value).collect()
    }
}

/// A phrase that follows "The plugin may".
impl fmt::Display for Permission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http(requests) => formatter.write_str(&requests.phrase()),
            Self::Address(range) => write!(formatter, "reach the private address {range}"),
            Self::Dataset(glob) => write!(formatter, "read the datasets {glob}"),
            Self::Workspace(access) => write!(formatter, "{access} the workspace"),
            Self::Sql(Access::Read) => formatter.write_str("read the tenant's database"),
            Self::Sql(Access::Write) => formatter.write_str("read and write the tenant's database"),
            Self::Folder { name, access, .. } => write!(formatter, "{access} the folder {name}"),
            Self::Env(name) => write!(formatter, "read the variable {name}"),
            Self::Command(pattern) => write!(formatter, "run `{pattern}` outside the sandbox"),
            Self::RemoteCommands => formatter.write_str("run commands for remote callers too"),
            Self::Approval => formatter.write_str("ask the person at this machine"),
            Self::Accounts => formatter.write_str("list the caller's accounts, and report on all of them"),
            Self::User => formatter.write_str("learn who calls: the user's id, name and groups"),
            Self::Views => formatter.write_str("show views in the user's client, which can ask it to call any tool"),
            Self::ViewOrigin(origin) => write!(formatter, "have its views reach {origin}"),
            Self::ViewFeature(feature) => write!(formatter, "have its views ask the browser for `{feature}`"),
            Self::Sampling => formatter.write_str("put questions to callers' models"),
            Self::Roots => formatter.write_str("read callers' roots"),
        }
    }
}
