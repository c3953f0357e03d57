//! One immutable file: chunks of a list's text, their index, and tables that include the filter.
//!
//! Only the text and the chunk table must outlast a release. The rest can be derived again.

use std::fs::File;
use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::chunk::Chunk;
use super::excerpt::ExcerptPlace;
use super::file::{ReadMode, Section};
use super::index::{Index, IndexSecret, action_code};
use super::stored_text::SegmentText;
use crate::bloom::BloomFilter;
use crate::parse::Parsed;
use crate::rule::{Action, ListKinds};

/// What a segment's entries have in common.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Contents {
    pub kinds: ListKinds,
    pub has_conditions: bool,
    /// One bit for each action in use.
    actions: u8,
}

impl Contents {
    #[inline]
    pub fn insert(&mut self, parsed: &Parsed) {
        let is_scoped = parsed.scopes().len() > 0;
        for (kind, _) in parsed.entries() {
            let kinds = if is_scoped { &mut self.kinds.scoped } else { &mut self.kinds.general };
            kinds.insert(kind);
            self.actions |= 1 << action_code(parsed.wording.action);
        }
        for (kind, _) in parsed.scopes() {
            self.kinds.scopes.insert(kind);
        }
        self.has_conditions |= parsed.conditions.is_some();
    }

    pub fn has(self, action: Action) -> bool {
        self.actions & (1 << action_code(action)) != 0
    }

    pub fn has_several_actions(self) -> bool {
        self.actions.count_ones() > 1
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            kinds: self.kinds.union(other.kinds),
            has_conditions: self.has_conditions || other.has_conditions,
            actions: self.actions | other.actions,
        }
    }
}

/// Where a segment keeps what it has derived from its text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SegmentTables {
    pub secret: IndexSecret,
    pub contents: Contents,
    index: u64,
    fences: Section,
    conflicts: Section,
    patterns: Section,
    signed: Section,
    excerpts: Section,
    filter: Section,
    rounds: u8,
}

pub struct Segment {
    pub text: Arc<SegmentText>,
    pub tables: SegmentTables,
    pub index: Index,
    /// The offsets of lines with globs or expressions.
    pub patterns: Vec<u64>,
    /// The offsets of chunks that have an entry with `signed=`.
    pub signed: Vec<u64>,
    /// In the order of their offsets.
    pub excerpts: Vec<ExcerptPlace>,
    pub filter: Arc<BloomFilter>,
}

/// A segment whose text, index pages and excerpts are written, and whose tables are not.
pub struct SegmentDraft {
    pub file: File,
    pub chunks: Vec<Chunk>,
    pub secret: IndexSecret,
    pub contents: Contents,
    pub index: Index,
    pub patterns: Vec<u64>,
    pub signed: Vec<u64>,
    pub excerpts: Vec<ExcerptPlace>,
    /// How much of the file is written.
    pub end: u64,
    pub filter: BloomFilter,
}

impl Segment {
    pub fn finish(mut draft: SegmentDraft) -> io::Result<Self> {
        draft.chunks.shrink_to_fit();
        draft.index.fences.shrink_to_fit();
        let mut append = |bytes: &[u8]| Section::append(&draft.file, &mut draft.end, bytes);
        let chunk_table = append(bytemuck::cast_slice(&draft.chunks))?;
        let tables = SegmentTables {
            secret: draft.secret,
            contents: draft.contents,
            index: draft.index.offset,
            fences: append(bytemuck::cast_slice(&draft.index.fences))?,
            conflicts: append(bytemuck::cast_slice(&draft.index.conflicts))?,
            patterns: append(bytemuck::cast_slice(&draft.patterns))?,
            signed: append(bytemuck::cast_slice(&draft.signed))?,
            excerpts: append(bytemuck::cast_slice(&draft.excerpts))?,
            filter: append(draft.filter.as_bytes())?,
            rounds: draft.filter.rounds(),
        };
        Ok(Self {
            text: Arc::new(SegmentText::new(draft.file, draft.chunks, chunk_table)),
            tables,
            index: draft.index,
            patterns: draft.patterns,
            signed: draft.signed,
            excerpts: draft.excerpts,
            filter: Arc::new(draft.filter),
        })
    }

    /// The excerpt that the index means by this offset, if it does not mean a line.
    pub fn excerpt_at(&self, slot_offset: u64) -> Option<&ExcerptPlace> {
        let found = self.excerpts.binary_search_by_key(&slot_offset, |place| place.slot_offset);
        found.ok().map(|index| &self.excerpts[index])
    }

    /// Checks the tables now. Text and index pages are checked as they are read.
    pub fn open(text: Arc<SegmentText>, tables: SegmentTables) -> io::Result<Self> {
        let file = &text.file;
        let filter_len = tables.filter.checked_len(file)?;
        let fill = |buffer: &mut [u8]| tables.filter.fill(file, buffer, ReadMode::Wait);
        Ok(Self {
            filter: Arc::new(BloomFilter::restore(filter_len, tables.rounds, fill)?),
            index: Index {
                offset: tables.index,
                fences: tables.fences.read(file)?,
                conflicts: tables.conflicts.read(file)?,
            },
            patterns: tables.patterns.read(file)?,
            signed: tables.signed.read(file)?,
            excerpts: tables.excerpts.read(file)?,
            tables,
            text,
        })
    }
}
