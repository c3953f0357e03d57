//! The verdicts of all of a message's recipients, at the cost of one for each set of lists and
//! scopes.

use std::collections::BTreeMap;

use super::audience::{Audience, RecipientScope, scopes_among};
use super::look_up::ForWhom;
use super::{Group, Judge, Message};
use crate::address::Recipient;
use crate::blocklist::Depth;
use crate::budget::{Budget, Exhausted};
use crate::verdict::{Decision, SignatureNeed, Verdict};

/// Addresses of this size are dealt with in well under a millisecond.
const SMALL_ADDRESS_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Verdicts {
    pub groups: Vec<Group>,
    /// One for each of the message's absent recipients.
    pub absent: Vec<Verdict>,
    /// The greatest among all recipients.
    pub signature_need: SignatureNeed,
}

/// Recipients who get one verdict, by position.
#[derive(Default)]
struct Members {
    accepted: Vec<usize>,
    absent: Vec<usize>,
}

impl Judge {
    pub(super) async fn decide_all(
        &self,
        message: &mut Message,
        budget: &Budget,
    ) -> Result<Verdicts, Exhausted> {
        if message.address_bytes() > SMALL_ADDRESS_BYTES {
            budget.before_long_step()?;
        }
        let audiences = self.audiences(message);
        let lists = self.lists_of(audiences.iter().map(|(audience, _)| audience));
        self.look_up(message, lists, ForWhom::AllRecipients, Depth::Verdict, budget).await?;

        let absent = vec![Verdict::Accept; message.absent().len()];
        let mut verdicts = Verdicts { absent, ..Verdicts::default() };
        for (audience, members) in audiences {
            if message.look_ups.scopes.is_empty() || members.are_unknown() {
                verdicts.add(self.decide_for(message, &audience, &[], None), members, budget)?;
                continue;
            }
            for (scopes, members) in members.by_scopes(message) {
                verdicts.add(
                    self.decide_for(message, &audience, &scopes, None),
                    members,
                    budget,
                )?;
            }
        }
        for group in &mut verdicts.groups {
            group.recipients.sort_unstable();
        }
        verdicts.groups.sort_by_key(|group| group.recipients.first().copied());
        Ok(verdicts)
    }

    /// Recipients are many, and the different sets of lists that apply to them few.
    fn audiences(&self, message: &Message) -> Vec<(Audience, Members)> {
        let audience = |recipient: &Recipient| self.audience(message, Some(recipient));
        if let ([only], []) = (message.recipients(), message.absent()) {
            let audience = match &message.last_audience {
                Some((judge, known)) if *judge == self.serial => known.clone(),
                _ => audience(only),
            };
            return vec![(audience, Members { accepted: vec![0], absent: Vec::new() })];
        }
        let mut audiences = BTreeMap::<Audience, Members>::new();
        for (position, recipient) in message.recipients().iter().enumerate() {
            audiences.entry(audience(recipient)).or_default().accepted.push(position);
        }
        for (position, absent) in message.absent().iter().enumerate() {
            audiences.entry(audience(&absent.recipient)).or_default().absent.push(position);
        }
        let unknown =
            message.recipients().is_empty().then(|| (Audience::GENERAL, Members::default()));
        audiences.into_iter().chain(unknown).collect()
    }
}

impl Members {
    /// True for those of a message whose recipients the MTA has not named.
    fn are_unknown(&self) -> bool {
        self.accepted.is_empty() && self.absent.is_empty()
    }

    fn by_scopes(self, message: &Message) -> BTreeMap<Vec<RecipientScope>, Self> {
        let scopes = |recipient| scopes_among(recipient, &message.look_ups.scopes);
        let mut split = BTreeMap::<_, Self>::new();
        for position in self.accepted {
            split
                .entry(scopes(&message.recipients()[position]))
                .or_default()
                .accepted
                .push(position);
        }
        for position in self.absent {
            let recipient = &message.absent()[position].recipient;
            split.entry(scopes(recipient)).or_default().absent.push(position);
        }
        split
    }
}

impl Verdicts {
    fn add(
        &mut self,
        decision: Decision,
        members: Members,
        budget: &Budget,
    ) -> Result<(), Exhausted> {
        if !self.groups.is_empty() || !members.absent.is_empty() {
            budget.check()?;
        }
        self.signature_need = self.signature_need.max(decision.signature_need);
        for &position in &members.absent {
            self.absent[position] = decision.verdict;
        }
        if !members.accepted.is_empty() || members.are_unknown() {
            self.add_to_groups(decision, members.accepted);
        }
        Ok(())
    }

    /// Recipients share a group, and so a line in the log, unless verdict or match tell them apart.
    fn add_to_groups(&mut self, decision: Decision, recipients: Vec<usize>) {
        let is_alike = |group: &&mut Group| {
            let other = &group.decision;
            (other.verdict, &other.matched, &other.other_matches)
                == (decision.verdict, &decision.matched, &decision.other_matches)
                && (other.verdict == Verdict::Accept || other.reason == decision.reason)
        };
        match self.groups.iter_mut().find(is_alike) {
            Some(group) => {
                group.recipients.extend(recipients);
                group.decision.filter = group.decision.filter.max(decision.filter);
                if group.decision.reason != decision.reason {
                    group.decision.reason = None;
                }
            }
            None => self.groups.push(Group { decision, recipients }),
        }
    }
}
