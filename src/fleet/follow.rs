//! What a follower keeps of a publication: its description and filters, and none of its entries.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use super::{Channel, DESCRIPTION_FIELD, Description, FILTER_PIECE_BYTES, FORMAT, filter_field};
use crate::blocklist::Blocklist;
use crate::bloom::BloomFilter;
use crate::load::sealed;
use crate::rule::Patterns;
use crate::store::redis::{MISSING, RedisStore};
use crate::store::{Store, StoreError};

const SAVED_FILE: &str = "followed";

pub struct Publication {
    description: Description,
    pub blocklist: Arc<Blocklist>,
}

impl Publication {
    /// Everything comes from the one hash that `id` names, so filter and entries always belong
    /// together.
    pub fn fetch(channel: &Channel, id: &str) -> Result<Self, StoreError> {
        let field = |name: &str| {
            let (value,): (Option<Vec<u8>>,) = channel
                .transfer(redis::pipe().hget(channel.publication_key(id), name).to_owned())?;
            value.ok_or(StoreError::from(MISSING))
        };
        Self::assemble(channel, &field(DESCRIPTION_FIELD)?, |filter, buffer| {
            for (number, piece) in buffer.chunks_mut(FILTER_PIECE_BYTES).enumerate() {
                field(&filter_field(filter, number))
                    .map_err(io::Error::other)?
                    .as_slice()
                    .read_exact(piece)?;
            }
            Ok(())
        })
    }

    /// The publication that was last saved in this folder, if any.
    pub fn restore(channel: &Channel, folder: &Path) -> Result<Option<Self>, StoreError> {
        let Some(bytes) = sealed::read(&folder.join(SAVED_FILE))? else { return Ok(None) };
        let (description, mut filters) =
            bytes.split_at(memchr::memchr(b'\n', &bytes).map_or(0, |end| end + 1));
        Self::assemble(channel, description, |_, buffer| filters.read_exact(buffer)).map(Some)
    }

    pub fn save(&self, folder: &Path) -> io::Result<()> {
        let description = serde_json::to_vec(&self.description)?;
        let filters = self.blocklist.filters.iter().map(|filter| filter.as_bytes());
        let pieces: Vec<_> = [&description[..], b"\n"].into_iter().chain(filters).collect();
        sealed::write(&folder.join(SAVED_FILE), &pieces, sealed::Wait::ForDisk)
    }

    fn assemble(
        channel: &Channel,
        description: &[u8],
        mut fill: impl FnMut(usize, &mut [u8]) -> io::Result<()>,
    ) -> Result<Self, StoreError> {
        let description = serde_json::from_slice(description)
            .ok()
            .filter(|read: &Description| read.format == FORMAT);
        let description = description
            .ok_or("the list was published in a format that this release does not know")?;
        let mut filters = Vec::new();
        for (index, shape) in description.filters.iter().enumerate() {
            let filter =
                BloomFilter::restore(shape.len, shape.rounds, |buffer| fill(index, buffer))?;
            if xxh3_64(filter.as_bytes()) != shape.checksum {
                return Err("the list's filter fails its checksum".into());
            }
            filters.push(Arc::new(filter));
        }
        let store = RedisStore::new(
            channel.link.clone(),
            channel.publication_key(&description.id),
            description.layout.clone(),
        );
        let patterns = Patterns::compile(description.patterns.clone(), None)?;
        let blocklist = Blocklist::new(
            description.summary.clone(),
            filters,
            patterns,
            Store::Redis(Box::new(store)),
        );
        Ok(Self { description, blocklist: Arc::new(blocklist) })
    }

    pub fn id(&self) -> &str {
        &self.description.id
    }

    /// When the publisher loaded this version.
    pub fn loaded(&self) -> Timestamp {
        self.description.loaded
    }
}
