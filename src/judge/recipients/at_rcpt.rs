//! Whether a recipient may join the transaction.

use super::Recipients;
use crate::judge::answer::{Answer, Discarding, Group};
use crate::judge::message::Absence;
use crate::judge::retries::{Note, Notes, Turn};
use crate::verdict::{Decision, Reason, SignatureNeed, Verdict};

impl Recipients<'_> {
    /// The answer to the recipient added last, whose envelope verdict the group has.
    pub fn admit(mut self, mut group: Group) -> Answer {
        let verdict = group.decision.verdict;
        let is_undecided = group.decision.signature_need == SignatureNeed::ForVerdict;
        if verdict.refuses() && !is_undecided {
            return Answer::for_group(group);
        }
        let is_first = self.message.transaction.verdict.is_none();
        if !self.join_transaction(&group.decision) {
            group.decision.overrule(Verdict::Defer, Reason::SendSeparately);
            return Answer::for_group(group);
        }
        if is_undecided {
            return Answer::default();
        }
        if verdict == Verdict::Discard && self.abilities.discard == Discarding::AtRecipient {
            self.message.note_absence(Absence::Dropped);
            return Answer::for_group(group);
        }
        if !self.abilities.act_at_recipient {
            return Answer::default();
        }
        if verdict == Verdict::Discard && self.abilities.discard != Discarding::Blindly {
            group.decision.overrule(Verdict::Accept, Reason::WaitsForData);
        }
        let mut answer = Answer::for_group(group);
        // One tag serves them all.
        if verdict == Verdict::Tag && !is_first {
            answer.verdict = Verdict::Accept;
        }
        answer
    }

    /// Returns false if the last recipient is postponed instead.
    fn join_transaction(&mut self, decision: &Decision) -> bool {
        let Some(recipient) = self.message.recipients().last() else { return true };
        let notes = (!self.retries.is_empty()).then(|| self.retries.about(self.message));
        let note = notes.as_ref().map(|notes| notes.get(recipient)).unwrap_or_default();
        // One that is removed troubles nobody, and one that awaits a signature may yet agree.
        let fits_any_verdict = decision.signature_need == SignatureNeed::ForVerdict
            || (decision.verdict == Verdict::Discard && self.can_remove(recipient));

        let coin = &mut self.message.transaction.coin;
        let sits_out = note.sits_out(|| *coin.get_or_insert_with(|| self.retries.new_coin()));
        if sits_out || !self.fits(decision, note, fits_any_verdict) {
            let notes = notes.unwrap_or_else(|| self.retries.about(self.message));
            self.postpone(&notes, note);
            return false;
        }
        if let Some((notes, recipient)) = notes.zip(self.message.recipients().last())
            && note.turn != Turn::Any
        {
            notes.set_turn(recipient, Turn::Any);
        }
        let transaction = &mut self.message.transaction;
        transaction.batch = transaction.batch.or(note.batch);
        if transaction.verdict.is_none() && !fits_any_verdict {
            transaction.verdict = Some((decision.verdict, decision.list().cloned()));
        }
        true
    }

    fn fits(&self, decision: &Decision, note: Note, fits_any_verdict: bool) -> bool {
        let transaction = &self.message.transaction;
        let acts_now = self.abilities.act_at_recipient;
        match (transaction.batch, note.batch) {
            (Some(theirs), Some(own)) if theirs != own => return false,
            // The whole message has shown that they agree, whatever the envelope says.
            (Some(_), Some(_)) if !acts_now => return true,
            _ => {}
        }
        let Some((verdict, list)) = &transaction.verdict else { return true };
        let bears_other_tag =
            acts_now && *verdict == Verdict::Tag && list.as_ref() != decision.list();
        fits_any_verdict || (*verdict == decision.verdict && !bears_other_tag)
    }

    fn postpone(&mut self, notes: &Notes<'_>, note: Note) {
        let Some((last, earlier)) = self.message.recipients().split_last() else { return };
        notes.set_turn(last, Turn::Waiting);
        // Without a queue id, the MTA itself may have deferred those whom we accepted. If it
        // does so at each attempt, this recipient must not wait behind them for ever.
        let is_starved = note.turn == Turn::Waiting && self.message.queue_id.is_empty();
        if is_starved && !self.message.transaction.is_blocking_others {
            let absent = self.message.absent().iter().map(|absent| &absent.recipient);
            for recipient in earlier.iter().chain(absent) {
                notes.set_turn(recipient, Turn::Last);
            }
            self.message.transaction.is_blocking_others = true;
        }
        self.message.note_absence(Absence::Postponed);
    }
}
