//! Writes a version to Redis under a new id, and then moves the pointer to it.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use bytemuck::{Pod, Zeroable};
use jiff::Timestamp;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Channel, Current, DESCRIPTION_FIELD, Description, FILTER_PIECE_BYTES, FORMAT, FilterShape,
    filter_field,
};
use crate::blocklist::Blocklist;
use crate::load::{Spill, random_secret};
use crate::parallel::{in_parallel, threads};
use crate::parse::{Options, Wording};
use crate::store::StoreError;
use crate::store::disk::DiskStore;
use crate::store::redis::bucket::{COMMON_EFFECTS, Digest, Effect, Layout};

/// An unfinished publication expires this long after its publisher's last write.
const DRAFT_SECONDS: i64 = 30;
const PARTITIONS: usize = 256;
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

/// Sorts by digest, and then in file order.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    digest: Digest,
    position: u64,
    line: u32,
    effect: u32,
}

/// Numbers the different wordings of a list's actions.
#[derive(Default)]
struct Effects {
    all: Vec<Effect>,
    numbers: HashMap<Wording, u32>,
}

impl Effects {
    fn number(&mut self, wording: &Wording, options: &Options) -> u32 {
        *self.numbers.entry(wording.clone()).or_insert_with(|| {
            self.all.push(Effect { action: wording.action, reply: wording.reply(options) });
            self.all.len() as u32 - 1
        })
    }
}

/// Digests every key, into one partition of a spill for each first byte.
fn gather<'a>(
    store: &DiskStore,
    layout: &Layout,
    scratch: &'a Path,
) -> io::Result<(Vec<Spill<'a, Record>>, Vec<Effect>)> {
    let (chunks, effects) = (Mutex::new(store.text.chunks()), Mutex::new(Effects::default()));
    let next_chunk = || chunks.lock().next();
    let spills = in_parallel(threads(), |_| {
        let mut spill = Spill::new(scratch, PARTITIONS, 1024);
        let mut parser = store.parser();
        // Most lines say what the one before said, and so need no lock.
        let mut last = None::<(Wording, u32)>;
        while let Some(placed) = next_chunk() {
            store.checked(placed.visit_lines(&mut parser, |number, line, parsed| {
                for (_, key) in parsed.entries().filter(|(kind, _)| !kind.is_pattern()) {
                    last.take_if(|(wording, _)| *wording != parsed.wording);
                    let &mut (_, effect) = last.get_or_insert_with(|| {
                        (
                            parsed.wording.clone(),
                            effects.lock().number(&parsed.wording, &store.options),
                        )
                    });
                    let (digest, position) =
                        (layout.digest(key), placed.position + line.start as u64);
                    let line = number.try_into().unwrap_or(u32::MAX);
                    spill.push(digest.0[0].into(), Record { digest, position, line, effect })?;
                }
                Ok(())
            }))?;
        }
        Ok(spill)
    });
    Ok((spills.into_iter().collect::<io::Result<_>>()?, effects.into_inner().all))
}

/// A publication that the pointer does not name yet.
struct Draft<'a> {
    channel: &'a Channel,
    key: String,
    pending: Option<redis::Cmd>,
    pending_bytes: usize,
    fields: u64,
}

impl Draft<'_> {
    fn set(&mut self, field: impl redis::ToRedisArgs, value: &[u8]) -> Result<(), StoreError> {
        let command =
            self.pending.get_or_insert_with(|| redis::cmd("HSET").arg(&self.key).to_owned());
        command.arg(field).arg(value);
        self.fields += 1;
        self.pending_bytes += value.len();
        if self.pending_bytes >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), StoreError> {
        let Some(command) = self.pending.take() else { return Ok(()) };
        self.pending_bytes = 0;
        let mut commands = redis::pipe();
        commands.add_command(command).expire(&self.key, DRAFT_SECONDS);
        self.channel.transfer(commands)
    }

    fn write_buckets(
        &mut self,
        layout: &Layout,
        spills: &[Spill<'_, Record>],
        effects: &[Effect],
    ) -> Result<(), StoreError> {
        let (mut records, mut bucket, mut number) = (Vec::<Record>::new(), Vec::new(), 0);
        let mut advance_to = |wanted: u64, bucket: &mut Vec<u8>| {
            while number < wanted {
                layout.seal(number, bucket);
                self.set(number, bucket)?;
                bucket.clear();
                number += 1;
            }
            Ok::<(), StoreError>(())
        };
        for partition in 0..PARTITIONS {
            records.clear();
            for spill in spills {
                spill.visit(partition, |block| records.extend_from_slice(block))?;
            }
            records.sort_unstable_by_key(|record| {
                (u128::from_be_bytes(record.digest.0), record.position)
            });
            records.dedup_by_key(|record| record.digest);
            for record in &records {
                advance_to(layout.bucket_of(record.digest), &mut bucket)?;
                Layout::push_record(
                    &mut bucket,
                    record.digest,
                    record.line,
                    record.effect as usize,
                    effects,
                );
            }
        }
        advance_to(layout.buckets, &mut bucket)
    }

    fn write(
        &mut self,
        description: &mut Description,
        blocklist: &Blocklist,
        store: &DiskStore,
        scratch: &Path,
    ) -> Result<(), StoreError> {
        let (spills, effects) = gather(store, &description.layout, scratch)?;
        let mut begin = redis::pipe();
        begin
            .cmd("EVAL")
            .arg(BEGIN)
            .arg(1)
            .arg(&self.key)
            .arg(DESCRIPTION_FIELD)
            .arg(DRAFT_SECONDS);
        self.channel.transfer::<()>(begin)?;
        self.write_buckets(&description.layout, &spills, &effects)?;
        description.layout.effects = effects.into_iter().take(COMMON_EFFECTS).collect();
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

    fn make_current(&self, current: &Current, grace: u64) -> Result<(), StoreError> {
        let channel = self.channel;
        loop {
            let before = channel.pointer()?;
            let older = [0, 3].map(|word| before.split(' ').nth(word).unwrap_or_default());
            let after =
                format!("{} {} {} {}", current.id, current.content, current.fields, older[0]);
            let mut commands = redis::pipe();
            commands.cmd("EVAL").arg(SWITCH).arg(4).arg(channel.pointer_key()).arg(&self.key);
            commands.arg(&older.map(|id| channel.publication_key(id))).arg(&before).arg(after);
            commands.arg(current.fields).arg(grace).arg(LAST_GRACE_SECONDS);
            match channel.transfer::<(String,)>(commands)?.0.as_str() {
                "done" => return Ok(()),
                "raced" => {}
                _ => return Err("Redis lost part of the list while it was being published".into()),
            }
        }
    }
}

/// Publishes a list that was loaded from a file. `content` is its [`Current::content`].
pub fn publish(
    channel: &Channel,
    blocklist: &Blocklist,
    content: String,
    loaded: Timestamp,
    scratch: &Path,
) -> Result<Current, StoreError> {
    let store = blocklist.store.on_disk().ok_or("the list has no file yet")?;
    // A feed's DUNNO entries are stored, though not counted.
    let lines = store
        .text
        .chunks()
        .map(|placed| u64::from(placed.chunk.good_lines + placed.chunk.bad_lines))
        .sum();
    let salt = random_secret();
    let id = format!("{:014}-{:016x}{:016x}", Timestamp::now().as_millisecond(), salt[0], salt[1]);
    let mut description = Description {
        format: FORMAT,
        id: id.clone(),
        summary: blocklist.summary.clone(),
        loaded,
        layout: Layout::new(salt, blocklist.summary.entries.max(lines)),
        filters: Vec::new(),
        patterns: blocklist.patterns.rules().to_vec(),
    };
    let mut draft = Draft {
        channel,
        key: channel.publication_key(&id),
        pending: None,
        pending_bytes: 0,
        fields: 0,
    };
    if let Err(error) = draft.write(&mut description, blocklist, store, scratch) {
        // It would expire anyway, but a Redis that is out of memory needs the room now.
        let _ = channel.transfer::<()>(redis::pipe().unlink(&draft.key).to_owned());
        return Err(error);
    }
    let current = Current { id, content, fields: draft.fields };
    let megabytes = description.filters.iter().map(|shape| shape.len >> 20).sum::<u64>();
    draft.make_current(&current, GRACE_SECONDS + megabytes)?;
    Ok(current)
}
