//! Decides which lines of a version an edit changes, and what takes their place.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use jiff::Timestamp;

use super::line_entries::{Key, LineEntries};
use super::new_line::NewLine;
use super::{EditError, cut};
use crate::address::Address;
use crate::parse::{Parsed, comment_of, is_blank_or_comment};
use crate::rule::{ScopedKey, push_address_key};
use crate::store::disk::{DiskStore, LineCounts, PlacedChunk};
use crate::text::lossy_text;

/// Past this many, changes are only counted.
const CHANGES_DESCRIBED: usize = 20;

pub enum Change {
    Added { text: String },
    Removed { line: u64, entry: String },
    AlreadyThere { line: u64, entry: String },
}

/// Bytes of the version's text, and those that take their place.
pub(super) struct Splice {
    pub range: Range<u64>,
    pub text: Vec<u8>,
}

/// A logical line of the version.
struct OldLine {
    number: u64,
    /// With its line end.
    range: Range<u64>,
    /// Without its line end.
    text: Vec<u8>,
    line_end: &'static [u8],
    entries: LineEntries,
}

pub struct Plan<'a> {
    pub(super) store: &'a DiskStore,
    /// The version's first chunk.
    pub(super) start: Vec<u8>,
    /// In file order.
    pub(super) splices: Vec<Splice>,
    /// What the draft must have.
    pub(super) counts: LineCounts,
    /// That of the file's first line.
    line_end: &'static [u8],
    pub changes: Vec<Change>,
    pub undescribed_changes: u64,
}

impl<'a> Plan<'a> {
    /// Each line takes the place of the first entry that it replaces, or else goes at the end.
    /// The lines have the same terms.
    pub fn adding(store: &'a DiskStore, lines: &[NewLine]) -> Result<Self, EditError> {
        let mut plan = Self::unchanged(store)?;
        let Some(model) = lines.first() else { return Ok(plan) };
        let mut owners = HashMap::new();
        let mut is_placed = vec![true; lines.len()];
        for (index, line) in lines.iter().enumerate() {
            for key in line.keys() {
                // A line that repeats earlier ones owns no key, and needs no place.
                is_placed[*owners.entry(key.text.as_str()).or_insert(index)] = false;
            }
        }
        let wanted: HashSet<_> = lines.iter().flat_map(|it| it.entries.scoped_keys()).collect();
        for old in plan.lines_with(&wanted)? {
            if !model.replaces(&old.entries) {
                continue;
            }
            let mut kept = HashSet::new();
            let mut arrivals = Vec::new();
            for entry in old.entries.scoped_keys().filter(|entry| wanted.contains(entry)) {
                let owner = owners[entry.key];
                if std::mem::replace(&mut is_placed[owner], true) {
                    continue;
                }
                if lines[owner].is_covered_by(&old.entries) {
                    kept.insert(owner);
                    let entry = old.entries.describe(entry);
                    plan.record(|| Change::AlreadyThere { line: old.number, entry });
                } else {
                    arrivals.push(&lines[owner]);
                }
            }
            let is_removed = |entry: ScopedKey<'_>| {
                wanted.contains(&entry) && !kept.contains(&owners[entry.key])
            };
            plan.revise(&old, is_removed, &arrivals)?;
        }
        let unplaced = lines.iter().zip(is_placed).filter(|(_, is_placed)| !is_placed);
        plan.append(unplaced.map(|(line, _)| line).collect())?;
        Ok(plan)
    }

    /// Removes the blocking entries for these keys and scopes. No scope means everyone.
    pub fn unblocking(
        store: &'a DiskStore,
        keys: &[Key],
        scopes: &[Key],
    ) -> Result<Self, EditError> {
        let mut plan = Self::unchanged(store)?;
        let wanted: HashSet<_> = keys.iter().flat_map(|key| key.within(scopes)).collect();
        for old in plan.lines_with(&wanted)? {
            if old.entries.wording.action.blocks() {
                plan.revise(&old, |entry| wanted.contains(&entry), &[])?;
            }
        }
        Ok(plan)
    }

    pub fn pruning(store: &'a DiskStore, now: Timestamp) -> Result<Self, EditError> {
        let mut plan = Self::unchanged(store)?;
        let has_lapsed =
            |parsed: &Parsed| parsed.conditions.as_ref().is_some_and(|it| it.has_lapsed(now));
        for chunk in store.text().chunks() {
            if chunk.text()?.contains(&b'=') {
                for old in plan.lines_of(chunk, has_lapsed)? {
                    plan.revise(&old, |_| true, &[])?;
                }
            }
        }
        Ok(plan)
    }

    pub fn changes_file(&self) -> bool {
        !self.splices.is_empty()
    }

    fn unchanged(store: &'a DiskStore) -> Result<Self, EditError> {
        let start = store.text().chunks().next().map(|chunk| chunk.text()).transpose()?;
        let start = start.unwrap_or_default();
        let first_line = start.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        Ok(Self {
            store,
            splices: Vec::new(),
            counts: store.text().counts(),
            line_end: if first_line.ends_with(b"\r\n") { b"\r\n" } else { b"\n" },
            start,
            changes: Vec::new(),
            undescribed_changes: 0,
        })
    }

    /// In file order.
    fn lines_with(&self, wanted: &HashSet<ScopedKey<'_>>) -> Result<Vec<OldLine>, EditError> {
        let is_wanted = |parsed: &Parsed| !parsed.keys_where(|it| wanted.contains(&it)).is_empty();
        let mut lines = Vec::new();
        for chunk in self.store.chunks_with(wanted.iter().copied())? {
            lines.extend(self.lines_of(chunk, is_wanted)?);
        }
        Ok(lines)
    }

    fn lines_of(
        &self,
        chunk: PlacedChunk<'_>,
        is_wanted: impl Fn(&Parsed) -> bool,
    ) -> Result<Vec<OldLine>, EditError> {
        let mut lines = Vec::new();
        chunk.visit_lines(&mut self.store.parser(), |number, line, parsed| {
            if parsed.entries().len() > 0 && is_wanted(parsed) {
                let start = chunk.position() + line.start as u64;
                let end = chunk.end().min(start + line.text.len() as u64 + 1);
                let (text, line_end): (_, &[u8]) = match line.text.strip_suffix(b"\r") {
                    Some(text) => (text, b"\r\n"),
                    None if end - start > line.text.len() as u64 => (line.text, b"\n"),
                    None => (line.text, self.line_end),
                };
                let entries = LineEntries::of(parsed);
                let text = text.to_vec();
                lines.push(OldLine { number, range: start..end, text, line_end, entries });
            }
            Ok(())
        })?;
        Ok(lines)
    }

    /// Takes entries out of a line, and puts new lines before what is left of it.
    fn revise(
        &mut self,
        old: &OldLine,
        is_removed: impl Fn(ScopedKey<'_>) -> bool,
        arrivals: &[&NewLine],
    ) -> Result<(), EditError> {
        let is_removed = |entry: ScopedKey<'_>| {
            let is_original_removed =
                |Key { kind, text }| is_removed(ScopedKey { kind, key: &text, scope: entry.scope });
            is_removed(entry) || original_in(entry.key).is_some_and(is_original_removed)
        };
        let removed: Vec<_> = old.entries.scoped_keys().filter(|&it| is_removed(it)).collect();
        if removed.is_empty() {
            return Ok(());
        }
        for entry in removed {
            self.record(|| Change::Removed {
                line: old.number,
                entry: old.entries.describe(entry),
            });
        }
        self.counts.entries -= old.entries.keys.len() as u64;
        self.counts.good_lines -= 1;

        let mut parser = self.store.parser();
        let remains = cut::without(&mut parser, &old.text, &old.entries, is_removed)
            .ok_or(EditError::Inseparable(old.number))?;
        let mut text = Vec::new();
        let indent = &old.text[..old.text.len() - old.text.trim_ascii_start().len()];
        for line in arrivals {
            // The reason for an allow is none for a block.
            let is_alike =
                line.entries.wording.action.blocks() == old.entries.wording.action.blocks();
            let old_comment =
                if remains.is_empty() && is_alike { comment_of(&old.text) } else { b"" };
            text.extend([indent, &self.add(line, old_comment), old.line_end].concat());
        }
        if remains.is_empty() {
            // Comments between a line and its continuation need not be about it.
            let parts = old.text.split_inclusive(|&byte| byte == b'\n');
            text.extend(parts.filter(|part| is_blank_or_comment(part)).flatten());
        }
        for line in remains {
            self.counts.entries += LineEntries::read(&mut parser, &line)
                .map_or(0, |entries| entries.keys.len() as u64);
            self.counts.good_lines += 1;
            text.extend([&line, old.line_end].concat());
        }
        self.splice(old.range.clone(), text);
        Ok(())
    }

    fn append(&mut self, lines: Vec<&NewLine>) -> Result<(), EditError> {
        if lines.is_empty() {
            return Ok(());
        }
        let mut text = Vec::new();
        let mut end = 0;
        if let Some(last) = self.store.text().chunks().last() {
            end = last.end();
            let is_last_line_revised = self.splices.last().is_some_and(|it| it.range.end == end);
            if !is_last_line_revised && !last.text()?.ends_with(b"\n") {
                text.extend(self.line_end);
            }
        }
        for line in lines {
            text.extend(self.add(line, b""));
            text.extend(self.line_end);
        }
        self.splice(end..end, text);
        Ok(())
    }

    /// Counts the line, and gives its text. It takes `old_comment` if it has no note.
    fn add(&mut self, line: &NewLine, old_comment: &[u8]) -> Vec<u8> {
        self.counts.entries += line.keys().len() as u64;
        self.counts.good_lines += 1;
        let byline = line.byline.as_ref().filter(|_| old_comment.is_empty());
        let text = match line.note.as_ref().or(byline) {
            Some(comment) => format!("{}  {comment}", line.text).into_bytes(),
            None => [line.text.as_bytes(), old_comment].concat(),
        };
        self.record(|| Change::Added { text: lossy_text(&text).into() });
        text
    }

    fn splice(&mut self, range: Range<u64>, text: Vec<u8>) {
        match self.splices.last_mut() {
            Some(last) if last.range.end == range.start => {
                last.range.end = range.end;
                last.text.extend(text);
            }
            _ => self.splices.push(Splice { range, text }),
        }
    }

    fn record(&mut self, change: impl FnOnce() -> Change) {
        if self.changes.len() < CHANGES_DESCRIBED {
            self.changes.push(change());
        } else {
            self.undescribed_changes += 1;
        }
    }
}

/// The sender inside a forwarder's SRS address. One word lists both, so they go together.
fn original_in(key: &str) -> Option<Key> {
    let original = Address::from_envelope(key).originals().last()?;
    let mut text = String::new();
    let kind = push_address_key(&original, &mut text);
    Some(Key { kind, text })
}
