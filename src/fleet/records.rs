//! Reads every key of a version, and gives the keys back in the order of Redis's buckets.
//!
//! They overflow to nameless files, so memory stays bounded. Those files or the text may fail.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use bytemuck::{Pod, Zeroable};
use parking_lot::Mutex;

use crate::parallel::{in_parallel, threads};
use crate::parse::{Options, Wording};
use crate::store::Spill;
use crate::store::disk::DiskStore;
use crate::store::redis::bucket::{BucketLayout, Digest, Effect};

/// One for each first byte of a digest.
pub const PARTITIONS: usize = 256;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct KeyRecord {
    pub digest: Digest,
    position: u64,
    pub line: u32,
    /// A position in [`KeyRecords::effects`].
    pub effect: u32,
}

/// Numbers the different wordings of a list's actions.
#[derive(Default)]
struct EffectNumbers {
    effects: Vec<Effect>,
    numbers: HashMap<Wording, u32>,
}

impl EffectNumbers {
    fn number(&mut self, wording: &Wording, options: &Options) -> u32 {
        *self.numbers.entry(wording.clone()).or_insert_with(|| {
            self.effects.push(Effect { action: wording.action, reply: wording.reply(options) });
            self.effects.len() as u32 - 1
        })
    }
}

pub struct KeyRecords<'a> {
    /// One for each thread.
    spills: Vec<Spill<'a, KeyRecord>>,
    pub effects: Vec<Effect>,
}

impl<'a> KeyRecords<'a> {
    pub fn gather(store: &DiskStore, layout: &BucketLayout, scratch: &'a Path) -> io::Result<Self> {
        let chunks = Mutex::new(store.text().chunks());
        let next_chunk = || chunks.lock().next();
        let numbers = Mutex::new(EffectNumbers::default());
        let spills = in_parallel(threads(), |_| {
            let mut spill = Spill::new(scratch, PARTITIONS, 1024);
            let mut parser = store.parser();
            // Most lines say what the one before said, and so need no lock.
            let mut last: Option<(Wording, u32)> = None;
            let mut effect_of = |wording: &Wording| match &last {
                Some((same, effect)) if same == wording => *effect,
                _ => {
                    let effect = numbers.lock().number(wording, store.options());
                    last = Some((wording.clone(), effect));
                    effect
                }
            };
            while let Some(placed) = next_chunk() {
                store.checked(placed.visit_lines(&mut parser, |number, line, parsed| {
                    for (_, key) in parsed.entries().filter(|(kind, _)| !kind.is_pattern()) {
                        let record = KeyRecord {
                            digest: layout.digest(key),
                            position: placed.position() + line.start as u64,
                            line: number.try_into().unwrap_or(u32::MAX),
                            effect: effect_of(&parsed.wording),
                        };
                        spill.push(record.digest.0[0].into(), record)?;
                    }
                    Ok(())
                }))?;
            }
            Ok(spill)
        });
        let spills = spills.into_iter().collect::<io::Result<_>>()?;
        Ok(Self { spills, effects: numbers.into_inner().effects })
    }

    /// Fills `records` with one partition, sorted by digest. Of equal keys the first is kept.
    pub fn read_partition(&self, partition: usize, records: &mut Vec<KeyRecord>) -> io::Result<()> {
        records.clear();
        for spill in &self.spills {
            spill.visit(partition, |block| records.extend_from_slice(block))?;
        }
        records
            .sort_unstable_by_key(|record| (u128::from_be_bytes(record.digest.0), record.position));
        records.dedup_by_key(|record| record.digest);
        Ok(())
    }
}
