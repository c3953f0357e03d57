//! One version's text, pieced together from runs of chunks in a base and an overlay.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::chunk::Chunk;
use super::file::{ReadMode, Section, damaged, read_at};
use crate::parse::{Dialect, Line, Lines, Parsed, Parser};
use crate::text::count_lines;

const SIGNPOST_BYTES: u64 = 4096;

/// The text of a segment. It can be read even if nothing else in the segment is usable.
pub struct Body {
    pub file: File,
    pub chunks: Vec<Chunk>,
    pub chunk_table: Section,
    /// The chunk that holds the first byte of each stretch of `SIGNPOST_BYTES`.
    signposts: Vec<u32>,
}

impl Body {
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
pub struct Run {
    pub first: usize,
    pub count: usize,
    pub position: u64,
    pub lines_before: u64,
}

/// The chunks of one segment that a version uses, in the order of both.
#[derive(Clone)]
pub struct Part {
    pub body: Arc<Body>,
    pub runs: Vec<Run>,
}

impl Part {
    fn place(&self, run: &Run, index: usize) -> Placed<'_> {
        let first = &self.body.chunks[run.first];
        let chunk = &self.body.chunks[index];
        Placed {
            file: &self.body.file,
            chunk,
            position: run.position + chunk.offset - first.offset,
            lines_before: run.lines_before + chunk.lines_before - first.lines_before,
        }
    }

    /// The chunk that holds this offset of the segment, unless the version has dropped it.
    pub fn locate(&self, offset: u64) -> Option<Placed<'_>> {
        let index = self.body.chunk_at(offset)?;
        let run = &self.runs[self.runs.partition_point(|run| run.first <= index).checked_sub(1)?];
        (index < run.first + run.count).then(|| self.place(run, index))
    }
}

/// A chunk at its place in a version.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    file: &'a File,
    pub chunk: &'a Chunk,
    pub position: u64,
    pub lines_before: u64,
}

impl<'a> Placed<'a> {
    /// A chunk of a segment that no version holds yet, as if the text started with it.
    pub fn alone(file: &'a File, chunk: &'a Chunk) -> Self {
        Self { file, chunk, position: 0, lines_before: 0 }
    }

    pub fn read(&self, mode: ReadMode) -> io::Result<Vec<u8>> {
        let mut text = vec![0; self.chunk.len as usize];
        read_at(self.file, &mut text, self.chunk.offset, mode)?;
        if Chunk::hash(&text, self.chunk.context) != self.chunk.hash {
            return Err(damaged("a block of text fails its checksum"));
        }
        Ok(text)
    }

    /// Reads the chunk, and visits each logical line with its number and what it gives.
    pub fn visit_lines(
        &self,
        parser: &mut Parser<'_>,
        mut visit: impl FnMut(u64, &Line<'_>, &Parsed) -> io::Result<()>,
    ) -> io::Result<()> {
        let text = self.read(ReadMode::Wait)?;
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

#[derive(Clone)]
pub struct StoredText {
    pub dialect: Dialect,
    /// The base, then the overlay if there is one.
    pub parts: Vec<Part>,
}

impl StoredText {
    /// Every chunk, in file order.
    pub fn chunks(&self) -> impl Iterator<Item = Placed<'_>> + Send {
        let mut runs: Vec<_> = self
            .parts
            .iter()
            .flat_map(|part| part.runs.iter().map(move |run| (part, run)))
            .collect();
        runs.sort_by_key(|(_, run)| run.position);
        runs.into_iter().flat_map(|(part, run)| {
            (run.first..run.first + run.count).map(|index| part.place(run, index))
        })
    }

    pub fn reader(&self) -> impl Read + Send {
        ChunkReader { chunks: self.chunks(), current: io::Cursor::default() }
    }
}

struct ChunkReader<I> {
    chunks: I,
    current: io::Cursor<Vec<u8>>,
}

impl<'a, I: Iterator<Item = Placed<'a>>> Read for ChunkReader<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64
            && let Some(placed) = self.chunks.next()
        {
            self.current = io::Cursor::new(placed.read(ReadMode::Wait)?);
        }
        self.current.read(buffer)
    }
}
