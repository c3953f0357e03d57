//! Reads a list's text chunk by chunk, and sorts out what the base segment already holds.
//!
//! The new chunks come out in batches, for several threads to parse. With no base, all are new.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

use xxhash_rust::xxh3::Xxh3Default;

use super::chunk::{Chunk, Chunker};
use super::stored_text::ChunkRun;
use crate::limits::LIST_BYTES;
use crate::parse::Dialect;
use crate::rule::PatternsError;
use crate::store::base_match::BaseMatcher;
use crate::text::count_lines;

const BATCH_BYTES: usize = 256 << 10;

/// Why a text could not be made into a version.
#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error("{0}")]
    Read(io::Error),
    /// A segment or a scratch file failed.
    #[error("{0}")]
    State(#[from] io::Error),
    #[error("the text is too large")]
    TooLarge,
    #[error("{0}")]
    TooManyPatterns(PatternsError),
}

/// New chunks, next to each other in the new segment.
#[derive(Default)]
pub struct ChunkBatch {
    pub text: Vec<u8>,
    pub chunks: Vec<Chunk>,
}

/// Bytes and line feeds so far.
#[derive(Clone, Copy, Default)]
struct TextSize {
    bytes: u64,
    lines: u64,
}

pub struct Comparison<'a, R> {
    chunker: Chunker<R>,
    matcher: BaseMatcher<'a, Chunk>,
    lines_read: &'a AtomicU64,
    /// New text past this many bytes ends the comparison.
    budget: u64,
    whole: TextSize,
    new: TextSize,
    new_chunks: usize,
    version: Xxh3Default,
    pub base_runs: Vec<ChunkRun>,
    pub new_runs: Vec<ChunkRun>,
}

impl<'a, R: Read> Comparison<'a, R> {
    pub fn new(
        reader: R,
        dialect: Dialect,
        base: &'a [Chunk],
        budget: u64,
        lines_read: &'a AtomicU64,
    ) -> Self {
        Self {
            chunker: Chunker::new(reader, dialect),
            matcher: BaseMatcher::new(base, |chunk| chunk.hash),
            lines_read,
            budget,
            whole: TextSize::default(),
            new: TextSize::default(),
            new_chunks: 0,
            version: Xxh3Default::new(),
            base_runs: Vec::new(),
            new_runs: Vec::new(),
        }
    }

    /// Fills the batch, and returns false if nothing was left to put in it.
    pub fn next_batch(&mut self, batch: &mut ChunkBatch) -> Result<bool, BuildError> {
        batch.text.clear();
        batch.chunks.clear();
        while batch.text.len() < BATCH_BYTES && !self.is_over_budget() {
            let expected = self.matcher.rest().first_chunk();
            let Some(cut) = self.chunker.next(expected).map_err(BuildError::Read)? else { break };
            let bytes = cut.text.len() as u64;
            let lines = count_lines(cut.text);
            self.version.update(&cut.hash.to_le_bytes());
            if let Some(index) = self.matcher.find(cut.hash) {
                extend_runs(&mut self.base_runs, index, self.whole, &self.new_runs);
            } else {
                extend_runs(&mut self.new_runs, self.new_chunks, self.whole, &self.base_runs);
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
                return Err(BuildError::TooLarge);
            }
        }
        self.lines_read.store(self.whole.lines, Ordering::Relaxed);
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

impl TextSize {
    fn add(&mut self, bytes: u64, lines: u64) {
        self.bytes += bytes;
        self.lines += lines;
    }
}

/// Adds a chunk to the last run, if nothing came between them in the segment or in the text.
fn extend_runs(runs: &mut Vec<ChunkRun>, index: usize, at: TextSize, others: &[ChunkRun]) {
    let is_latest =
        |run: &ChunkRun| others.last().is_none_or(|other| other.position < run.position);
    match runs.last_mut() {
        Some(run) if run.first + run.count == index && is_latest(run) => run.count += 1,
        _ => runs.push(ChunkRun {
            first: index,
            count: 1,
            position: at.bytes,
            lines_before: at.lines,
        }),
    }
}

/// The version that a load of this text would have.
pub fn version_of(reader: impl Read, dialect: Dialect) -> io::Result<String> {
    let lines_read = AtomicU64::default();
    let mut comparison = Comparison::new(reader, dialect, &[], u64::MAX, &lines_read);
    while comparison.next_batch(&mut ChunkBatch::default()).map_err(io::Error::other)? {}
    Ok(comparison.version())
}
