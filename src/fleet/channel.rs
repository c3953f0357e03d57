//! One list's keys in Redis, and the pointer to its current publication. Every call blocks, for a
//! limited time.

use std::sync::Arc;
use std::time::Duration;

use super::failure::FleetError;
use crate::config::{Config, ConfigError, ListSettings};
use crate::store::redis::{Link, RedisFailure};
use crate::text::escaped_name;

/// Short, since a follower that starts waits this long for a frozen Redis.
const POLL_TIME: Duration = Duration::from_millis(1500);
/// For a megabyte of data.
const TRANSFER_TIME: Duration = Duration::from_secs(5);

/// What the pointer says about the current publication.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CurrentPublication {
    /// Sorts by the time of publishing.
    pub id: String,
    /// Equal for equal text under equal settings.
    pub content: String,
    pub(super) fields: u64,
}

/// One list's place in Redis.
#[derive(Clone)]
pub struct Channel {
    pub(super) link: Arc<Link>,
    /// The braces keep all of the list's keys on one node of a Cluster.
    stem: String,
}

impl Channel {
    /// Checks the settings, but makes no connection yet.
    pub fn open(config: &Config, list: &ListSettings) -> Result<Self, ConfigError> {
        let unusable = |cause: &str| config.invalid("redis", cause);
        let Some(settings) = &config.redis else {
            return Err(unusable("there is no such section"));
        };
        let link = Link::new(settings).map_err(|failure| unusable(&failure.to_string()))?;
        Ok(Self { link, stem: format!("{}:{{{}}}", settings.prefix, escaped_name(&list.name)) })
    }

    pub(super) fn transfer<T: redis::FromRedisValue + Send + 'static>(
        &self,
        commands: redis::Pipeline,
    ) -> Result<T, FleetError> {
        Ok(self.link.run(commands, TRANSFER_TIME)?)
    }

    pub(super) fn pointer_key(&self) -> String {
        format!("{}:current", self.stem)
    }

    pub(super) fn publication_key(&self, id: &str) -> String {
        format!("{}:version:{id}", self.stem)
    }

    /// The pointer's text is `id content fields previous-id`, with blanks for what it lacks.
    pub(super) fn pointer(&self) -> Result<String, FleetError> {
        let (text,): (Option<String>,) =
            self.link.run(redis::pipe().get(self.pointer_key()).to_owned(), POLL_TIME)?;
        Ok(text.unwrap_or_default())
    }

    /// Returns `None` if the list is not published.
    pub fn current(&self) -> Result<Option<CurrentPublication>, FleetError> {
        let pointer = self.pointer()?;
        let words: Vec<_> = pointer.split(' ').collect();
        let [id, content, fields, ..] = words[..] else { return Ok(None) };
        let Ok(fields) = fields.parse() else { return Ok(None) };
        Ok(Some(CurrentPublication { id: id.into(), content: content.into(), fields }))
    }

    /// False if some of the publication's data is gone.
    pub fn is_whole(&self, current: &CurrentPublication) -> Result<bool, FleetError> {
        let mut commands = redis::pipe();
        commands.hlen(self.publication_key(&current.id));
        let (fields,): (u64,) = self.link.run(commands, POLL_TIME)?;
        Ok(fields == current.fields)
    }

    /// The current publication, which has to exist and be whole.
    pub fn require_current(&self) -> Result<CurrentPublication, FleetError> {
        let Some(current) = self.current()? else {
            return Err(FleetError::NotPublished { pointer_key: self.pointer_key() });
        };
        if !self.is_whole(&current)? {
            return Err(RedisFailure::DataLost.into());
        }
        Ok(current)
    }
}
