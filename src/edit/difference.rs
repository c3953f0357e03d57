//! Which entries one version of a list has and another has not.

use std::collections::HashSet;
use std::io;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::line_entries::LineEntries;
use crate::parse::Parsed;
use crate::rule::ScopedKey;
use crate::store::disk::{DiskStore, PlacedChunk};

const ENTRIES_NAMED: usize = 20;

/// Order, spelling, repeats, comments and replies make no difference.
#[derive(Default)]
pub struct Difference {
    pub count: u64,
    /// The first few, in file order.
    pub first: Vec<String>,
}

impl Difference {
    /// The entries of `ours` that `theirs` lacks.
    pub fn between(ours: &DiskStore, theirs: &DiskStore) -> io::Result<Self> {
        let own_chunks = ours.text().chunks_not_in(theirs.text());
        let own_chunks = || own_chunks.iter().copied();
        let mut lacking = HashSet::new();
        visit_entries(ours, own_chunks(), |hash, _, _| _ = lacking.insert(hash))?;
        let mut difference = Self::default();
        if lacking.is_empty() {
            return Ok(difference);
        }
        visit_entries(theirs, theirs.text().chunks(), |hash, _, _| _ = lacking.remove(&hash))?;
        visit_entries(ours, own_chunks(), |hash, parsed, entry| {
            if lacking.remove(&hash) {
                difference.count += 1;
                if difference.first.len() < ENTRIES_NAMED {
                    difference.first.push(LineEntries::of(parsed).describe(entry));
                }
            }
        })?;
        Ok(difference)
    }
}

/// Each comes with a hash of all that makes it differ from another.
fn visit_entries<'a>(
    store: &DiskStore,
    chunks: impl Iterator<Item = PlacedChunk<'a>>,
    mut visit: impl FnMut(u64, &Parsed, ScopedKey<'_>),
) -> io::Result<()> {
    let mut parser = store.parser();
    let mut scratch = Vec::new();
    for chunk in chunks {
        chunk.visit_lines(&mut parser, |_, _, parsed| {
            let conditions = parsed.conditions.as_ref().map(ToString::to_string);
            let seed = conditions.map_or(0, |text| xxh3_64(text.as_bytes()));
            let seed = seed ^ parsed.wording.action as u64;
            parsed.visit_keys(|entry| {
                if !entry.is_stand_in() {
                    visit(xxh3_64_with_seed(entry.stored(&mut scratch), seed), parsed, entry);
                }
                Ok(())
            })
        })?;
    }
    Ok(())
}
