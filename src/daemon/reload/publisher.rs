//! Keeps Redis holding the version of a list that this host serves.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::keeper::{Source, Step};
use super::slot::Slot;
use crate::config::ListFile;
use crate::daemon::os;
use crate::fleet::{Channel, Current, publish};
use crate::load::content_id;
use crate::store::StoreError;

/// How often the slot is looked at, and how often Redis is.
const TICK: Duration = Duration::from_millis(50);
const AUDIT: Duration = Duration::from_secs(1);

pub struct Publisher {
    channel: Channel,
    list: ListFile,
    scratch: PathBuf,
    /// The serial of the version last attended to, and when to look at Redis again.
    attended: Option<(u64, Instant)>,
    published: Option<Current>,
}

impl Publisher {
    pub fn new(channel: Channel, list: ListFile, scratch: PathBuf) -> Self {
        Self { channel, list, scratch, attended: None, published: None }
    }

    fn attend(&mut self, slot: &Slot) -> Result<(), StoreError> {
        let (blocklist, status) = (slot.current().get(), slot.status());
        let content = content_id(&blocklist.summary.version, &self.list);
        let ours = self.published.as_ref().filter(|ours| ours.content == content);
        match self.channel.current()? {
            Some(current) if current.content == content && self.channel.is_whole(&current)? => {
                self.published = Some(current)
            }
            // The last to publish wins, so two publishers do not take turns for ever. An older
            // publication is what a failover or a restore brings back.
            Some(current)
                if ours.is_some_and(|ours| current.id > ours.id)
                    && self.channel.is_whole(&current)? =>
            {
                return Err("another publisher has put a different version in Redis since".into());
            }
            _ => {
                // The pointer may move even if the answer is lost.
                self.published = None;
                self.published = Some(publish(
                    &self.channel,
                    &blocklist,
                    content,
                    status.loaded,
                    &self.scratch,
                )?);
                tracing::info!(
                    "list {}: published version {}",
                    status.name,
                    blocklist.summary.version
                );
                os::release_memory();
            }
        }
        Ok(())
    }
}

impl Source for Publisher {
    fn step(&mut self, slot: &Slot) -> Step {
        let (serial, start) = (slot.current().get().serial, Instant::now());
        let is_due =
            self.attended.is_none_or(|(attended, audit)| attended != serial || audit <= start);
        if is_due && slot.is_serving() {
            let failure = self.attend(slot).err();
            // An attempt that fails late, as on a Redis too small for the list, is not rushed again.
            let pause = if failure.is_some() { AUDIT.max(start.elapsed()) } else { AUDIT };
            self.attended = Some((serial, Instant::now() + pause));
            slot.set_publish_failure(failure.map(|error| error.to_string()));
        }
        Step::Settled(TICK)
    }
}
