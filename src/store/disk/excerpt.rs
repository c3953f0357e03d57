//! The entries of long lines, saved already parsed and a few at a time, so that the cost of a
//! hit does not depend on the length of its line.
//!
//! The index points at a line's excerpt `n` with the line's offset plus `n`. That still lies in
//! the line, so slots keep their file order and their chunk.

use std::fs::File;
use std::io;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::chunk::{self, Chunk};
use super::file::{Damage, ReadMode, Section};
use crate::parse::{Line, Options, Parsed};
use crate::rule::{Kind, Rule, ScopedKey};

const LONG_LINE_BYTES: usize = 1 << 10;
const ENTRIES_PER_EXCERPT: usize = 32;

/// True if the line is costly to parse again, or its chunk to read.
#[inline]
pub fn is_needed(line: &Line<'_>, chunk: &Chunk) -> bool {
    line.text.len() > LONG_LINE_BYTES || chunk.len as usize > chunk::MAX_BYTES + LONG_LINE_BYTES
}

/// What the index holds for an entry of a line that has excerpts.
pub fn slot_offset(line_offset: u64, entry_number: usize) -> u64 {
    line_offset + (entry_number / ENTRIES_PER_EXCERPT) as u64
}

/// Where an excerpt is saved.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ExcerptPlace {
    pub slot_offset: u64,
    section: Section,
}

#[derive(Serialize, Deserialize)]
pub struct Excerpt {
    /// What the entries share. Its line is counted from the start of the chunk.
    model: Rule,
    /// Each one's kind, key and scope.
    entries: Vec<(Kind, String, Option<Arc<str>>)>,
}

impl Excerpt {
    /// Writes a line's excerpts at `*end`, and moves it on.
    pub fn append_all(
        file: &File,
        end: &mut u64,
        line_offset: u64,
        line_in_chunk: u64,
        parsed: &Parsed,
        options: &Options,
    ) -> io::Result<Vec<ExcerptPlace>> {
        let entries = parsed.keys_where(|_| true);
        let mut places = Vec::new();
        for (slot_offset, group) in (line_offset..).zip(entries.chunks(ENTRIES_PER_EXCERPT)) {
            let excerpt = Self {
                model: parsed.rule(group[0], line_in_chunk, options),
                entries: group
                    .iter()
                    .map(|it| (it.kind, it.key.into(), it.scope.map(Arc::from)))
                    .collect(),
            };
            let section = Section::append(file, end, &serde_json::to_vec(&excerpt)?)?;
            places.push(ExcerptPlace { slot_offset, section });
        }
        Ok(places)
    }

    pub fn read(file: &File, place: &ExcerptPlace, mode: ReadMode) -> io::Result<Self> {
        let mut bytes = vec![0; place.section.len as usize];
        place.section.fill(file, &mut bytes, mode)?;
        serde_json::from_slice(&bytes).map_err(|_| Damage::Unparsable("an excerpt").into())
    }

    pub fn has_conditions(&self) -> bool {
        self.model.conditions.is_some()
    }

    /// The wanted entries as rules, in a chunk that has `lines_before` it.
    pub fn rules(self, lines_before: u64, wanted: impl Fn(ScopedKey<'_>) -> bool) -> Vec<Rule> {
        let line = lines_before + self.model.line;
        let mut rules = Vec::new();
        for (kind, key, scope) in self.entries {
            if wanted(ScopedKey { kind, key: &key, scope: scope.as_deref() }) {
                rules.push(Rule { kind, key, scope, line, ..self.model.clone() });
            }
        }
        rules
    }
}
