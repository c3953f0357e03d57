//! Writes a version to Redis under a new id, and then moves the pointer to it.
//!
//! Followers see nothing until the last step, and what a killed publisher leaves expires.

use std::io;
use std::path::Path;

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use super::channel::{Channel, CurrentPublication};
use super::description::{
    CONDITIONS_FORMAT, DESCRIPTION_FIELD, Description, FILTER_PIECE_BYTES, FilterShape,
    PLAIN_FORMAT, filter_field,
};
use super::failure::FleetError;
use super::records::{KeyRecords, PARTITIONS};
use crate::blocklist::Blocklist;
use crate::store::random_secret;
use crate::store::redis::bucket::{BucketLayout, COMMON_EFFECTS};

/// An unfinished publication expires this long after its publisher's last write.
const DRAFT_SECONDS: i64 = 30;
const BATCH_BYTES: usize = 1 << 20;
/// The replaced publication stays this long, and a second more for each MB that followers must
/// fetch. The one before it goes almost at once, so that a run of edits cannot fill Redis.
const GRACE_SECONDS: u64 = 5;
const LAST_GRACE_SECONDS: u64 = 2;

/// Makes the draft and its expiry in one step, so that no kill can come between them.
const BEGIN: &str = "
    redis.call('HSET', KEYS[1], ARGV[1], '')
    redis.call('EXPIRE', KEYS[1], ARGV[2])";

/// Moves the pointer if it is as last read and the draft is whole, and retires older
/// publications. Keys: pointer, draft, replaced, the one before.
const SWITCH: &str = "
    if redis.call('HLEN', KEYS[2]) ~= tonumber(ARGV[3]) then return 'incomplete' end
    if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 'raced' end
    redis.call('SET', KEYS[1], ARGV[2])
    redis.call('PERSIST', KEYS[2])
    redis.call('EXPIRE', KEYS[3], ARGV[4])
    if redis.call('TTL', KEYS[4]) > tonumber(ARGV[5]) then redis.call('EXPIRE', KEYS[4], ARGV[5]) end
    return 'done'";

/// A publication that the pointer does not name yet.
struct PublicationDraft<'a> {
    channel: &'a Channel,
    key: String,
    pending: Option<redis::Cmd>,
    pending_bytes: usize,
    fields: u64,
}

impl PublicationDraft<'_> {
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
        self.pending_bytes = 0;
        let mut commands = redis::pipe();
        commands.add_command(command).expire(&self.key, DRAFT_SECONDS);
        self.channel.transfer(commands)
    }

    fn write_buckets(
        &mut self,
        layout: &BucketLayout,
        keys: &KeyRecords<'_>,
    ) -> Result<(), FleetError> {
        let mut records = Vec::new();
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
            keys.read_partition(partition, &mut records)?;
            for record in &records {
                advance_to(layout.bucket_of(record.digest), &mut bucket)?;
                let effect = record.effect as usize;
                BucketLayout::push_record(
                    &mut bucket,
                    record.digest,
                    record.line,
                    record.until(),
                    effect,
                    &keys.effects,
                );
            }
        }
        advance_to(layout.buckets, &mut bucket)
    }

    fn write(
        &mut self,
        description: &mut Description,
        blocklist: &Blocklist,
        keys: KeyRecords<'_>,
    ) -> Result<(), FleetError> {
        let mut begin = redis::pipe();
        begin
            .cmd("EVAL")
            .arg(BEGIN)
            .arg(1)
            .arg(&self.key)
            .arg(DESCRIPTION_FIELD)
            .arg(DRAFT_SECONDS);
        self.channel.transfer::<()>(begin)?;
        self.write_buckets(&description.layout, &keys)?;
        description.layout.effects = keys.effects.into_iter().take(COMMON_EFFECTS).collect();
        for (index, filter) in blocklist.filters.iter().enumerate() {
            let bytes = filter.as_bytes();
            description.filters.push(FilterShape {
                len: bytes.len() as u64,
                rounds: filter.rounds(),
                checksum: xxh3_64(bytes),
            });
            for (number, piece) in bytes.chunks(FILTER_PIECE_BYTES).enumerate() {
                self.set(filter_field(index, number), piece)?;
            }
        }
        self.set(DESCRIPTION_FIELD, &serde_json::to_vec(description).map_err(io::Error::from)?)?;
        self.flush()
    }

    fn make_current(&self, current: &CurrentPublication, grace: u64) -> Result<(), FleetError> {
        let channel = self.channel;
        loop {
            let before = channel.pointer()?;
            let word = |number| before.split(' ').nth(number).unwrap_or_default();
            let replaced = word(0);
            let one_before = word(3);
            let after = format!("{} {} {} {replaced}", current.id, current.content, current.fields);
            let mut commands = redis::pipe();
            commands.cmd("EVAL").arg(SWITCH).arg(4).arg(channel.pointer_key()).arg(&self.key);
            commands
                .arg(channel.publication_key(replaced))
                .arg(channel.publication_key(one_before));
            commands.arg(&before).arg(after);
            commands.arg(current.fields).arg(grace).arg(LAST_GRACE_SECONDS);
            let (answer,): (String,) = channel.transfer(commands)?;
            match answer.as_str() {
                "done" => return Ok(()),
                "raced" => {}
                _ => return Err(FleetError::DraftLost),
            }
        }
    }
}

/// Publishes a list that was loaded from a file. `content` is its [`CurrentPublication::content`].
pub fn publish(
    channel: &Channel,
    blocklist: &Blocklist,
    content: String,
    loaded: Timestamp,
    scratch: &Path,
) -> Result<CurrentPublication, FleetError> {
    let store = blocklist.store.on_disk().ok_or(FleetError::NoFile)?;
    let salt = random_secret();
    let keys = KeyRecords::gather(store, &BucketLayout::new(salt, 0), scratch)?;
    let layout = BucketLayout::new(salt, keys.count);
    let mut patterns = blocklist.patterns.rules().to_vec();
    for scope in patterns.iter_mut().filter_map(|pattern| pattern.scope.as_mut()) {
        *scope = layout.disguise(scope).into();
    }
    let id = format!("{:014}-{:016x}{:016x}", Timestamp::now().as_millisecond(), salt[0], salt[1]);
    let mut description = Description {
        format: if keys.has_conditions { CONDITIONS_FORMAT } else { PLAIN_FORMAT },
        id: id.clone(),
        summary: blocklist.summary.clone(),
        loaded,
        layout,
        filters: Vec::new(),
        patterns,
    };
    let mut draft = PublicationDraft {
        channel,
        key: channel.publication_key(&id),
        pending: None,
        pending_bytes: 0,
        fields: 0,
    };
    if let Err(error) = draft.write(&mut description, blocklist, keys) {
        // It would expire anyway, but a Redis that is out of memory needs the room now.
        let _ = channel.transfer::<()>(redis::pipe().unlink(&draft.key).to_owned());
        return Err(error);
    }
    let current = CurrentPublication { id, content, fields: draft.fields };
    let megabytes = description.filters.iter().map(|shape| shape.len >> 20).sum::<u64>();
    draft.make_current(&current, GRACE_SECONDS + megabytes)?;
    Ok(current)
}
