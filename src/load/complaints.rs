//! What is wrong with a version's lines. A load only counts; the words are made here, on demand.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use super::Version;
use crate::parse::{Parser, Problem, Severity, likely_cause};
use crate::rule::Rule;
use crate::store::disk::DiskStore;
use crate::store::file::Patience;
use crate::store::text::Placed;
use crate::text::{counted, grouped};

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

    /// `file:line: problem`
    pub fn located(&self, path: &Path) -> String {
        format!("{}:{}: {}", path.display(), self.line, self.problem.cause)
    }
}

impl Complaints {
    pub const USUALLY_SHOWN: usize = 20;

    /// A line for each complaint shown, and one for the rest.
    pub fn summed_up(&self, path: &Path) -> Vec<String> {
        let rest = (self.unshown > 0).then(|| {
            let more = counted(self.unshown, "more warning", "more warnings");
            let skipped = counted(self.bad_lines, "line", "lines");
            format!(
                "{}: {more}, and {skipped} not understood in all; `bloomgate lint` shows each",
                path.display()
            )
        });
        self.shown.iter().map(|complaint| complaint.located(path)).chain(rest).collect()
    }

    pub fn of(version: &Version, limit: usize) -> io::Result<Self> {
        let (store, mut shown) = (&*version.store, Vec::new());
        let mut parser = Parser::new(&store.options, store.text.dialect);
        let (mut total, mut bad_lines) = (0, 0);
        for placed in store.text.chunks().filter(|placed| placed.chunk.problems > 0) {
            total += u64::from(placed.chunk.problems);
            bad_lines += u64::from(placed.chunk.bad_lines);
            if shown.len() < limit {
                shown.extend(store.checked(in_chunk(placed, store, &mut parser))?);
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
    placed: Placed<'_>,
    store: &DiskStore,
    parser: &mut Parser<'_>,
) -> io::Result<Vec<Complaint>> {
    let mut complaints = Vec::new();
    for (line, text) in placed.lines(&placed.read(Patience::Wait)?, store.text.dialect) {
        let problems = parser.parse(&text).problems.iter().cloned();
        complaints.extend(problems.map(|problem| Complaint::new(line, problem)));
    }
    Ok(complaints)
}

/// Why the text is too bad to use, if it is.
pub fn refusal(store: &DiskStore) -> io::Result<Option<String>> {
    let (mut good, mut bad, mut first_bad) = (0, 0, None);
    for placed in store.text.chunks() {
        good += u64::from(placed.chunk.good_lines);
        bad += u64::from(placed.chunk.bad_lines);
        first_bad = first_bad.or((bad > 0).then_some(placed));
    }
    let Some(placed) = first_bad.filter(|_| bad > BAD_LINES_ALWAYS_ALLOWED && bad > good) else {
        return Ok(None);
    };
    let mut cause =
        format!("{} of its {} lines are not understood", grouped(bad), grouped(bad + good));
    if let Some(likely) = likely_cause(&placed.read(Patience::Wait)?, store.text.dialect) {
        cause = format!("{cause}; {likely}");
    }
    let complaints = in_chunk(placed, store, &mut Parser::new(&store.options, store.text.dialect))?;
    if let Some(Complaint { line, problem }) =
        complaints.iter().find(|c| c.problem.severity == Severity::NotUnderstood)
    {
        cause = format!("{cause} (line {line}: {})", problem.cause.trim_start_matches("skipped: "));
    }
    Ok(Some(cause))
}

/// Entries that lose to an equal one with another action, in line order. The search ends once
/// `enough` are found.
pub fn overruled(version: &Version, enough: usize) -> io::Result<Vec<Complaint>> {
    let mut found = disagreements(version.blocklist.patterns.rules());
    version.store.checked(version.store.visit_rivals(|rules| {
        found.extend(disagreements(&rules));
        found.len() < enough
    }))?;
    found.sort_by_key(|complaint| complaint.line);
    Ok(found)
}

/// The rules, given in file order, that an equal entry with another action overrules.
fn disagreements(rules: &[Rule]) -> Vec<Complaint> {
    let (mut winners, mut complaints) = (HashMap::new(), Vec::new());
    for rule in rules {
        let winner: &Rule = winners.entry(&rule.key).or_insert(rule);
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
