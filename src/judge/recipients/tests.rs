//! Every mix of three recipients' verdicts, against an MTA that does only what it says it can.

use super::*;
use crate::address::Syntax;
use crate::judge::answer::{Answer, Group};
use crate::verdict::{Decision, Reason, Verdict};

const MILTER: Abilities = Abilities {
    refuse_recipient: true,
    act_at_recipient: false,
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

/// One transaction for those who have no result yet.
fn attempt(
    all: &[Verdicts],
    results: &mut [Option<Verdict>],
    abilities: Abilities,
    retries: &Retries,
) {
    let mut message = Message::from_sender("eve@bad.test", Syntax::Smtp);
    let mut accepted = Vec::new();
    let mut absent = Vec::new();
    for (number, &(by_envelope, by_message)) in all.iter().enumerate() {
        // A deferred recipient comes back at each attempt.
        if results[number].is_some_and(|result| result != Verdict::Defer) {
            continue;
        }
        message
            .add_recipient(Recipient::new(format!("r{number}@our.test").as_bytes(), Syntax::Smtp));
        let answer = Recipients { message: &mut message, abilities, retries }
            .admit(group(by_envelope, accepted.len()));
        if !answer.verdict.refuses() {
            accepted.push(number);
            continue;
        }
        message.drop_last_recipient();
        if is_settled(&answer) {
            results[number] = Some(answer.verdict);
        } else {
            absent.push(by_message);
        }
    }
    if accepted.is_empty() {
        return;
    }
    let groups =
        accepted.iter().enumerate().map(|(position, &number)| group(all[number].1, position));
    let answer = Recipients { message: &mut message, abilities, retries }
        .conclude(groups.collect(), &absent);
    assert!(answer.removed.is_empty() || abilities.discard == Discarding::ByRemoval);
    if is_settled(&answer) {
        for (position, number) in accepted.into_iter().enumerate() {
            let is_removed = answer.removed.contains(&position);
            results[number] = Some(if is_removed { Verdict::Discard } else { answer.verdict });
        }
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
            let mut results = [None; 3];
            for _ in 0..attempts {
                attempt(&all, &mut results, abilities, &retries);
            }
            assert_eq!(results, all.map(|verdicts| Some(verdicts.1)), "{all:?} with {abilities:?}");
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
        let mut results = [None; 2];
        attempt(
            &verdicts.map(|whole| (Accept, whole)),
            &mut results,
            abilities,
            &Retries::default(),
        );
        assert_eq!(results, expected.map(Some), "{verdicts:?}");
    }
}
