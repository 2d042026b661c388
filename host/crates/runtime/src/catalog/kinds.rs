//! Tells from a file's name which kind of plugin it is.

use std::path::Path;
use std::sync::Arc;

use model::Name;

use crate::Loader;

/// The last part of a document's file name.
pub const DOCUMENT_EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

/// The loader of each kind of plugin. Documents need none here, since their drivers are plugins themselves.
#[derive(Clone)]
pub struct Loaders {
    pub components: Arc<dyn Loader>,
    pub others: Vec<Arc<dyn Loader>>,
}

#[derive(Clone)]
pub enum Kind {
    Loaded(Arc<dyn Loader>),
    /// `NAME.DRIVER.json`, `.yaml` or `.yml`.
    Document {
        driver: Name,
    },
}

impl Loaders {
    /// The plugin's name, in lower case and not yet checked, and its kind. None if the file is no plugin's.
    pub fn identify(&self, file: &Path) -> Option<(String, Kind)> {
        let file_name = file.file_name()?.to_string_lossy().to_lowercase();
        let mut loaders = [&self.components].into_iter().chain(&self.others);
        let loaded = loaders.find_map(|loader| Some((loader.plugin_name(&file_name)?, Kind::Loaded(loader.clone()))));
        let (name, kind) = loaded.or_else(|| {
            let (stem, _) = file_name.rsplit_once('.').filter(|(_, last)| DOCUMENT_EXTENSIONS.contains(last))?;
            let (name, driver) = stem.split_once('.')?;
            Some((name, Kind::Document { driver: driver.parse().ok()? }))
        })?;
        Some((name.trim().to_owned(), kind))
    }

    /// The same for a file that a command names, which is taken for a component if its name does not say otherwise.
    pub fn identify_named(&self, file: &Path) -> (String, Kind) {
        self.identify(file).unwrap_or_else(|| {
            (
                file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase(),
                Kind::Loaded(self.components.clone()),
            )
        })
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Loaded(own), Self::Loaded(other)) => Arc::ptr_eq(own, other),
            (Self::Document { driver }, Self::Document { driver: other }) => driver == other,
            _ => false,
        }
    }
}
