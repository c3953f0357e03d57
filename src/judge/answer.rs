//! What a protocol can do, and what the judge tells it to do.

use std::sync::Arc;

use crate::rule::Reply;
use crate::verdict::{Decision, Reference, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// The envelope sender, for the recipient added last.
    Recipient,
    /// Envelope and headers, for all recipients, while the body is still to come. The answer may
    /// put the verdict off.
    Headers,
    /// A piece of the body that was asked for. No verdict is due.
    Body,
    /// The whole message, for all recipients.
    Message,
    /// The MTA has taken the message without showing it. Only the log needs the answer.
    Withheld,
}

/// What the MTA lets us do to one message. No answer asks for more.
#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    /// One recipient can be refused at `RCPT`, and the sender will then try again.
    pub refuse_recipient: bool,
    /// Holds and tags take effect at `RCPT`, for the whole message, and cannot be taken back.
    pub act_at_recipient: bool,
    /// A message that needs no change can be accepted before its body.
    pub accept_early: bool,
    pub discard: Discarding,
    pub hold: bool,
    pub tag: bool,
    pub remove_tags: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discarding {
    /// Recipients can be removed at the end of the message.
    ByRemoval,
    /// One recipient can be dropped at `RCPT`; later, only all of them.
    AtRecipient,
    /// Only for all recipients, once they are known.
    WholeMessage,
    /// Only for all recipients, before they are known.
    Blindly,
}

/// One decision, and the recipients that it is for, by position.
#[derive(Clone, Debug)]
pub struct Group {
    pub decision: Decision,
    pub recipients: Vec<usize>,
}

/// What has to arrive before there is a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    Body,
    /// Only there can a message be changed.
    End,
}

#[derive(Debug, Default)]
pub struct Answer {
    pub awaited: Option<Awaited>,
    /// What the MTA is to do now.
    pub verdict: Verdict,
    /// What it is to tell the client, if the verdict refuses.
    pub reply: Option<Reply>,
    /// What the reply ends with, for the log.
    pub reference: Option<Reference>,
    /// The list behind the verdict, if that is the same for all recipients.
    pub list: Option<Arc<str>>,
    /// Recipients to take off a message that goes on to the others, by position.
    pub removed: Vec<usize>,
    /// The `X-Bloomgate` headers that the message arrived with are to be removed.
    pub removes_tags: bool,
    /// What this does to each recipient's mail, for the log. Empty if nothing is settled yet.
    pub groups: Vec<Group>,
}

impl Answer {
    /// Carries out the verdict of the groups that have it. The others must be removed.
    pub fn carrying_out(verdict: Verdict, groups: Vec<Group>) -> Self {
        let decisions = groups.iter().map(|group| &group.decision);
        let decisions = decisions.filter(|decision| decision.verdict == verdict);
        // One recipient's reply or list is not shown in the name of another.
        let reply = shared(decisions.clone().map(Decision::reply)).or(verdict.usual_reply());
        let list = shared(decisions.map(Decision::list)).cloned();
        let others = groups.iter().filter(|group| group.decision.verdict != verdict);
        let mut removed: Vec<_> = others.flat_map(|group| &group.recipients).copied().collect();
        removed.sort_unstable();
        Self { verdict, reply, list, removed, groups, ..Self::default() }
    }

    pub fn awaiting(awaited: Awaited) -> Self {
        Self { awaited: Some(awaited), ..Self::default() }
    }

    pub fn for_group(group: Group) -> Self {
        Self::carrying_out(group.decision.verdict, vec![group])
    }

    /// Gives a refusal its reference.
    pub fn add_reference(&mut self) {
        if let Some(reply) = &mut self.reply {
            *reply = reply.with_reference(self.reference.insert(Reference::random()));
        }
    }

    /// The value of the `X-Bloomgate` header, and the reason given for a hold or discard.
    pub fn label(&self) -> String {
        let list = self.list.as_deref().unwrap_or("*");
        let printable = |c: char| if c == ' ' || c.is_ascii_graphic() { c } else { '?' };
        "listed; list=".chars().chain(list.chars().map(printable)).collect()
    }
}

/// The value that all have.
fn shared<T: PartialEq>(mut values: impl Iterator<Item = Option<T>>) -> Option<T> {
    let first = values.next()??;
    values.all(|value| value.as_ref() == Some(&first)).then_some(first)
}
