//! Compares a version with a base in Redis, and makes the patches that Redis lacks.

use std::collections::hash_map::{Entry, HashMap};

use super::failure::FleetError;
use super::manifest::MAX_STRETCHES;
use super::outline::Outline;
use super::publish::Edition;
use super::records::{KeyRecords, NumberedChunk, PARTITIONS, line_feeds};
use crate::store::base_match::{BaseMatcher, Leeway};
use crate::store::disk::PlacedChunk;
use crate::store::redis::bucket::{BucketLayout, COMMON_EFFECTS};
use crate::store::redis::{Patch, Stretch};

/// A small list may change whole without a new base, since a follower can easily hold it.
const LEAST_LEEWAY_BYTES: u64 = 256 << 10;
/// What a follower is asked to hold in memory.
const MAX_PATCH_BYTES: u64 = 4 << 20;

pub struct Changes {
    pub stretches: Vec<Stretch>,
    /// By the hashes of their chunks.
    pub new_patches: Vec<(u64, Vec<u8>)>,
}

enum Part<'a> {
    Kept { first: u32, count: u32 },
    New(PlacedChunk<'a>),
}

impl Changes {
    /// `sizes` are those of the patches that Redis has. Gives `None` if a new base is due.
    pub fn between(
        base: &Outline,
        edition: &Edition<'_>,
        mut sizes: HashMap<u64, u32>,
    ) -> Result<Option<Self>, FleetError> {
        let Some(parts) = compare(base, edition) else { return Ok(None) };
        let layout = BucketLayout::new(base.salt, 0);
        let mut changes = Self { stretches: Vec::new(), new_patches: Vec::new() };
        let mut patch_bytes = 0;
        for part in parts {
            let chunk = match part {
                Part::Kept { first, count } => {
                    changes.stretches.push(Stretch::Kept { first, count });
                    continue;
                }
                Part::New(chunk) => chunk,
            };
            let hash = chunk.hash();
            if let Entry::Vacant(unknown) = sizes.entry(hash) {
                let patch = patch_of(chunk, edition, &layout)?.to_bytes(&layout, hash);
                unknown.insert(patch.len() as u32);
                changes.new_patches.push((hash, patch));
            }
            patch_bytes += u64::from(sizes[&hash]);
            if patch_bytes > MAX_PATCH_BYTES {
                return Ok(None);
            }
            changes.stretches.push(Stretch::Patched { hash, bytes: sizes[&hash] });
        }
        Ok(Some(changes))
    }

    pub fn new_bytes(&self) -> usize {
        self.new_patches.iter().map(|(_, patch)| patch.len()).sum()
    }
}

fn compare<'a>(base: &Outline, edition: &Edition<'a>) -> Option<Vec<Part<'a>>> {
    let leeway = Leeway::of(base.text_bytes);
    let mut matcher = BaseMatcher::new(&base.hashes, |&hash| hash);
    let mut parts = Vec::new();
    let (mut kept_bytes, mut new_bytes, mut kept_pins) = (0, 0, 0);
    for chunk in edition.store.text().chunks() {
        let Some(number) = matcher.find(chunk.hash()).map(|number| number as u32) else {
            new_bytes += chunk.bytes();
            if new_bytes > leeway.new_bytes.max(LEAST_LEEWAY_BYTES) {
                return None;
            }
            parts.push(Part::New(chunk));
            continue;
        };
        kept_bytes += chunk.bytes();
        kept_pins += usize::from(base.pinned.binary_search(&number).is_ok());
        match parts.last_mut() {
            Some(Part::Kept { first, count }) if *first + *count == number => *count += 1,
            _ => parts.push(Part::Kept { first: number, count: 1 }),
        }
    }
    let keeps_enough = kept_bytes + leeway.dropped_bytes.max(LEAST_LEEWAY_BYTES) >= base.text_bytes;
    (keeps_enough && kept_pins == base.pinned.len() && parts.len() <= MAX_STRETCHES)
        .then_some(parts)
}

fn patch_of(
    chunk: PlacedChunk<'_>,
    edition: &Edition<'_>,
    layout: &BucketLayout,
) -> Result<Patch, FleetError> {
    let alone = NumberedChunk { chunk, number: 0, first_place: 1 };
    let mut keys = KeyRecords::gather(edition, [alone].into_iter(), layout, 1)?;
    let mut records = Vec::new();
    for partition in 0..PARTITIONS {
        keys.read_partition(partition)?;
        for record in &keys.partition {
            record.push_to(&mut records, &keys.effects);
        }
    }
    keys.effects.truncate(COMMON_EFFECTS);
    let line_feeds = line_feeds(edition.store, chunk)?;
    Ok(Patch { line_feeds, effects: keys.effects, patterns: keys.patterns, records })
}
