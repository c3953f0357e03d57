//! Message and lists in, verdict out. Every interface comes through here.
//!
//! `audience` finds a recipient's lists, `look_up` asks them, and `walk` reaches the verdict that
//! the recipient would get alone. `recipients` then fits the verdicts to what the MTA can do.
//! The only failure is an exhausted budget, after which the same question can be asked again.

mod answer;
mod audience;
mod conditions;
mod direct;
mod groups;
mod look_up;
mod memo;
mod message;
mod recipients;
mod retries;
mod walk;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use answer::{Abilities, Answer, Awaited, Discarding, Group, Question};
pub use conditions::{Holding, Unmet};
pub use message::{Message, MissingRecipients, Subject};
pub use retries::Retries;
pub use walk::{Standing, TraceStep};

use crate::address::Recipient;
use crate::blocklist::{CurrentVersion, Depth};
use crate::budget::{Budget, Exhausted};
use crate::config::{Config, ListSettings, Matching};
use crate::limits;
use crate::rule::{Kind, Rule};
use crate::signature::Verifier;
use crate::verdict::{Decision, Origin, Reason, SignatureNeed, Verdict};
use audience::{Audience, RecipientIndex, scopes_among};
use groups::Verdicts;
use look_up::ForWhom;
use message::ByOrigin;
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
    /// Whether any list checks it.
    checked: ByOrigin<bool>,
    verifier: Arc<Verifier>,
}

impl Judge {
    pub fn new(config: &Config, lists: Vec<(Arc<ListSettings>, Arc<CurrentVersion>)>) -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(1);
        let settings = || lists.iter().map(|(list, _)| &**list);
        Self {
            serial: SERIALS.fetch_add(1, Ordering::Relaxed),
            general: (0..lists.len()).filter(|&list| lists[list].0.recipients.is_none()).collect(),
            by_recipient: RecipientIndex::new(settings()),
            checked: Origin::ALL.map(|origin| settings().any(|list| list.checks(origin))),
            matching: config.matching.clone(),
            verifier: Arc::new(Verifier::new(config.dns_servers.clone())),
            lists,
        }
    }

    /// What an MTA with these abilities is to do.
    pub async fn answer(
        &self,
        question: Question,
        message: &mut Message,
        mut abilities: Abilities,
        retries: &Retries,
        budget: &Budget,
    ) -> Result<Answer, Exhausted> {
        if question == Question::Body {
            Box::pin(message.signatures.digest()).await;
            return Ok(Answer::awaiting(Awaited::Body));
        }
        if message.recipients().len() > limits::RECIPIENTS {
            let verdict =
                if question == Question::Recipient { Verdict::Defer } else { Verdict::Reject };
            let reason = Reason::OverLimit("too many recipients");
            return Ok(Self::answer_unjudged(question, message, verdict, reason));
        }
        if question != Question::Recipient {
            self.read_headers(message, budget)?;
        }
        match self.exemption(message) {
            Some(exemption) if message.login().is_empty() => {
                return Ok(Self::answer_exempt(question, message, abilities, exemption));
            }
            // The login is judged in spite of the exemption.
            Some(_) => {
                message.trust_tags();
                abilities.remove_tags = false;
            }
            None => {}
        }
        match question {
            Question::Recipient => self.answer_recipient(message, abilities, retries, budget).await,
            Question::Withheld => Box::pin(self.answer_withheld(message, budget)).await,
            _ => self.answer_message(question, message, abilities, retries, budget).await,
        }
    }

    fn answer_exempt(
        question: Question,
        message: &mut Message,
        abilities: Abilities,
        exemption: Reason,
    ) -> Answer {
        if question == Question::Headers && !abilities.accept_early {
            message.signatures.decline_body();
            return Answer::awaiting(Awaited::End);
        }
        // Where each recipient has had its line in the log, the message needs none.
        if abilities.act_at_recipient != (question == Question::Recipient) {
            return Answer::default();
        }
        Self::answer_unjudged(question, message, Verdict::Accept, exemption)
    }

    async fn answer_withheld(
        &self,
        message: &mut Message,
        budget: &Budget,
    ) -> Result<Answer, Exhausted> {
        let mut groups = self.decide_all(message, budget).await?.groups;
        for group in &mut groups {
            group.decision.overrule(Verdict::Accept, Reason::MessageWithheld);
        }
        Ok(Answer::carrying_out(Verdict::Accept, groups))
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
        let audience = self.audience(message, message.recipients().last());
        let lists = self.lists_of([&audience]);
        self.look_up(message, lists, ForWhom::LastRecipient, Depth::Verdict, budget).await?;
        let recipient = message.recipients().last();
        let scopes = recipient.map(|it| scopes_among(it, &message.look_ups.scopes));
        let mut decision = self.decide_for(message, &audience, &scopes.unwrap_or_default(), None);
        message.last_audience = Some((self.serial, audience));
        self.refuse_if_discard_is_blind(&mut decision, abilities);
        let recipients = message.recipients().len().checked_sub(1).into_iter().collect();
        Ok(Recipients { message, abilities, retries }.admit(Group { decision, recipients }))
    }

    async fn answer_message(
        &self,
        question: Question,
        message: &mut Message,
        abilities: Abilities,
        retries: &Retries,
        budget: &Budget,
    ) -> Result<Answer, Exhausted> {
        let mut verdicts = self.decide_all(message, budget).await?;
        if verdicts.signature_need != SignatureNeed::None {
            message.choose_signatures();
            if question == Question::Headers && message.signatures.is_arriving() {
                return Ok(Answer::awaiting(Awaited::Body));
            }
            Box::pin(message.signatures.verify(&self.verifier)).await;
            verdicts = Box::pin(self.decide_all(message, budget)).await?;
        }
        let Verdicts { mut groups, absent, .. } = verdicts;
        if question == Question::Headers {
            message.signatures.decline_body();
            if !(Recipients { message, abilities, retries }).can_conclude_early(&groups) {
                return Ok(Answer::awaiting(Awaited::End));
            }
        }
        for group in &mut groups {
            self.refuse_if_discard_is_blind(&mut group.decision, abilities);
        }
        if message.missing_recipients != MissingRecipients::None {
            // Postfix's own rules let a logged-in user's recipients pass without asking.
            let decision = self.decide_for(message, &Audience::ONLY_LOGIN, &[], None);
            if message.recipients().is_empty() && decision.verdict != Verdict::Accept {
                return Ok(Answer::for_group(Group { decision, recipients: Vec::new() }));
            }
            let may_have_acted = Box::pin(self.may_have_acted(message, budget)).await?;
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
            && self.tells_recipients_apart()
        {
            decision.overrule(Verdict::Reject, Reason::DiscardNotSafe);
        }
    }

    fn tells_recipients_apart(&self) -> bool {
        !self.matching.exempt_recipients.is_empty()
            || !self.by_recipient.is_empty()
            || self.lists.iter().any(|(_, current)| current.get().has_scopes())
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
        // Without the recipient, the entries for it cannot be found.
        let is_exempt = self.exemption(message).is_some();
        let may_name_recipient = |(list, current): &(Arc<ListSettings>, Arc<CurrentVersion>)| {
            let kinds = current.get().summary.kinds.scoped;
            !list.dry_run && if is_exempt { kinds.contains(Kind::Login) } else { !kinds.is_empty() }
        };
        if self.lists.iter().any(may_name_recipient) {
            return Ok(true);
        }
        let lists = 0..self.lists.len();
        self.look_up(message, lists, ForWhom::Only(None), Depth::Verdict, budget).await?;
        let has_later = !message.recipients().is_empty();
        let may_act = |rule: &Rule| match Verdict::from(rule.action) {
            Verdict::Discard => true,
            Verdict::Hold | Verdict::Tag => has_later,
            _ => false,
        };
        let lists = message.subjects.iter().flat_map(|subject| &subject.findings);
        let in_force = lists.filter(|(list, _)| !self.lists[*list].0.dry_run);
        let mut findings = in_force.flat_map(|(_, findings)| findings.all());
        Ok(findings.any(|finding| finding.rules.as_ref().map_or(true, |it| it.iter().any(may_act))))
    }

    fn read_headers(&self, message: &mut Message, budget: &Budget) -> Result<(), Exhausted> {
        if message.header_bytes() > SMALL_HEADER_BYTES {
            budget.before_long_step()?;
        }
        message.read_headers(|origin| self.checked[origin as usize]);
        Ok(())
    }

    fn exemption(&self, message: &Message) -> Option<Reason> {
        if !message.login().is_empty() && self.matching.exempt_authenticated {
            Some(Reason::Authenticated)
        } else if message.is_local && self.matching.exempt_local {
            Some(Reason::LocalSubmission)
        } else if self.matching.exempt_clients.contains(&message.client) {
            Some(Reason::ExemptClient)
        } else {
            None
        }
    }

    fn audience(&self, message: &Message, recipient: Option<&Recipient>) -> Audience {
        let has_login = !message.login().is_empty();
        recipient.map_or(Audience::GENERAL, |recipient| {
            self.by_recipient.audience(recipient, &self.matching.exempt_recipients, has_login)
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
}
