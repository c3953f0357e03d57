//! One version's text, pieced together from runs of chunks in a base and an overlay.
//!
//! Each chunk is checked against its hash whenever it is read.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::chunk::{Chunk, LineCounts};
use super::file::{Damage, ReadMode, Section, read_at};
use crate::parse::{Dialect, Line, Lines, Parsed, Parser};
use crate::text::count_lines;

const SIGNPOST_BYTES: u64 = 4096;

/// The text of a segment. It can be read even if nothing else in the segment is usable.
pub struct SegmentText {
    pub file: File,
    pub chunks: Vec<Chunk>,
    pub chunk_table: Section,
    /// The chunk that holds the first byte of each stretch of `SIGNPOST_BYTES`.
    signposts: Vec<u32>,
}

impl SegmentText {
    pub fn new(file: File, chunks: Vec<Chunk>, chunk_table: Section) -> Self {
        let mut signposts = Vec::new();
        for (index, chunk) in (0..).zip(&chunks) {
            let end = (chunk.offset + u64::from(chunk.len)).div_ceil(SIGNPOST_BYTES);
            signposts.resize(signposts.len().max(end as usize), index);
        }
        Self { file, chunks, chunk_table, signposts }
    }

    pub fn open(file: File, chunk_table: Section) -> io::Result<Self> {
        let chunks = chunk_table.read(&file)?;
        Ok(Self::new(file, chunks, chunk_table))
    }

    fn chunk_at(&self, offset: u64) -> Option<usize> {
        let first = *self.signposts.get((offset / SIGNPOST_BYTES) as usize)? as usize;
        (first..self.chunks.len()).take_while(|&index| self.chunks[index].offset <= offset).last()
    }

    pub fn len(&self) -> u64 {
        self.chunks.last().map_or(0, |last| last.offset + u64::from(last.len))
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }
}

/// Consecutive chunks of a segment, and the bytes and lines before them in the version.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ChunkRun {
    pub first: usize,
    pub count: usize,
    pub position: u64,
    pub lines_before: u64,
}

/// The chunks of one segment that a version uses, in the order of both.
#[derive(Clone)]
pub struct SegmentUse {
    pub text: Arc<SegmentText>,
    pub runs: Vec<ChunkRun>,
}

impl SegmentUse {
    fn place(&self, run: &ChunkRun, index: usize) -> PlacedChunk<'_> {
        let first = &self.text.chunks[run.first];
        let chunk = &self.text.chunks[index];
        PlacedChunk {
            file: &self.text.file,
            chunk,
            position: run.position + chunk.offset - first.offset,
            lines_before: run.lines_before + chunk.lines_before - first.lines_before,
        }
    }

    /// The chunk that holds this offset of the segment, unless the version has dropped it.
    pub fn locate(&self, offset: u64) -> Option<PlacedChunk<'_>> {
        let index = self.text.chunk_at(offset)?;
        let runs_started = self.runs.partition_point(|run| run.first <= index);
        let run = self.runs[..runs_started].last()?;
        if index < run.first + run.count { Some(self.place(run, index)) } else { None }
    }
}

/// A chunk at its place in a version.
#[derive(Clone, Copy)]
pub struct PlacedChunk<'a> {
    file: &'a File,
    pub(super) chunk: &'a Chunk,
    position: u64,
    lines_before: u64,
}

impl<'a> PlacedChunk<'a> {
    /// A chunk of a segment that no version holds yet, as if the text started with it.
    pub(super) fn alone(file: &'a File, chunk: &'a Chunk) -> Self {
        Self { file, chunk, position: 0, lines_before: 0 }
    }

    /// How many bytes of the version come before it.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Equal for chunks that give the same entries under the same settings.
    pub fn hash(&self) -> u64 {
        self.chunk.hash
    }

    /// The position of the chunk after it.
    pub fn end(&self) -> u64 {
        self.position + self.bytes()
    }

    pub fn bytes(&self) -> u64 {
        self.chunk.len.into()
    }

    pub fn lines_before(&self) -> u64 {
        self.lines_before
    }

    pub fn counts(&self) -> LineCounts {
        let mut counts = LineCounts::default();
        counts.add(self.chunk);
        counts
    }

    pub fn text(&self) -> io::Result<Vec<u8>> {
        self.read(ReadMode::Wait)
    }

    pub(super) fn read(&self, mode: ReadMode) -> io::Result<Vec<u8>> {
        let mut text = vec![0; self.chunk.len as usize];
        read_at(self.file, &mut text, self.chunk.offset, mode)?;
        if Chunk::hash(&text, self.chunk.context) != self.chunk.hash {
            return Err(Damage::Checksum("a block of text").into());
        }
        Ok(text)
    }

    /// Reads the chunk, and visits each logical line with its number and what it gives.
    pub fn visit_lines(
        &self,
        parser: &mut Parser<'_>,
        mut visit: impl FnMut(u64, &Line<'_>, &Parsed) -> io::Result<()>,
    ) -> io::Result<()> {
        let text = self.text()?;
        let mut number = self.lines_before + 1;
        let mut counted = 0;
        for line in Lines::new(&text, parser.dialect(), self.chunk.context) {
            number += count_lines(&text[counted..line.start]);
            counted = line.start;
            visit(number, &line, parser.parse(&line))?;
        }
        Ok(())
    }
}

/// The text of one version, as it was when parsed: UTF-8, in one dialect.
#[derive(Clone)]
pub struct StoredText {
    pub(super) dialect: Dialect,
    /// The base, then the overlay if there is one.
    pub(super) parts: Vec<SegmentUse>,
}

impl StoredText {
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    pub fn bytes(&self) -> u64 {
        self.chunks().map(|placed| placed.bytes()).sum()
    }

    /// The size of the text in its segments, with the chunks that this version has dropped.
    pub fn stored_bytes(&self) -> u64 {
        self.parts.iter().map(|part| part.text.len()).sum()
    }

    pub fn counts(&self) -> LineCounts {
        let mut counts = LineCounts::default();
        for placed in self.chunks() {
            counts.add(placed.chunk);
        }
        counts
    }

    /// Every chunk, in file order.
    pub fn chunks(&self) -> impl Iterator<Item = PlacedChunk<'_>> + Send {
        let mut runs = Vec::new();
        for part in &self.parts {
            runs.extend(part.runs.iter().map(|run| (part, run)));
        }
        runs.sort_by_key(|(_, run)| run.position);
        runs.into_iter().flat_map(|(part, run)| {
            (run.first..run.first + run.count).map(|index| part.place(run, index))
        })
    }

    /// The chunks that another text lacks, in file order.
    pub fn chunks_not_in(&self, other: &Self) -> Vec<PlacedChunk<'_>> {
        let mut ours: Vec<_> = self.chunks().collect();
        let mut theirs: Vec<_> = other.chunks().map(|placed| placed.hash()).collect();
        // An edit leaves little between the equal ends, so little has to be hashed.
        while ours.last().is_some_and(|last| theirs.last() == Some(&last.hash())) {
            ours.pop();
            theirs.pop();
        }
        let equal =
            ours.iter().zip(&theirs).take_while(|(our, their)| our.hash() == **their).count();
        let shared: HashSet<_> = theirs[equal..].iter().collect();
        ours[equal..].iter().filter(|placed| !shared.contains(&placed.hash())).copied().collect()
    }

    pub(super) fn reader(&self) -> impl Read + Send {
        ChunkReader { chunks: self.chunks(), current: io::Cursor::default() }
    }
}

struct ChunkReader<I> {
    chunks: I,
    current: io::Cursor<Vec<u8>>,
}

impl<'a, I: Iterator<Item = PlacedChunk<'a>>> Read for ChunkReader<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64
            && let Some(placed) = self.chunks.next()
        {
            self.current = io::Cursor::new(placed.text()?);
        }
        self.current.read(buffer)
    }
}
