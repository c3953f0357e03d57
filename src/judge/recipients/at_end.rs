//! One answer for the whole message, and what to note for the recipients who will come back.

use std::collections::BTreeSet;

use super::Recipients;
use crate::address::Recipient;
use crate::judge::answer::{Answer, Group};
use crate::judge::message::{Absence, Absent, MissingRecipients};
use crate::judge::retries::{Notes, Turn};
use crate::verdict::{Decision, Reason, Verdict};

impl Recipients<'_> {
    /// The answer to the whole message. `absent` has the verdicts of the message's absent recipients.
    pub fn conclude(self, mut groups: Vec<Group>, absent: &[Verdict]) -> Answer {
        for group in &mut groups {
            if let Some(action) = self.not_offered(group.decision.verdict) {
                group.decision.overrule(Verdict::Defer, Reason::NotOffered(action));
            }
        }
        let verdict = match self.common_verdict(&groups, absent) {
            Some(verdict) => {
                self.note_progress(&groups, verdict, absent);
                verdict
            }
            None if self.separate_next_time(&groups, absent) => {
                return defer_all(groups, Reason::RecipientsDiffer);
            }
            None => self.compromise(&mut groups),
        };
        if self.was_told(verdict) {
            return Answer::default();
        }
        Answer { removes_tags: self.abilities.remove_tags, ..Answer::carrying_out(verdict, groups) }
    }

    /// True if [`Self::conclude`] is sure to change nothing in a message that goes on.
    pub fn can_conclude_early(&self, groups: &[Group]) -> bool {
        let needs_no_change = self.abilities.accept_early && self.message.forged_tags() == 0;
        let all_are =
            |wanted: fn(Verdict) -> bool| groups.iter().all(|it| wanted(it.decision.verdict));
        let stops_for_all = all_are(|verdict| verdict >= Verdict::Discard);
        stops_for_all || (needs_no_change && all_are(|verdict| verdict == Verdict::Accept))
    }

    /// True if the MTA has been told this verdict already, recipient by recipient.
    fn was_told(&self, verdict: Verdict) -> bool {
        let Some((given, _)) = &self.message.transaction.verdict else { return false };
        self.abilities.act_at_recipient
            && match verdict {
                Verdict::Accept => true,
                Verdict::Tag | Verdict::Hold => verdict == *given,
                _ => false,
            }
    }

    /// The answer where the MTA has more recipients than the message holds, unless it can be
    /// concluded as usual. `may_have_acted` says that somebody's list acts on this sender.
    pub fn conclude_unsure(&self, groups: &[Group], may_have_acted: bool) -> Option<Answer> {
        let notes = self.retries.about(self.message);
        let defer = || Some(defer_all(groups.to_vec(), Reason::UnknownRecipients));
        let is_forgotten = self.message.missing_recipients == MissingRecipients::Forgotten;
        if is_forgotten && may_have_acted && !notes.was_seen_before() {
            return defer();
        }
        // So the MTA's own rules have let the others pass, and they are to get the mail.
        let known = self.message.recipients();
        if known.is_empty() {
            return Some(Answer::default());
        }
        if groups.iter().all(|group| group.decision.verdict == Verdict::Accept) {
            return None;
        }
        for recipient in known {
            notes.set_turn(recipient, Turn::Last);
        }
        defer()
    }

    fn not_offered(&self, verdict: Verdict) -> Option<&'static str> {
        let abilities = &self.abilities;
        let keeps_forged_tag = self.message.forged_tags() > 0 && !abilities.remove_tags;
        match verdict {
            Verdict::Hold if !abilities.hold => Some("hold mail"),
            Verdict::Tag if !abilities.tag => Some("add a header"),
            Verdict::Accept | Verdict::Tag | Verdict::Hold if keeps_forged_tag => {
                Some("remove a header")
            }
            _ => None,
        }
    }

    fn members<'s>(&'s self, group: &'s Group) -> impl Iterator<Item = &'s Recipient> {
        group.recipients.iter().map(|&position| &self.message.recipients()[position])
    }

    /// Each recipient of the transaction with its verdict.
    fn verdicts<'s>(
        &'s self,
        groups: &'s [Group],
    ) -> impl Iterator<Item = (&'s Recipient, Verdict)> {
        groups.iter().flat_map(|group| self.members(group).map(|to| (to, group.decision.verdict)))
    }

    fn can_remove_discarded(&self, groups: &[Group]) -> bool {
        self.verdicts(groups)
            .all(|(to, verdict)| verdict != Verdict::Discard || self.can_remove(to))
    }

    /// The verdict that gives each recipient its own, once the discarded ones are removed.
    fn common_verdict(&self, groups: &[Group], absent: &[Verdict]) -> Option<Verdict> {
        let verdicts = groups.iter().map(|group| group.decision.verdict);
        let mut kept = verdicts.clone().filter(|&verdict| verdict != Verdict::Discard);
        let Some(first) = kept.next() else { return Some(Verdict::Discard) };
        if kept.any(|verdict| verdict != first) {
            return None;
        }
        // A refusal would reach the sender in the name of those who discard, too.
        let discards = verdicts.clone().any(|verdict| verdict == Verdict::Discard);
        let is_shared = if first.refuses() {
            !discards && self.absent(absent, Absence::Dropped).all(|(_, verdict)| verdict == first)
        } else {
            !discards || self.can_remove_discarded(groups)
        };
        is_shared.then_some(first)
    }

    /// Each recipient who is absent for this cause, with its verdict.
    fn absent<'s>(
        &'s self,
        verdicts: &'s [Verdict],
        wanted: Absence,
    ) -> impl Iterator<Item = (&'s Recipient, Verdict)> {
        let absent = self.message.absent().iter().zip(verdicts);
        absent.filter_map(move |(Absent { recipient, cause }, &verdict)| {
            (*cause == wanted).then_some((recipient, verdict))
        })
    }

    /// Brings the notes up to date after a transaction whose recipients agreed.
    fn note_progress(&self, groups: &[Group], verdict: Verdict, absent: &[Verdict]) {
        if absent.is_empty() && self.retries.is_empty() {
            return;
        }
        let notes = self.retries.about(self.message);
        let mut returning: Vec<_> = self.absent(absent, Absence::Postponed).collect();
        let all_are_deferred = returning.iter().all(|&(_, verdict)| verdict == Verdict::Defer);
        if verdict == Verdict::Defer {
            // This message may come back for days, and must not keep erasing another's notes.
            if returning.is_empty() {
                return;
            }
            returning.extend(self.verdicts(groups));
        } else {
            let done = self.verdicts(groups).chain(self.absent(absent, Absence::Dropped));
            done.for_each(|(recipient, _)| notes.forget(recipient));
            if all_are_deferred || returning.len() == 1 {
                returning.iter().for_each(|(recipient, _)| notes.forget(recipient));
            }
            if returning.len() < 2 {
                return;
            }
        }
        if all_are_deferred {
            notes.unite(returning.iter().map(|&(recipient, _)| recipient));
        } else {
            self.sort(&notes, &returning, None);
        }
    }

    /// Notes who differs. Returns false if that would not separate them.
    fn separate_next_time(&self, groups: &[Group], absent: &[Verdict]) -> bool {
        if !self.abilities.refuse_recipient {
            return false;
        }
        let notes = self.retries.about(self.message);
        // Those whom the MTA takes without asking can only go first, and only if they agree.
        let not_asked = || self.verdicts(groups).filter(|(to, _)| !to.was_asked);
        let never_asked: BTreeSet<_> = not_asked()
            .filter(|(to, _)| is_never_asked(&notes, to))
            .map(|(_, verdict)| verdict)
            .collect();
        if never_asked.len() > 1 || never_asked.contains(&Verdict::Defer) {
            self.message.recipients().iter().for_each(|recipient| notes.forget(recipient));
            return false;
        }
        let candidates = not_asked().map(|(_, verdict)| verdict);
        let least_severe = candidates.filter(|&verdict| verdict != Verdict::Defer).min();
        let first = never_asked.first().copied().or(least_severe);

        let mut returning: Vec<_> = self.verdicts(groups).collect();
        returning.extend(self.absent(absent, Absence::Postponed));
        returning.extend(self.absent(absent, Absence::Dropped));
        self.sort(&notes, &returning, first);
        true
    }

    /// Makes one batch for each verdict. With `first`, all others sit out the next attempt.
    fn sort(&self, notes: &Notes<'_>, returning: &[(&Recipient, Verdict)], first: Option<Verdict>) {
        let least_severe = returning.iter().map(|&(_, verdict)| verdict).min().unwrap_or_default();
        notes.sort(returning.iter().map(|&(recipient, verdict)| {
            let goes_last = match first {
                Some(first) => verdict != first,
                // They would lead each attempt, and be deferred at the end of each.
                None => verdict == Verdict::Defer,
            };
            let turn = if !recipient.was_asked && is_never_asked(notes, recipient) {
                Turn::NeverAsked
            } else if goes_last {
                Turn::Last
            } else {
                Turn::Any
            };
            let will_be_removed = verdict == Verdict::Discard && self.can_remove(recipient);
            let batch = if will_be_removed { least_severe } else { verdict };
            (recipient, batch as u8, turn)
        }));
    }

    /// Changes the groups to one verdict that loses nobody's mail, and returns it.
    fn compromise(&self, groups: &mut [Group]) -> Verdict {
        let verdicts = groups.iter().map(|group| group.decision.verdict);
        let least_severe = verdicts.min().unwrap_or_default();
        // Mail that could not be judged is not delivered to anyone.
        let unjudged = groups.iter().find_map(|group| match &group.decision.reason {
            Some(reason) if reason.is_failure() || matches!(reason, Reason::OverLimit(_)) => {
                Some((group.decision.verdict, reason.clone()))
            }
            _ => None,
        });
        let (verdict, reason) = match (unjudged, least_severe) {
            (Some(unjudged), _) => unjudged,
            (None, Verdict::Accept | Verdict::Tag) => (Verdict::Tag, Reason::Inseparable),
            (None, Verdict::Hold) => (Verdict::Hold, Reason::Inseparable),
            // Nobody wants it. Those who refuse it must not have it dropped in silence.
            (None, _) if groups.iter().any(|group| group.decision.verdict == Verdict::Defer) => {
                (Verdict::Defer, Reason::Inseparable)
            }
            (None, _) => (Verdict::Reject, Reason::Inseparable),
        };
        let (verdict, reason) = match self.not_offered(verdict) {
            Some(action) => (Verdict::Defer, Reason::NotOffered(action)),
            None => (verdict, reason),
        };
        let removes = !verdict.refuses() && self.can_remove_discarded(groups);
        for Group { decision, .. } in groups {
            let is_removed = removes && decision.verdict == Verdict::Discard;
            if decision.verdict != verdict && !is_removed {
                decision.overrule(verdict, reason.clone());
            }
        }
        verdict
    }
}

fn is_never_asked(notes: &Notes<'_>, recipient: &Recipient) -> bool {
    matches!(notes.get(recipient).turn, Turn::Last | Turn::NeverAsked)
}

fn defer_all(mut groups: Vec<Group>, reason: Reason) -> Answer {
    let reply = Decision::because(Verdict::Defer, reason.clone()).reply();
    for Group { decision, .. } in &mut groups {
        // A failure is the more useful reason, and is counted by it.
        if !decision.reason.as_ref().is_some_and(Reason::is_failure) {
            decision.overrule(Verdict::Defer, reason.clone());
        }
    }
    Answer { verdict: Verdict::Defer, reply, groups, ..Answer::default() }
}
