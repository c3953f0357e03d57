//! Searches one version. The index points at a line of the saved text, and that line is parsed
//! again, so a key is only ever found by comparing it whole. Long lines have excerpts instead.
//!
//! A read that fails is an error, and marks the version as damaged so that it is built again.

use std::io::{self, ErrorKind};
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::excerpt::Excerpt;
use super::file::ReadMode;
use super::index::{IndexHash, IndexSlot};
use super::segment::{Contents, Segment};
use super::stored_text::{PlacedChunk, StoredText};
use crate::bloom::BloomFilter;
use crate::parse::{Context, Lines, Options, Parser};
use crate::rule::{Action, ListKinds, Rule, ScopedKey};
use crate::store::candidate::Search;
use crate::text::count_lines;

/// Equal entries that are compared when looking for a disagreement.
const EQUALS_COMPARED: usize = 1000;

pub struct DiskStore {
    id: String,
    text: StoredText,
    /// One for each part of the text. They share a secret.
    pub(super) segments: Vec<Arc<Segment>>,
    options: Arc<Options>,
    damaged: AtomicBool,
}

struct LocatedRule {
    /// About where it stands in the version's text.
    position: u64,
    rule: Rule,
}

impl DiskStore {
    pub(super) fn new(
        id: String,
        text: StoredText,
        segments: Vec<Arc<Segment>>,
        options: Arc<Options>,
    ) -> Self {
        Self { id, text, segments, options, damaged: AtomicBool::new(false) }
    }

    /// Equal for equal texts, on every host.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn text(&self) -> &StoredText {
        &self.text
    }

    /// The settings that the text was parsed with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Every key passes at least one of these.
    pub fn filters(&self) -> Vec<Arc<BloomFilter>> {
        self.segments.iter().map(|segment| segment.filter.clone()).collect()
    }

    /// The kinds of its entries, and perhaps of some that an edit has removed.
    pub fn kinds(&self) -> ListKinds {
        self.contents().kinds
    }

    /// False if no entry has this action.
    pub fn may_have(&self, action: Action) -> bool {
        self.contents().has(action)
    }

    pub fn has_overlay(&self) -> bool {
        self.segments.len() > 1
    }

    /// True if one of its files has no name left. One that was only moved does not count.
    pub fn has_deleted_file(&self) -> bool {
        self.segments
            .iter()
            .any(|segment| segment.text.file.metadata().is_ok_and(|metadata| metadata.nlink() == 0))
    }

    pub(super) fn base(&self) -> &Arc<Segment> {
        &self.segments[0]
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

    fn contents(&self) -> Contents {
        let each = self.segments.iter().map(|segment| segment.tables.contents);
        each.fold(Contents::default(), Contents::union)
    }

    /// True if an entry has `signed=`.
    pub fn has_signed(&self) -> bool {
        let mut parts = self.segments.iter().zip(&self.text.parts);
        parts.any(|(segment, part)| segment.signed.iter().any(|&at| part.locate(at).is_some()))
    }

    /// Inside a runtime, a read that has to wait for the disk moves to another thread.
    pub async fn find(self: &Arc<Self>, search: &Search) -> io::Result<Vec<Rule>> {
        let runtime = tokio::runtime::Handle::try_current();
        let mode = if runtime.is_ok() { ReadMode::CacheOnly } else { ReadMode::Wait };
        let found = match (self.find_now(search, mode), runtime) {
            (Err(error), Ok(runtime)) if error.kind() == ErrorKind::WouldBlock => {
                let store = self.clone();
                let search = search.clone();
                let task = runtime.spawn_blocking(move || store.find_now(&search, ReadMode::Wait));
                task.await.unwrap_or_else(|panic| Err(io::Error::other(panic)))
            }
            (found, _) => found,
        };
        self.checked(found)
    }

    fn find_now(&self, search: &Search, mode: ReadMode) -> io::Result<Vec<Rule>> {
        let mut rules = Vec::new();
        let mut unconditional = 0;
        for key in search.keys() {
            if self.contents().has_conditions {
                let wants_more = |_| search.conditional.add(1).is_ok();
                rules.extend(self.rules_of(key, true, mode, wants_more)?);
            }
            let before = rules.len();
            rules.extend(self.rules_of(key, false, mode, |count| count < search.limit)?);
            unconditional += rules.len() - before;
            if unconditional >= search.limit {
                break;
            }
        }
        Ok(rules)
    }

    /// A key's rules with conditions or those without, in file order. After each line,
    /// `wants_more` is told how many its segment has given.
    fn rules_of(
        &self,
        key: ScopedKey<'_>,
        has_conditions: bool,
        mode: ReadMode,
        wants_more: impl Fn(usize) -> bool,
    ) -> io::Result<impl Iterator<Item = Rule>> {
        let hash = self.index_hash(key, has_conditions);
        let mut found = Vec::new();
        for part in 0..self.segments.len() {
            let before = found.len();
            self.visit_live(part, hash, mode, |placed, slot| {
                let wanted = |own: ScopedKey<'_>, own_has_conditions| {
                    own == key && own_has_conditions == has_conditions
                };
                self.read_slot(part, placed, slot, mode, wanted, &mut found)?;
                Ok(continue_if(wants_more(found.len() - before)))
            })?;
        }
        Ok(in_file_order(found))
    }

    fn index_hash(&self, key: ScopedKey<'_>, has_conditions: bool) -> IndexHash {
        IndexHash::of(key.stored(&mut Vec::new()), self.base().tables.secret)
            .with_conditions(has_conditions)
    }

    /// Visits the slots with this hash in one segment, except those of dropped chunks.
    fn visit_live<'a>(
        &'a self,
        part: usize,
        hash: IndexHash,
        mode: ReadMode,
        mut visit: impl FnMut(PlacedChunk<'a>, IndexSlot) -> io::Result<ControlFlow<()>>,
    ) -> io::Result<()> {
        let segment = &self.segments[part];
        segment.index.visit_slots(&segment.text.file, hash, mode, |slot| {
            match self.text.parts[part].locate(slot.offset()) {
                Some(placed) => visit(placed, slot),
                None => Ok(ControlFlow::Continue(())),
            }
        })
    }

    /// Adds the wanted rules of the line or excerpt that a slot points at. `wanted` is also told
    /// whether the line has conditions.
    fn read_slot(
        &self,
        part: usize,
        placed: PlacedChunk<'_>,
        slot: IndexSlot,
        mode: ReadMode,
        wanted: impl Fn(ScopedKey<'_>, bool) -> bool,
        found: &mut Vec<LocatedRule>,
    ) -> io::Result<()> {
        let segment = &self.segments[part];
        let Some(place) = segment.excerpt_at(slot.offset()) else {
            return self.read_line(placed, slot.offset(), mode, wanted, found);
        };
        let position = placed.position() + slot.offset() - placed.chunk.offset;
        let excerpt = Excerpt::read(&segment.text.file, place, mode)?;
        let has_conditions = excerpt.has_conditions();
        let rules = excerpt.rules(placed.lines_before(), |key| wanted(key, has_conditions));
        found.extend(rules.into_iter().map(|rule| LocatedRule { position, rule }));
        Ok(())
    }

    /// Adds the wanted rules of the line at `offset` in the chunk's segment.
    fn read_line(
        &self,
        placed: PlacedChunk<'_>,
        offset: u64,
        mode: ReadMode,
        wanted: impl Fn(ScopedKey<'_>, bool) -> bool,
        found: &mut Vec<LocatedRule>,
    ) -> io::Result<()> {
        let text = placed.read(mode)?;
        let start = offset - placed.chunk.offset;
        let (before, rest) = text.split_at(text.len().min(start as usize));
        let number = placed.lines_before() + count_lines(before) + 1;
        if let Some(line) = Lines::new(rest, self.text.dialect, Context::default()).next() {
            let mut parser = Parser::trusting(&self.options, self.text.dialect);
            let parsed = parser.parse(&line);
            return parsed.visit_keys(|key| {
                if wanted(key, parsed.conditions.is_some()) {
                    let rule = parsed.rule(key, number, &self.options);
                    found.push(LocatedRule { position: placed.position() + start, rule });
                }
                Ok(())
            });
        }
        Ok(())
    }

    /// The chunks that may hold an entry with one of these keys, in file order.
    pub fn chunks_with<'k>(
        &self,
        keys: impl Iterator<Item = ScopedKey<'k>>,
    ) -> io::Result<Vec<PlacedChunk<'_>>> {
        let (patterns, indexed): (Vec<_>, Vec<_>) = keys.partition(|key| key.kind.is_pattern());
        let mut chunks = Vec::new();
        for (part, segment) in self.segments.iter().enumerate() {
            if !patterns.is_empty() {
                let offsets = segment.patterns.iter();
                chunks.extend(offsets.filter_map(|&offset| self.text.parts[part].locate(offset)));
            }
            for (&key, has_conditions) in indexed.iter().flat_map(|it| [(it, false), (it, true)]) {
                let hash = self.index_hash(key, has_conditions);
                self.visit_live(part, hash, ReadMode::Wait, |placed, _| {
                    chunks.push(placed);
                    Ok(ControlFlow::Continue(()))
                })?;
            }
        }
        chunks.sort_by_key(PlacedChunk::position);
        chunks.dedup_by_key(|placed| placed.position());
        Ok(chunks)
    }

    /// The globs and expressions, in file order.
    pub fn patterns(&self) -> io::Result<Vec<Rule>> {
        let mut found = Vec::new();
        for (segment, part) in self.segments.iter().zip(&self.text.parts) {
            for &offset in &segment.patterns {
                if let Some(placed) = part.locate(offset) {
                    let wanted = |key: ScopedKey<'_>, _| key.kind.is_pattern();
                    let read = self.read_line(placed, offset, ReadMode::Wait, wanted, &mut found);
                    self.checked(read)?;
                }
            }
        }
        Ok(in_file_order(found).collect())
    }

    /// The first `limit` wanted rules that have `to=`. No index leads to them without their
    /// recipient, so this reads the whole text.
    pub fn scoped_rules(
        &self,
        wanted: impl Fn(ScopedKey<'_>) -> bool,
        limit: usize,
    ) -> io::Result<Vec<Rule>> {
        let mut rules = Vec::new();
        let mut parser = Parser::trusting(&self.options, self.text.dialect);
        let is_wanted =
            |key: ScopedKey<'_>| key.scope.is_some() && !key.is_stand_in() && wanted(key);
        for placed in self.text.chunks() {
            if rules.len() >= limit {
                break;
            }
            if placed.text()?.contains(&b'=') {
                placed.visit_lines(&mut parser, |number, _, parsed| {
                    let keys = parsed.keys_where(is_wanted).into_iter();
                    rules.extend(keys.map(|key| parsed.rule(key, number, &self.options)));
                    Ok(())
                })?;
            }
        }
        rules.truncate(limit);
        Ok(rules)
    }

    /// Visits groups of rules among which equal entries may disagree, each in file order, until
    /// `visit` breaks.
    pub fn visit_conflicts(
        &self,
        visit: impl FnMut(Vec<Rule>) -> ControlFlow<()>,
    ) -> io::Result<()> {
        self.checked(self.read_conflicts(visit))
    }

    fn read_conflicts(
        &self,
        mut visit: impl FnMut(Vec<Rule>) -> ControlFlow<()>,
    ) -> io::Result<()> {
        if !self.contents().has_several_actions() {
            return Ok(());
        }
        let mut hashes = self.base().index.conflicts.clone();
        for overlay in &self.segments[1..] {
            hashes.extend(overlay.index.hashes(&overlay.text.file)?);
        }
        hashes.sort_unstable();
        hashes.dedup();
        for hash in hashes {
            let mut slots = Vec::new();
            for part in 0..self.segments.len() {
                self.visit_live(part, hash, ReadMode::Wait, |placed, slot| {
                    slots.push((part, placed, slot));
                    Ok(continue_if(slots.len() < EQUALS_COMPARED))
                })?;
            }
            if slots.iter().all(|(.., slot)| slot.has_action_of(slots[0].2)) {
                continue;
            }
            let mut found = Vec::new();
            for (part, placed, slot) in slots {
                let wanted = |key: ScopedKey<'_>, has_conditions| {
                    self.index_hash(key, has_conditions) == hash
                };
                self.read_slot(part, placed, slot, ReadMode::Wait, wanted, &mut found)?;
            }
            if visit(in_file_order(found).collect()).is_break() {
                break;
            }
        }
        Ok(())
    }
}

fn in_file_order(mut found: Vec<LocatedRule>) -> impl Iterator<Item = Rule> {
    found.sort_by_key(|located| located.position);
    found.into_iter().map(|located| located.rule)
}

fn continue_if(wants_more: bool) -> ControlFlow<()> {
    if wants_more { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
}
