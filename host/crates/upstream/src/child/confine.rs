//! Keeps a process, and all that it starts, from Mortise's own files.
//!
//! Landlock can only allow. So every folder above a closed path is left out, and all else in those folders is allowed.
//! A child therefore cannot list those folders, or add to them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Whether this kernel can keep a child from reading, writing and truncating files.
pub fn is_confined() -> bool {
    static IS_CONFINED: LazyLock<bool> = LazyLock::new(kernel::can_confine);
    *IS_CONFINED
}

/// Does what the kernel can. It fails if [`is_confined`] has promised more than was done.
pub fn confine(closed: &[PathBuf]) -> anyhow::Result<()> {
    kernel::allow_only(&open_paths(closed))
}

/// The largest trees that hold no closed path. Links are left out, since what they lead to is judged by its own path.
fn open_paths(closed: &[PathBuf]) -> Vec<PathBuf> {
    let closed = BTreeSet::from_iter(closed.iter().map(|path| real_path(path)));
    let is_closed = |path: &Path| path.ancestors().any(|above| closed.contains(above));
    let above = BTreeSet::from_iter(closed.iter().flat_map(|path| path.ancestors()).filter(|path| !is_closed(path)));
    let entries = above.iter().flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
    let entries = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    entries.map(|entry| entry.path()).filter(|path| !above.contains(path.as_path()) && !is_closed(path)).collect()
}

/// Follows the links in as much of a path as exists.
fn real_path(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Ok(real), _) => real,
        (_, Some((folder, name))) => real_path(folder).join(name),
        (_, None) => path.to_owned(),
    }
}

#[cfg(target_os = "linux")]
mod kernel {
    use std::path::PathBuf;

    use caps::{CapSet, Capability};
    use landlock::{
        ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
        path_beneath_rules,
    };

    /// The version that can refuse truncation, from Linux 6.2.
    const WHOLE: ABI = ABI::V3;
    /// The version from which files can still move between folders, as package managers need, from Linux 5.19.
    const LEAST: ABI = ABI::V2;

    /// What a child of root keeps: the use of other users' files, and of their ids. Several of root's other
    /// capabilities get round Landlock, such as those that read the host's environment from `/proc`.
    const KEPT: [Capability; 6] = [
        Capability::CAP_CHOWN,
        Capability::CAP_DAC_OVERRIDE,
        Capability::CAP_FOWNER,
        Capability::CAP_FSETID,
        Capability::CAP_SETGID,
        Capability::CAP_SETUID,
    ];

    pub fn can_confine() -> bool {
        has(WHOLE)
    }

    fn has(version: ABI) -> bool {
        let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        required.handle_access(AccessFs::from_all(version)).and_then(Ruleset::create).is_ok()
    }

    pub fn allow_only(open: &[PathBuf]) -> anyhow::Result<()> {
        if !has(LEAST) {
            return Ok(());
        }
        // From Linux 6.12 the child cannot signal the host either.
        let rules = Ruleset::default().handle_access(AccessFs::from_all(WHOLE))?.scope(Scope::Signal)?.create()?;
        let status = rules.add_rules(path_beneath_rules(open, AccessFs::from_all(WHOLE)))?.restrict_self()?;
        anyhow::ensure!(status.ruleset != RulesetStatus::NotEnforced, "the kernel enforces none of the rules");
        // Landlock has set `no_new_privs`, so starting a program does not bring them back.
        for set in [CapSet::Effective, CapSet::Inheritable, CapSet::Permitted] {
            let kept = caps::read(None, set)?.into_iter().filter(|capability| KEPT.contains(capability));
            caps::set(None, set, &kept.collect())?;
        }
        Ok(())
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    pub fn can_confine() -> bool {
        false
    }

    pub fn allow_only(_: &[std::path::PathBuf]) -> anyhow::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_is_open_but_the_closed_paths_and_the_folders_above_them() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for made in ["data/home/plugins", "data/other", "project/src", "real/plugins"] {
            std::fs::create_dir_all(root.join(made)).unwrap();
        }
        std::os::unix::fs::symlink(root.join("real"), root.join("link")).unwrap();
        std::os::unix::fs::symlink(root.join("data/home"), root.join("shortcut")).unwrap();
        let closed =
            ["data/home", "data/home/plugins", "link/plugins", "link/not-yet/cache"].map(|path| root.join(path));
        let open = open_paths(&closed);
        let inside = BTreeSet::from_iter(open.iter().filter_map(|path| path.strip_prefix(&root).ok()?.to_str()));
        assert_eq!(inside, BTreeSet::from(["data/other", "project"]));
        assert!(open.iter().all(|path| !root.starts_with(path)) && open.contains(&"/usr".into()));
    }
}
