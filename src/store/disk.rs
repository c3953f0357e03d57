//! The embedded store. The index points at a line of the saved text, and that line is parsed
//! again, so a key is only ever found by comparing it whole.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::file::Patience;
use super::index::{IndexHash, Slot};
use super::segment::{Contents, Segment};
use super::text::{Placed, StoredText};
use super::{Candidate, StoreError};
use crate::parse::{Context, Lines, Options, Parser};
use crate::rule::{Kind, Rule};
use crate::text::count_lines;

/// Equal entries that are compared when looking for a disagreement.
const RIVALS_COMPARED: usize = 1000;

pub struct DiskStore {
    pub text: StoredText,
    /// One for each part of the text. They share a secret.
    pub segments: Vec<Arc<Segment>>,
    pub options: Arc<Options>,
    damaged: AtomicBool,
}

/// A rule and where its line starts in the version's text.
type Located = (u64, Rule);

impl DiskStore {
    pub fn new(text: StoredText, segments: Vec<Arc<Segment>>, options: Arc<Options>) -> Self {
        Self { text, segments, options, damaged: AtomicBool::new(false) }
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
        let patience = if runtime.is_ok() { Patience::CacheOnly } else { Patience::Wait };
        let found = match (self.find_now(candidates, limit, patience), runtime) {
            (Err(error), Ok(runtime)) if error.kind() == ErrorKind::WouldBlock => {
                let (store, candidates) = (self.clone(), candidates.to_vec());
                let task = runtime
                    .spawn_blocking(move || store.find_now(&candidates, limit, Patience::Wait));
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
        patience: Patience,
    ) -> io::Result<Vec<Rule>> {
        let mut rules = Vec::new();
        for Candidate { key, .. } in candidates {
            let hash = IndexHash::of(key, self.segments[0].tables.secret);
            let mut found = Vec::new();
            for part in 0..self.segments.len() {
                let enough = found.len() + limit;
                self.visit_live(part, hash, patience, |placed, slot| {
                    self.read_rules(
                        placed,
                        slot.offset(),
                        patience,
                        |kind, own| !kind.is_pattern() && own == key,
                        &mut found,
                    )?;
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
        patience: Patience,
        mut visit: impl FnMut(Placed<'a>, Slot) -> io::Result<bool>,
    ) -> io::Result<()> {
        let segment = &self.segments[part];
        segment.index.visit_slots(&segment.body.file, hash, patience, |slot| {
            let placed = self.text.parts[part].locate(slot.offset());
            placed.map_or(Ok(true), |placed| visit(placed, slot))
        })
    }

    /// Adds the wanted rules of the line at `offset` in the chunk's segment.
    fn read_rules(
        &self,
        placed: Placed<'_>,
        offset: u64,
        patience: Patience,
        wanted: impl Fn(Kind, &str) -> bool,
        found: &mut Vec<Located>,
    ) -> io::Result<()> {
        let text = placed.read(patience)?;
        let start = offset - placed.chunk.offset;
        let (before, rest) = text.split_at(text.len().min(start as usize));
        let number = placed.lines_before + count_lines(before) + 1;
        if let Some(line) = Lines::new(rest, self.text.dialect, Context::default()).next() {
            let mut parser = Parser::trusting(&self.options, self.text.dialect);
            let parsed = parser.parse(&line);
            let entries = parsed.entries().filter(|&(kind, key)| wanted(kind, key));
            found.extend(
                entries.map(|entry| {
                    (placed.position + start, parsed.rule(entry, number, &self.options))
                }),
            );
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
                    self.checked(self.read_rules(
                        placed,
                        offset,
                        Patience::Wait,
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
    pub fn visit_rivals(&self, mut visit: impl FnMut(Vec<Rule>) -> bool) -> io::Result<()> {
        if self.contents().actions.count_ones() < 2 {
            return Ok(());
        }
        let mut hashes = self.segments[0].index.rivals.clone();
        for overlay in &self.segments[1..] {
            hashes.extend(overlay.index.hashes(&overlay.body.file)?);
        }
        hashes.sort_unstable();
        hashes.dedup();
        let secret = self.segments[0].tables.secret;
        for hash in hashes {
            let mut slots = Vec::new();
            for part in 0..self.segments.len() {
                self.visit_live(part, hash, Patience::Wait, |placed, slot| {
                    slots.push((placed, slot));
                    Ok(slots.len() < RIVALS_COMPARED)
                })?;
            }
            if slots.iter().all(|(_, slot)| slot.has_action_of(slots[0].1)) {
                continue;
            }
            let mut found = Vec::new();
            for (placed, slot) in slots {
                let wanted = |_, key: &str| IndexHash::of(key, secret) == hash;
                self.read_rules(placed, slot.offset(), Patience::Wait, wanted, &mut found)?;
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
