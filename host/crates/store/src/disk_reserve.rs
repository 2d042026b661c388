//! A file that holds some room on the disk, so that `audit prune` and `db backup` can still write when the disk is full.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::fs::{FallocateFlags, fallocate, statvfs};

/// Enough for the commands' own rows, and for a batch of pruning.
const LEAST: u64 = 4 << 20;
/// A busy server also leaves rows in the write-ahead log, which must find room in the database first.
const OF_A_SERVER: u64 = 32 << 20;
/// A disk with less than this is taken to be full.
const MARGIN: u64 = 1 << 20;

pub struct DiskReserve {
    file: PathBuf,
    size: AtomicU64,
}

/// The reserve's room, given up for a command. Its lock keeps hosts from taking that room. Dropping it takes back what
/// the command has left.
pub struct Released<'a> {
    reserve: &'a DiskReserve,
    file: File,
    length: u64,
}

impl DiskReserve {
    pub fn new(file: PathBuf) -> Self {
        Self { file, size: AtomicU64::new(LEAST) }
    }

    /// If the disk is full, gives up a little: the first process to open a database makes an index file beside it.
    pub fn make_room_to_open(&self) {
        if self.free() < MARGIN / 8
            && let Some(file) = self.open().filter(|file| file.try_lock().is_ok())
        {
            let _ = file.set_len(length_of(&file).saturating_sub(MARGIN / 4));
        }
    }

    pub fn enlarge_for_server(&self) {
        self.size.store(OF_A_SERVER, Ordering::Relaxed);
        self.refill();
    }

    pub fn is_disk_full(&self) -> bool {
        self.free() < MARGIN
    }

    /// Sets the room aside, and says whether the disk has more than that. It has not while a command uses the reserve.
    pub fn refill(&self) -> bool {
        let (file, size) = (self.open(), self.size.load(Ordering::Relaxed));
        let Some(file) = file else { return !self.is_disk_full() };
        if matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
            return false;
        }
        let missing = size.saturating_sub(length_of(&file));
        let has_room = self.free() >= missing + MARGIN;
        if has_room && missing > 0 {
            allocate(&file, size);
        }
        has_room
    }

    /// Gives the room up, if the disk is nearly full. It may wait for another command, so only commands call it.
    pub fn release(&self) -> Option<Released<'_>> {
        let file = (self.free() < OF_A_SERVER).then(|| self.open())??;
        file.lock().ok()?;
        let length = length_of(&file);
        file.set_len(0).ok()?;
        Some(Released { reserve: self, file, length })
    }

    fn open(&self) -> Option<File> {
        File::options().write(true).create(true).truncate(false).mode(0o600).open(&self.file).ok()
    }

    /// A file system that does not tell is taken to have room.
    fn free(&self) -> u64 {
        let disk = self.file.parent().and_then(|folder| statvfs(folder).ok()).filter(|disk| disk.f_blocks > 0);
        disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
    }
}

impl Drop for Released<'_> {
    fn drop(&mut self) {
        allocate(&self.file, self.length.min(self.reserve.free().saturating_sub(MARGIN / 4)));
    }
}

fn length_of(file: &File) -> u64 {
    file.metadata().map_or(0, |facts| facts.len())
}

/// Where the file system cannot set room aside, there is no reserve.
fn allocate(file: &File, length: u64) {
    let _ = fallocate(file, FallocateFlags::empty(), 0, length);
}
