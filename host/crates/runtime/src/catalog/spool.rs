//! Keeps the files of plugins that have not been called yet on disk, and not in memory.
//!
//! A plugin's own file cannot serve for that, since it may be replaced while its old version still serves. So they are
//! copied into one file that has no name: nothing else can change it, and it goes when the process ends.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

pub struct Spool {
    file: Arc<File>,
    length: u64,
}

/// One plugin's file.
#[derive(Clone)]
pub enum PluginBytes {
    InMemory(Arc<[u8]>),
    Spooled { file: Arc<File>, offset: u64, length: usize },
}

impl Spool {
    pub fn create(folder: &Path) -> anyhow::Result<Self> {
        home::create_private_dir(folder)?;
        Ok(Self { file: Arc::new(tempfile::tempfile_in(folder)?), length: 0 })
    }

    /// If the disk is full, the bytes stay where they are.
    pub fn take(&mut self, bytes: &mut PluginBytes) {
        if let PluginBytes::InMemory(held) = bytes
            && self.file.write_all_at(held, self.length).is_ok()
        {
            let (offset, length) = (self.length, held.len());
            self.length += length as u64;
            *bytes = PluginBytes::Spooled { file: self.file.clone(), offset, length };
        }
    }
}

impl PluginBytes {
    pub async fn read(self) -> io::Result<Arc<[u8]>> {
        match self {
            Self::InMemory(bytes) => Ok(bytes),
            Self::Spooled { file, offset, length } => {
                let read = move || {
                    let mut bytes = vec![0; length];
                    file.read_exact_at(&mut bytes, offset).map(|()| bytes.into())
                };
                tokio::task::spawn_blocking(read).await?
            }
        }
    }
}
