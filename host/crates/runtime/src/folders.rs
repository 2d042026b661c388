//! Which of the host's folders a plugin sees. Everything here touches the disk, so it runs on a blocking thread.
//!
//! A folder that is granted for writing is split: it holds a subfolder for each tenant and plugin, and only that is
//! mounted. A marker file keeps it split for good, so that no later grant shows one tenant the files of another. A marker
//! cannot be seen from a folder further up, so the home also keeps a list of the split folders.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use home::{Home, create_private_dir, read_text};
use model::{Access, Code, Failure, FolderPath, Granted, Name, Owner, Permission, Policy, Principal, TenantId};

use crate::executor::Mount;

const SPLIT_MARKER: &str = ".mortise-split";
/// A file in the home, with a path on each line as a JSON string.
const SPLIT_LIST: &str = "split-folders";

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
    writable.inspect(|folder| _ = write_marker(folder).and_then(|()| add_to_list(home, folder))).collect()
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
    if principal.is_local {
        return Ok(real);
    }
    let split = with_listed(home, split)
        .map_err(|cause| Failure::internal(Code::Unavailable, "The workspace cannot be checked", cause))?;
    if is_marked(&real) || split.iter().any(|split| split.starts_with(&real)) {
        return Err(missing(": its folder holds the files of other tenants too".to_owned()));
    }
    Ok(real)
}

/// The granted folders. `split` has the real paths of all that any plugin's grant allows writing to. A folder whose path
/// names `{tenant}` or `{account}` is left out if it has no part for this call.
pub fn mounts(
    home: &Home,
    split: &[PathBuf],
    policy: &Policy,
    owner: &Owner,
    account: Option<&Name>,
) -> Result<Vec<Mount>, Failure> {
    let find = |path: &Path, access| -> Result<Option<PathBuf>> {
        let (granted, base) = checked_folder_path(home, path, access)?;
        let part = granted.part(&base, &owner.tenant, account);
        let Some(part) = part.filter(|part| part.symlink_metadata().is_ok()) else { return Ok(None) };
        // A part may be a link, which is checked as the folder itself was.
        let folder = if part == base { base } else { home.mountable(&part)? };
        // A home may be read-only. The grant itself then guards the folder, for as long as it lasts.
        if access == Access::Write {
            _ = add_to_list(home, &folder);
        }
        owners_part(folder, &with_listed(home, split)?, access, owner).map(Some)
    };
    let mount = |(name, path, access): (_, &Path, _)| {
        let what = format!("The folder {name} of the plugin {} cannot be mounted", owner.plugin);
        let folder = find(path, access).map_err(|cause| Failure::internal(Code::Unavailable, &what, cause));
        Some(folder.transpose()?.map(|folder| Mount {
            folder,
            seen_as: format!("/mnt/{name}"),
            access,
            is_workspace: false,
        }))
    };
    policy.folders().filter_map(mount).collect()
}

/// Reads a granted path, which starts at the home. Also gives the real path of what stands before `{tenant}`.
pub fn checked_folder_path<'a>(home: &Home, path: &'a Path, access: Access) -> Result<(FolderPath<'a>, PathBuf)> {
    let granted = FolderPath::parse(path)?;
    ensure!(
        access == Access::Read || granted.base == path,
        "`{{tenant}}` is for folders that are only read. One that is written is always split by tenant and plugin"
    );
    let base = home.mountable(&home.root.join(granted.base))?;
    Ok((granted, base))
}

fn owners_part(folder: PathBuf, split: &[PathBuf], access: Access, owner: &Owner) -> Result<PathBuf> {
    if access == Access::Write || split.contains(&folder) || is_marked(&folder) {
        write_marker(&folder)?;
        let own = tenant_folder(&folder, &owner.tenant).join(owner.folder_name());
        return create_private_dir(&own).map(|()| own);
    }
    let inside = split.iter().map(PathBuf::as_path).find(|split| split.starts_with(&folder));
    match inside.or_else(|| folder.ancestors().find(|above| is_marked(above))) {
        Some(split) => bail!("it would show every tenant the files that are kept apart in {}", split.display()),
        None => Ok(folder),
    }
}

/// `split`, and the folders that earlier grants split and that still have their marker.
fn with_listed(home: &Home, split: &[PathBuf]) -> Result<Vec<PathBuf>> {
    Ok(listed(home)?.into_iter().filter(|folder| is_marked(folder)).chain(split.iter().cloned()).collect())
}

fn listed(home: &Home) -> Result<Vec<PathBuf>> {
    let text = read_text(&home.root.join(SPLIT_LIST))?.unwrap_or_default();
    Ok(text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
}

/// Appends in one write, so that processes which do this at once lose no line.
fn add_to_list(home: &Home, folder: &Path) -> Result<()> {
    if listed(home)?.iter().any(|known| known == folder) {
        return Ok(());
    }
    let path = home.root.join(SPLIT_LIST);
    let mut file = File::options().append(true).create(true).open(&path).context("cannot list it as split")?;
    file.write_all(format!("{}\n", serde_json::to_string(folder)?).as_bytes())?;
    file.sync_all()?;
    Ok(home::sync_parent(&path)?)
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
