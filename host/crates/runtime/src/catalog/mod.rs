//! Turns the plugins directory into an immutable snapshot, and swaps it whole when files change.

mod change_log;
mod directory;
mod document;
mod entry;
mod kinds;
mod listing;
mod naming;
mod offers;
mod plugin;
mod scanner;
mod search_index;
mod snapshot;
mod spool;
mod tool_index;
mod version;
mod views;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use home::Home;
use tokio::sync::watch;
use tokio::time::Instant;

use self::change_log::log_changes;
pub use self::document::DocumentLoader;
pub use self::kinds::{DOCUMENT_EXTENSIONS, Kind, Loaders};
pub use self::naming::Naming;
pub use self::offers::{Note, Offers, ToolOffer};
pub use self::plugin::{Plugin, PluginState, Status};
use self::scanner::Scanner;
pub use self::search_index::SearchIndex;
pub use self::snapshot::{Listed, LocatedResource, ServedTool, Snapshot};
use self::tool_index::ToolIndex;
pub use self::version::{Described, Version};

/// Polling sees symlink swaps and network mounts, which file events miss. A change counts once two polls agree on it,
/// and a large directory is polled less often.
const QUICKEST_POLL: Duration = Duration::from_millis(150);
const SLOWEST_POLL: Duration = Duration::from_millis(800);

#[derive(Clone)]
pub struct Catalog {
    snapshots: watch::Receiver<Arc<Snapshot>>,
}

/// Which plugins a catalog holds.
#[derive(Debug, Clone, Copy)]
pub enum Source<'a> {
    /// The plugins directory as it is now.
    Once,
    /// The plugins directory, followed as it changes.
    Watched,
    /// The plugins directory, and before all others this file, with the grant file beside it.
    With(&'a Path),
    /// Only those plugins of the directory that a call of this tool may need.
    ForTool(&'a str),
}

impl Catalog {
    /// Returns once the files are read. Those that do not carry their manifest are described in the background.
    pub async fn open(home: &Home, loaders: &Loaders, source: Source<'_>) -> Result<Self> {
        let extra = match source {
            Source::With(file) => Some(file),
            Source::Once | Source::Watched | Source::ForTool(_) => None,
        };
        let mut scanner = Scanner::new(home, loaders.clone(), extra);
        if let Source::ForTool(tool) = source {
            scanner.index = Some(ToolIndex::read(home, tool));
        }
        scanner.read_changes().await?;
        scanner.index.take().into_iter().for_each(ToolIndex::save);
        let (sender, snapshots) = watch::channel(Arc::new(scanner.snapshot()));
        let (is_watched, precompile) = (matches!(source, Source::Watched), home.settings.sandbox.precompile);
        tokio::spawn(async move {
            if is_watched {
                return follow(scanner, &sender, precompile).await;
            }
            while !sender.borrow().is_complete {
                scanner.prepared().await;
                sender.send_replace(Arc::new(scanner.snapshot()));
            }
        });
        Ok(Self { snapshots })
    }

    /// What is loaded at this moment.
    pub fn current(&self) -> Arc<Snapshot> {
        self.snapshots.borrow().clone()
    }

    /// Waits for every plugin that was there at the start, since many clients list tools only once.
    pub async fn complete(&self) -> Arc<Snapshot> {
        let mut snapshots = self.snapshots.clone();
        let complete = snapshots.wait_for(|snapshot| snapshot.is_complete).await.map(|snapshot| snapshot.clone());
        complete.unwrap_or_else(|_| self.current())
    }

    /// Finds something without waiting for unrelated plugins, if it is there already.
    pub async fn find<T>(&self, find: impl Fn(&Snapshot) -> Option<T>) -> Option<T> {
        match find(&self.current()) {
            Some(found) => Some(found),
            None => find(&*self.complete().await),
        }
    }

    pub fn changes(&self) -> watch::Receiver<Arc<Snapshot>> {
        let mut snapshots = self.snapshots.clone();
        snapshots.mark_unchanged();
        snapshots
    }
}

async fn follow(mut scanner: Scanner, sender: &watch::Sender<Arc<Snapshot>>, precompile: bool) {
    log_changes(&Snapshot::default(), &sender.borrow());
    let (mut next_poll, mut last_error, mut is_starting) = (Instant::now() + QUICKEST_POLL, None, true);
    while !sender.is_closed() {
        if tokio::time::timeout_at(next_poll, scanner.prepared()).await.is_err() {
            // After the first pause and the first list, so that a client's first requests have the cores.
            if sender.borrow().is_complete && std::mem::take(&mut is_starting) {
                scanner.put_away_all(precompile);
            }
            let started = Instant::now();
            let error = scanner.read_changes().await.err().map(|error| format!("{error:#}"));
            next_poll = Instant::now() + (started.elapsed() * 50).clamp(QUICKEST_POLL, SLOWEST_POLL);
            if let Some(error) = error.as_ref().filter(|_| error != last_error) {
                tracing::error!("The loaded plugins stay as they are: {error}");
            }
            last_error = error;
        }
        if scanner.is_outdated() {
            let before = sender.send_replace(Arc::new(scanner.snapshot()));
            log_changes(&before, &sender.borrow());
        }
    }
}
