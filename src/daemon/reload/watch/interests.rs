//! Which lists care about which path, and what each inotify event means to them. It does no I/O.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Event, EventKind};

use crate::daemon::reload::activity::{FileEvent, Tracker, Writer};
use crate::daemon::reload::pool::Waker;

/// Which inode the events that come under a file's name are about.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Coverage {
    /// The name has passed to a file that has no watch yet.
    #[default]
    None,
    /// The watch is set, but the folder may still have earlier events to tell.
    Starting(u64),
    Full(u64),
    /// The watch could not be set.
    Failed,
}

#[derive(Default)]
pub struct WatchedFile {
    pub tracker: Tracker,
    pub coverage: Coverage,
    /// How often the name has passed to another file.
    pub replacements: u64,
    pub lists: HashMap<u64, Waker>,
    /// A write has woken the lists. They look again by themselves until they come to rest.
    pub has_announced_write: bool,
}

impl WatchedFile {
    fn record(&mut self, event: FileEvent) {
        let before = self.tracker.activity();
        self.tracker.record(event);
        let is_news = match event {
            FileEvent::Modified => !std::mem::replace(&mut self.has_announced_write, true),
            _ => self.tracker.activity().changes != before.changes,
        };
        if is_news {
            self.lists.values().for_each(Waker::wake);
        }
    }

    /// Takes an open or a close from the folder's watch, if the file's own may have missed it.
    fn record_from_folder(&mut self, access: AccessKind) {
        let is_presumed = self.tracker.activity().writer == Writer::Created;
        match (self.coverage, access) {
            (Coverage::None | Coverage::Starting(_), AccessKind::Open(_)) => {
                self.record(FileEvent::OpenedUnwatched);
            }
            (Coverage::Full(_), _) => {}
            (_, AccessKind::Close(AccessMode::Write)) if is_presumed => {
                self.record(FileEvent::ClosedByWriter);
            }
            (_, AccessKind::Close(_)) if is_presumed => self.record(FileEvent::ClosedByReader),
            _ => {}
        }
    }

    fn record_replacement(&mut self, event: FileEvent) {
        self.coverage = Coverage::None;
        self.replacements += 1;
        self.record(event);
    }
}

/// Who cares about which path.
#[derive(Default)]
pub struct Interests {
    pub files: HashMap<PathBuf, WatchedFile>,
    /// For each link and folder, the lists that pass through it, each with its file.
    pub waypoints: HashMap<PathBuf, HashMap<u64, PathBuf>>,
    /// The device and inode of each folder when its watch was set.
    pub watched_folders: HashMap<PathBuf, (u64, u64)>,
}

impl Interests {
    pub fn events_were_lost(&mut self) {
        self.watched_folders.clear();
        self.files.values_mut().for_each(|file| file.record_replacement(FileEvent::Lost));
    }

    pub fn on_file_event(&mut self, event: &Event, path: &Path) {
        let Some(file) = self.files.get_mut(path) else { return };
        // A logger may go on writing to a file that has been replaced.
        let (Coverage::Starting(inode) | Coverage::Full(inode)) = file.coverage else { return };
        if event.user_data() != Some(inode) {
            return;
        }
        file.record(match event.kind {
            EventKind::Access(AccessKind::Open(_)) => FileEvent::Opened,
            EventKind::Access(AccessKind::Close(AccessMode::Write)) => FileEvent::ClosedByWriter,
            EventKind::Access(AccessKind::Close(_)) => FileEvent::ClosedByReader,
            EventKind::Modify(ModifyKind::Data(_)) => FileEvent::Modified,
            _ => return,
        });
    }

    pub fn on_folder_event(&mut self, event: &Event, path: &Path) {
        if let EventKind::Access(access) = event.kind {
            if let Some(file) = self.files.get_mut(path) {
                file.record_from_folder(access);
            }
            return;
        }
        let arrival = match event.kind {
            EventKind::Modify(ModifyKind::Name(RenameMode::To)) => FileEvent::RenamedIntoPlace,
            EventKind::Create(_) => FileEvent::Created,
            _ => FileEvent::Lost,
        };
        if let Some(file) = self.files.get_mut(path) {
            file.record_replacement(arrival);
        }
        // A folder that is deleted and made again can have its old inode, but not its old watch.
        self.watched_folders.remove(path);
        let swap = if arrival == FileEvent::Lost { arrival } else { FileEvent::Swapped };
        for behind in self.waypoints.get(path).into_iter().flat_map(HashMap::values) {
            if let Some(file) = self.files.get_mut(behind) {
                file.record_replacement(swap);
            }
        }
    }
}
