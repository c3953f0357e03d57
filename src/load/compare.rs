//! Reads a list's text chunk by chunk, and sorts out what the base segment already holds.

use std::io::{self, Read};

use xxhash_rust::xxh3::Xxh3Default;

use super::{LoadError, Progress};
use crate::limits::LIST_BYTES;
use crate::parse::Dialect;
use crate::store::chunk::{Chunk, Chunker};
use crate::store::text::Run;
use crate::text::count_lines;

const BATCH_BYTES: usize = 256 << 10;

/// New chunks, next to each other in the new segment.
#[derive(Default)]
pub struct Batch {
    pub text: Vec<u8>,
    pub chunks: Vec<Chunk>,
}

/// Bytes and line feeds so far.
#[derive(Clone, Copy, Default)]
struct Extent {
    bytes: u64,
    lines: u64,
}

/// Finds chunks of the base again. They are only ever matched in their own order, so the base's
/// index still lists equal entries in file order.
struct Matcher<'a> {
    base: &'a [Chunk],
    next: usize,
    /// Sorted at the first surprise.
    by_hash: Vec<(u64, usize)>,
}

impl Matcher<'_> {
    fn find(&mut self, hash: u64) -> Option<usize> {
        if self.base.get(self.next)?.hash != hash {
            if self.by_hash.is_empty() {
                self.by_hash = self.base.iter().map(|chunk| chunk.hash).zip(0..).collect();
                self.by_hash.sort_unstable();
            }
            let at = self.by_hash.partition_point(|&known| known < (hash, self.next));
            self.next = self.by_hash.get(at).filter(|known| known.0 == hash)?.1;
        }
        self.next += 1;
        Some(self.next - 1)
    }
}

pub struct Comparison<'a, R> {
    chunker: Chunker<R>,
    matcher: Matcher<'a>,
    progress: &'a Progress,
    /// New text past this many bytes ends the comparison.
    budget: u64,
    whole: Extent,
    new: Extent,
    new_chunks: usize,
    version: Xxh3Default,
    pub base_runs: Vec<Run>,
    pub new_runs: Vec<Run>,
}

impl<'a, R: Read> Comparison<'a, R> {
    pub fn new(
        reader: R,
        dialect: Dialect,
        base: &'a [Chunk],
        budget: u64,
        progress: &'a Progress,
    ) -> Self {
        Self {
            chunker: Chunker::new(reader, dialect),
            matcher: Matcher { base, next: 0, by_hash: Vec::new() },
            progress,
            budget,
            whole: Extent::default(),
            new: Extent::default(),
            new_chunks: 0,
            version: Xxh3Default::new(),
            base_runs: Vec::new(),
            new_runs: Vec::new(),
        }
    }

    /// Fills the batch, and returns false if nothing was left to put in it.
    pub fn next_batch(&mut self, batch: &mut Batch) -> Result<bool, LoadError> {
        batch.text.clear();
        batch.chunks.clear();
        while batch.text.len() < BATCH_BYTES && !self.is_over_budget() {
            let expected = self.matcher.base[self.matcher.next..].first_chunk();
            let Some(cut) = self.chunker.next(expected).map_err(LoadError::Read)? else { break };
            let bytes = cut.text.len() as u64;
            let lines = count_lines(cut.text);
            self.version.update(&cut.hash.to_le_bytes());
            if let Some(index) = self.matcher.find(cut.hash) {
                extend(&mut self.base_runs, index, self.whole, &self.new_runs);
            } else {
                extend(&mut self.new_runs, self.new_chunks, self.whole, &self.base_runs);
                batch.text.extend_from_slice(cut.text);
                batch.chunks.push(Chunk {
                    hash: cut.hash,
                    offset: self.new.bytes,
                    lines_before: self.new.lines,
                    len: bytes as u32,
                    context: cut.context,
                    ..Chunk::default()
                });
                self.new_chunks += 1;
                self.new.add(bytes, lines);
            }
            self.whole.add(bytes, lines);
            if self.whole.bytes >= LIST_BYTES {
                return Err(super::too_large());
            }
        }
        self.progress.set_lines(self.whole.lines);
        Ok(!batch.text.is_empty() && !self.is_over_budget())
    }

    pub fn is_over_budget(&self) -> bool {
        self.new.bytes > self.budget
    }

    pub fn new_bytes(&self) -> u64 {
        self.new.bytes
    }

    pub fn kept_bytes(&self) -> u64 {
        self.whole.bytes - self.new.bytes
    }

    pub fn version(&self) -> String {
        format!("{:016x}", self.version.digest())
    }
}

impl Extent {
    fn add(&mut self, bytes: u64, lines: u64) {
        self.bytes += bytes;
        self.lines += lines;
    }
}

/// Adds a chunk to the last run, if nothing came between them in the segment or in the text.
fn extend(runs: &mut Vec<Run>, index: usize, at: Extent, others: &[Run]) {
    let is_latest = |run: &Run| others.last().is_none_or(|other| other.position < run.position);
    match runs.last_mut() {
        Some(run) if run.first + run.count == index && is_latest(run) => run.count += 1,
        _ => runs.push(Run { first: index, count: 1, position: at.bytes, lines_before: at.lines }),
    }
}

/// The version that a load of this text would have.
pub fn version_of(reader: impl Read, dialect: Dialect) -> io::Result<String> {
    let progress = Progress::default();
    let mut comparison = Comparison::new(reader, dialect, &[], u64::MAX, &progress);
    while comparison.next_batch(&mut Batch::default()).map_err(io::Error::other)? {}
    Ok(comparison.version())
}
