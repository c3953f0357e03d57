//! Keeps a list current with what another host publishes.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::keeper::{Source, Step};
use super::slot::Slot;
use crate::daemon::os;
use crate::fleet::{Channel, Publication};
use crate::store::StoreError;

/// Polling needs no more than read access, and loses nothing while a connection is down.
const POLL: Duration = Duration::from_millis(250);
/// With nothing saved, a publisher that starts at the same time gets this long.
const START_PATIENCE: Duration = Duration::from_secs(5);

pub struct Follower {
    channel: Channel,
    folder: PathBuf,
    started: Option<Instant>,
    live: Option<Publication>,
}

impl Follower {
    pub fn new(channel: Channel, folder: PathBuf) -> Self {
        Self { channel, folder, started: None, live: None }
    }

    fn serve(&mut self, slot: &Slot, publication: Publication) -> &Publication {
        slot.serve(publication.blocklist.clone(), publication.loaded());
        self.live.insert(publication)
    }

    fn catch_up(&mut self, slot: &Slot) -> Result<(), StoreError> {
        let current = self.channel.require_current()?;
        if self.live.as_ref().is_none_or(|live| live.id() != current.id) {
            let (publication, folder) =
                (Publication::fetch(&self.channel, &current.id)?, self.folder.clone());
            if let Err(error) = self.serve(slot, publication).save(&folder) {
                tracing::error!("{}: cannot be saved to disk: {error}", folder.display());
            }
            os::release_memory();
        }
        Ok(())
    }
}

impl Source for Follower {
    fn step(&mut self, slot: &Slot) -> Step {
        if self.started.is_none() {
            match Publication::restore(&self.channel, &self.folder) {
                Ok(saved) => saved.into_iter().for_each(|saved| _ = self.serve(slot, saved)),
                Err(error) => tracing::warn!(
                    "{}: the last good version cannot be used: {error}",
                    self.folder.display()
                ),
            }
        }
        let started = *self.started.get_or_insert_with(Instant::now);
        let failure = self.catch_up(slot).err();
        if !slot.is_serving() && started.elapsed() < START_PATIENCE {
            return Step::Wait(POLL);
        }
        slot.set_failure(failure.map(|error| error.to_string()));
        Step::Settled(POLL)
    }
}
