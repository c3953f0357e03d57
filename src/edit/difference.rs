//! Which entries one version of a list has and another has not.

use std::collections::HashSet;
use std::io;

use xxhash_rust::xxh3::xxh3_64;

use super::line_entries::LineEntries;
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
        let shared: HashSet<_> = theirs.text().chunks().map(|chunk| chunk.hash()).collect();
        let own_chunks = || ours.text().chunks().filter(|chunk| !shared.contains(&chunk.hash()));
        let mut hashes = Vec::new();
        visit_entries(ours, own_chunks(), |entry| hashes.push(xxh3_64(entry.as_bytes())))?;
        hashes.sort_unstable();
        hashes.dedup();
        let mut difference = Self::default();
        if hashes.is_empty() {
            return Ok(difference);
        }
        let mut is_open = vec![true; hashes.len()];
        let mut close = |entry: &str| {
            let index = hashes.binary_search(&xxh3_64(entry.as_bytes()));
            index.is_ok_and(|index| std::mem::take(&mut is_open[index]))
        };
        visit_entries(theirs, theirs.text().chunks(), |entry| _ = close(&entry))?;
        visit_entries(ours, own_chunks(), |entry| {
            if close(&entry) {
                difference.count += 1;
                if difference.first.len() < ENTRIES_NAMED {
                    difference.first.push(entry);
                }
            }
        })?;
        Ok(difference)
    }
}

fn visit_entries<'a>(
    store: &DiskStore,
    chunks: impl Iterator<Item = PlacedChunk<'a>>,
    mut visit: impl FnMut(String),
) -> io::Result<()> {
    let mut parser = store.parser();
    for chunk in chunks {
        chunk.visit_lines(&mut parser, |_, _, parsed| {
            let line = LineEntries::of(parsed);
            line.scoped_keys().for_each(|entry| visit(line.describe(entry)));
            Ok(())
        })?;
    }
    Ok(())
}
