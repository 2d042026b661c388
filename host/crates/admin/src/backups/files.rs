//! The files that a backup holds beside the database.

use std::path::Path;

use anyhow::{Context, Result, bail};
use home::{Home, create_private_dir, remove_durably, write_atomically};
use runtime::Loaders;
use store::BackupFile;

use crate::plugins::STOCK_RECORD;

const SETTINGS: &str = "mortise.toml";
const PLUGINS: &str = "plugins/";

#[derive(Default)]
pub struct HomeFiles {
    pub settings: String,
    /// By their names in the plugins directory.
    pub plugins: Vec<BackupFile>,
}

impl HomeFiles {
    pub fn pack(self) -> Vec<BackupFile> {
        let plugins =
            self.plugins.into_iter().map(|file| BackupFile { name: format!("{PLUGINS}{}", file.name), ..file });
        plugins.chain([BackupFile { name: SETTINGS.to_owned(), contents: self.settings.into_bytes() }]).collect()
    }

    /// Refuses any other name than those that `pack` gives, so that no backup can write elsewhere.
    pub fn unpack(packed: &[BackupFile]) -> Result<Self> {
        let mut files = Self::default();
        for BackupFile { name, contents } in packed {
            match name.strip_prefix(PLUGINS) {
                Some(own) if Path::new(own).file_name() == Some(own.as_ref()) => {
                    files.plugins.push(BackupFile { name: own.to_owned(), contents: contents.clone() });
                }
                None if name == SETTINGS => files.settings = String::from_utf8(contents.clone())?,
                _ => bail!("the backup is damaged: it holds a file named {name:?}"),
            }
        }
        Ok(files)
    }
}

/// The plugins, their grant files, and the record of which of them are stock plugins. Links are followed.
pub fn read_plugins(home: &Home, loaders: &Loaders) -> Result<Vec<BackupFile>> {
    let mut files = Vec::new();
    for entry in home.plugins.exists().then(|| home.plugins.read_dir()).transpose()?.into_iter().flatten() {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let lower = name.to_lowercase();
        let is_plugin_or_grant =
            !name.starts_with('.') && (lower.ends_with(".toml") || loaders.identify(&path).is_some());
        if (is_plugin_or_grant || name == STOCK_RECORD) && !path.is_dir() && path != home.settings_file() {
            let contents = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            files.push(BackupFile { name, contents });
        }
    }
    Ok(files)
}

/// The contents of the grant files among these, by name.
pub fn grants(files: &[BackupFile]) -> std::collections::BTreeMap<&str, &[u8]> {
    let grants = files.iter().filter(|file| file.name.to_lowercase().ends_with(".toml"));
    grants.map(|file| (file.name.as_str(), file.contents.as_slice())).collect()
}

/// Takes the `old` files out of a folder, and puts the `new` ones in. No plugin is there at any moment without its grant
/// file, which may restrict it.
pub fn replace_plugins(folder: &Path, old: &[BackupFile], new: &[BackupFile]) -> Result<()> {
    fn grants_first(files: &[BackupFile]) -> Vec<&BackupFile> {
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|file| !file.name.to_lowercase().ends_with(".toml"));
        files
    }
    create_private_dir(folder)?;
    grants_first(old).into_iter().rev().try_for_each(|file| remove_durably(&folder.join(&file.name)))?;
    grants_first(new).into_iter().try_for_each(|file| write_atomically(&folder.join(&file.name), &file.contents, 0o644))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_settings_and_files_right_in_the_plugins_directory_are_unpacked() {
        let unpacks =
            |name: &str| HomeFiles::unpack(&[BackupFile { name: name.to_owned(), contents: Vec::new() }]).is_ok();
        assert!(["mortise.toml", "plugins/a.wasm", "plugins/.stock.json"].into_iter().all(unpacks));
        assert!(
            !["master.key", "plugins/../master.key", "plugins//a", "plugins/a/b", "plugins/..", "plugins/"]
                .into_iter()
                .any(unpacks)
        );
    }
}
