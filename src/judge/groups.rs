//! The verdicts of all of a message's recipients, at the cost of one for each set of lists.

use std::collections::BTreeMap;

use super::audience::Audience;
use super::message::Absent;
use super::{Group, Judge, Message};
use crate::blocklist::Depth;
use crate::budget::{Budget, Exhausted};
use crate::verdict::{Decision, Verdict};

/// Addresses of this size are dealt with in well under a millisecond.
const SMALL_ADDRESS_BYTES: usize = 16 << 10;

impl Judge {
    /// The recipients' decisions, and the verdicts of those who are absent.
    pub(super) async fn decide_all(
        &self,
        message: &mut Message,
        budget: &Budget,
    ) -> Result<(Vec<Group>, Vec<Verdict>), Exhausted> {
        if message.address_bytes() > SMALL_ADDRESS_BYTES {
            budget.before_long_step()?;
        }
        // Recipients are many, and the different sets of lists that apply to them few.
        let mut audiences = BTreeMap::<Audience, Members>::new();
        if message.recipients().is_empty() {
            audiences.entry(Audience::GENERAL).or_default().is_present = true;
        }
        for (position, recipient) in message.recipients().iter().enumerate() {
            let members = audiences.entry(self.audience(Some(recipient))).or_default();
            members.is_present = true;
            members.accepted.push(position);
        }
        for (position, Absent { recipient, .. }) in message.absent().iter().enumerate() {
            audiences.entry(self.audience(Some(recipient))).or_default().absent.push(position);
        }
        self.look_up(message, self.lists_of(audiences.keys()), Depth::Verdict, budget).await?;

        let mut groups = Vec::<Group>::new();
        let mut absent = vec![Verdict::Accept; message.absent().len()];
        for (audience, members) in audiences {
            if !groups.is_empty() {
                budget.check()?;
            }
            let decision = self.decide_for(message, &audience, None);
            for position in members.absent {
                absent[position] = decision.verdict;
            }
            if members.is_present {
                add_to_groups(&mut groups, decision, members.accepted);
            }
        }
        for group in &mut groups {
            group.recipients.sort_unstable();
        }
        groups.sort_by_key(|group| group.recipients.first().copied());
        Ok((groups, absent))
    }
}

/// The recipients that have one audience, by position.
#[derive(Default)]
struct Members {
    accepted: Vec<usize>,
    absent: Vec<usize>,
    /// The audience has a part in this transaction, even if its recipients are unknown.
    is_present: bool,
}

/// Recipients share a group, and so a line in the log, unless verdict or match tell them apart.
fn add_to_groups(groups: &mut Vec<Group>, decision: Decision, recipients: Vec<usize>) {
    let is_alike = |group: &&mut Group| {
        let other = &group.decision;
        (other.verdict, &other.matched, &other.dry_run)
            == (decision.verdict, &decision.matched, &decision.dry_run)
            && (other.verdict == Verdict::Accept || other.reason == decision.reason)
    };
    match groups.iter_mut().find(is_alike) {
        Some(group) => {
            group.recipients.extend(recipients);
            group.decision.filter = group.decision.filter.max(decision.filter);
            if group.decision.reason != decision.reason {
                group.decision.reason = None;
            }
        }
        None => groups.push(Group { decision, recipients }),
    }
}
