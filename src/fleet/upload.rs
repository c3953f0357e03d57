//! Writes a version to Redis as a new base, which expires unless a publication names it.

use std::io;

use super::channel::Channel;
use super::description::{
    ABOUT_FIELD, About, DESCRIPTION_FIELDS, Description, FORMAT, FilterShape, PIECE_BYTES, Shape,
    filter_fields, piece_field,
};
use super::failure::FleetError;
use super::outline::Outline;
use super::publish::Edition;
use super::records::{KeyRecords, NumberedChunk, PARTITIONS, line_feeds};
use crate::parallel::threads;
use crate::store::disk::DiskStore;
use crate::store::random_secret;
use crate::store::redis::bucket::{BucketLayout, COMMON_EFFECTS, MAX_PLACE};

/// An unfinished base expires this long after its publisher's last write.
const DRAFT_SECONDS: i64 = 30;
const BATCH_BYTES: usize = 1 << 20;

/// Makes the draft and its expiry in one step, so that no kill can come between them.
const BEGIN: &str = "
    redis.call('HSET', KEYS[1], ARGV[1], '')
    redis.call('EXPIRE', KEYS[1], ARGV[2])";

pub fn upload_base(
    channel: &Channel,
    edition: &Edition<'_>,
    id: String,
) -> Result<Outline, FleetError> {
    let chunk_lines = chunk_lines(edition.store)?;
    let salt = random_secret();
    let chunks = edition.store.text().chunks().zip(0..).map(|(chunk, number)| NumberedChunk {
        chunk,
        number,
        first_place: chunk.lines_before() as u32 + number + 1,
    });
    let keys = KeyRecords::gather(edition, chunks, &BucketLayout::new(salt, 0), threads())?;
    let description = Description {
        format: FORMAT,
        summary: edition.blocklist.summary.clone(),
        loaded: edition.loaded,
        layout: BucketLayout::new(salt, keys.count),
        filters: Vec::new(),
        patterns: Vec::new(),
        chunk_lines,
        id,
    };
    let key = channel.base_key(&description.id);
    let mut draft = BaseDraft { channel, key, pending: None, pending_bytes: 0, fields: 0 };
    draft.write(description, keys, edition).inspect_err(|_| {
        // It would expire anyway, but a Redis that is out of memory needs the room now.
        let _ = channel.ask::<()>(redis::pipe().unlink(&draft.key));
    })
}

/// The line feeds in each chunk.
fn chunk_lines(store: &DiskStore) -> Result<Vec<u32>, FleetError> {
    let mut lines = Vec::new();
    let mut chunks = store.text().chunks().peekable();
    while let Some(chunk) = chunks.next() {
        let own = match chunks.peek() {
            Some(next) => (next.lines_before() - chunk.lines_before()) as u32,
            None => line_feeds(store, chunk)?,
        };
        lines.push(own);
        if chunk.lines_before() + u64::from(own) + lines.len() as u64 > MAX_PLACE.into() {
            return Err(FleetError::TooManyLines);
        }
    }
    Ok(lines)
}

struct BaseDraft<'a> {
    channel: &'a Channel,
    key: String,
    pending: Option<redis::Cmd>,
    pending_bytes: usize,
    fields: u64,
}

impl BaseDraft<'_> {
    fn write(
        &mut self,
        mut description: Description,
        mut keys: KeyRecords<'_>,
        edition: &Edition<'_>,
    ) -> Result<Outline, FleetError> {
        let mut begin = redis::pipe();
        begin.cmd("EVAL").arg(BEGIN).arg(1).arg(&self.key).arg(ABOUT_FIELD).arg(DRAFT_SECONDS);
        self.channel.transfer::<()>(begin, 0)?;
        self.write_buckets(&description.layout, &mut keys)?;
        description.layout.effects = keys.effects.into_iter().take(COMMON_EFFECTS).collect();
        description.patterns = keys.patterns;
        for (number, filter) in edition.blocklist.filters.iter().enumerate() {
            let bytes = self.set_in_pieces(&filter_fields(number), filter.as_bytes())?;
            description.filters.push(FilterShape { bytes, rounds: filter.rounds() });
        }
        let json = serde_json::to_vec(&description).map_err(io::Error::from)?;
        let shape = self.set_in_pieces(DESCRIPTION_FIELDS, &json)?;
        let about = About { format: FORMAT, description: Some(shape) };
        self.set(ABOUT_FIELD, &serde_json::to_vec(&about).map_err(io::Error::from)?)?;
        self.flush()?;

        let text = edition.store.text();
        let filter_bytes: u64 = description.filters.iter().map(|filter| filter.bytes.len).sum();
        let outline = Outline {
            id: description.id,
            fingerprint: edition.fingerprint,
            salt: description.layout.salt,
            fields: self.fields,
            text_bytes: text.bytes(),
            download_bytes: filter_bytes + shape.len,
            pinned: keys.pinned.into_iter().collect(),
            hashes: text.chunks().map(|chunk| chunk.hash()).collect(),
        };
        self.write_outline(&outline)?;
        Ok(outline)
    }

    fn write_outline(&self, outline: &Outline) -> Result<(), FleetError> {
        let bytes = outline.to_bytes();
        let mut commands = redis::pipe();
        commands.cmd("SET").arg(self.channel.outline_key(&outline.id)).arg(&bytes);
        commands.arg("EX").arg(DRAFT_SECONDS).expire(&self.key, DRAFT_SECONDS);
        self.channel.transfer(commands, bytes.len())
    }

    fn write_buckets(
        &mut self,
        layout: &BucketLayout,
        keys: &mut KeyRecords<'_>,
    ) -> Result<(), FleetError> {
        let mut bucket = Vec::new();
        let mut number = 0;
        // Sends the bucket that is being filled, and any empty ones before the wanted one.
        let mut advance_to = |wanted: u64, bucket: &mut Vec<u8>| -> Result<(), FleetError> {
            while number < wanted {
                layout.seal(number, bucket);
                self.set(number, bucket)?;
                bucket.clear();
                number += 1;
            }
            Ok(())
        };
        for partition in 0..PARTITIONS {
            keys.read_partition(partition)?;
            for record in &keys.partition {
                advance_to(layout.bucket_of(record.digest), &mut bucket)?;
                record.push_to(&mut bucket, &keys.effects);
            }
        }
        advance_to(layout.buckets, &mut bucket)
    }

    fn set_in_pieces(&mut self, fields: &str, bytes: &[u8]) -> Result<Shape, FleetError> {
        for (number, piece) in bytes.chunks(PIECE_BYTES).enumerate() {
            self.set(piece_field(fields, number), piece)?;
        }
        Ok(Shape::of(bytes))
    }

    fn set(&mut self, field: impl redis::ToRedisArgs, value: &[u8]) -> Result<(), FleetError> {
        let command =
            self.pending.get_or_insert_with(|| redis::cmd("HSET").arg(&self.key).to_owned());
        command.arg(field).arg(value);
        self.fields += 1;
        self.pending_bytes += value.len();
        if self.pending_bytes >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), FleetError> {
        let Some(command) = self.pending.take() else { return Ok(()) };
        let mut commands = redis::pipe();
        commands.add_command(command).expire(&self.key, DRAFT_SECONDS);
        self.channel.transfer(commands, std::mem::take(&mut self.pending_bytes))
    }
}
