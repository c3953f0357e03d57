//! What an entry matches and what it does.

pub mod feed;
mod keys;
mod patterns;
mod protected;
mod reply;
mod sample;
mod suffix;

use serde::{Deserialize, Serialize};

pub use keys::{KeySet, Kind, Kinds, for_each_key};
pub use patterns::{
    Patterns, can_match_address, check_expression, has_literal_domain, pattern_matches,
};
pub use protected::Protected;
pub use reply::Reply;
pub use sample::sample_senders;
pub use suffix::is_public_suffix;

/// The order is stored in saved indexes, which have room for eight. `Dunno` stays last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    #[default]
    Reject,
    Defer,
    Discard,
    Hold,
    Tag,
    Allow,
    /// Log the match and go on to the next list.
    Warn,
    /// Go on to the next list.
    Dunno,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Reject => "reject",
            Self::Defer => "defer",
            Self::Discard => "discard",
            Self::Hold => "hold",
            Self::Tag => "tag",
            Self::Allow => "allow",
            Self::Warn => "warn",
            Self::Dunno => "dunno",
        }
    }

    /// True if the action changes what happens to the mail.
    pub fn blocks(self) -> bool {
        !matches!(self, Self::Allow | Self::Warn | Self::Dunno)
    }
}

/// One entry of a list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    pub kind: Kind,
    /// The entry in canonical form.
    pub key: String,
    pub action: Action,
    /// What a reject or defer says.
    pub reply: Option<Reply>,
    pub line: u64,
}
