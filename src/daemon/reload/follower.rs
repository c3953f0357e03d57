//! Keeps a list current with what another host publishes, and a copy of it on disk.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::keeper::{KeeperState, RETRY, Reloader};
use super::served::{DiskWork, ServedList};
use super::workers::{Workers, free_memory_after, time_allowed};
use crate::fleet::{Channel, FleetError, Following, SavedCopy};

/// Polling needs no more than read access, and loses nothing while a connection is down.
const POLL: Duration = Duration::from_millis(100);
/// Each attempt may make new connections.
const POLL_AFTER_FAILURE: Duration = Duration::from_millis(250);
/// How often Redis is asked whether it has lost anything.
const AUDIT: Duration = Duration::from_secs(2);
/// With nothing saved, a publisher that starts at the same time gets this long.
const START_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Follower {
    following: Following,
    saved: SavedCopy,
    workers: Arc<Workers>,
    /// `None` until the saved publication has been looked for.
    started: Option<Instant>,
    audit_at: Instant,
    /// When to try again to save the live publication.
    save_at: Option<Instant>,
}

impl Follower {
    pub fn new(channel: Channel, folder: PathBuf, workers: Arc<Workers>) -> Self {
        Self {
            following: Following::new(channel),
            saved: SavedCopy::new(folder),
            workers,
            started: None,
            audit_at: Instant::now(),
            save_at: None,
        }
    }

    fn restore(&mut self, served: &ServedList) {
        served.begin(DiskWork::Load, time_allowed(0));
        if let Err(error) = self.following.restore(&mut self.saved) {
            let folder = self.saved.folder().display();
            let list = served.name();
            tracing::warn!(list, "{folder}: the last good version cannot be used: {error}");
        }
        if let Some(live) = self.following.live() {
            served.serve(live.blocklist.clone(), live.loaded());
        }
        served.end(DiskWork::Load);
    }

    fn catch_up(&mut self, served: &ServedList, is_forced: bool) -> Result<(), FleetError> {
        let now = Instant::now();
        if self.following.catch_up()? {
            self.serve_and_save(served);
        } else if is_forced || self.audit_at <= now {
            self.following.check_is_whole()?;
            self.audit_at = now + AUDIT;
        }
        Ok(())
    }

    /// It is staged first, so that no kill can take the host back behind what it has served.
    fn serve_and_save(&mut self, served: &ServedList) {
        let Some(live) = self.following.live() else { return };
        let bytes = live.blocklist.filter_bytes();
        served.begin(DiskWork::Load, time_allowed(bytes));
        let staged = self.saved.stage(live);
        served.serve(live.blocklist.clone(), live.loaded());
        let outcome = staged.and_then(|()| self.saved.commit(live));
        served.end(DiskWork::Load);

        self.save_at = outcome.is_err().then(|| Instant::now() + RETRY);
        let describe = |error: io::Error| format!("{}: {error}", self.saved.folder().display());
        served.set_save_failure(outcome.err().map(describe));
        free_memory_after(bytes);
    }

    /// True if saving has failed a while ago, or the copy was deleted.
    fn is_save_due(&self, served: &ServedList) -> bool {
        if let Some(time) = self.save_at {
            return time <= Instant::now();
        }
        served.begin(DiskWork::Load, time_allowed(0));
        let is_deleted = !self.saved.folder().exists();
        served.end(DiskWork::Load);
        is_deleted
    }
}

impl Reloader for Follower {
    fn step(&mut self, served: &Arc<ServedList>, is_forced: bool) -> KeeperState {
        let Some(started) = self.started else {
            // A step of its own, so that every follower has its saved copy before any waits for Redis.
            self.restore(served);
            return KeeperState::Pending(*self.started.insert(Instant::now()));
        };
        let failure = self.catch_up(served, is_forced).err();
        if self.is_save_due(served) {
            self.serve_and_save(served);
        }
        if !served.is_serving() && started.elapsed() < START_TIMEOUT {
            return KeeperState::Pending(Instant::now() + POLL);
        }
        let pause = if failure.is_some() { POLL_AFTER_FAILURE } else { POLL };
        served.set_failure(failure.map(|error| error.to_string()));
        KeeperState::Done(self.workers.next_redis_poll(pause))
    }
}
