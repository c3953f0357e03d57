//! Reads every key of a version, and gives the keys back in the order of Redis's buckets.
//!
//! They overflow to nameless files, so memory stays bounded. Those files or the text may fail.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::parallel::{in_parallel, threads};
use crate::parse::{Options, Parsed, Wording};
use crate::rule::{Conditions, Kind};
use crate::store::Spill;
use crate::store::disk::DiskStore;
use crate::store::redis::bucket::{BucketLayout, Digest, Effect};

/// One for each first byte of a digest.
pub const PARTITIONS: usize = 256;

/// Set in the order of an entry without conditions, which comes after those that have some.
const UNCONDITIONAL: u64 = 1 << 63;
const NO_EXPIRY: i64 = i64::MAX;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct KeyRecord {
    pub digest: Digest,
    /// Its position in the text, and perhaps [`UNCONDITIONAL`].
    order: u64,
    /// In microseconds.
    until: i64,
    pub line: u32,
    /// A position in [`KeyRecords::effects`].
    pub effect: u32,
}

impl KeyRecord {
    pub fn until(&self) -> Option<Timestamp> {
        if self.until == NO_EXPIRY { None } else { Timestamp::from_microsecond(self.until).ok() }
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
    has_conditions: bool,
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

    fn add_line(&mut self, parsed: &Parsed, line: u64, position: u64) -> io::Result<()> {
        let until = parsed.conditions.as_ref().and_then(|conditions| conditions.until);
        let mut scratch = Vec::new();
        parsed.visit_keys(|key| {
            self.has_conditions |= !parsed.always_counts() || key.kind == Kind::Login;
            if key.kind.is_pattern() {
                return Ok(());
            }
            let record = KeyRecord {
                digest: self.layout.digest(key.stored(&mut scratch)),
                order: if parsed.conditions.is_some() {
                    position
                } else {
                    position | UNCONDITIONAL
                },
                until: until.map_or(NO_EXPIRY, Timestamp::as_microsecond),
                line: line.try_into().unwrap_or(u32::MAX),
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
    pub effects: Vec<Effect>,
    pub count: u64,
    /// Some entry has a condition, `to=` included, or is a login.
    pub has_conditions: bool,
}

impl<'a> KeyRecords<'a> {
    /// Only the salt of `layout` matters.
    pub fn gather(store: &DiskStore, layout: &BucketLayout, scratch: &'a Path) -> io::Result<Self> {
        let chunks = Mutex::new(store.text().chunks());
        let next_chunk = || chunks.lock().next();
        let numbers = Mutex::new(EffectNumbers::default());
        let gatherers = in_parallel(threads(), |_| {
            let mut gatherer = Gatherer {
                spill: Spill::new(scratch, PARTITIONS, 1024),
                count: 0,
                has_conditions: false,
                numbers: &numbers,
                last_effect: None,
                options: store.options(),
                layout,
            };
            let mut parser = store.parser();
            while let Some(placed) = next_chunk() {
                store.checked(placed.visit_lines(&mut parser, |number, line, parsed| {
                    gatherer.add_line(parsed, number, placed.position() + line.start as u64)
                }))?;
            }
            Ok(gatherer)
        });
        let gatherers = gatherers.into_iter().collect::<io::Result<Vec<_>>>()?;
        Ok(Self {
            count: gatherers.iter().map(|gatherer| gatherer.count).sum(),
            has_conditions: gatherers.iter().any(|gatherer| gatherer.has_conditions),
            spills: gatherers.into_iter().map(|gatherer| gatherer.spill).collect(),
            effects: numbers.into_inner().effects,
        })
    }

    /// Fills `records` with one partition, sorted by digest and precedence. Those that follow an
    /// equal key without conditions can never decide, and are left out.
    pub fn read_partition(&self, partition: usize, records: &mut Vec<KeyRecord>) -> io::Result<()> {
        records.clear();
        for spill in &self.spills {
            spill.visit(partition, |block| records.extend_from_slice(block))?;
        }
        records.sort_unstable_by_key(|record| (u128::from_be_bytes(record.digest.0), record.order));
        records.dedup_by(|later, earlier| {
            later.digest == earlier.digest && earlier.order & UNCONDITIONAL != 0
        });
        Ok(())
    }
}
