//! The outcome of judging, which the protocols, the log, `check` and `report` share.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::rule::{Action, Reply, Rule};

/// From the mildest to the most severe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    #[default]
    Accept,
    Tag,
    Hold,
    Discard,
    Defer,
    Reject,
}

impl Verdict {
    pub const ALL: [Self; 6] =
        [Self::Accept, Self::Tag, Self::Hold, Self::Discard, Self::Defer, Self::Reject];

    pub fn name(self) -> &'static str {
        ["accept", "tag", "hold", "discard", "defer", "reject"][self as usize]
    }

    /// True if the client is told no.
    pub fn refuses(self) -> bool {
        self >= Self::Defer
    }
}

impl From<Action> for Verdict {
    fn from(action: Action) -> Self {
        match action {
            Action::Reject => Self::Reject,
            Action::Defer => Self::Defer,
            Action::Discard => Self::Discard,
            Action::Hold => Self::Hold,
            Action::Tag => Self::Tag,
            Action::Allow | Action::Warn | Action::Dunno => Self::Accept,
        }
    }
}

/// What the Bloom filter said, and whether the store agreed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FilterOutcome {
    #[default]
    Miss,
    FalsePositive,
    Hit,
}

impl FilterOutcome {
    pub const ALL: [Self; 3] = [Self::Miss, Self::FalsePositive, Self::Hit];

    pub fn name(self) -> &'static str {
        ["miss", "false-positive", "hit"][self as usize]
    }
}

/// Where in a message an address stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Envelope,
    From,
    Sender,
    ReplyTo,
}

impl Origin {
    pub const ALL: [Self; 4] = [Self::Envelope, Self::From, Self::Sender, Self::ReplyTo];
    pub const HEADERS: [Self; 3] = [Self::From, Self::Sender, Self::ReplyTo];

    pub fn name(self) -> &'static str {
        ["envelope", "From", "Sender", "Reply-To"][self as usize]
    }

    pub fn of_header(name: &[u8]) -> Option<Self> {
        let named =
            |header: &Self| name.trim_ascii().eq_ignore_ascii_case(header.name().as_bytes());
        Self::HEADERS.into_iter().find(named)
    }
}

/// A rule that matched one of a message's addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Match {
    pub origin: Origin,
    pub list: Arc<str>,
    pub version: Arc<str>,
    pub rule: Rule,
    /// The list is a dry run, or the action is WARN.
    pub dry_run: bool,
}

/// A reason for a verdict that is not a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    ExemptRecipient,
    ExemptClient,
    Authenticated,
    StoreFailed {
        list: Arc<str>,
        cause: Arc<str>,
    },
    OverLimit(&'static str),
    /// The match's own action applies to only some recipients.
    MixedRecipients,
    /// The recipient needs a transaction of its own.
    SendSeparately,
}

impl Reason {
    pub fn describe(&self) -> String {
        match self {
            Self::ExemptRecipient => "exempt recipient".into(),
            Self::ExemptClient => "exempt client".into(),
            Self::Authenticated => "authenticated user".into(),
            Self::StoreFailed { list, cause } => format!("list {list} cannot answer: {cause}"),
            Self::OverLimit(what) => (*what).into(),
            Self::MixedRecipients => "listed for only some recipients".into(),
            Self::SendSeparately => "recipient needs a transaction of its own".into(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decision {
    pub verdict: Verdict,
    pub filter: FilterOutcome,
    /// The match behind the verdict; for an accept, the one most worth reporting.
    pub matched: Option<Match>,
    /// A dry run's match, when another list's match is behind the verdict.
    pub dry_run: Option<Match>,
    pub reason: Option<Reason>,
    /// Recipients to take off a message that goes on to the others, by position.
    pub discarded: Vec<usize>,
}

impl Decision {
    pub fn because(verdict: Verdict, reason: Reason) -> Self {
        Self { verdict, reason: Some(reason), ..Self::default() }
    }

    /// What to tell the client, if the verdict refuses.
    pub fn reply(&self) -> Option<Reply> {
        if !self.verdict.refuses() {
            return None;
        }
        match (&self.reason, self.verdict) {
            (Some(Reason::StoreFailed { .. }), _) => {
                Some(Reply::new(451, "4.3.0 The sender cannot be checked now; try again later"))
            }
            (Some(Reason::SendSeparately), _) => {
                Some(Reply::new(452, "4.5.3 Send to this recipient in a separate transaction"))
            }
            (Some(Reason::OverLimit(what)), Verdict::Defer) => {
                Some(Reply::new(452, &format!("4.5.3 Try again later: {what}")))
            }
            (Some(Reason::OverLimit(what)), _) => {
                Some(Reply::new(552, &format!("5.3.4 Refused: {what}")))
            }
            (_, verdict) => {
                let own = self.matched.as_ref().and_then(|m| m.rule.reply.clone());
                own.or_else(|| {
                    Some(Reply::new(if verdict == Verdict::Defer { 450 } else { 550 }, ""))
                })
            }
        }
    }

    /// The value of the `X-Bloomgate` header, and the reason given for a hold or discard.
    pub fn label(&self) -> String {
        let list = self.matched.as_ref().map_or("", |matched| &matched.list);
        let printable = |c: char| if c == ' ' || c.is_ascii_graphic() { c } else { '?' };
        "listed; list=".chars().chain(list.chars().map(printable)).collect()
    }
}

pub const TAG_HEADER: &str = "X-Bloomgate";
