//! Keeps the watches on wherever each list's path leads, and ends those that no list needs.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::EventKindMask;
use parking_lot::Mutex;

use super::inotify::Inotify;
use super::interests::{Coverage, Interests, WatchedFile};
use crate::daemon::reload::activity::{Activity, FileEvent, Writer};
use crate::daemon::reload::pool::Waker;
use crate::daemon::reload::route::Route;
use crate::load::Stamp;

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
        for folder in self.route.folders() {
            self.watch.watch_folder(folder);
        }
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
            if let Some(lists) = interests.waypoints.get_mut(waypoint) {
                lists.remove(&id);
            }
        }
        if let Some(file) = interests.files.get_mut(&old.file) {
            file.lists.remove(&id);
        }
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
                if interests.watched_folders.remove(waypoint).is_some() {
                    folders.push(waypoint);
                }
            }
        }
        let is_unused = interests.files.get(&route.file).is_some_and(|file| file.lists.is_empty());
        if is_unused {
            interests.files.remove(&route.file);
        }
        // The handlers need the lock, and notify answers only between events.
        drop(interests);
        for folder in folders {
            self.watch.folders.unwatch(folder);
        }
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
    use super::*;
    use crate::daemon::reload::pool::Pool;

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
