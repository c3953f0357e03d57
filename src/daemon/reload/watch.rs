//! Follows what writers do to list files, through one inotify instance.
//!
//! Folders are watched, not files, since a watch on a file ends when it is replaced.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};
use std::time::Duration;

use notify::event::{AccessKind, ModifyKind, RenameMode};
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::{Condvar, Mutex};

use super::keeper::Wake;

const MAX_LINKS: usize = 40;

/// The last thing seen to happen to a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activity {
    #[default]
    Unknown,
    Created,
    /// Written to, and not closed since.
    Writing,
    /// Closed by its writer, or renamed into place.
    Saved,
    /// A link on the way to it was replaced.
    Swapped,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seen {
    pub activity: Activity,
    /// Counts events, since two saves can leave the same stamp.
    pub generation: u64,
}

struct Interest {
    /// The links on the way to the file, then the file.
    route: Vec<PathBuf>,
    marker: PathBuf,
    markers_seen: u64,
    seen: Seen,
}

struct Subscriber {
    interest: Mutex<Interest>,
    marked: Condvar,
    wake: Sender<Wake>,
}

impl Subscriber {
    fn notice(&self, event: &Event) {
        let mut interest = self.interest.lock();
        let Some(activity) = interest.interpret(event) else {
            if event.paths.first() == Some(&interest.marker)
                && matches!(event.kind, EventKind::Access(_))
            {
                interest.markers_seen += 1;
                self.marked.notify_all();
            }
            return;
        };
        let is_news = activity != Activity::Writing || interest.seen.activity != activity;
        interest.seen = Seen { activity, generation: interest.seen.generation + 1 };
        if is_news {
            let _ = self.wake.send(Wake::Changed);
        }
    }
}

impl Interest {
    fn interpret(&self, event: &Event) -> Option<Activity> {
        if event.need_rescan() {
            return Some(Activity::Unknown);
        }
        // A rename is also reported as its two halves.
        let [path] = &event.paths[..] else { return None };
        let is_file = self.route.last() == Some(path);
        if !self.route.iter().any(|step| step.starts_with(path)) {
            return None;
        }
        Some(match event.kind {
            EventKind::Modify(ModifyKind::Metadata(_)) => return None,
            EventKind::Modify(ModifyKind::Data(_)) => Activity::Writing,
            EventKind::Access(AccessKind::Close(_)) => Activity::Saved,
            EventKind::Modify(ModifyKind::Name(RenameMode::To)) | EventKind::Create(_)
                if !is_file || path.is_symlink() =>
            {
                Activity::Swapped
            }
            EventKind::Modify(ModifyKind::Name(RenameMode::To)) => Activity::Saved,
            EventKind::Create(_) => Activity::Created,
            _ => Activity::Unknown,
        })
    }
}

pub struct Watch {
    /// Nothing if inotify is not to be had. Polling then does all the work.
    watcher: Mutex<Option<RecommendedWatcher>>,
    /// The device and inode of each folder when its watch was set.
    folders: Mutex<HashMap<PathBuf, (u64, u64)>>,
    subscribers: Arc<Mutex<Vec<Weak<Subscriber>>>>,
}

impl Watch {
    pub fn start() -> Arc<Self> {
        let subscribers = Arc::<Mutex<Vec<Weak<Subscriber>>>>::default();
        let shared = subscribers.clone();
        let handler = move |event: notify::Result<Event>| {
            let event =
                event.unwrap_or_else(|_| Event::default().set_flag(notify::event::Flag::Rescan));
            shared.lock().retain(|weak| {
                weak.upgrade().inspect(|subscriber| subscriber.notice(&event)).is_some()
            });
        };
        let kinds = notify::Config::default()
            .with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let watcher = RecommendedWatcher::new(handler, kinds).inspect_err(|error| {
            tracing::warn!("cannot use inotify, so edits take up to 4 s: {error}")
        });
        Arc::new(Self { watcher: Mutex::new(watcher.ok()), folders: Mutex::default(), subscribers })
    }

    /// Returns true if the folder is watched. One that was replaced is watched anew.
    fn ensure(&self, folder: &Path, renew: bool) -> bool {
        let (mut watcher, mut folders) = (self.watcher.lock(), self.folders.lock());
        let (Some(watcher), Ok(metadata)) = (watcher.as_mut(), folder.metadata()) else {
            return false;
        };
        let identity = (metadata.dev(), metadata.ino());
        let is_known = folders.get(folder) == Some(&identity);
        if is_known && !renew {
            return true;
        }
        if !is_known {
            let _ = watcher.unwatch(folder);
            folders.retain(|known, _| known != folder && known.exists());
        }
        let is_watched = watcher.watch(folder, RecursiveMode::NonRecursive).is_ok();
        folders.extend(is_watched.then(|| (folder.into(), identity)));
        is_watched
    }

    /// Keeps following today's subscriptions, for their successors, until the result is dropped.
    pub fn remember(&self) -> impl Sized + use<> {
        self.subscribers.lock().iter().filter_map(Weak::upgrade).collect::<Vec<_>>()
    }

    /// `scratch` is a folder that the subscription may keep an empty file in.
    pub fn subscribe(
        self: &Arc<Self>,
        path: &Path,
        scratch: &Path,
        wake: Sender<Wake>,
    ) -> Subscription {
        let marker = scratch.canonicalize().unwrap_or_default().join("marker");
        let route = route_to(path);
        let (folder, mut subscribers) = (folder_inode(&route), self.subscribers.lock());
        let is_being_written = subscribers.iter().filter_map(Weak::upgrade).any(|other| {
            let other = other.interest.lock();
            other.route == route && other.seen.activity == Activity::Writing
        });
        let seen = Seen {
            activity: if is_being_written { Activity::Writing } else { Activity::Unknown },
            generation: 0,
        };
        let subscriber = Arc::new(Subscriber {
            interest: Mutex::new(Interest { route, marker, seen, markers_seen: 0 }),
            marked: Condvar::new(),
            wake,
        });
        subscribers.push(Arc::downgrade(&subscriber));
        Subscription { watch: self.clone(), subscriber, path: path.into(), folder, refreshed: 0 }
    }
}

pub struct Subscription {
    watch: Arc<Watch>,
    subscriber: Arc<Subscriber>,
    path: PathBuf,
    /// The inode of the file's folder.
    folder: Option<u64>,
    /// The generation at the last refresh.
    refreshed: u64,
}

impl Subscription {
    /// Follows links and folders to where they lead now.
    pub fn refresh(&mut self) {
        let route = route_to(&self.path);
        let folder = folder_inode(&route);
        let mut interest = self.subscriber.interest.lock();
        let has_moved = interest.route != route || self.folder != folder;
        if has_moved && interest.seen.activity != Activity::Swapped {
            // Whatever was seen happened to another file.
            interest.seen.activity = Activity::Unknown;
        }
        interest.route.clone_from(&route);
        // A folder that is deleted and made again can have its old inode, but not its old watch.
        let has_news =
            std::mem::replace(&mut self.refreshed, interest.seen.generation) != self.refreshed;
        let renew = has_moved
            || (has_news
                && matches!(interest.seen.activity, Activity::Unknown | Activity::Swapped));
        drop(interest);
        self.folder = folder;
        for folder in route.iter().filter_map(|step| step.parent()) {
            self.watch.ensure(folder, renew);
        }
    }

    pub fn seen(&self) -> Seen {
        self.subscriber.interest.lock().seen
    }

    /// Like [`Self::seen`], but first waits for events that are still on their way. They come
    /// in order, so all have arrived once the one for a touch of our marker has.
    pub fn seen_by_now(&self) -> Seen {
        let marker = self.subscriber.interest.lock().marker.clone();
        let is_watched = marker.parent().is_some_and(|folder| self.watch.ensure(folder, false));
        let before = self.subscriber.interest.lock().markers_seen;
        let mut touch = OpenOptions::new();
        let is_touched =
            is_watched && touch.append(true).create(true).mode(0o600).open(&marker).is_ok();
        let mut interest = self.subscriber.interest.lock();
        let is_pending = |interest: &mut Interest| is_touched && interest.markers_seen == before;
        if self
            .subscriber
            .marked
            .wait_while_for(&mut interest, is_pending, Duration::from_secs(1))
            .timed_out()
        {
            drop(interest);
            marker.parent().map(|folder| self.watch.ensure(folder, true));
            return self.seen();
        }
        interest.seen
    }
}

fn folder_inode(route: &[PathBuf]) -> Option<u64> {
    Some(route.last()?.parent()?.metadata().ok()?.ino())
}

/// Each link on the way to `path`, then the file itself or the first name that is missing.
fn route_to(path: &Path) -> Vec<PathBuf> {
    let mut rest = std::path::absolute(path).unwrap_or_default();
    let (mut route, mut reached) = (Vec::new(), PathBuf::new());
    while route.len() < MAX_LINKS {
        let mut components = rest.components();
        let Some(next) = components.next() else { break };
        let remainder = components.as_path().to_path_buf();
        match next {
            Component::ParentDir => drop(reached.pop()),
            Component::CurDir => {}
            name => reached.push(name),
        }
        rest = match fs::read_link(&reached) {
            Ok(target) => {
                route.push(reached.clone());
                reached.pop();
                target.join(remainder)
            }
            Err(_) if reached.exists() => remainder,
            Err(_) => break,
        };
    }
    route.push(reached);
    route
}
