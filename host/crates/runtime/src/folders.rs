//! Which of the host's folders a plugin sees. Everything here touches the disk, so it runs on a blocking thread.
//!
//! A folder that is granted for writing is split: it holds a subfolder for each tenant and plugin, and only that is
//! mounted. A marker file keeps it split for good, so that no later grant shows one tenant the files of another.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use home::{Home, create_private_dir};
use model::{Access, Code, Failure, Granted, Owner, Permission, Policy, Principal, TenantId};

use crate::executor::Mount;

const SPLIT_MARKER: &str = ".mortise-split";

/// A tenant's part of a split folder, which holds a subfolder for each plugin.
pub fn tenant_folder(split: &Path, tenant: &TenantId) -> PathBuf {
    split.join(&**tenant)
}

/// Marks each folder that a grant allows writing to, and gives their real paths. One that cannot be opened now is marked
/// when it is first mounted.
pub fn mark_split(home: &Home, granted: &Granted) -> Vec<PathBuf> {
    let writable = granted.list().into_iter().filter_map(|permission| match permission {
        Permission::Folder { access: Access::Write, path, .. } => home.mountable(&home.root.join(path?)).ok(),
        _ => None,
    });
    writable.inspect(|folder| _ = write_marker(folder)).collect()
}

/// The real path of the caller's workspace. It is checked anew for each call, since links can change.
pub fn workspace(home: &Home, split: &[PathBuf], principal: &Principal) -> Result<PathBuf, Failure> {
    let fix = match principal.is_local {
        true => "Name a project's folder with --workspace DIR.".to_owned(),
        false => format!("Its operator can set one: mortise tenant set {} --workspace DIR", principal.tenant.name),
    };
    let missing = |cause: String| Failure::new(Code::NoWorkspace, format!("This call has no workspace{cause}. {fix}"));
    let folder = principal.workspace.as_ref().ok_or_else(|| missing(String::new()))?;
    let real = home.mountable(folder).map_err(|cause| missing(format!(": {cause:#}")))?;
    // Whoever is at this machine can read every tenant's files anyway.
    if !principal.is_local && (is_marked(&real) || split.iter().any(|split| split.starts_with(&real))) {
        return Err(missing(": its folder holds the files of other tenants too".to_owned()));
    }
    Ok(real)
}

/// The granted folders. `split` has the real paths of all that any plugin's grant allows writing to.
pub fn mounts(home: &Home, split: &[PathBuf], policy: &Policy, owner: &Owner) -> Result<Vec<Mount>, Failure> {
    let mount = |(name, path, access): (_, &Path, _)| {
        let what = format!("The folder {name} of the plugin {} cannot be mounted", owner.plugin);
        let folder = home.mountable(&home.root.join(path)).and_then(|folder| owners_part(folder, split, access, owner));
        let folder = folder.map_err(|cause| Failure::internal(Code::Unavailable, &what, cause))?;
        Ok(Mount { folder, seen_as: format!("/mnt/{name}"), access })
    };
    policy.folders().map(mount).collect()
}

fn owners_part(folder: PathBuf, split: &[PathBuf], access: Access, owner: &Owner) -> Result<PathBuf> {
    if access == Access::Write || split.contains(&folder) || is_marked(&folder) {
        write_marker(&folder)?;
        let own = tenant_folder(&folder, &owner.tenant).join(&*owner.plugin);
        return create_private_dir(&own).map(|()| own);
    }
    let inside = split.iter().map(PathBuf::as_path).find(|split| split.starts_with(&folder));
    match inside.or_else(|| folder.ancestors().find(|above| is_marked(above))) {
        Some(split) => bail!("it would show every tenant the files that are kept apart in {}", split.display()),
        None => Ok(folder),
    }
}

fn is_marked(folder: &Path) -> bool {
    folder.join(SPLIT_MARKER).exists()
}

fn write_marker(folder: &Path) -> Result<()> {
    if is_marked(folder) {
        return Ok(());
    }
    let text =
        "Mortise keeps each tenant's files apart in this folder. While this file is here, no plugin sees all of it.\n";
    home::write_atomically(&folder.join(SPLIT_MARKER), text.as_bytes(), 0o644).context("cannot mark it as split")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::principal;

    #[test]
    fn a_split_folder_is_never_mounted_whole_or_from_above_or_below() {
        let root = tempfile::tempdir().unwrap();
        let (owner, at) =
            (principal(false, None).owner(&"probe".parse().unwrap()), |path: &str| root.path().join(path));
        for folder in ["data/split", "plain"] {
            std::fs::create_dir_all(at(folder)).unwrap();
        }
        let part = |folder: &str, split: &[PathBuf], access| owners_part(at(folder), split, access, &owner).ok();
        assert_eq!(part("data/split", &[], Access::Read), Some(at("data/split")));
        assert_eq!(part("data/split", &[], Access::Write), Some(at("data/split/acme/probe")));
        assert_eq!(part("data/split", &[], Access::Read), Some(at("data/split/acme/probe")));
        assert_eq!(part("data/split/acme", &[], Access::Read), None);
        assert_eq!(part("data", &[at("data/split")], Access::Read), None);
        assert_eq!(part("plain", &[at("data/split")], Access::Read), Some(at("plain")));
    }
}
