//! Asks the lists about a message's subjects: each list about each subject once, and once more in
//! each of the recipients' scopes if the list has entries with `to=`.
//!
//! Findings stay with the message, so further recipients ask no store twice, and no version of a
//! list is kept alive between questions. If the budget runs out, no finding is left half made.

use std::sync::Arc;

use futures_util::future::join_all;

use super::Judge;
use super::audience::for_each_scope;
use super::memo::{Asked, ListFindings, LookUps};
use super::message::{Message, Subject};
use crate::address::{Readings, Recipient};
use crate::blocklist::{Blocklist, Depth, Finding, KeyBuffers, Query, Screened};
use crate::budget::{Budget, ConditionalCount, Exhausted};

/// The store confirms this many keys in well under a millisecond.
const FEW_CANDIDATES: usize = 32;
/// Bounds the memory of a message whose every address is on every one of many lists.
const MAX_CANDIDATES: usize = 20_000;
/// The clock is read once for this many look-ups.
const LOOK_UPS_PER_CHECK: usize = 8;

/// Whose scopes a look-up covers.
#[derive(Clone, Copy)]
pub enum ForWhom<'a> {
    LastRecipient,
    /// Those who are absent too.
    AllRecipients,
    Only(Option<&'a Recipient>),
}

impl ForWhom<'_> {
    fn readings(self, message: &Message) -> Vec<Readings> {
        match self {
            Self::LastRecipient => Self::of(message.recipients().last()),
            Self::AllRecipients => {
                let absent = message.absent().iter().map(|absent| &absent.recipient);
                Self::of(message.recipients().iter().chain(absent))
            }
            Self::Only(recipient) => Self::of(recipient),
        }
    }

    fn of<'r>(recipients: impl IntoIterator<Item = &'r Recipient>) -> Vec<Readings> {
        recipients.into_iter().map(Recipient::readings).collect()
    }
}

/// A subject that a list may have something to say about.
struct Hit {
    subject: usize,
    list: usize,
    version: Arc<Blocklist>,
    screened: Screened,
}

/// The half of one question's look-ups that never waits.
struct Screening<'a> {
    judge: &'a Judge,
    depth: Depth,
    budget: &'a Budget,
    /// The message is exempt.
    only_login: bool,
    buffers: KeyBuffers,
    look_ups: usize,
    candidates: usize,
    hits: Vec<Hit>,
    asked: Vec<(usize, Asked)>,
}

impl Judge {
    /// Brings the findings of these lists up to date. All stores are asked at once, so a message
    /// waits for one round trip, or one time-out, however many hits it has.
    pub(super) async fn look_up(
        &self,
        message: &mut Message,
        lists: impl Iterator<Item = usize>,
        whom: ForWhom<'_>,
        depth: Depth,
        budget: &Budget,
    ) -> Result<(), Exhausted> {
        if message.look_ups.judge != self.serial {
            message.look_ups = LookUps { judge: self.serial, ..LookUps::default() };
            message.subjects.iter_mut().for_each(|subject| subject.findings.clear());
        }
        let mut screening = Screening {
            judge: self,
            depth,
            budget,
            only_login: depth == Depth::Verdict && self.exemption(message).is_some(),
            buffers: KeyBuffers::default(),
            look_ups: 0,
            candidates: 0,
            hits: Vec::new(),
            asked: Vec::new(),
        };
        screening.run(message, lists, whom)?;
        let Screening { hits, asked, .. } = screening;
        if !hits.is_empty() {
            // Boxed, so that its size is no cost to mail without a hit.
            Box::pin(confirm_all(message, hits, budget)).await?;
        }
        message.look_ups.asked.extend(asked);
        budget.before_weighing(message.look_ups.conditional)
    }
}

impl Screening<'_> {
    fn run(
        &mut self,
        message: &mut Message,
        lists: impl Iterator<Item = usize>,
        whom: ForWhom<'_>,
    ) -> Result<(), Exhausted> {
        let mut readings = None;
        for list in lists {
            let version = self.judge.lists[list].1.get();
            let first = first_not_asked(message, list, &version);
            let subjects = message.subjects.len();
            if first < subjects {
                for number in first..subjects {
                    self.ask(message, number, list, &version, None)?;
                }
                self.asked.push((list, Asked { serial: version.serial, subjects }));
            }
            if version.has_scopes() {
                let readings = readings.get_or_insert_with(|| whom.readings(message));
                self.ask_in_scopes(message, list, &version, readings)?;
            }
        }
        Ok(())
    }

    /// Misses are not remembered here: there are many recipients, and the filter is quick.
    fn ask_in_scopes(
        &mut self,
        message: &Message,
        list: usize,
        version: &Arc<Blocklist>,
        readings: &[Readings],
    ) -> Result<(), Exhausted> {
        for scope in distinct_scopes(readings, version) {
            for (number, subject) in message.subjects.iter().enumerate() {
                if findings_of(subject, list).is_none_or(|own| !own.scoped.contains_key(&*scope)) {
                    self.ask(message, number, list, version, Some(&scope))?;
                }
            }
        }
        Ok(())
    }

    fn ask(
        &mut self,
        message: &Message,
        number: usize,
        list: usize,
        version: &Arc<Blocklist>,
        scope: Option<&str>,
    ) -> Result<(), Exhausted> {
        self.look_ups += 1;
        if self.look_ups.is_multiple_of(LOOK_UPS_PER_CHECK) {
            self.budget.check()?;
        }
        let Self { judge, depth, budget, .. } = *self;
        let subject = &message.subjects[number];
        let is_checked = || subject.origins().any(|origin| judge.lists[list].0.checks(origin));
        if (self.only_login && !subject.is_login()) || (depth == Depth::Verdict && !is_checked()) {
            return Ok(());
        }
        let protected = &judge.matching.protected;
        let query = Query { sender: subject.sender(), scope, protected, depth };
        let Some(screened) = version.screen(query, budget, &mut self.buffers)? else {
            return Ok(());
        };
        self.candidates += screened.candidates().max(1);
        if self.candidates > MAX_CANDIDATES && depth == Depth::Verdict {
            return Err(Exhausted);
        } else if self.candidates > FEW_CANDIDATES {
            budget.before_long_step()?;
        }
        self.hits.push(Hit { subject: number, list, version: version.clone(), screened });
        Ok(())
    }
}

/// The recipients' scopes of the kinds that the version has.
pub fn distinct_scopes(readings: &[Readings], version: &Blocklist) -> Vec<String> {
    let mut scopes = Vec::new();
    for own in readings {
        for_each_scope(own, version.summary.kinds.scopes, |scope| scopes.push(scope.to_owned()));
    }
    scopes.sort_unstable();
    scopes.dedup();
    scopes
}

async fn confirm_all(
    message: &mut Message,
    hits: Vec<Hit>,
    budget: &Budget,
) -> Result<(), Exhausted> {
    let conditional = ConditionalCount::new(*budget, message.look_ups.conditional);
    let subjects = &message.subjects;
    let confirm = async |Hit { subject, list, version, screened }| {
        let scope = screened.scope().cloned();
        let mut finding = version.confirm(screened, conditional.clone()).await?;
        if let Some(details) = finding.details.as_mut().filter(|_| scope.is_none()) {
            details.scoped = version.scoped_rules(subjects[subject].sender()).unwrap_or_default();
        }
        Ok((subject, list, scope, finding))
    };
    let found: Result<Vec<_>, _> =
        join_all(hits.into_iter().map(confirm)).await.into_iter().collect();
    for (subject, list, scope, finding) in found? {
        keep(message, subject, list, scope, finding);
    }
    message.look_ups.conditional = conditional.get();
    Ok(())
}

fn keep(
    message: &mut Message,
    subject: usize,
    list: usize,
    scope: Option<Arc<str>>,
    finding: Finding,
) {
    message.look_ups.finding_bytes += finding.held_bytes();
    let findings = &mut message.subjects[subject].findings;
    let place =
        findings.binary_search_by_key(&list, |&(position, _)| position).unwrap_or_else(|place| {
            findings.insert(place, (list, ListFindings::default()));
            place
        });
    let own = &mut findings[place].1;
    match scope {
        None => own.general = Some(finding),
        Some(scope) => {
            message.look_ups.finding_bytes += scope.len();
            message.look_ups.scopes.insert(scope.clone());
            own.scoped.insert(scope, finding);
        }
    }
}

fn findings_of(subject: &Subject, list: usize) -> Option<&ListFindings> {
    let place = subject.findings.binary_search_by_key(&list, |&(position, _)| position).ok()?;
    Some(&subject.findings[place].1)
}

/// The first subject that this version of a list has not seen. Drops other versions' findings.
fn first_not_asked(message: &mut Message, list: usize, version: &Blocklist) -> usize {
    match message.look_ups.asked.get(&list) {
        Some(asked) if asked.serial == version.serial => asked.subjects,
        Some(_) => {
            message.look_ups.asked.remove(&list);
            for subject in &mut message.subjects {
                subject.findings.retain(|&(position, _)| position != list);
            }
            0
        }
        None => 0,
    }
}
