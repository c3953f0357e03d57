//! One list for many hosts: publishing to Redis, and following it.
//!
//! A publication is one hash with a random id. It holds the buckets, the filters in pieces and a
//! description, so it is evicted, replicated and deleted whole. A pointer names the current one.

mod follow;
mod publish;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use follow::Publication;
pub use publish::publish;

use crate::blocklist::Summary;
use crate::config::{Config, ConfigError, List};
use crate::rule::Rule;
use crate::store::StoreError;
use crate::store::redis::bucket::Layout;
use crate::store::redis::{Link, MISSING};
use crate::text::escaped_name;

/// Raise this with any change to the layout in Redis, or to the canonical form of keys.
const FORMAT: u32 = 1;
/// Short, since a follower that starts waits this long for a frozen Redis.
const POLL_TIME: Duration = Duration::from_millis(1500);
/// For a megabyte of data.
const TRANSFER_TIME: Duration = Duration::from_secs(5);
const DESCRIPTION_FIELD: &str = "about";
/// Just under an allocator size class, and small enough not to hold up a look-up behind it.
const FILTER_PIECE_BYTES: usize = (1 << 20) - 64;

#[derive(Clone, Serialize, Deserialize)]
struct FilterShape {
    len: u64,
    rounds: u8,
    checksum: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Description {
    format: u32,
    id: String,
    summary: Summary,
    loaded: jiff::Timestamp,
    layout: Layout,
    filters: Vec<FilterShape>,
    patterns: Vec<Rule>,
}

fn filter_field(filter: usize, piece: usize) -> String {
    format!("filter:{filter}:{piece}")
}

/// What the pointer says about the current publication.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Current {
    /// Sorts by the time of publishing.
    pub id: String,
    /// Equal for equal text under equal settings.
    pub content: String,
    fields: u64,
}

/// One list's place in Redis.
#[derive(Clone)]
pub struct Channel {
    link: Arc<Link>,
    /// The braces keep all of the list's keys on one node of a Cluster.
    stem: String,
}

impl Channel {
    /// Checks the settings, but makes no connection yet.
    pub fn open(config: &Config, list: &List) -> Result<Self, ConfigError> {
        let unusable = |cause| ConfigError(format!("{}: redis: {cause}", config.origin));
        let settings =
            config.redis.as_ref().ok_or_else(|| unusable("there is no such section".into()))?;
        let link = Link::new(settings).map_err(unusable)?;
        Ok(Self { link, stem: format!("{}:{{{}}}", settings.prefix, escaped_name(&list.name)) })
    }

    fn transfer<T: redis::FromRedisValue + Send + 'static>(
        &self,
        commands: redis::Pipeline,
    ) -> Result<T, StoreError> {
        self.link.run(commands, TRANSFER_TIME)
    }

    fn pointer_key(&self) -> String {
        format!("{}:current", self.stem)
    }

    fn publication_key(&self, id: &str) -> String {
        format!("{}:version:{id}", self.stem)
    }

    /// The pointer's text is `id content fields previous-id`, with blanks for what it lacks.
    fn pointer(&self) -> Result<String, StoreError> {
        let (text,): (Option<String>,) =
            self.link.run(redis::pipe().get(self.pointer_key()).to_owned(), POLL_TIME)?;
        Ok(text.unwrap_or_default())
    }

    /// Gives nothing if the list is not published.
    pub fn current(&self) -> Result<Option<Current>, StoreError> {
        Ok(match self.pointer()?.split(' ').collect::<Vec<_>>()[..] {
            [id, content, fields, ..] => fields.parse().ok().map(|fields| Current {
                id: id.into(),
                content: content.into(),
                fields,
            }),
            _ => None,
        })
    }

    /// False if some of the publication's data is gone.
    pub fn is_whole(&self, current: &Current) -> Result<bool, StoreError> {
        let (fields,): (u64,) = self
            .link
            .run(redis::pipe().hlen(self.publication_key(&current.id)).to_owned(), POLL_TIME)?;
        Ok(fields == current.fields)
    }

    /// The current publication, which has to exist and be whole.
    pub fn require_current(&self) -> Result<Current, StoreError> {
        let current = self.current()?.ok_or_else(|| {
            format!("Redis has no {}; is the list published?", self.pointer_key())
        })?;
        if self.is_whole(&current)? { Ok(current) } else { Err(MISSING.into()) }
    }
}
