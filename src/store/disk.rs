//! The embedded store. The index points at a line of the saved text, and that line is parsed
//! again, so a key is only ever found by comparing it whole. Long lines have excerpts instead.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::file::ReadMode;
use super::index::{IndexHash, Slot};
use super::segment::excerpt::Excerpt;
use super::segment::{Contents, Segment};
use super::text::{Placed, StoredText};
use super::{Candidate, StoreError};
use crate::parse::{Context, Lines, Options, Parser};
use crate::rule::{Kind, Rule};
use crate::text::count_lines;

/// Equal entries that are compared when looking for a disagreement.
const EQUALS_COMPARED: usize = 1000;

pub struct DiskStore {
    pub text: StoredText,
    /// One for each part of the text. They share a secret.
    pub segments: Vec<Arc<Segment>>,
    pub options: Arc<Options>,
    damaged: AtomicBool,
}

/// A rule and about where it stands in the version's text.
type Located = (u64, Rule);

impl DiskStore {
    pub fn new(text: StoredText, segments: Vec<Arc<Segment>>, options: Arc<Options>) -> Self {
        Self { text, segments, options, damaged: AtomicBool::new(false) }
    }

    /// A parser for this text.
    pub fn parser(&self) -> Parser<'_> {
        Parser::new(&self.options, self.text.dialect)
    }

    /// True once a read has failed. The version should then be built again.
    pub fn is_damaged(&self) -> bool {
        self.damaged.load(Ordering::Relaxed)
    }

    /// Passes a read's outcome on, remembering a failure.
    pub fn checked<T>(&self, outcome: io::Result<T>) -> io::Result<T> {
        if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::WouldBlock) {
            self.damaged.store(true, Ordering::Relaxed);
        }
        outcome
    }

    pub fn contents(&self) -> Contents {
        let each = self.segments.iter().map(|segment| segment.tables.contents);
        each.fold(Contents::default(), Contents::union)
    }

    /// Inside a runtime, a read that has to wait for the disk moves to another thread.
    pub async fn find(
        self: &Arc<Self>,
        candidates: &[Candidate],
        limit: usize,
    ) -> Result<Vec<Rule>, StoreError> {
        let runtime = tokio::runtime::Handle::try_current();
        let mode = if runtime.is_ok() { ReadMode::CacheOnly } else { ReadMode::Wait };
        let found = match (self.find_now(candidates, limit, mode), runtime) {
            (Err(error), Ok(runtime)) if error.kind() == ErrorKind::WouldBlock => {
                let store = self.clone();
                let candidates = candidates.to_vec();
                let task = runtime
                    .spawn_blocking(move || store.find_now(&candidates, limit, ReadMode::Wait));
                task.await.unwrap_or_else(|panic| Err(io::Error::other(panic)))
            }
            (found, _) => found,
        };
        Ok(self.checked(found)?)
    }

    fn find_now(
        &self,
        candidates: &[Candidate],
        limit: usize,
        mode: ReadMode,
    ) -> io::Result<Vec<Rule>> {
        let mut rules = Vec::new();
        for Candidate { key, .. } in candidates {
            let hash = IndexHash::of(key, self.segments[0].tables.secret);
            let mut found = Vec::new();
            for part in 0..self.segments.len() {
                let enough = found.len() + limit;
                self.visit_live(part, hash, mode, |placed, slot| {
                    let wanted = |kind: Kind, own: &str| !kind.is_pattern() && own == key;
                    self.read_slot(part, placed, slot, mode, wanted, &mut found)?;
                    Ok(found.len() < enough)
                })?;
            }
            rules.extend(in_file_order(found));
            if rules.len() >= limit {
                break;
            }
        }
        rules.truncate(limit);
        Ok(rules)
    }

    fn visit_live<'a>(
        &'a self,
        part: usize,
        hash: IndexHash,
        mode: ReadMode,
        mut visit: impl FnMut(Placed<'a>, Slot) -> io::Result<bool>,
    ) -> io::Result<()> {
        let segment = &self.segments[part];
        segment.index.visit_slots(&segment.body.file, hash, mode, |slot| {
            let placed = self.text.parts[part].locate(slot.offset());
            placed.map_or(Ok(true), |placed| visit(placed, slot))
        })
    }

    /// Adds the wanted rules of the line or excerpt that a slot points at.
    fn read_slot(
        &self,
        part: usize,
        placed: Placed<'_>,
        slot: Slot,
        mode: ReadMode,
        wanted: impl Fn(Kind, &str) -> bool,
        found: &mut Vec<Located>,
    ) -> io::Result<()> {
        let segment = &self.segments[part];
        let Some(place) = segment.excerpt_at(slot.offset()) else {
            return self.read_line(placed, slot.offset(), mode, wanted, found);
        };
        let position = placed.position + slot.offset() - placed.chunk.offset;
        let excerpt = Excerpt::read(&segment.body.file, place, mode)?;
        let rules = excerpt.rules(placed.lines_before, wanted);
        found.extend(rules.into_iter().map(|rule| (position, rule)));
        Ok(())
    }

    /// Adds the wanted rules of the line at `offset` in the chunk's segment.
    fn read_line(
        &self,
        placed: Placed<'_>,
        offset: u64,
        mode: ReadMode,
        wanted: impl Fn(Kind, &str) -> bool,
        found: &mut Vec<Located>,
    ) -> io::Result<()> {
        let text = placed.read(mode)?;
        let start = offset - placed.chunk.offset;
        let (before, rest) = text.split_at(text.len().min(start as usize));
        let number = placed.lines_before + count_lines(before) + 1;
        if let Some(line) = Lines::new(rest, self.text.dialect, Context::default()).next() {
            let mut parser = Parser::trusting(&self.options, self.text.dialect);
            let parsed = parser.parse(&line);
            for entry in parsed.entries().filter(|&(kind, key)| wanted(kind, key)) {
                found.push((placed.position + start, parsed.rule(entry, number, &self.options)));
            }
        }
        Ok(())
    }

    /// The globs and expressions, in file order.
    pub fn patterns(&self) -> io::Result<Vec<Rule>> {
        let mut found = Vec::new();
        for (segment, part) in self.segments.iter().zip(&self.text.parts) {
            for &offset in &segment.patterns {
                if let Some(placed) = part.locate(offset) {
                    let wanted = |kind: Kind, _: &str| kind.is_pattern();
                    self.checked(self.read_line(
                        placed,
                        offset,
                        ReadMode::Wait,
                        wanted,
                        &mut found,
                    ))?;
                }
            }
        }
        Ok(in_file_order(found).collect())
    }

    /// Visits groups of rules among which equal entries may disagree, each in file order, until
    /// `visit` returns false.
    pub fn visit_conflicts(&self, mut visit: impl FnMut(Vec<Rule>) -> bool) -> io::Result<()> {
        if self.contents().actions.count_ones() < 2 {
            return Ok(());
        }
        let mut hashes = self.segments[0].index.conflicts.clone();
        for overlay in &self.segments[1..] {
            hashes.extend(overlay.index.hashes(&overlay.body.file)?);
        }
        hashes.sort_unstable();
        hashes.dedup();
        let secret = self.segments[0].tables.secret;
        for hash in hashes {
            let mut slots = Vec::new();
            for part in 0..self.segments.len() {
                self.visit_live(part, hash, ReadMode::Wait, |placed, slot| {
                    slots.push((part, placed, slot));
                    Ok(slots.len() < EQUALS_COMPARED)
                })?;
            }
            if slots.iter().all(|(.., slot)| slot.has_action_of(slots[0].2)) {
                continue;
            }
            let mut found = Vec::new();
            for (part, placed, slot) in slots {
                let wanted = |_, key: &str| IndexHash::of(key, secret) == hash;
                self.read_slot(part, placed, slot, ReadMode::Wait, wanted, &mut found)?;
            }
            if !visit(in_file_order(found).collect()) {
                break;
            }
        }
        Ok(())
    }
}

fn in_file_order(mut found: Vec<Located>) -> impl Iterator<Item = Rule> {
    found.sort_by_key(|&(position, _)| position);
    found.into_iter().map(|(_, rule)| rule)
}
