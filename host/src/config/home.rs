use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Name, Settings, create_private_dir};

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
        let settings = Settings::load(&root.join("mortise.toml"), |name| std::env::var(name).ok())?;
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

    pub fn master_key_file(&self) -> PathBuf {
        self.root.join("master.key")
    }

    pub fn plugin_file(&self, plugin: &Name) -> PathBuf {
        self.plugins.join(format!("{plugin}.wasm"))
    }

    pub fn grant_file(&self, plugin: &Name) -> PathBuf {
        self.plugins.join(format!("{plugin}.toml"))
    }

    /// Makes the home's folder, and keeps other processes from setting it up until the result is dropped.
    pub fn lock(&self) -> Result<File> {
        create_private_dir(&self.root)?;
        let folder = File::open(&self.root)?;
        folder.lock().with_context(|| format!("cannot lock {}", self.root.display()))?;
        Ok(folder)
    }

    /// The real path of a folder that guests may be given. A mount cannot leave out a subfolder, so one that holds the
    /// host's own files is refused.
    pub fn mountable(&self, folder: &Path) -> Result<PathBuf> {
        let real = folder.canonicalize().with_context(|| format!("cannot open {}", folder.display()))?;
        ensure!(real.is_dir(), "{} is not a folder", real.display());
        ensure!(real.to_str().is_some(), "the name of {} is not UTF-8", real.display());
        let own = [("home", &self.root, false), ("plugins", &self.plugins, true), ("compile cache", &self.cache, true)];
        for (what, path, closed) in own {
            let path = path.canonicalize().unwrap_or_else(|_| path.clone());
            if path.starts_with(&real) || closed && real.starts_with(&path) {
                bail!("{} holds Mortise's own {what}, so no plugin may see it", real.display());
            }
        }
        Ok(real)
    }
}
