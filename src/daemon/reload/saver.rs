//! Commits versions on a thread of its own, so that a slow disk does not hold up the next edit.
//! It also frees retired versions, whose files can take long to delete.

use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

use crate::daemon::os;
use crate::load::{Commit, Version};

pub struct Saver {
    commits: Option<Sender<(Commit, Option<Version>)>>,
    thread: Option<JoinHandle<()>>,
}

impl Saver {
    pub fn start() -> Self {
        let (commits, inbox) = channel::<(Commit, Option<Version>)>();
        let thread = std::thread::spawn(move || {
            while let Ok(first) = inbox.recv() {
                let (newest, retired) = inbox.try_iter().last().unwrap_or(first);
                if let Err(error) = newest.run() {
                    tracing::error!(
                        "{}: cannot be saved to disk: {error}",
                        newest.folder().display()
                    );
                }
                drop(retired);
                os::release_memory();
            }
        });
        Self { commits: Some(commits), thread: Some(thread) }
    }

    pub fn commit(&self, commit: Commit, retired: Option<Version>) {
        if let Some(commits) = &self.commits {
            let _ = commits.send((commit, retired));
        }
    }
}

impl Drop for Saver {
    fn drop(&mut self) {
        self.commits = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
