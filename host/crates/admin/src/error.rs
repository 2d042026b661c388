//! Refusals that an operator can mend. They travel inside `anyhow` errors, and [`AdminError::of`] finds them again.

use std::path::PathBuf;

use model::{Failure, Name};

#[derive(Debug, thiserror::Error)]
pub enum AdminError {
    #[error("there is no tenant {0}")]
    NoTenant(Name),
    #[error("there is a tenant {0} already")]
    TenantExists(Name),
    #[error("there is no key {0:?}")]
    NoKey(String),
    #[error("{0:?} matches no tool, prompt or resource that is installed")]
    UnmatchedGlob(String),
    #[error("{0:?} matches the name of none of the tenant's connections")]
    UnmatchedAccount(String),
    #[error("the settings have no group {0:?} for this tenant")]
    UnknownGroup(String),
    #[error("there is no plugin {name} in {}", folder.display())]
    NoPluginFile { name: Name, folder: PathBuf },
    #[error("no plugin {0} is loaded")]
    PluginNotLoaded(Name),
    #[error("{plugin} is not granted this: {permission}")]
    NotGranted { plugin: String, permission: String },
    #[error("the file of {0} is not the one that its grant is pinned to")]
    FileNotPinned(String),
    #[error("the plugin {owner} already offers `{declared}`")]
    NameTaken { owner: Name, declared: String },
    #[error("{0:?} in the grant's `needs_approval` matches none of this file's tools, so the plugin would be stopped")]
    StrandedApproval(String),
    #[error("{tenant} has no connection{} to {plugin}", name.as_ref().map(|name| format!(" {name}")).unwrap_or_default())]
    NoConnection { tenant: Name, plugin: Name, name: Option<Name> },
    #[error("a connection to {plugin} needs {}", fields.join(", "))]
    MissingFields { plugin: Name, fields: Vec<String>, could_be_kept: bool },
    #[error("a sign-in to {plugin} needs an OAuth client. Register one with the redirect URI {redirect_uri}")]
    NeedsClient { plugin: Name, redirect_uri: String },
    #[error("{0} is too short to tell from ordinary text, so blanking it in replies would damage them")]
    SecretTooShort(String),
    /// Holds what would happen, as [`Draft::question`](crate::connections::Draft::question) words it.
    #[error("nothing was stored, since {0}")]
    NotConfirmed(String),
    #[error("the connection {name} does not work, so it was not stored: {failure}")]
    ConnectionFails { name: Name, failure: Failure },
    #[error(
        "the connection {name} shares this login and does not work with the new one, so it was not stored: {failure}"
    )]
    SharerFails { name: Name, failure: Failure },
    #[error("{0} has changed meanwhile. Try again")]
    ChangedMeanwhile(String),
}

/// The way to mend an [`AdminError`]. The command line shows it as a command or an option, and the console as a link.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Remedy<'a> {
    AddTenant(&'a Name),
    SeeKeys,
    SeePlugins,
    SeePlugin(&'a str),
    SeeConnections(&'a Name),
    AllowUnmatched,
    AllowUnknownName,
    AcceptFile(&'a str),
    UpgradeOrAlias { owner: &'a Name, declared: &'a str },
    ReplaceApproval(&'a str),
    KeepValues,
    GiveClient,
    LeaveUnblanked(&'a str),
    ConfirmOrRename,
    LeaveSharers,
}

impl AdminError {
    pub fn of(error: &anyhow::Error) -> Option<&Self> {
        error.downcast_ref()
    }

    pub fn remedy(&self) -> Option<Remedy<'_>> {
        Some(match self {
            Self::NoTenant(name) => Remedy::AddTenant(name),
            Self::NoKey(_) => Remedy::SeeKeys,
            Self::UnmatchedGlob(_) => Remedy::AllowUnmatched,
            Self::UnmatchedAccount(_) | Self::UnknownGroup(_) => Remedy::AllowUnknownName,
            Self::NoPluginFile { .. } | Self::PluginNotLoaded(_) => Remedy::SeePlugins,
            Self::NotGranted { plugin, .. } => Remedy::SeePlugin(plugin),
            Self::FileNotPinned(plugin) => Remedy::AcceptFile(plugin),
            Self::NameTaken { owner, declared } => Remedy::UpgradeOrAlias { owner, declared },
            Self::StrandedApproval(glob) => Remedy::ReplaceApproval(glob),
            Self::NoConnection { tenant, .. } => Remedy::SeeConnections(tenant),
            Self::MissingFields { could_be_kept: true, .. } => Remedy::KeepValues,
            Self::NeedsClient { .. } => Remedy::GiveClient,
            Self::SecretTooShort(field) => Remedy::LeaveUnblanked(field),
            Self::NotConfirmed(_) => Remedy::ConfirmOrRename,
            Self::SharerFails { .. } => Remedy::LeaveSharers,
            Self::TenantExists(_)
            | Self::MissingFields { .. }
            | Self::ConnectionFails { .. }
            | Self::ChangedMeanwhile(_) => {
                return None;
            }
        })
    }
}
