//! How a version differs from its base: which of the base's chunks it keeps, and the patches
//! between them. It gives each entry the line and the order that a fresh load would.
//!
//! A base knows an entry by its *place*: its line, plus the number of its chunk. A line alone would
//! not do, since one line of JSON can fill many chunks.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::bucket::{Digest, Listing};
use super::failure::RedisFailure;
use super::patch::Patch;
use crate::rule::Rule;

/// A part of a version's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stretch {
    /// Consecutive chunks of the base.
    Kept { first: u32, count: u32 },
    /// A chunk with this hash, whose patch has this size.
    Patched { hash: u64, bytes: u32 },
}

/// By the hashes of their chunks.
pub type Patches = HashMap<u64, Arc<Patch>>;

/// Sorts in file order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    stretch: usize,
    place: u32,
    pub line: u64,
}

/// Where a base's chunks lie.
pub struct Places {
    /// The place before each chunk's first, and then the last place.
    starts: Vec<u64>,
}

impl Places {
    /// Takes the line feeds of each chunk.
    pub fn new(chunk_lines: &[u32]) -> Self {
        let mut starts = Vec::with_capacity(chunk_lines.len() + 1);
        starts.push(0);
        for (index, &line_feeds) in chunk_lines.iter().enumerate() {
            starts.push(starts[index] + u64::from(line_feeds) + 1);
        }
        Self { starts }
    }

    fn chunk_of(&self, place: u32) -> Option<usize> {
        self.starts.partition_point(|&start| start < place.into()).checked_sub(1)
    }

    fn lines_before(&self, chunk: usize) -> Option<u64> {
        Some(self.starts.get(chunk)? - chunk as u64)
    }
}

struct KeptRun {
    first: usize,
    end: usize,
    stretch: usize,
    /// The lines before it in the base, and in the version.
    old_lines: u64,
    new_lines: u64,
}

struct PlacedPatch {
    patch: Arc<Patch>,
    stretch: usize,
    lines_before: u64,
}

impl PlacedPatch {
    fn position(&self, place: u32) -> Position {
        Position { stretch: self.stretch, place, line: self.lines_before + u64::from(place) }
    }
}

#[derive(Default)]
pub struct Overlay {
    /// `None` for a base that is the whole version, and has lines for places.
    places: Option<Arc<Places>>,
    runs: Vec<KeptRun>,
    patches: Vec<PlacedPatch>,
    /// The start of each digest in the patches with the position of its patch, sorted.
    index: Vec<(u64, u32)>,
}

impl Overlay {
    pub fn new(
        places: Arc<Places>,
        stretches: &[Stretch],
        patches: &Patches,
    ) -> Result<Self, RedisFailure> {
        let mut overlay = Self::default();
        let mut lines = 0;
        for (number, stretch) in stretches.iter().enumerate() {
            let line_feeds = match *stretch {
                Stretch::Kept { first, count } => {
                    let first = first as usize;
                    overlay.keep(&places, first..first + count as usize, number, lines)
                }
                Stretch::Patched { hash, .. } => {
                    patches.get(&hash).map(|patch| overlay.add(patch.clone(), number, lines))
                }
            };
            lines += line_feeds.ok_or(RedisFailure::Damaged)?;
        }
        overlay.index.sort_unstable();
        overlay.index.dedup();
        overlay.index.shrink_to_fit();
        Ok(Self { places: Some(places), ..overlay })
    }

    /// Gives the run's line feeds, unless it is out of range or out of order.
    fn keep(
        &mut self,
        places: &Places,
        chunks: Range<usize>,
        stretch: usize,
        new_lines: u64,
    ) -> Option<u64> {
        if self.runs.last().is_some_and(|last| last.end > chunks.start) {
            return None;
        }
        let old_lines = places.lines_before(chunks.start)?;
        self.runs.push(KeptRun {
            first: chunks.start,
            end: chunks.end,
            stretch,
            old_lines,
            new_lines,
        });
        Some(places.lines_before(chunks.end)? - old_lines)
    }

    fn add(&mut self, patch: Arc<Patch>, stretch: usize, lines_before: u64) -> u64 {
        let number = self.patches.len() as u32;
        self.index.extend(patch.digests().map(|digest| (start_of(digest), number)));
        let line_feeds = patch.line_feeds.into();
        self.patches.push(PlacedPatch { patch, stretch, lines_before });
        line_feeds
    }

    /// Where an entry of the base is now, unless the version has dropped its chunk.
    pub(super) fn position(&self, place: u32) -> Option<Position> {
        let Some(places) = &self.places else {
            return Some(Position { stretch: 0, place, line: place.into() });
        };
        let chunk = places.chunk_of(place)?;
        let started = self.runs.partition_point(|run| run.first <= chunk);
        let run = self.runs[..started].last().filter(|run| chunk < run.end)?;
        let line = u64::from(place) - chunk as u64 - run.old_lines + run.new_lines;
        Some(Position { stretch: run.stretch, place, line })
    }

    pub(super) fn has_keys(&self) -> bool {
        !self.index.is_empty()
    }

    pub(super) fn may_have(&self, digest: Digest) -> bool {
        self.patches_with(digest).next().is_some()
    }

    fn patches_with(&self, digest: Digest) -> impl Iterator<Item = &PlacedPatch> {
        let wanted = start_of(digest);
        let rest = &self.index[self.index.partition_point(|&(start, _)| start < wanted)..];
        let equal = rest.iter().take_while(move |&&(start, _)| start == wanted);
        equal.map(|&(_, number)| &self.patches[number as usize])
    }

    /// Offers each patch's listings of the digest in order, for as long as `visit` returns true.
    pub(super) fn search(
        &self,
        digest: Digest,
        mut visit: impl FnMut(Position, Listing) -> bool,
    ) -> Result<(), RedisFailure> {
        self.patches_with(digest).try_for_each(|placed| {
            placed.patch.search(digest, |listing| visit(placed.position(listing.place), listing))
        })
    }

    /// The version's patterns in file order, given those of its base.
    pub fn patterns(&self, base: &[Rule]) -> Vec<Rule> {
        let place = |rule: &Rule| rule.line.try_into().unwrap_or(u32::MAX);
        let kept = base.iter().filter_map(|rule| Some((self.position(place(rule))?, rule)));
        let mut placed: Vec<_> = kept.collect();
        for own in &self.patches {
            placed.extend(own.patch.patterns.iter().map(|rule| (own.position(place(rule)), rule)));
        }
        placed.sort_by_key(|&(position, _)| position);
        placed.into_iter().map(|(at, rule)| Rule { line: at.line, ..rule.clone() }).collect()
    }
}

fn start_of(digest: Digest) -> u64 {
    (u128::from_be_bytes(digest.0) >> 64) as u64
}
