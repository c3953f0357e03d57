//! Verdicts for commands, which may wait, and have no MTA to fit them to.

use std::time::Instant;

use pollster::block_on;

use super::audience::scopes_among;
use super::look_up::{ForWhom, distinct_scopes};
use super::{Judge, Message, TraceStep};
use crate::address::{Address, Recipient, Syntax};
use crate::blocklist::Depth;
use crate::budget::{Budget, Exhausted};
use crate::verdict::{Decision, Reason, SignatureNeed, Verdict};

impl Judge {
    /// The verdict that a recipient gets alone. With a trace, every list is asked and each step is
    /// recorded.
    pub fn decide(
        &self,
        message: &mut Message,
        recipient: Option<&Recipient>,
        trace: Option<&mut Vec<TraceStep>>,
    ) -> Decision {
        let decision = block_on(self.try_to_decide(message, recipient, trace));
        decision.unwrap_or_else(|Exhausted| Decision::because(Verdict::Defer, Reason::TooCostly))
    }

    async fn try_to_decide(
        &self,
        message: &mut Message,
        recipient: Option<&Recipient>,
        trace: Option<&mut Vec<TraceStep>>,
    ) -> Result<Decision, Exhausted> {
        let budget = Budget::full(Instant::now());
        let audience = self.audience(message, recipient);
        let whom = ForWhom::Only(recipient);
        self.read_headers(message, &budget)?;
        if trace.is_some() {
            self.look_up(message, 0..self.lists.len(), whom, Depth::Explanation, &budget).await?;
        } else {
            self.look_up(message, self.lists_of([&audience]), whom, Depth::Verdict, &budget)
                .await?;
        }
        let scopes = recipient.map(|it| scopes_among(it, &message.look_ups.scopes));
        let scopes = scopes.unwrap_or_default();
        if message.signatures.is_arriving()
            && self.decide_for(message, &audience, &scopes, None).signature_need
                != SignatureNeed::None
        {
            message.choose_signatures();
            message.signatures.verify(&self.verifier).await;
        }
        Ok(self.decide_for(message, &audience, &scopes, trace))
    }

    /// The verdict on an envelope sender, for a recipient who has no lists of their own.
    pub fn decide_sender(&self, sender: &str) -> Decision {
        self.decide(&mut Message::from_sender(sender, Syntax::Smtp), None, None)
    }

    /// For each envelope sender, true if no list has anything to say about it.
    pub fn surely_unlisted(&self, senders: &[Address], recipient: Option<&Recipient>) -> Vec<bool> {
        let mut clean: Vec<_> =
            senders.iter().map(|sender| sender.originals().next().is_none()).collect();
        let readings: Vec<_> = recipient.iter().map(|recipient| recipient.readings()).collect();
        for list in self.lists_of([&self.audience(&Message::default(), recipient)]) {
            let version = self.lists[list].1.get();
            version.screen_all(senders, None, &mut clean);
            if version.has_scopes() {
                for scope in distinct_scopes(&readings, &version) {
                    version.screen_all(senders, Some(&scope), &mut clean);
                }
            }
        }
        clean
    }
}
