//! One immutable file: chunks of a list's text, their index, and tables that include the filter.

use std::fs::File;
use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::chunk::Chunk;
use super::file::Section;
use super::index::{Index, Secret};
use super::text::Body;
use crate::bloom::BloomFilter;
use crate::rule::Kinds;

/// What a segment's entries have in common.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Contents {
    pub kinds: Kinds,
    /// One bit for each action in use.
    pub actions: u8,
}

impl Contents {
    pub fn union(self, other: Self) -> Self {
        Self { kinds: self.kinds.union(other.kinds), actions: self.actions | other.actions }
    }
}

/// Where a segment keeps what it has derived from its text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tables {
    pub secret: Secret,
    pub contents: Contents,
    index: u64,
    fences: Section,
    rivals: Section,
    patterns: Section,
    filter: Section,
    rounds: u8,
}

pub struct Segment {
    pub body: Arc<Body>,
    pub tables: Tables,
    pub index: Index,
    /// The offsets of lines with globs or expressions.
    pub patterns: Vec<u64>,
    pub filter: Arc<BloomFilter>,
}

/// A segment whose text and index pages are written, and whose tables are not.
pub struct Draft {
    pub file: File,
    pub chunks: Vec<Chunk>,
    pub secret: Secret,
    pub contents: Contents,
    pub index: Index,
    pub patterns: Vec<u64>,
    pub filter: BloomFilter,
}

impl Segment {
    pub fn finish(mut draft: Draft) -> io::Result<Self> {
        draft.chunks.shrink_to_fit();
        draft.index.fences.shrink_to_fit();
        let mut end = draft.index.end();
        let mut append = |bytes: &[u8]| Section::append(&draft.file, &mut end, bytes);
        let chunk_table = append(bytemuck::cast_slice(&draft.chunks))?;
        let tables = Tables {
            secret: draft.secret,
            contents: draft.contents,
            index: draft.index.offset,
            fences: append(bytemuck::cast_slice(&draft.index.fences))?,
            rivals: append(bytemuck::cast_slice(&draft.index.rivals))?,
            patterns: append(bytemuck::cast_slice(&draft.patterns))?,
            filter: append(draft.filter.as_bytes())?,
            rounds: draft.filter.rounds(),
        };
        Ok(Self {
            body: Arc::new(Body::new(draft.file, draft.chunks, chunk_table)),
            tables,
            index: draft.index,
            patterns: draft.patterns,
            filter: Arc::new(draft.filter),
        })
    }

    /// Checks the tables now. Text and index pages are checked as they are read.
    pub fn open(body: Arc<Body>, tables: Tables) -> io::Result<Self> {
        let file = &body.file;
        let filter_len = tables.filter.checked_len(file)?;
        let fill = |buffer: &mut [u8]| tables.filter.fill(file, buffer);
        Ok(Self {
            filter: Arc::new(BloomFilter::restore(filter_len, tables.rounds, fill)?),
            index: Index {
                offset: tables.index,
                fences: tables.fences.read(file)?,
                rivals: tables.rivals.read(file)?,
            },
            patterns: tables.patterns.read(file)?,
            tables,
            body,
        })
    }
}
