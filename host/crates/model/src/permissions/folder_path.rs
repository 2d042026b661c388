//! The path of a granted folder, which may end in `{tenant}` or `{tenant}/{account}`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::{Name, TenantId};

const TENANT: &str = "{tenant}";
const ACCOUNT: &str = "{account}";

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FolderPath<'a> {
    /// What stands before the placeholders.
    pub base: &'a Path,
    pub split: FolderSplit,
}

/// Which callers share what they see of a folder.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FolderSplit {
    None,
    ByTenant,
    ByAccount,
}

impl<'a> FolderPath<'a> {
    pub fn parse(path: &'a Path) -> Result<Self> {
        let above = |path: &'a Path, last: &str| {
            path.parent().filter(|_| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(last)))
        };
        let (base, split) = match (above(path, ACCOUNT).and_then(|path| above(path, TENANT)), above(path, TENANT)) {
            (Some(base), _) => (base, FolderSplit::ByAccount),
            (_, Some(base)) => (base, FolderSplit::ByTenant),
            _ => (path, FolderSplit::None),
        };
        let rest = base.to_string_lossy().to_ascii_lowercase();
        // Two tenants can give their accounts one name, so an account never stands without its tenant.
        ensure!(
            !rest.contains(TENANT) && !rest.contains(ACCOUNT),
            "a folder's path may only end in /{TENANT} or /{TENANT}/{ACCOUNT}, which {} does not",
            path.display()
        );
        Ok(Self { base, split })
    }

    /// The same placeholders after another base.
    pub fn with_base(&self, base: PathBuf) -> PathBuf {
        match self.split {
            FolderSplit::None => base,
            FolderSplit::ByTenant => base.join(TENANT),
            FolderSplit::ByAccount => base.join(TENANT).join(ACCOUNT),
        }
    }

    /// One call's part under `base`. None if it is split by account, and the call has none.
    pub fn part(&self, base: &Path, tenant: &TenantId, account: Option<&Name>) -> Option<PathBuf> {
        Some(match self.split {
            FolderSplit::None => base.to_owned(),
            FolderSplit::ByTenant => base.join(&**tenant),
            FolderSplit::ByAccount => base.join(&**tenant).join(&**account?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_end_of_a_path_is_filled_in() {
        let (tenant, account) = ("agency.2".parse().unwrap(), "acme".parse().unwrap());
        for (path, expected) in [
            ("/srv/a", Some("/srv/a")),
            ("/srv/{tenant}/", Some("/srv/agency.2")),
            ("/srv/{Tenant}/{ACCOUNT}", Some("/srv/agency.2/acme")),
            ("/srv/{account}", None),
            ("/srv/{tenant}/a", None),
            ("/srv/a-{tenant}", None),
            ("/srv/{account}/{tenant}", None),
        ] {
            let parsed = FolderPath::parse(Path::new(path)).ok();
            let part = parsed.and_then(|parsed| parsed.part(parsed.base, &tenant, Some(&account)));
            assert_eq!(part.as_deref(), expected.map(Path::new), "{path}");
        }
        assert_eq!(
            FolderPath::parse(Path::new("{tenant}/{account}")).unwrap().part(Path::new("/"), &tenant, None),
            None
        );
    }
}
