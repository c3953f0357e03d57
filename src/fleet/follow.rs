//! What a follower keeps of a publication: its description and filters, and none of its entries.
//!
//! Filters are checked against the description, whether they come from Redis or the saved copy.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use super::channel::Channel;
use super::description::{
    CONDITIONS_FORMAT, DESCRIPTION_FIELD, Description, FILTER_PIECE_BYTES, PLAIN_FORMAT,
    filter_field,
};
use super::failure::FleetError;
use crate::blocklist::Blocklist;
use crate::bloom::BloomFilter;
use crate::rule::Patterns;
use crate::store::Store;
use crate::store::disk::sealed::{self, Durability};
use crate::store::redis::{RedisFailure, RedisStore};

const SAVED_FILE: &str = "followed";

pub struct Publication {
    description: Description,
    pub blocklist: Arc<Blocklist>,
}

impl Publication {
    /// Everything comes from the one hash that `id` names, so filter and entries always belong
    /// together.
    pub fn fetch(channel: &Channel, id: &str) -> Result<Self, FleetError> {
        let field = |name: &str| {
            let mut commands = redis::pipe();
            commands.hget(channel.publication_key(id), name);
            let (value,): (Option<Vec<u8>>,) = channel.transfer(commands)?;
            value.ok_or(FleetError::Redis(RedisFailure::DataLost))
        };
        Self::assemble(channel, &field(DESCRIPTION_FIELD)?, |filter, buffer| {
            for (number, piece) in buffer.chunks_mut(FILTER_PIECE_BYTES).enumerate() {
                let value = field(&filter_field(filter, number)).map_err(io::Error::other)?;
                value.as_slice().read_exact(piece)?;
            }
            Ok(())
        })
    }

    /// The publication that was last saved in this folder, if any.
    pub fn restore(channel: &Channel, folder: &Path) -> Result<Option<Self>, FleetError> {
        let Some(bytes) = sealed::read(&folder.join(SAVED_FILE))? else { return Ok(None) };
        let description_len = memchr::memchr(b'\n', &bytes).map_or(0, |end| end + 1);
        let (description, mut filters) = bytes.split_at(description_len);
        Self::assemble(channel, description, |_, buffer| filters.read_exact(buffer)).map(Some)
    }

    pub fn save(&self, folder: &Path) -> io::Result<()> {
        let description = serde_json::to_vec(&self.description)?;
        let mut pieces = vec![&description[..], b"\n"];
        pieces.extend(self.blocklist.filters.iter().map(|filter| filter.as_bytes()));
        sealed::write(&folder.join(SAVED_FILE), &pieces, Durability::PowerCut)
    }

    /// `fill` supplies the bytes of the filter with the given number.
    fn assemble(
        channel: &Channel,
        description: &[u8],
        mut fill: impl FnMut(usize, &mut [u8]) -> io::Result<()>,
    ) -> Result<Self, FleetError> {
        let description = match serde_json::from_slice::<Description>(description) {
            Ok(description) if matches!(description.format, PLAIN_FORMAT | CONDITIONS_FORMAT) => {
                description
            }
            _ => return Err(FleetError::UnknownFormat),
        };
        let mut filters = Vec::new();
        for (index, shape) in description.filters.iter().enumerate() {
            let filter =
                BloomFilter::restore(shape.len, shape.rounds, |buffer| fill(index, buffer))?;
            if xxh3_64(filter.as_bytes()) != shape.checksum {
                return Err(FleetError::DamagedFilter);
            }
            filters.push(Arc::new(filter));
        }
        let store = RedisStore::new(
            channel.link.clone(),
            channel.publication_key(&description.id),
            description.layout.clone(),
        );
        let patterns =
            Patterns::compile(description.patterns.clone(), None).map_err(FleetError::Patterns)?;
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
