//! Message and lists in, verdict out. Every interface comes through here.

mod message;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use futures_util::future::join_all;

pub use message::{Message, Recipient, Subject};

use crate::address::Address;
use crate::blocklist::{Blocklist, CurrentVersion, Finding};
use crate::config::{List, Matching};
use crate::limits;
use crate::rule::Action;
use crate::verdict::{Decision, Match, Origin, Reason, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// The envelope sender, for the recipient added last.
    Recipient,
    /// Envelope and headers, for all recipients.
    Message,
}

/// The settings and the lists. Each verdict comes from one version of each list.
pub struct Judge {
    matching: Arc<Matching>,
    lists: Vec<(Arc<List>, Arc<CurrentVersion>)>,
}

impl Judge {
    pub fn new(matching: Arc<Matching>, lists: Vec<(Arc<List>, Arc<CurrentVersion>)>) -> Self {
        Self { matching, lists }
    }

    pub fn snapshot(&self) -> Snapshot {
        let lists = self.lists.iter().map(|(list, current)| (list.clone(), current.get()));
        Snapshot { matching: self.matching.clone(), lists: lists.collect() }
    }

    pub async fn decide(&self, question: Question, message: &mut Message) -> Decision {
        self.snapshot().decide(question, message).await
    }

    /// The verdict on an envelope sender, for a recipient who has no lists of their own.
    pub fn decide_sender(&self, sender: &str) -> Decision {
        let mut message = Message::from_sender(sender, Address::from_envelope);
        pollster::block_on(self.decide(Question::Message, &mut message))
    }
}

/// One version of each list.
pub struct Snapshot {
    pub matching: Arc<Matching>,
    pub lists: Vec<(Arc<List>, Arc<Blocklist>)>,
}

/// For each list, whether it applies. Nothing stands for an exempt recipient.
type Audience = Option<Vec<bool>>;

impl Snapshot {
    pub async fn decide(&self, question: Question, message: &mut Message) -> Decision {
        if question == Question::Message {
            message.read_headers(|header| self.lists.iter().any(|(list, _)| list.checks(header)));
        }
        if message.recipients().len() > limits::RECIPIENTS {
            let verdict =
                if question == Question::Recipient { Verdict::Defer } else { Verdict::Reject };
            return Decision::because(verdict, Reason::OverLimit("too many recipients"));
        }
        if let Some(exemption) = self.exemption(message) {
            return Decision::because(Verdict::Accept, exemption);
        }
        let recipients = match (message.recipients(), question) {
            ([.., last], Question::Recipient) => std::slice::from_ref(last),
            (all, _) => all,
        };
        if let [] | [_] = recipients {
            let audience = self.audience(recipients.first().map(|only| &only.address));
            self.look_up(message, |list| applies(&audience, list)).await;
            return self.for_audience(message, &audience);
        }
        // Recipients are many, and the different sets of lists that apply to them few.
        let mut audiences = HashMap::<Audience, Vec<usize>>::new();
        for (position, recipient) in recipients.iter().enumerate() {
            audiences.entry(self.audience(Some(&recipient.address))).or_default().push(position);
        }
        self.look_up(message, |list| audiences.keys().any(|audience| applies(audience, list)))
            .await;
        let each = audiences
            .into_iter()
            .map(|(audience, members)| (self.for_audience(message, &audience), members));
        for_all(each.collect())
    }

    fn exemption(&self, message: &Message) -> Option<Reason> {
        if message.authenticated && self.matching.exempt_authenticated {
            return Some(Reason::Authenticated);
        }
        let holds_client = |network: &ipnet::IpNet| {
            message
                .client
                .parse()
                .is_ok_and(|client: IpAddr| network.contains(&client.to_canonical()))
        };
        self.matching.exempt_clients.iter().any(holds_client).then_some(Reason::ExemptClient)
    }

    fn audience(&self, recipient: Option<&Address>) -> Audience {
        let is_exempt =
            recipient.is_some_and(|recipient| self.matching.exempt_recipients.matches(recipient));
        (!is_exempt)
            .then(|| self.lists.iter().map(|(list, _)| list.applies_to(recipient)).collect())
    }

    /// Brings the subjects' findings up to date. All stores are asked at once, so a message
    /// waits for one round trip, or one time-out, however many hits it has.
    async fn look_up(&self, message: &mut Message, wanted: impl Fn(usize) -> bool) {
        let (mut hits, mut scratch) = (Vec::new(), String::with_capacity(64));
        for (index, (list, blocklist)) in
            self.lists.iter().enumerate().filter(|&(index, _)| wanted(index))
        {
            for (position, subject) in message.subjects.iter_mut().enumerate() {
                subject.findings.resize(self.lists.len(), None);
                let is_current = subject.findings[index]
                    .as_ref()
                    .is_some_and(|known| known.0 == blocklist.serial);
                if is_current || !subject.origins().any(|origin| list.checks(origin)) {
                    continue;
                }
                let screened =
                    blocklist.screen(&subject.address, &self.matching.protected, &mut scratch);
                if screened.needs_store() {
                    hits.push((position, index, screened));
                } else {
                    subject.findings[index] =
                        Some((blocklist.serial, blocklist.unlisted(&subject.address, &screened)));
                }
            }
        }
        if hits.is_empty() {
            return;
        }
        let confirmations = hits.iter().map(|(position, index, screened)| {
            self.lists[*index].1.confirm(&message.subjects[*position].address, screened)
        });
        for ((position, index, _), finding) in hits.iter().zip(join_all(confirmations).await) {
            message.subjects[*position].findings[*index] =
                Some((self.lists[*index].1.serial, finding));
        }
    }

    /// The most severe of the addresses' verdicts. An allow for one never excuses another.
    fn for_audience(&self, message: &Message, audience: &Audience) -> Decision {
        let Some(applies) = audience else {
            return Decision::because(Verdict::Accept, Reason::ExemptRecipient);
        };
        let asked = |origin| {
            let lists = self.lists.iter().enumerate();
            lists.filter(move |&(index, (list, _))| applies[index] && list.checks(origin))
        };
        let mut decision = Decision::default();
        for subject in &message.subjects {
            for origin in subject.origins() {
                for (index, (list, blocklist)) in asked(origin) {
                    let Some((_, finding)) = &subject.findings[index] else { continue };
                    if weigh(&mut decision, finding, origin, list, blocklist) {
                        break;
                    }
                }
            }
        }
        for origin in Origin::ALL {
            if let Some(limit) = message.over_limit[origin as usize]
                && asked(origin).any(|(_, (list, _))| !list.dry_run)
            {
                return Decision::because(Verdict::Reject, Reason::OverLimit(limit));
            }
        }
        let decides = |matched: &Match| matched.rule.action.blocks();
        if decision.verdict == Verdict::Accept
            && decision.dry_run.as_ref().is_some_and(|dry| {
                decision.matched.is_none() || decides(dry) || dry.rule.action == Action::Warn
            })
        {
            decision.matched = decision.dry_run.take();
        }
        decision
    }

    /// For each envelope sender, true if it is sure to be accepted with a filter miss.
    pub fn surely_unlisted(&self, senders: &[Address]) -> Vec<bool> {
        let mut clean: Vec<_> =
            senders.iter().map(|sender| sender.originals().next().is_none()).collect();
        for (_, blocklist) in &self.lists {
            blocklist.screen_all(senders, &mut clean);
        }
        clean
    }
}

fn applies(audience: &Audience, list: usize) -> bool {
    audience.as_ref().is_some_and(|applies| applies[list])
}

/// Folds one list's finding into the decision. Returns true if later lists are not to be asked.
fn weigh(
    decision: &mut Decision,
    finding: &Finding,
    origin: Origin,
    list: &List,
    blocklist: &Blocklist,
) -> bool {
    decision.filter = decision.filter.max(finding.filter);
    let rule = match &finding.rule {
        Ok(Some(rule)) => rule,
        Err(error) if !list.dry_run => {
            if decision.verdict < Verdict::Defer {
                let (list, cause) = (list.name.clone(), error.0.clone());
                (decision.verdict, decision.matched) = (Verdict::Defer, None);
                decision.reason = Some(Reason::StoreFailed { list, cause });
            }
            return true;
        }
        _ => return false,
    };
    let found = Match {
        origin,
        list: list.name.clone(),
        version: blocklist.summary.version.as_str().into(),
        dry_run: list.dry_run || rule.action == Action::Warn,
        rule: (**rule).clone(),
    };
    let outranks =
        |held: &Option<Match>| held.as_ref().is_none_or(|held| rank(&found) > rank(held));
    let verdict = Verdict::from(rule.action);
    if found.dry_run {
        if outranks(&decision.dry_run) {
            decision.dry_run = Some(found);
        }
        return false;
    }
    if verdict > decision.verdict
        || (decision.verdict == Verdict::Accept && outranks(&decision.matched))
    {
        (decision.verdict, decision.matched, decision.reason) = (verdict, Some(found), None);
    }
    rule.action != Action::Dunno
}

/// How much a match is worth reporting.
fn rank(matched: &Match) -> (Verdict, bool, bool) {
    let action = matched.rule.action;
    (action.into(), action == Action::Warn, action == Action::Allow)
}

/// SMTP has one answer for all recipients. Each decision comes with its recipients' positions.
fn for_all(mut each: Vec<(Decision, Vec<usize>)>) -> Decision {
    each.sort_by_key(|(decision, members)| {
        (Reverse(decision.verdict), decision.matched.is_none(), members[0])
    });
    let filter = each.iter().map(|(decision, _)| decision.filter).max().unwrap_or_default();
    let has = |verdict| each.iter().any(|(decision, _)| decision.verdict == verdict);
    let mildest = each[each.len() - 1].0.verdict;
    let is_unjudged =
        |d: &Decision| matches!(d.reason, Some(Reason::StoreFailed { .. } | Reason::OverLimit(_)));
    let is_shared =
        each[0].0.verdict == mildest || (mildest > Verdict::Accept && !has(Verdict::Discard));
    let shared = each.iter().position(|(decision, _)| is_shared && decision.verdict == mildest);
    // Mail that could not be judged is not delivered to anyone.
    if let Some(index) = each.iter().position(|(decision, _)| is_unjudged(decision)).or(shared) {
        return Decision { filter, ..each.swap_remove(index).0 };
    }
    let (dropped, kept): (Vec<_>, Vec<_>) =
        each.into_iter().partition(|(d, _)| d.verdict == Verdict::Discard);
    let mut discarded: Vec<_> = dropped.iter().flat_map(|(_, members)| members).copied().collect();
    discarded.sort_unstable();
    let tagged = kept.into_iter().find(|(decision, _)| decision.verdict > Verdict::Accept);
    let verdict = if tagged.is_some() { Verdict::Tag } else { Verdict::Discard };
    Decision {
        verdict,
        filter,
        discarded,
        reason: Some(Reason::MixedRecipients),
        ..tagged.or(dropped.into_iter().next()).unwrap_or_default().0
    }
}
