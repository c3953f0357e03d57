//! Keeps a list current with what another host publishes, and a copy of its filter on disk.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::keeper::{KeeperState, RETRY, Reloader};
use super::served::{DiskWork, ServedList};
use super::workers::{Workers, free_memory_after, time_allowed};
use crate::fleet::{Channel, FleetError, Publication};
use crate::store::disk::StateFolder;

/// Polling needs no more than read access, and loses nothing while a connection is down.
const POLL: Duration = Duration::from_millis(250);
/// With nothing saved, a publisher that starts at the same time gets this long.
const START_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Follower {
    channel: Channel,
    folder: PathBuf,
    workers: Arc<Workers>,
    /// `None` until the saved publication has been looked for.
    started: Option<Instant>,
    live: Option<Publication>,
    /// When to save the live publication. `None` once it is saved.
    save_at: Option<Instant>,
}

impl Follower {
    pub fn new(channel: Channel, folder: PathBuf, workers: Arc<Workers>) -> Self {
        Self { channel, folder, workers, started: None, live: None, save_at: None }
    }

    fn serve(&mut self, served: &ServedList, publication: Publication) {
        served.serve(publication.blocklist.clone(), publication.loaded());
        self.live = Some(publication);
    }

    fn restore(&mut self, served: &ServedList) {
        served.begin(DiskWork::Load, time_allowed(0));
        match Publication::restore(&self.channel, &self.folder) {
            Ok(Some(saved)) => self.serve(served, saved),
            Ok(None) => {}
            Err(error) => tracing::warn!(
                list = served.name(),
                "{}: the last good version cannot be used: {error}",
                self.folder.display()
            ),
        }
        served.end(DiskWork::Load);
    }

    fn catch_up(&mut self, served: &ServedList) -> Result<(), FleetError> {
        let current = self.channel.require_current()?;
        if self.live.as_ref().is_none_or(|live| live.id() != current.id) {
            tracing::debug!(list = served.name(), id = current.id, "fetching a publication");
            self.serve(served, Publication::fetch(&self.channel, &current.id)?);
            self.save_at = Some(Instant::now());
        }
        Ok(())
    }

    /// Saves the live publication if it is new, failed to save earlier, or was deleted.
    fn save(&mut self, served: &ServedList) {
        let Some(live) = &self.live else { return };
        let mut bytes = 0;
        served.inspect(|status| bytes = status.filter_bytes);
        served.begin(DiskWork::Load, time_allowed(bytes));
        let is_due = match self.save_at {
            Some(time) => time <= Instant::now(),
            None => !self.folder.exists(),
        };
        if is_due {
            let saved = StateFolder::create(&self.folder).and_then(|()| live.save(&self.folder));
            self.save_at = saved.is_err().then(|| Instant::now() + RETRY);
            let describe = |error| format!("{}: {error}", self.folder.display());
            served.set_save_failure(saved.err().map(describe));
            free_memory_after(bytes);
        }
        served.end(DiskWork::Load);
    }
}

impl Reloader for Follower {
    fn step(&mut self, served: &Arc<ServedList>, _: bool) -> KeeperState {
        let Some(started) = self.started else {
            // A step of its own, so that every follower has its saved copy before any waits for Redis.
            self.restore(served);
            return KeeperState::Pending(*self.started.insert(Instant::now()));
        };
        let failure = self.catch_up(served).err();
        self.save(served);
        if !served.is_serving() && started.elapsed() < START_TIMEOUT {
            return KeeperState::Pending(Instant::now() + POLL);
        }
        served.set_failure(failure.map(|error| error.to_string()));
        KeeperState::Done(self.workers.next_redis_poll(POLL))
    }
}
