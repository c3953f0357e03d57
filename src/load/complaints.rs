//! What is wrong with a version's lines. A load only counts; the words are made here, on demand.
//!
//! That reads the saved text again, so it fails if the text is damaged.

use std::collections::HashMap;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use super::failure::{BadLines, LoadError, Refusal};
use super::version::Version;
use crate::address::Address;
use crate::blocklist::{Depth, Query};
use crate::parse::{Parsed, Parser, Problem, Severity, Topic, likely_cause};
use crate::rule::{Rule, Sender, sample_senders};
use crate::store::disk::{LineCounts, PlacedChunk};
use crate::text::counted;

const BAD_LINES_ALWAYS_ALLOWED: u64 = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Complaint {
    pub line: u64,
    pub problem: Problem,
}

pub struct Complaints {
    /// In line order.
    pub shown: Vec<Complaint>,
    /// At least this many more exist.
    pub unshown: u64,
    pub bad_lines: u64,
}

impl Complaint {
    /// `start` is the number of the logical line's first line.
    pub fn new(start: u64, problem: Problem) -> Self {
        Self { line: start + problem.lines_below, problem }
    }

    /// The problems of the logical line that starts at line `start` of the version.
    pub fn of_line(version: &Version, start: u64, parsed: &Parsed) -> Vec<Self> {
        let mut complaints = Vec::new();
        for mut problem in parsed.problems.iter().cloned() {
            if problem.topic == Topic::ActsAsDunno
                && let Some(Rule { key, line, .. }) = hidden_block(version, start, parsed)
            {
                problem.cause += &format!(", and hides the block of {key} on line {line}");
            }
            complaints.push(Self::new(start, problem));
        }
        complaints
    }

    /// `file:line: problem`
    pub fn located(&self, path: &Path) -> String {
        format!("{}:{}: {}", path.display(), self.line, self.problem)
    }
}

impl Complaints {
    pub const USUALLY_SHOWN: usize = 20;

    /// A line for each complaint shown, and one for the rest.
    pub fn summed_up(&self, path: &Path) -> Vec<String> {
        let mut lines: Vec<_> =
            self.shown.iter().map(|complaint| complaint.located(path)).collect();
        if self.unshown > 0 {
            let more = counted(self.unshown, "more warning", "more warnings");
            let skipped = counted(self.bad_lines, "line", "lines");
            lines.push(format!(
                "{}: {more}, and {skipped} not understood in all; `bloomgate lint` shows each",
                path.display()
            ));
        }
        lines
    }

    pub fn of(version: &Version, limit: usize) -> io::Result<Self> {
        let store = &*version.store;
        let mut parser = store.parser();
        let mut shown = Vec::new();
        let mut total = 0;
        let mut bad_lines = 0;
        for placed in store.text().chunks().filter(|placed| placed.counts().problems > 0) {
            total += placed.counts().problems;
            bad_lines += placed.counts().bad_lines;
            if shown.len() < limit {
                shown.extend(store.checked(in_chunk(placed, version, &mut parser))?);
            }
        }
        let overruled = overruled(version, limit)?;
        total += overruled.len() as u64;
        shown.extend(overruled);
        shown.sort_by_key(|complaint| complaint.line);
        shown.truncate(limit);
        Ok(Self { unshown: total.saturating_sub(shown.len() as u64), shown, bad_lines })
    }
}

fn in_chunk(
    placed: PlacedChunk<'_>,
    version: &Version,
    parser: &mut Parser<'_>,
) -> io::Result<Vec<Complaint>> {
    let mut complaints = Vec::new();
    placed.visit_lines(parser, |number, _, parsed| {
        complaints.extend(Complaint::of_line(version, number, parsed));
        Ok(())
    })?;
    Ok(complaints)
}

/// The blocking rule that would decide for the line's senders without it.
fn hidden_block(version: &Version, line: u64, parsed: &Parsed) -> Option<Rule> {
    let (kind, key) = parsed.entries().next()?;
    let sender = Address::from_envelope(sample_senders(kind, key).first()?);
    let protected = &version.store.options().protected;
    let sender = Sender::Address(&sender);
    let query = Query { sender, scope: None, protected, depth: Depth::Explanation };
    let mut rules = version.blocklist.look_up(query).ok()?.rules.ok()?.into_iter();
    let winner = rules.next()?;
    let runner_up = rules.next()?;
    if winner.line == line && runner_up.action.blocks() { Some(runner_up) } else { None }
}

impl Version {
    /// Refuses a version that is mostly not understood.
    pub fn usable(self) -> Result<Self, LoadError> {
        match too_many_bad_lines(&self)? {
            Some(bad_lines) => Err(Refusal::NotUnderstood(bad_lines).into()),
            None => Ok(self),
        }
    }
}

fn too_many_bad_lines(version: &Version) -> io::Result<Option<BadLines>> {
    let text = version.store.text();
    let LineCounts { good_lines, bad_lines, .. } = text.counts();
    if bad_lines <= BAD_LINES_ALWAYS_ALLOWED || bad_lines <= good_lines {
        return Ok(None);
    }
    let Some(first_bad) = text.chunks().find(|placed| placed.counts().bad_lines > 0) else {
        return Ok(None);
    };
    let mut complaints = in_chunk(first_bad, version, &mut version.store.parser())?;
    complaints.retain(|complaint| complaint.problem.severity == Severity::NotUnderstood);
    let problems: Vec<_> = complaints.iter().map(|complaint| complaint.problem.clone()).collect();
    Ok(Some(BadLines {
        bad: bad_lines,
        total: bad_lines + good_lines,
        likely_cause: likely_cause(&first_bad.text()?, &problems, text.dialect()),
        first: complaints.first().map(|first| (first.line, first.problem.cause.clone())),
    }))
}

/// Entries that lose to an equal one with another action, in line order. The search ends once
/// `enough` are found.
pub fn overruled(version: &Version, enough: usize) -> io::Result<Vec<Complaint>> {
    let mut found = disagreements(version.blocklist.patterns.rules());
    version.store.visit_conflicts(|rules| {
        found.extend(disagreements(&rules));
        if found.len() < enough { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    // A line with several recipients can lose for each.
    found.sort_by_key(|complaint| complaint.line);
    found.dedup();
    Ok(found)
}

/// The rules, given in file order, that an equal entry with another action overrules.
fn disagreements(rules: &[Rule]) -> Vec<Complaint> {
    let mut winners = HashMap::new();
    let mut complaints = Vec::new();
    for rule in rules.iter().filter(|rule| !rule.scoped_key().is_stand_in()) {
        let winner: &Rule =
            winners.entry((&rule.key, &rule.scope, &rule.conditions)).or_insert(rule);
        if winner.action != rule.action {
            let cause = format!(
                "says {}, but line {} has the same entry and wins with {}",
                rule.action.name(),
                winner.line,
                winner.action.name()
            );
            complaints.push(Complaint {
                line: rule.line,
                problem: Problem::warning(&rule.key, &cause, "remove one of the two"),
            });
        }
    }
    complaints
}
