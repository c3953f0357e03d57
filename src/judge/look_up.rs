//! Asks the lists about a message's addresses: each list about each address once.
//!
//! Findings stay with the message, so further recipients cost no look-up, and no version of a
//! list is kept alive between questions. If the budget runs out, no finding is left half made.

use std::sync::Arc;

use futures_util::future::join_all;

use super::Judge;
use super::memo::{Asked, LookUps};
use super::message::Message;
use crate::blocklist::{Blocklist, Depth, Finding, Screened};
use crate::budget::{Budget, Exhausted};

/// The store confirms this many keys in well under a millisecond.
const FEW_CANDIDATES: usize = 32;
/// Bounds the memory of a message whose every address is on every one of many lists.
const MAX_CANDIDATES: usize = 20_000;
/// The clock is read once for this many look-ups.
const LOOK_UPS_PER_CHECK: usize = 8;

/// A subject that a list may have something to say about.
struct Hit {
    subject: usize,
    list: usize,
    version: Arc<Blocklist>,
    screened: Screened,
}

impl Judge {
    /// Brings the findings of these lists up to date. All stores are asked at once, so a message
    /// waits for one round trip, or one time-out, however many hits it has.
    pub(super) async fn look_up(
        &self,
        message: &mut Message,
        lists: impl Iterator<Item = usize>,
        depth: Depth,
        budget: &Budget,
    ) -> Result<(), Exhausted> {
        if message.look_ups.judge != self.serial {
            message.look_ups = LookUps { judge: self.serial, ..LookUps::default() };
            message.subjects.iter_mut().for_each(|subject| subject.findings.clear());
        }
        let mut asked = Vec::new();
        let hits = self.screen(message, lists, depth, budget, &mut asked)?;

        let confirm = |hit: Hit| async move {
            (hit.subject, hit.list, hit.version.confirm(hit.screened).await)
        };
        if !hits.is_empty() {
            // Boxed, so that its size is no cost to mail without a hit.
            for (subject, list, finding) in Box::pin(join_all(hits.into_iter().map(confirm))).await
            {
                message.look_ups.finding_bytes += held_bytes(&finding);
                let findings = &mut message.subjects[subject].findings;
                let place = findings.partition_point(|&(earlier, _)| earlier < list);
                findings.insert(place, (list, finding));
            }
        }
        message.look_ups.asked.extend(asked);
        Ok(())
    }

    fn screen(
        &self,
        message: &mut Message,
        lists: impl Iterator<Item = usize>,
        depth: Depth,
        budget: &Budget,
        asked: &mut Vec<(usize, Asked)>,
    ) -> Result<Vec<Hit>, Exhausted> {
        let mut hits = Vec::new();
        let mut scratch = String::new();
        let mut candidates = 0;
        let mut screened_count = 0;
        for position in lists {
            let (list, current) = &self.lists[position];
            let version = current.get();
            let first = first_not_asked(message, position, &version);
            if first == message.subjects.len() {
                continue;
            }
            scratch.reserve(64);
            for (number, subject) in message.subjects.iter().enumerate().skip(first) {
                if depth == Depth::Verdict && !subject.origins().any(|origin| list.checks(origin)) {
                    continue;
                }
                screened_count += 1;
                if screened_count % LOOK_UPS_PER_CHECK == 0 {
                    budget.check()?;
                }
                let protected = &self.matching.protected;
                let screened =
                    version.screen(&subject.address, protected, depth, budget, &mut scratch)?;
                if screened.is_empty() {
                    continue;
                }
                candidates += screened.candidates().max(1);
                if candidates > MAX_CANDIDATES && depth == Depth::Verdict {
                    return Err(Exhausted);
                } else if candidates > FEW_CANDIDATES {
                    budget.before_long_step()?;
                }
                let version = version.clone();
                hits.push(Hit { subject: number, list: position, version, screened });
            }
            let subjects = message.subjects.len();
            asked.push((position, Asked { serial: version.serial, subjects }));
        }
        Ok(hits)
    }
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

fn held_bytes(finding: &Finding) -> usize {
    let rules = finding.rules.iter().flatten();
    let texts = rules.map(|rule| {
        size_of_val(rule) + rule.key.len() + rule.reply.as_ref().map_or(0, |r| r.as_str().len())
    });
    size_of_val(finding) + texts.sum::<usize>()
}
