//! Follows what writers do to list files, and wakes the lists concerned.
//!
//! One inotify instance watches each file for opens, writes and closes. Such a watch stays with
//! the inode, so a second one watches the folders for names that come and go. It does not ask for
//! writes, so a log in the same folder costs nothing. It does ask for opens and closes, since a
//! new file can be finished, or rewritten, before it has a watch of its own.
//!
//! If inotify fails, no event comes, and polling finds the edit.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{
    Event, EventKind, EventKindMask, PathOp, RecommendedWatcher, RecursiveMode, WatchPathConfig,
    Watcher,
};
use parking_lot::Mutex;

use super::activity::{Activity, FileEvent, Tracker, Writer};
use super::pool::Waker;
use super::route::Route;
use crate::load::Stamp;

/// Which inode the events that come under a file's name are about.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Coverage {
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
struct WatchedFile {
    tracker: Tracker,
    coverage: Coverage,
    /// How often the name has passed to another file.
    replacements: u64,
    lists: HashMap<u64, Waker>,
    /// A write has woken the lists. They look again by themselves until they come to rest.
    has_announced_write: bool,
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
struct Interests {
    files: HashMap<PathBuf, WatchedFile>,
    /// For each link and folder, the lists that pass through it, each with its file.
    waypoints: HashMap<PathBuf, HashMap<u64, PathBuf>>,
    /// The device and inode of each folder when its watch was set.
    watched_folders: HashMap<PathBuf, (u64, u64)>,
}

impl Interests {
    fn events_were_lost(&mut self) {
        self.watched_folders.clear();
        self.files.values_mut().for_each(|file| file.record_replacement(FileEvent::Lost));
    }

    fn on_file_event(&mut self, event: &Event, path: &Path) {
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

    fn on_folder_event(&mut self, event: &Event, path: &Path) {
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

/// One inotify instance, or none if the system has none to give.
struct Inotify(Mutex<Option<RecommendedWatcher>>);

impl Inotify {
    fn start(
        kinds: EventKindMask,
        interests: Arc<Mutex<Interests>>,
        handle: fn(&mut Interests, &Event, &Path),
    ) -> Self {
        let handler = move |event: notify::Result<Event>| match event {
            Ok(event) if !event.need_rescan() => {
                // A rename names two paths, and is also reported as its two halves.
                if let [path] = &event.paths[..] {
                    handle(&mut interests.lock(), &event, path);
                }
            }
            _ => interests.lock().events_were_lost(),
        };
        let settings = notify::Config::default().with_event_kinds(kinds);
        let watcher = RecommendedWatcher::new(handler, settings).inspect_err(warn_of_polling);
        Self(Mutex::new(watcher.ok()))
    }

    /// Events of this watch carry `tag`. Returns true if the watch is set.
    fn watch(&self, path: &Path, tag: u64) -> bool {
        let mut watcher = self.0.lock();
        let Some(watcher) = watcher.as_mut() else { return false };
        let settings = WatchPathConfig::new(RecursiveMode::NonRecursive).with_user_data(tag);
        match watcher.update_paths(vec![PathOp::Watch(path.into(), settings)]) {
            Ok(()) => true,
            Err(error) => {
                if matches!(error.source.kind, notify::ErrorKind::MaxFilesWatch) {
                    warn_of_polling(&error.source);
                }
                false
            }
        }
    }

    fn unwatch(&self, path: &Path) {
        if let Some(watcher) = self.0.lock().as_mut() {
            // The kernel has already ended the watch of a file that is gone.
            let _ = watcher.unwatch(path);
        }
    }

    /// Returns once all events so far have been handled. notify does that before it sets a watch,
    /// even one that must fail; a test holds it to that.
    fn catch_up(&self) {
        if let Some(watcher) = self.0.lock().as_mut() {
            let _ = watcher.watch("/dev/null/none".as_ref(), RecursiveMode::NonRecursive);
        }
    }
}

fn warn_of_polling(error: &notify::Error) {
    static WARNING: Once = Once::new();
    WARNING.call_once(|| tracing::warn!("cannot use inotify, so edits take up to 4 s: {error}"));
}

pub struct Watch {
    interests: Arc<Mutex<Interests>>,
    files: Inotify,
    folders: Inotify,
}

impl Watch {
    pub fn start() -> Arc<Self> {
        let interests = Arc::<Mutex<Interests>>::default();
        let accesses = EventKindMask::ACCESS_OPEN
            | EventKindMask::ACCESS_CLOSE
            | EventKindMask::ACCESS_CLOSE_NOWRITE;
        let of_files = accesses | EventKindMask::MODIFY_DATA;
        let of_folders =
            accesses | EventKindMask::CREATE | EventKindMask::REMOVE | EventKindMask::MODIFY_NAME;
        Arc::new(Self {
            files: Inotify::start(of_files, interests.clone(), Interests::on_file_event),
            folders: Inotify::start(of_folders, interests.clone(), Interests::on_folder_event),
            interests,
        })
    }

    /// Nothing is watched until the first [`Subscription::refresh`].
    pub fn subscribe(self: &Arc<Self>, path: &Path, waker: Waker) -> Subscription {
        Subscription {
            watch: self.clone(),
            path: path.into(),
            route: Route::default(),
            replacements: 0,
            waker,
        }
    }

    fn watch_folder(&self, folder: &Path) {
        let Ok(metadata) = folder.metadata() else { return };
        let identity = (metadata.dev(), metadata.ino());
        let is_watched = self.interests.lock().watched_folders.get(folder) == Some(&identity);
        if !is_watched && self.folders.watch(folder, 0) {
            self.interests.lock().watched_folders.insert(folder.into(), identity);
        }
    }
}

/// One list's interest in its file. Lists with the same file share what is known of its writer.
pub struct Subscription {
    watch: Arc<Watch>,
    path: PathBuf,
    route: Route,
    /// The count for the file at the last refresh.
    replacements: u64,
    waker: Waker,
}

impl Subscription {
    fn with_file<T: Default>(&self, action: impl FnOnce(&mut WatchedFile) -> T) -> T {
        self.watch.interests.lock().files.get_mut(&self.route.file).map(action).unwrap_or_default()
    }

    /// What is known so far. Events may still be on their way.
    pub fn activity(&self) -> Activity {
        self.with_file(|file| file.tracker.activity())
    }

    /// What is known once every write so far has been heard of.
    pub fn activity_by_now(&self) -> Activity {
        self.watch.files.catch_up();
        self.activity()
    }

    /// Waits to hear of every time so far that the file's name has passed to another file.
    pub fn catch_up_on_names(&self) {
        self.watch.folders.catch_up();
    }

    /// The list has dealt with the file as of `seen`, and wants to be woken by the next write.
    pub fn rest(&self, seen: Activity) {
        self.with_file(|file| {
            file.has_announced_write = false;
            if file.tracker.activity().changes != seen.changes {
                self.waker.wake();
            }
        });
    }

    /// The file was whole as of `seen`, whatever its events suggested.
    pub fn forget_writer(&self, seen: Activity) {
        self.with_file(|file| {
            if file.tracker.activity().changes == seen.changes {
                file.tracker.forget_writer();
            }
        });
    }

    /// Moves the watches to where the path leads now.
    pub fn refresh(&mut self) {
        let route = Route::to(&self.path);
        if route != self.route {
            self.move_to(route);
        }
        self.replacements = self.with_file(|file| file.replacements);
        self.route.folders().for_each(|folder| self.watch.watch_folder(folder));
        self.watch_file(self.replacements);
    }

    /// True if the name has passed to another file since the last refresh began.
    pub fn is_stale(&self) -> bool {
        self.with_file(|file| file.replacements) != self.replacements
    }

    /// Watches the file that has the name after this many replacements.
    fn watch_file(&self, replacements: u64) {
        let Ok(inode) = Stamp::of(&self.route.file).map(|stamp| stamp.inode()) else { return };
        let coverage = self.with_file(|file| file.coverage);
        if coverage == Coverage::Full(inode) {
            return;
        }
        if coverage != Coverage::None {
            // The event that tells how the file was replaced may be on its way.
            self.watch.folders.catch_up();
        }
        let is_current = self.with_file(|file| {
            if file.replacements != replacements {
                return false;
            }
            if matches!(file.coverage, Coverage::Full(old) if old != inode) {
                file.tracker.record(FileEvent::Lost);
            }
            file.coverage = Coverage::Starting(inode);
            true
        });
        if !is_current {
            return;
        }
        let is_watched = self.watch.files.watch(&self.route.file, inode);
        if self.activity().writer != Writer::Unknown {
            self.watch.folders.catch_up();
        }
        self.with_file(|file| {
            if file.coverage == Coverage::Starting(inode) {
                file.coverage = if is_watched { Coverage::Full(inode) } else { Coverage::Failed };
            }
        });
    }

    fn move_to(&mut self, route: Route) {
        let id = self.waker.id();
        let old = std::mem::replace(&mut self.route, route);
        let mut interests = self.watch.interests.lock();
        for waypoint in old.waypoints() {
            interests.waypoints.get_mut(waypoint).map(|lists| lists.remove(&id));
        }
        interests.files.get_mut(&old.file).map(|file| file.lists.remove(&id));
        if self.route != Route::default() {
            for waypoint in self.route.waypoints() {
                let lists = interests.waypoints.entry(waypoint.into()).or_default();
                lists.insert(id, self.route.file.clone());
            }
            let file = interests.files.entry(self.route.file.clone()).or_default();
            if old != Route::default() && (file.lists.is_empty() || old.file == self.route.file) {
                // Whatever was seen happened to another file.
                file.coverage = Coverage::None;
                file.tracker.record(FileEvent::Swapped);
            }
            file.lists.insert(id, self.waker.clone());
        }
        drop(interests);
        self.unwatch_unused(&old);
    }

    fn unwatch_unused(&self, route: &Route) {
        let mut interests = self.watch.interests.lock();
        let mut folders = Vec::new();
        for waypoint in route.waypoints() {
            if interests.waypoints.get(waypoint).is_some_and(HashMap::is_empty) {
                interests.waypoints.remove(waypoint);
                folders.extend(interests.watched_folders.remove(waypoint).map(|_| waypoint));
            }
        }
        let is_unused = interests.files.get(&route.file).is_some_and(|file| file.lists.is_empty());
        if is_unused {
            interests.files.remove(&route.file);
        }
        // The handlers need the lock, and notify answers only between events.
        drop(interests);
        folders.into_iter().for_each(|folder| self.watch.folders.unwatch(folder));
        if is_unused {
            self.watch.files.unwatch(&route.file);
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.move_to(Route::default());
    }
}

#[cfg(test)]
mod tests {
    use super::super::pool::Pool;
    use super::*;

    #[test]
    fn every_save_so_far_has_been_heard_of() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("list.txt");
        std::fs::write(&path, "").unwrap();
        let job = Pool::new("test", 1, 1).add(|_| || None).unwrap();
        let mut subscription = Watch::start().subscribe(&path, job.waker().clone());
        subscription.refresh();
        for saves in 1..=200 {
            std::fs::write(&path, "a.test\n").unwrap();
            assert_eq!(subscription.activity_by_now().saves, saves);
        }
    }
}
