//! One inotify instance, with the thread that hands on its events.
//!
//! If the system has no instance or no watch to give, that is logged once, and no event comes.

use std::path::Path;
use std::sync::{Arc, Once};

use notify::{
    Event, EventKindMask, PathOp, RecommendedWatcher, RecursiveMode, WatchPathConfig, Watcher,
};
use parking_lot::Mutex;

use super::interests::Interests;

pub struct Inotify(Mutex<Option<RecommendedWatcher>>);

impl Inotify {
    pub fn start(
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
    pub fn watch(&self, path: &Path, tag: u64) -> bool {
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

    pub fn unwatch(&self, path: &Path) {
        if let Some(watcher) = self.0.lock().as_mut() {
            // The kernel has already ended the watch of a file that is gone.
            let _ = watcher.unwatch(path);
        }
    }

    /// Returns once all events so far have been handled. notify does that before it sets a watch,
    /// even one that must fail; a test holds it to that.
    pub fn catch_up(&self) {
        if let Some(watcher) = self.0.lock().as_mut() {
            let _ = watcher.watch("/dev/null/none".as_ref(), RecursiveMode::NonRecursive);
        }
    }
}

fn warn_of_polling(error: &notify::Error) {
    static WARNING: Once = Once::new();
    WARNING.call_once(|| tracing::warn!("cannot use inotify, so edits take up to 4 s: {error}"));
}
