//! What a follower keeps of a base: its description and filters, and none of its entries.
//!
//! Filters are checked against the description, whether they come from Redis or the saved copy.

use std::io::{self, Read};
use std::sync::Arc;

use super::channel::Channel;
use super::description::{
    ABOUT_FIELD, About, DESCRIPTION_FIELDS, Description, FIRST_FORMAT, FIRST_FORMAT_PIECE_BYTES,
    FORMAT, PIECE_BYTES, Shape, filter_fields,
};
use super::download::Download;
use super::failure::FleetError;
use crate::bloom::BloomFilter;
use crate::store::redis::{Places, RedisFailure, RemoteBase};

/// Far more than the limits on a list allow.
const MAX_DESCRIPTION_BYTES: u64 = 1 << 30;

pub struct Base {
    pub description: Description,
    pub filters: Vec<Arc<BloomFilter>>,
    pub places: Arc<Places>,
    pub remote: Arc<RemoteBase>,
}

impl Base {
    /// Everything comes from the one hash that `id` names, so filter and entries belong together.
    pub fn fetch(download: &mut Download<'_>, id: &str) -> Result<Self, FleetError> {
        let channel = download.channel;
        let key = channel.base_key(id);
        let mut json = download.field(&key, ABOUT_FIELD, FIRST_FORMAT_PIECE_BYTES)?;
        let piece_bytes = match serde_json::from_slice(&json) {
            Ok(About { format: FIRST_FORMAT, .. }) => FIRST_FORMAT_PIECE_BYTES,
            Ok(About { format: FORMAT, description: Some(shape) }) => {
                json = vec![0; shape.len.min(MAX_DESCRIPTION_BYTES) as usize];
                download.pieces(&key, DESCRIPTION_FIELDS, PIECE_BYTES, &mut json)?;
                check(&json, shape)?;
                PIECE_BYTES
            }
            _ => return Err(FleetError::UnknownFormat),
        };
        Self::assemble(channel, &json, |filter, buffer| {
            let fields = filter_fields(filter);
            download.pieces(&key, &fields, piece_bytes, buffer).map_err(io::Error::other)
        })
    }

    /// Reads the saved form: the description on one line, and then the filters.
    pub fn read(channel: &Channel, bytes: &[u8]) -> Result<Self, FleetError> {
        let description_len = memchr::memchr(b'\n', bytes).map_or(0, |end| end + 1);
        let (description, mut filters) = bytes.split_at(description_len);
        Self::assemble(channel, description, |_, buffer| filters.read_exact(buffer))
    }

    /// Gives `write` the parts of the saved form.
    pub fn write(&self, write: impl FnOnce(&[&[u8]]) -> io::Result<()>) -> io::Result<()> {
        let description = serde_json::to_vec(&self.description)?;
        let mut parts = vec![&description[..], b"\n"];
        parts.extend(self.filters.iter().map(|filter| filter.as_bytes()));
        write(&parts)
    }

    /// `fill` supplies the bytes of the filter with the given number.
    fn assemble(
        channel: &Channel,
        description: &[u8],
        mut fill: impl FnMut(usize, &mut [u8]) -> io::Result<()>,
    ) -> Result<Self, FleetError> {
        let description = match serde_json::from_slice::<Description>(description) {
            Ok(description) if matches!(description.format, FIRST_FORMAT | FORMAT) => description,
            _ => return Err(FleetError::UnknownFormat),
        };
        let mut filters = Vec::new();
        for (index, shape) in description.filters.iter().enumerate() {
            let filter =
                BloomFilter::restore(shape.bytes.len, shape.rounds, |buffer| fill(index, buffer))?;
            check(filter.as_bytes(), shape.bytes)?;
            filters.push(Arc::new(filter));
        }
        let key = channel.base_key(&description.id);
        let remote =
            Arc::new(RemoteBase::new(channel.link.clone(), key, description.layout.clone()));
        let places = Arc::new(Places::new(&description.chunk_lines));
        Ok(Self { description, filters, places, remote })
    }

    pub fn id(&self) -> &str {
        &self.description.id
    }
}

fn check(bytes: &[u8], expected: Shape) -> Result<(), RedisFailure> {
    if Shape::of(bytes) == expected { Ok(()) } else { Err(RedisFailure::Damaged) }
}
