//! The outcome of judging, which the protocols, the log, `check` and `report` share.

mod record;
mod reference;

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use record::Record;
pub use reference::Reference;

use crate::rule::{Action, Reply, Rule};

/// From the least to the most severe.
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

    /// What the client is told where no rule has a reply of its own.
    pub fn usual_reply(self) -> Option<Reply> {
        match self {
            Self::Reject => Reply::for_action(Action::Reject, None, ""),
            Self::Defer => Reply::for_action(Action::Defer, None, ""),
            _ => None,
        }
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

/// Where in a message an address or a name stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Envelope,
    From,
    Sender,
    ReplyTo,
    Login,
}

impl Origin {
    pub const ALL: [Self; 5] =
        [Self::Envelope, Self::From, Self::Sender, Self::ReplyTo, Self::Login];
    pub const HEADERS: [Self; 3] = [Self::From, Self::Sender, Self::ReplyTo];

    pub fn name(self) -> &'static str {
        ["envelope", "From", "Sender", "Reply-To", "login"][self as usize]
    }

    #[inline]
    pub fn of_header(name: &[u8]) -> Option<Self> {
        let name = name.trim_ascii();
        Self::HEADERS.into_iter().find(|header| name.eq_ignore_ascii_case(header.name().as_bytes()))
    }
}

/// A rule that matched one of a message's addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Match {
    pub origin: Origin,
    /// The address, if a reply can name it.
    pub address: Option<String>,
    pub list: Arc<str>,
    pub version: Arc<str>,
    pub rule: Rule,
    /// The list is a dry run, or the action is WARN.
    pub dry_run: bool,
}

impl Match {
    pub fn is_same_entry(&self, other: &Self) -> bool {
        self.list == other.list && self.rule == other.rule
    }
}

/// A reason for a verdict that is not a rule, or for doing something else than the rule says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    ExemptRecipient,
    ExemptClient,
    Authenticated,
    LocalSubmission,
    StoreFailed {
        list: Arc<str>,
        cause: Arc<str>,
    },
    /// An entry with `signed=` would decide, and the signature can be neither proved nor ruled out.
    SignatureUnknown(Arc<str>),
    /// An entry with `signed=` would have decided.
    SignatureLacking {
        list: Arc<str>,
        line: u64,
        cause: Arc<str>,
    },
    OverLimit(&'static str),
    TooCostly,
    /// The recipient needs a transaction of its own.
    SendSeparately,
    /// The message showed that its recipients' verdicts differ. They are separated next time.
    RecipientsDiffer,
    /// The recipients' verdicts differ, and the MTA will not let them be separated.
    Inseparable,
    /// The MTA has accepted recipients that we know nothing of.
    UnknownRecipients,
    /// The MTA is told to discard only once all recipients are known.
    WaitsForData,
    /// A discard would also drop the mail of recipients that we are not asked about.
    DiscardNotSafe,
    /// The MTA did not offer to do this.
    NotOffered(&'static str),
    /// The MTA took the message without showing it.
    MessageWithheld,
}

impl Reason {
    pub fn describe(&self) -> Cow<'static, str> {
        match self {
            Self::ExemptRecipient => "exempt recipient".into(),
            Self::ExemptClient => "exempt client".into(),
            Self::Authenticated => "authenticated user".into(),
            Self::LocalSubmission => "submitted on this host".into(),
            Self::StoreFailed { list, cause } => {
                format!("list {list} cannot answer: {cause}").into()
            }
            Self::SignatureUnknown(cause) => {
                format!("a signature cannot be verified now: {cause}").into()
            }
            Self::SignatureLacking { list, line, cause } => {
                format!("line {line} of list {list} does not count: {cause}").into()
            }
            Self::OverLimit(what) => (*what).into(),
            Self::TooCostly => "the message takes too long to check".into(),
            Self::SendSeparately => "recipient needs a transaction of its own".into(),
            Self::RecipientsDiffer => {
                "the recipients' verdicts differ; they are separated at the next attempt".into()
            }
            Self::Inseparable => {
                "listed for only some recipients, and the mail server cannot separate them".into()
            }
            Self::UnknownRecipients => "not every recipient is known".into(),
            Self::WaitsForData => "not discarded unless the mail server asks again at DATA".into(),
            Self::DiscardNotSafe => {
                "refused, since a discard could drop other recipients' mail".into()
            }
            Self::NotOffered(what) => format!("the mail server does not offer to {what}").into(),
            Self::MessageWithheld => "the mail server did not show the message, so no header \
                was checked and no action carried out; is smtpd_proxy_filter set?"
                .into(),
        }
    }

    /// True if the verdict is a defer because something that we depend on has failed.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::StoreFailed { .. } | Self::SignatureUnknown(_))
    }

    /// The reply that goes with the reason when it refuses mail, unless the rule's own does.
    fn reply(&self, verdict: Verdict) -> Option<Reply> {
        Some(match self {
            Self::StoreFailed { .. }
            | Self::SignatureUnknown(_)
            | Self::TooCostly
            | Self::UnknownRecipients
            | Self::NotOffered(_) => {
                Reply::new(451, "4.3.0 The sender cannot be checked now; try again later")
            }
            Self::SendSeparately => {
                Reply::new(452, "4.5.3 Send to this recipient in a separate transaction")
            }
            Self::RecipientsDiffer => {
                Reply::new(451, "4.5.3 These recipients need separate transactions; try again")
            }
            Self::OverLimit(what) if verdict == Verdict::Defer => {
                Reply::new(452, &format!("4.5.3 Try again later: {what}"))
            }
            Self::OverLimit(what) => Reply::new(552, &format!("5.3.4 Refused: {what}")),
            _ => return None,
        })
    }
}

/// Why a decision has to be made again once the message's signatures are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum SignatureNeed {
    #[default]
    None,
    /// A dry run's match depends on them.
    ForLog,
    ForVerdict,
}

/// The verdict for one recipient, and why.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decision {
    pub verdict: Verdict,
    pub filter: FilterOutcome,
    /// The match behind the verdict; for an accept, the one most worth reporting.
    pub matched: Option<Box<Match>>,
    /// The further entries that won within their lists, the most worth reporting first.
    pub other_matches: Vec<Match>,
    pub reason: Option<Reason>,
    pub signature_need: SignatureNeed,
}

impl Decision {
    pub fn because(verdict: Verdict, reason: Reason) -> Self {
        Self { verdict, reason: Some(reason), ..Self::default() }
    }

    /// Does something else than the match says, and keeps the match for the log.
    pub fn overrule(&mut self, verdict: Verdict, reason: Reason) {
        self.verdict = verdict;
        self.reason = Some(reason);
    }

    /// What to tell the client, if the verdict refuses.
    pub fn reply(&self) -> Option<Reply> {
        let usual = self.verdict.usual_reply()?;
        let of_reason = self.reason.as_ref().and_then(|reason| reason.reply(self.verdict));
        let of_rule = || {
            let Match { rule, address, .. } = self.matched.as_deref()?;
            let reply = rule.reply.as_ref()?;
            Some(address.as_ref().map_or_else(|| reply.clone(), |address| reply.naming(address)))
        };
        Some(of_reason.or_else(of_rule).unwrap_or(usual))
    }

    pub fn matches(&self) -> impl Iterator<Item = &Match> {
        self.matched.as_deref().into_iter().chain(&self.other_matches)
    }

    pub fn list(&self) -> Option<&Arc<str>> {
        self.matched.as_ref().map(|matched| &matched.list)
    }
}

pub const TAG_HEADER: &str = "X-Bloomgate";
