//! Every mix of three recipients' verdicts, against an MTA that does only what it says it can.

use super::*;
use crate::address::Syntax;
use crate::judge::answer::{Answer, Group};
use crate::verdict::{Decision, Reason, Verdict};

const MILTER: Abilities = Abilities {
    refuse_recipient: true,
    act_at_recipient: false,
    accept_early: true,
    discard: Discarding::ByRemoval,
    hold: true,
    tag: true,
    remove_tags: true,
};

/// A recipient's verdict by the envelope, and by the whole message.
type Verdicts = (Verdict, Verdict);

fn group(verdict: Verdict, position: usize) -> Group {
    Group { decision: Decision { verdict, ..Decision::default() }, recipients: vec![position] }
}

fn is_settled(answer: &Answer) -> bool {
    let mut reasons = answer.groups.iter().map(|group| &group.decision.reason);
    !reasons.any(|reason| matches!(reason, Some(Reason::SendSeparately | Reason::RecipientsDiffer)))
}

/// A message in a sender's queue. All have one envelope sender and size.
struct Queued {
    author: String,
    /// Each recipient's name and verdicts. Exim takes `postmaster` without asking.
    recipients: Vec<(&'static str, Verdicts)>,
    results: Vec<Option<Verdict>>,
}

impl Queued {
    fn new(author: &str, recipients: Vec<(&'static str, Verdicts)>) -> Self {
        Self { author: author.into(), results: vec![None; recipients.len()], recipients }
    }

    fn to_three(verdicts: &[Verdicts]) -> Self {
        Self::new("eve", ["amy", "bob", "carl"].into_iter().zip(verdicts.iter().copied()).collect())
    }

    /// One transaction for those who have no result yet, or were deferred.
    fn attempt(&mut self, abilities: Abilities, retries: &Retries) {
        let mut message = Message::from_sender("eve@bad.test", Syntax::Smtp);
        let mut accepted = Vec::new();
        let mut absent = Vec::new();
        for (number, &(name, (by_envelope, by_message))) in self.recipients.iter().enumerate() {
            if self.results[number].is_some_and(|result| result != Verdict::Defer) {
                continue;
            }
            let mut recipient = Recipient::new(format!("{name}@our.test").as_bytes(), Syntax::Smtp);
            recipient.was_asked = name != "postmaster";
            message.add_recipient(recipient);
            let mut answer = Answer::default();
            if name != "postmaster" {
                answer = Recipients { message: &mut message, abilities, retries }
                    .admit(group(by_envelope, accepted.len()));
            }
            if !answer.verdict.refuses() {
                accepted.push(number);
                continue;
            }
            message.drop_last_recipient();
            if is_settled(&answer) {
                self.results[number] = Some(answer.verdict);
            } else {
                absent.push(by_message);
            }
        }
        if accepted.is_empty() {
            return;
        }
        message.from.clone_from(&self.author);
        let verdicts = accepted.iter().map(|&number| self.recipients[number].1.1);
        let groups = verdicts.enumerate().map(|(position, verdict)| group(verdict, position));
        let answer = Recipients { message: &mut message, abilities, retries }
            .conclude(groups.collect(), &absent);
        assert!(answer.removed.is_empty() || abilities.discard == Discarding::ByRemoval);
        if is_settled(&answer) {
            for (position, number) in accepted.into_iter().enumerate() {
                let is_removed = answer.removed.contains(&position);
                self.results[number] =
                    Some(if is_removed { Verdict::Discard } else { answer.verdict });
            }
        }
    }

    /// A recipient who is to be deferred needs no result.
    fn is_done(&self) -> bool {
        self.recipients.iter().zip(&self.results).all(|(&(_, (_, own)), result)| {
            assert!(result.is_none_or(|result| result == own), "{:?}", self.recipients);
            result.is_some() || own == Verdict::Defer
        })
    }
}

fn distinct(verdicts: impl Iterator<Item = Verdict>) -> usize {
    verdicts.collect::<std::collections::BTreeSet<_>>().len()
}

#[test]
fn each_recipient_gets_its_own_verdict_within_one_attempt_more_than_there_are_groups() {
    // A refusal by the envelope is final, and a header can only make a verdict more severe.
    let possible = Verdict::ALL.into_iter().flat_map(|envelope| {
        let is_possible =
            move |&whole: &Verdict| whole == envelope || (whole > envelope && !envelope.refuses());
        Verdict::ALL.into_iter().filter(is_possible).map(move |whole| (envelope, whole))
    });
    let possible: Vec<Verdicts> = possible.collect();
    let count = possible.len();
    for abilities in [MILTER, Abilities { discard: Discarding::WholeMessage, ..MILTER }] {
        for mix in 0..count.pow(3) {
            let all =
                [mix % count, mix / count % count, mix / count / count].map(|at| possible[at]);
            let groups = distinct(all.iter().map(|verdicts| verdicts.1));
            let at_rcpt =
                distinct(all.iter().map(|verdicts| verdicts.0).filter(|it| !it.refuses()));
            let attempts = if groups == 1 && at_rcpt <= 1 { 1 } else { groups + 1 };

            let retries = Retries::default();
            let mut queued = Queued::to_three(&all);
            for _ in 0..attempts {
                queued.attempt(abilities, &retries);
            }
            let expected = all.map(|verdicts| Some(verdicts.1));
            assert_eq!(queued.results, expected, "{all:?} with {abilities:?}");
        }
    }
}

#[test]
fn recipients_who_cannot_be_separated_lose_no_mail() {
    use Verdict::*;
    let abilities = Abilities { refuse_recipient: false, ..MILTER };
    for (verdicts, expected) in [
        ([Accept, Reject], [Tag, Tag]),
        ([Hold, Accept], [Tag, Tag]),
        ([Discard, Accept], [Discard, Accept]),
        ([Hold, Reject], [Hold, Hold]),
        ([Reject, Defer], [Defer, Defer]),
        ([Discard, Reject], [Reject, Reject]),
    ] {
        let mut queued = Queued::to_three(&verdicts.map(|whole| (Accept, whole)));
        queued.attempt(abilities, &Retries::default());
        assert_eq!(queued.results, expected.map(Some), "{verdicts:?}");
    }
}

/// The worst case: nothing in the envelope tells the messages apart, some are deferred for ever,
/// and the sender always tries them in one order.
#[test]
fn messages_with_one_envelope_do_not_keep_each_other_waiting() {
    use Verdict::*;
    let mut slowest = 0;
    for seed in 0..1500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut random_message = |_| {
            let mut names = ["amy", "bob", "carl", "postmaster"];
            rng.shuffle(&mut names);
            let recipients = names[..rng.usize(1..=4)].iter().map(|&name| {
                let own = rng.choice([Accept, Tag, Discard, Defer, Defer, Reject]).unwrap();
                (name, (Accept, if name == "postmaster" { Accept } else { own }))
            });
            let recipients = recipients.collect();
            Queued::new(rng.choice(["eve", "ida", "joe"]).unwrap(), recipients)
        };
        let mut queue: Vec<_> = (0..2 + seed % 12).map(&mut random_message).collect();
        let discard = if seed % 2 == 0 { Discarding::ByRemoval } else { Discarding::WholeMessage };
        let retries = Retries::default();
        let mut rounds = 0;
        while !queue.iter().all(Queued::is_done) {
            rounds += 1;
            assert!(rounds < 200, "seed {seed}");
            for queued in &mut queue {
                queued.attempt(Abilities { discard, ..MILTER }, &retries);
            }
        }
        slowest = slowest.max(rounds);
    }
    assert!(slowest > 3, "the messages never got in each other's way");
}
