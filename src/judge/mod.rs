//! Message and lists in, verdict out. Every interface comes through here.
//!
//! `audience` finds a recipient's lists, `look_up` asks them, and `walk` reaches the verdict that
//! the recipient would get alone. `recipients` then fits the verdicts to what the MTA can do.
//! The only failure is an exhausted budget, after which the same question can be asked again.

mod answer;
mod audience;
mod groups;
mod look_up;
mod memo;
mod message;
mod recipients;
mod retries;
mod walk;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use pollster::block_on;

pub use answer::{Abilities, Answer, Discarding, Group, Question};
pub use message::{Message, MissingRecipients, Subject};
pub use retries::Retries;
pub use walk::{Standing, TraceStep};

use crate::address::{Address, Recipient, Syntax};
use crate::blocklist::{CurrentVersion, Depth};
use crate::budget::{Budget, Exhausted};
use crate::config::{ListSettings, Matching};
use crate::limits;
use crate::verdict::{Decision, Origin, Reason, Verdict};
use audience::{Audience, RecipientIndex};
use recipients::Recipients;

/// Headers of this size are read in well under a millisecond.
const SMALL_HEADER_BYTES: usize = 4 << 10;

/// The settings and the lists. Each verdict comes from one version of each list.
pub struct Judge {
    /// Differs between any two judges.
    serial: u64,
    matching: Arc<Matching>,
    lists: Vec<(Arc<ListSettings>, Arc<CurrentVersion>)>,
    /// The positions of the lists that are for everyone.
    general: Vec<usize>,
    by_recipient: RecipientIndex,
    /// Indexed by [`Origin`]: whether any list checks it.
    checked: [bool; 4],
}

impl Judge {
    pub fn new(
        matching: Arc<Matching>,
        lists: Vec<(Arc<ListSettings>, Arc<CurrentVersion>)>,
    ) -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(1);
        let settings = || lists.iter().map(|(list, _)| &**list);
        Self {
            serial: SERIALS.fetch_add(1, Ordering::Relaxed),
            general: (0..lists.len()).filter(|&list| lists[list].0.recipients.is_none()).collect(),
            by_recipient: RecipientIndex::new(settings()),
            checked: Origin::ALL.map(|origin| settings().any(|list| list.checks(origin))),
            matching,
            lists,
        }
    }

    /// What an MTA with these abilities is to do.
    pub async fn answer(
        &self,
        question: Question,
        message: &mut Message,
        abilities: Abilities,
        retries: &Retries,
        budget: &Budget,
    ) -> Result<Answer, Exhausted> {
        if message.recipients().len() > limits::RECIPIENTS {
            let verdict =
                if question == Question::Recipient { Verdict::Defer } else { Verdict::Reject };
            let reason = Reason::OverLimit("too many recipients");
            return Ok(Self::answer_unjudged(question, message, verdict, reason));
        }
        if question != Question::Recipient {
            self.read_headers(message, budget)?;
        }
        if let Some(exemption) = self.exemption(message) {
            // Where each recipient has had its line in the log, the message needs none.
            if abilities.act_at_recipient != (question == Question::Recipient) {
                return Ok(Answer::default());
            }
            return Ok(Self::answer_unjudged(question, message, Verdict::Accept, exemption));
        }
        match question {
            Question::Recipient => self.answer_recipient(message, abilities, retries, budget).await,
            Question::Message => self.answer_message(message, abilities, retries, budget).await,
            Question::Withheld => {
                let (mut groups, _) = self.decide_all(message, budget).await?;
                for group in &mut groups {
                    group.decision.overrule(Verdict::Accept, Reason::MessageWithheld);
                }
                Ok(Answer::carrying_out(Verdict::Accept, groups))
            }
        }
    }

    /// One verdict for all whom the question is about, without asking any list.
    pub fn answer_unjudged(
        question: Question,
        message: &Message,
        verdict: Verdict,
        reason: Reason,
    ) -> Answer {
        let count = message.recipients().len();
        let first = if question == Question::Recipient { count.saturating_sub(1) } else { 0 };
        let decision = Decision::because(verdict, reason);
        Answer::for_group(Group { decision, recipients: (first..count).collect() })
    }

    async fn answer_recipient(
        &self,
        message: &mut Message,
        abilities: Abilities,
        retries: &Retries,
        budget: &Budget,
    ) -> Result<Answer, Exhausted> {
        let audience = self.audience(message.recipients().last());
        self.look_up(message, self.lists_of([&audience]), Depth::Verdict, budget).await?;
        let mut decision = self.decide_for(message, &audience, None);
        self.refuse_if_discard_is_blind(&mut decision, abilities);
        let recipients = message.recipients().len().checked_sub(1).into_iter().collect();
        Ok(Recipients { message, abilities, retries }.admit(Group { decision, recipients }))
    }

    async fn answer_message(
        &self,
        message: &mut Message,
        abilities: Abilities,
        retries: &Retries,
        budget: &Budget,
    ) -> Result<Answer, Exhausted> {
        let (mut groups, absent) = self.decide_all(message, budget).await?;
        for group in &mut groups {
            self.refuse_if_discard_is_blind(&mut group.decision, abilities);
        }
        if message.missing_recipients != MissingRecipients::None {
            let may_have_acted = self.may_have_acted(message, budget).await?;
            let recipients = Recipients { message, abilities, retries };
            if let Some(answer) = recipients.conclude_unsure(&groups, may_have_acted) {
                return Ok(answer);
            }
        }
        Ok(Recipients { message, abilities, retries }.conclude(groups, &absent))
    }

    /// A blind discard is safe only where every recipient gets the same verdict.
    fn refuse_if_discard_is_blind(&self, decision: &mut Decision, abilities: Abilities) {
        if decision.verdict == Verdict::Discard
            && abilities.discard == Discarding::Blindly
            && !(self.by_recipient.is_empty() && self.matching.exempt_recipients.is_empty())
        {
            decision.overrule(Verdict::Reject, Reason::DiscardNotSafe);
        }
    }

    /// True if, for a recipient that we have forgotten, a discard may be due, or a hold or tag
    /// may have been given that the later recipients do not share.
    async fn may_have_acted(
        &self,
        message: &mut Message,
        budget: &Budget,
    ) -> Result<bool, Exhausted> {
        if message.missing_recipients != MissingRecipients::Forgotten {
            return Ok(false);
        }
        self.look_up(message, 0..self.lists.len(), Depth::Verdict, budget).await?;
        let has_later = !message.recipients().is_empty();
        let mut findings = message.subjects.iter().flat_map(|subject| &subject.findings);
        Ok(findings.any(|(list, finding)| {
            let verdict = match finding.rules.as_deref() {
                _ if self.lists[*list].0.dry_run => return false,
                Ok([first, ..]) => Verdict::from(first.action),
                Ok([]) => return false,
                Err(_) => return true,
            };
            verdict == Verdict::Discard
                || (has_later && matches!(verdict, Verdict::Hold | Verdict::Tag))
        }))
    }

    fn read_headers(&self, message: &mut Message, budget: &Budget) -> Result<(), Exhausted> {
        if message.header_bytes() > SMALL_HEADER_BYTES {
            budget.before_long_step()?;
        }
        message.read_headers(|origin| self.checked[origin as usize]);
        Ok(())
    }

    fn exemption(&self, message: &Message) -> Option<Reason> {
        if message.authenticated && self.matching.exempt_authenticated {
            Some(Reason::Authenticated)
        } else if message.is_local && self.matching.exempt_local {
            Some(Reason::LocalSubmission)
        } else if self.matching.exempt_clients.contains(&message.client) {
            Some(Reason::ExemptClient)
        } else {
            None
        }
    }

    fn audience(&self, recipient: Option<&Recipient>) -> Audience {
        recipient.map_or(Audience::GENERAL, |recipient| {
            self.by_recipient.audience(recipient, &self.matching.exempt_recipients)
        })
    }

    /// The positions of the lists that apply to any of the audiences, each once.
    fn lists_of<'a>(
        &self,
        audiences: impl IntoIterator<Item = &'a Audience>,
    ) -> impl Iterator<Item = usize> + Send {
        let mut general = &[][..];
        let mut own = Vec::<usize>::new();
        for audience in audiences {
            if let Audience::Judged { possible, .. } = audience {
                general = &self.general;
                own.extend(possible);
            }
        }
        own.sort_unstable();
        own.dedup();
        general.iter().copied().chain(own)
    }

    /// The verdict that a recipient gets alone, for a command. With a trace, every list is asked
    /// and each step is recorded.
    pub fn decide(
        &self,
        message: &mut Message,
        recipient: Option<&Recipient>,
        trace: Option<&mut Vec<TraceStep>>,
    ) -> Decision {
        let budget = Budget::full(Instant::now());
        let audience = self.audience(recipient);
        let looked_up = self.read_headers(message, &budget).and_then(|()| match trace {
            Some(_) => {
                block_on(self.look_up(message, 0..self.lists.len(), Depth::Explanation, &budget))
            }
            None => {
                let lists = self.lists_of([&audience]);
                block_on(self.look_up(message, lists, Depth::Verdict, &budget))
            }
        });
        match looked_up {
            Ok(()) => self.decide_for(message, &audience, trace),
            Err(Exhausted) => Decision::because(Verdict::Defer, Reason::TooCostly),
        }
    }

    /// The verdict on an envelope sender, for a recipient who has no lists of their own.
    pub fn decide_sender(&self, sender: &str) -> Decision {
        self.decide(&mut Message::from_sender(sender, Syntax::Smtp), None, None)
    }

    /// For each envelope sender, true if it is sure to be accepted with a filter miss.
    pub fn surely_unlisted(&self, senders: &[Address], recipient: Option<&Recipient>) -> Vec<bool> {
        let mut clean: Vec<_> =
            senders.iter().map(|sender| sender.originals().next().is_none()).collect();
        for list in self.lists_of([&self.audience(recipient)]) {
            self.lists[list].1.get().screen_all(senders, &mut clean);
        }
        clean
    }
}
