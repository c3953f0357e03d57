//! One list's keys in Redis, and the pointer to its current publication. Every call blocks, for a
//! limited time.

use std::sync::Arc;
use std::time::Duration;

use redis::{FromRedisValue, Pipeline};

use super::failure::FleetError;
use crate::config::{Config, ConfigError, ListSettings};
use crate::store::random_secret;
use crate::store::redis::Link;
use crate::text::escaped_name;

/// Short, since a follower that starts waits this long for a frozen Redis.
const POLL_TIME: Duration = Duration::from_millis(1500);
const SLOWEST_BYTES_PER_SECOND: usize = 64 << 10;

/// How long commands may take that carry this much.
pub(super) fn transfer_time(bytes: usize) -> Duration {
    Duration::from_secs((5 + bytes / SLOWEST_BYTES_PER_SECOND) as u64)
}

/// An id that is never used again, and starts with the number.
pub(super) fn new_id(number: u64) -> String {
    let [high, low] = random_secret();
    format!("{number:014}-{high:016x}{low:016x}")
}

pub(super) fn number_of(id: &str) -> u64 {
    id.split('-').next().and_then(|digits| digits.parse().ok()).unwrap_or_default()
}

/// The text `BASE CONTENT FIELDS PREVIOUS PUBLICATION`. Release 0.1.0 wrote no last word, and
/// publishing now leaves the one before it empty.
pub(super) struct Pointer {
    pub text: String,
    pub base: String,
    /// Equal for equal text under equal settings.
    pub content: String,
    /// How many the base has when it is whole.
    pub fields: u64,
    /// The base that release 0.1.0 has replaced.
    pub previous: String,
    /// `None` if the base is the whole publication.
    pub manifest: Option<String>,
}

impl Pointer {
    /// Anything else that stands in its place names no base.
    fn read(text: String) -> Self {
        let word = |number| text.split(' ').nth(number).map(String::from);
        Self {
            base: word(0).unwrap_or_default(),
            content: word(1).unwrap_or_default(),
            fields: word(2).and_then(|digits| digits.parse().ok()).unwrap_or_default(),
            previous: word(3).unwrap_or_default(),
            manifest: word(4),
            text,
        }
    }

    pub fn is_set(&self) -> bool {
        self.fields > 0
    }

    /// That of the publication.
    pub fn id(&self) -> &str {
        self.manifest.as_ref().unwrap_or(&self.base)
    }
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
        let stem = format!("{}:{{{}}}", settings.prefix, escaped_name(&list.name));
        let link = Link::new(settings, pointer_key(&stem))
            .map_err(|failure| unusable(&failure.to_string()))?;
        Ok(Self { link, stem })
    }

    /// For small commands with small answers.
    pub(super) fn ask<T>(&self, commands: &Pipeline) -> Result<T, FleetError>
    where
        T: FromRedisValue + Send + 'static,
    {
        Ok(self.link.run(commands.clone(), POLL_TIME)?)
    }

    /// `bytes` is about how much the commands or their answers carry.
    pub(super) fn transfer<T>(&self, commands: Pipeline, bytes: usize) -> Result<T, FleetError>
    where
        T: FromRedisValue + Send + 'static,
    {
        Ok(self.link.run(commands, transfer_time(bytes))?)
    }

    pub(super) fn pointer_key(&self) -> String {
        pointer_key(&self.stem)
    }

    pub(super) fn manifest_key(&self) -> String {
        format!("{}:manifest", self.stem)
    }

    pub(super) fn base_key(&self, id: &str) -> String {
        format!("{}:version:{id}", self.stem)
    }

    pub(super) fn outline_key(&self, base: &str) -> String {
        format!("{}:outline:{base}", self.stem)
    }

    pub(super) fn patches_key(&self, id: &str) -> String {
        format!("{}:patches:{id}", self.stem)
    }

    pub(super) fn pointer(&self) -> Result<Pointer, FleetError> {
        let (text,): (Option<String>,) = self.ask(redis::pipe().get(self.pointer_key()))?;
        Ok(Pointer::read(text.unwrap_or_default()))
    }
}

fn pointer_key(stem: &str) -> String {
    format!("{stem}:current")
}
