//! The home directory: where one installation's files are, and how they are read and written.

mod checked;
mod children;
mod files;
mod variables;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use model::{Name, Settings, TenantId};

pub use self::checked::{read_checked, write_checked};
pub use self::children::{inherited_variables, own_program};
pub use self::files::{
    StagedFile, create_private_dir, mark_as_used, read_text, remove_durably, remove_folder, sync_parent,
    write_atomically,
};
pub use self::variables::variable;

const STORAGE: &str = "storage";

/// Where one installation keeps its files, and its settings.
#[derive(Debug, Clone)]
pub struct Home {
    pub root: PathBuf,
    pub plugins: PathBuf,
    /// Compiled code and remembered manifests, which may be deleted at any time.
    pub cache: PathBuf,
    pub settings: Settings,
}

impl Home {
    /// Reads the settings. The home need not exist yet.
    pub fn locate(root: Option<PathBuf>, plugins: Option<PathBuf>) -> Result<Self> {
        let root = root.or_else(|| Some(dirs::data_dir()?.join("mortise")));
        let root = std::path::absolute(root.context("this user has no data folder; pass --home")?)?;
        let file = root.join("mortise.toml");
        let settings = Settings::parse(&read_text(&file)?.unwrap_or_default(), &file.to_string_lossy(), variable)?;
        let plugins = match plugins {
            Some(plugins) => std::path::absolute(plugins)?,
            None => root.join(&settings.plugins_dir),
        };
        let cache = settings.cache_dir.clone().or_else(|| Some(dirs::cache_dir()?.join("mortise")));
        let cache = root.join(cache.unwrap_or_else(|| "cache".into()));
        Ok(Self { root, plugins, cache, settings })
    }

    pub fn settings_file(&self) -> PathBuf {
        self.root.join("mortise.toml")
    }

    pub fn database_file(&self) -> PathBuf {
        self.root.join("mortise.db")
    }

    /// Whether it has a database, or names one.
    pub fn exists(&self) -> bool {
        self.settings.database_url.is_some() || self.database_file().exists()
    }

    /// The copies of the database that a migration or a restore left in the home. They still hold what was removed since,
    /// and an earlier master key still opens them.
    pub fn kept_copies(&self) -> Vec<PathBuf> {
        let is_copy = |name: &str| name.starts_with("mortise.db.schema-") || name.starts_with("before-restore-");
        let entries = self.root.read_dir().into_iter().flatten().flatten();
        entries.filter(|entry| is_copy(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect()
    }

    pub fn master_key_file(&self) -> PathBuf {
        self.root.join("master.key")
    }

    /// Where plugins keep a tenant's values in `storage`. It may be deleted at any time.
    pub fn storage_of(&self, tenant: &TenantId) -> PathBuf {
        self.root.join(STORAGE).join(&**tenant)
    }

    /// The tenants that have a folder in `storage`, whether or not they still exist.
    pub fn tenants_with_storage(&self) -> Vec<TenantId> {
        let entries = self.root.join(STORAGE).read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    /// The folders in `storage` that belong to the tenant's users, each with the mark that its name ends in.
    pub fn users_storage(&self, tenant: &TenantId) -> Vec<(String, PathBuf)> {
        let entries = self.storage_of(tenant).read_dir().into_iter().flatten().flatten();
        let mark = |name: &str| Some(name[name.find('@')?..].to_owned());
        entries.filter_map(|entry| Some((mark(entry.file_name().to_str()?)?, entry.path()))).collect()
    }

    /// Removes all of `storage`.
    pub fn clear_storage(&self) -> Result<()> {
        remove_folder(&self.root.join(STORAGE))
    }

    /// Removes what a plugin keeps in `storage` for every tenant, so that another plugin of its name cannot read that.
    pub fn remove_storage_of_plugin(&self, plugin: &str) -> Result<()> {
        let tenants = self.root.join(STORAGE).read_dir().into_iter().flatten().flatten();
        let folders = tenants.flat_map(|tenant| tenant.path().read_dir().into_iter().flatten().flatten());
        let mut own = folders.filter(|folder| folder.file_name().to_string_lossy().split('@').next() == Some(plugin));
        own.try_for_each(|folder| remove_folder(&folder.path()))
    }

    pub fn plugin_file(&self, plugin: &Name) -> PathBuf {
        self.plugins.join(format!("{plugin}.wasm"))
    }

    pub fn grant_file(&self, plugin: &Name) -> PathBuf {
        self.plugins.join(format!("{plugin}.toml"))
    }

    /// Makes the home's folder, and keeps other processes from changing its files until the result is dropped. It
    /// waits for the lock, so only commands call it, never a task that serves requests.
    pub fn lock(&self) -> Result<File> {
        lock_folder(&self.root)
    }

    /// The same for the plugins directory, which several homes may share. Take it after the home's lock, not before.
    pub fn lock_plugins(&self) -> Result<Option<File>> {
        // In a home that is its own plugins directory, a command that has the first lock would wait for itself.
        let is_the_home =
            self.plugins.canonicalize().is_ok_and(|plugins| self.root.canonicalize().is_ok_and(|root| root == plugins));
        (!is_the_home).then(|| lock_folder(&self.plugins)).transpose()
    }

    /// The real path of a folder that plugins may be given. A mount cannot leave out a subfolder, so one that holds the
    /// host's own files is refused.
    pub fn mountable(&self, folder: &Path) -> Result<PathBuf> {
        let real = folder.canonicalize().with_context(|| format!("cannot open {}", folder.display()))?;
        ensure!(real.is_dir(), "{} is not a folder", real.display());
        ensure!(real.to_str().is_some(), "the name of {} is not UTF-8", real.display());
        let storage = self.root.join(STORAGE);
        let own = [
            ("home", &self.root, false),
            ("plugins", &self.plugins, true),
            ("compile cache", &self.cache, true),
            ("storage", &storage, true),
        ];
        for (what, path, closed) in own {
            let path = path.canonicalize().unwrap_or_else(|_| path.clone());
            if path.starts_with(&real) || closed && real.starts_with(&path) {
                bail!("{} holds Mortise's own {what}, so no plugin may see it", real.display());
            }
        }
        Ok(real)
    }
}

fn lock_folder(path: &Path) -> Result<File> {
    create_private_dir(path)?;
    let folder = File::open(path).and_then(|folder| folder.lock().map(|()| folder));
    folder.with_context(|| format!("cannot lock {}", path.display()))
}
