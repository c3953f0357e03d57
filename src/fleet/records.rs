//! Reads the entries of some chunks, and gives the keys back in the order of Redis's buckets.
//!
//! They overflow to nameless files, so memory stays bounded. Those files or the text may fail.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::publish::Edition;
use crate::parallel::in_parallel;
use crate::parse::{Options, Parsed, Wording};
use crate::rule::{Conditions, Rule};
use crate::store::Spill;
use crate::store::disk::{DiskStore, PlacedChunk};
use crate::store::redis::bucket::{BucketLayout, Digest, Effect, push_record};
use crate::text::count_lines;

/// One for each first byte of a digest.
pub const PARTITIONS: usize = 256;

/// Set in the order of an entry without conditions, which comes after those that have some.
const UNCONDITIONAL: u64 = 1 << 63;
const NO_EXPIRY: i64 = i64::MAX;
/// An equal entry takes over when an edit drops the chunk of the one before. Past this many, they
/// would only make their bucket slow to fetch.
const EQUALS_KEPT: usize = 64;

#[derive(Clone, Copy)]
pub struct NumberedChunk<'a> {
    pub chunk: PlacedChunk<'a>,
    pub number: u32,
    /// That of its first line.
    pub first_place: u32,
}

pub fn line_feeds(store: &DiskStore, chunk: PlacedChunk<'_>) -> io::Result<u32> {
    Ok(count_lines(&store.checked(chunk.text())?) as u32)
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct KeyRecord {
    pub digest: Digest,
    /// Perhaps [`UNCONDITIONAL`], then the chunk's number, and in the low half the offset in it.
    order: u64,
    /// In microseconds.
    until: i64,
    place: u32,
    /// A position in [`KeyRecords::effects`].
    effect: u32,
}

impl KeyRecord {
    pub fn push_to(&self, records: &mut Vec<u8>, effects: &[Effect]) {
        let until = Some(self.until).filter(|&until| until != NO_EXPIRY);
        let until = until.and_then(|until| Timestamp::from_microsecond(until).ok());
        push_record(records, self.digest, self.place, until, self.effect as usize, effects);
    }

    fn chunk(&self) -> u32 {
        ((self.order & !UNCONDITIONAL) >> 32) as u32
    }
}

/// An [`Effect`] as its line has it.
type WrittenEffect = (Wording, Option<Arc<Conditions>>);

/// Numbers the different effects of a list's entries.
#[derive(Default)]
struct EffectNumbers {
    effects: Vec<Effect>,
    numbers: HashMap<WrittenEffect, u32>,
}

impl EffectNumbers {
    fn number(&mut self, written: &WrittenEffect, options: &Options) -> u32 {
        *self.numbers.entry(written.clone()).or_insert_with(|| {
            let (wording, conditions) = written.clone();
            let reply = wording.reply(options);
            self.effects.push(Effect { action: wording.action, reply, conditions });
            self.effects.len() as u32 - 1
        })
    }
}

/// What one thread has made of its chunks.
struct Gatherer<'a, 'b> {
    spill: Spill<'a, KeyRecord>,
    count: u64,
    /// Each with its order.
    patterns: Vec<(u64, Rule)>,
    numbers: &'b Mutex<EffectNumbers>,
    /// Most lines say what the one before said, and so need no lock.
    last_effect: Option<(WrittenEffect, u32)>,
    options: &'b Options,
    layout: &'b BucketLayout,
}

impl Gatherer<'_, '_> {
    fn effect_of(&mut self, parsed: &Parsed) -> u32 {
        let shared =
            parsed.conditions.as_deref().map(|all| Conditions { until: None, ..all.clone() });
        let shared = shared.filter(|shared| !shared.is_empty()).map(Arc::new);
        match &self.last_effect {
            Some(((wording, conditions), number))
                if *wording == parsed.wording && *conditions == shared =>
            {
                *number
            }
            _ => {
                let written = (parsed.wording.clone(), shared);
                let number = self.numbers.lock().number(&written, self.options);
                self.last_effect = Some((written, number));
                number
            }
        }
    }

    fn add_line(&mut self, parsed: &Parsed, place: u32, order: u64) -> io::Result<()> {
        let until = parsed.conditions.as_ref().and_then(|conditions| conditions.until);
        let mut scratch = Vec::new();
        parsed.visit_keys(|key| {
            if key.kind.is_pattern() {
                let scope = key.scope.map(|scope| self.layout.disguise(scope).into());
                let rule = Rule { scope, ..parsed.rule(key, place.into(), self.options) };
                self.patterns.push((order, rule));
                return Ok(());
            }
            let record = KeyRecord {
                digest: self.layout.digest(key.stored(&mut scratch)),
                order: if parsed.conditions.is_some() { order } else { order | UNCONDITIONAL },
                until: until.map_or(NO_EXPIRY, Timestamp::as_microsecond),
                place,
                effect: self.effect_of(parsed),
            };
            self.count += 1;
            self.spill.push(record.digest.0[0].into(), record)
        })
    }
}

pub struct KeyRecords<'a> {
    /// One for each thread.
    spills: Vec<Spill<'a, KeyRecord>>,
    pub count: u64,
    pub effects: Vec<Effect>,
    /// In file order, with places for lines.
    pub patterns: Vec<Rule>,
    /// What [`Self::read_partition`] has last read.
    pub partition: Vec<KeyRecord>,
    /// The chunks after which equal entries were left out of the partitions read so far.
    pub pinned: BTreeSet<u32>,
}

impl<'a> KeyRecords<'a> {
    /// Only the salt of `layout` matters.
    pub fn gather<'c>(
        edition: &Edition<'a>,
        chunks: impl Iterator<Item = NumberedChunk<'c>> + Send,
        layout: &BucketLayout,
        threads: usize,
    ) -> io::Result<Self> {
        let store = edition.store;
        let chunks = Mutex::new(chunks);
        let next_chunk = || chunks.lock().next();
        let numbers = Mutex::new(EffectNumbers::default());
        let gatherers = in_parallel(threads, |_| {
            let mut gatherer = Gatherer {
                spill: Spill::new(edition.scratch, PARTITIONS, 1024),
                count: 0,
                patterns: Vec::new(),
                numbers: &numbers,
                last_effect: None,
                options: store.options(),
                layout,
            };
            let mut parser = store.parser();
            while let Some(NumberedChunk { chunk, number, first_place }) = next_chunk() {
                store.checked(chunk.visit_lines(&mut parser, |line_number, line, parsed| {
                    let place = first_place + (line_number - chunk.lines_before() - 1) as u32;
                    gatherer.add_line(parsed, place, u64::from(number) << 32 | line.start as u64)
                }))?;
            }
            Ok(gatherer)
        });
        let (mut spills, mut patterns, mut count) = (Vec::new(), Vec::new(), 0);
        for gatherer in gatherers.into_iter().collect::<io::Result<Vec<_>>>()? {
            spills.push(gatherer.spill);
            patterns.extend(gatherer.patterns);
            count += gatherer.count;
        }
        patterns.sort_by_key(|&(order, _)| order);
        Ok(Self {
            spills,
            count,
            effects: numbers.into_inner().effects,
            patterns: patterns.into_iter().map(|(_, rule)| rule).collect(),
            partition: Vec::new(),
            pinned: BTreeSet::new(),
        })
    }

    /// Sorts one partition by digest and precedence.
    pub fn read_partition(&mut self, partition: usize) -> io::Result<()> {
        let records = &mut self.partition;
        records.clear();
        for spill in &self.spills {
            spill.visit(partition, |block| records.extend_from_slice(block))?;
        }
        records.sort_unstable_by_key(|record| (u128::from_be_bytes(record.digest.0), record.order));
        let mut equals = 1;
        records.dedup_by(|later, earlier| {
            if later.digest != earlier.digest || earlier.order & UNCONDITIONAL == 0 {
                equals = 1;
                return false;
            }
            // Chunks are dropped whole, so a second one in a chunk can never decide.
            if later.chunk() == earlier.chunk() {
                return true;
            }
            equals += 1;
            if equals > EQUALS_KEPT {
                self.pinned.insert(earlier.chunk());
            }
            equals > EQUALS_KEPT
        });
        Ok(())
    }
}
