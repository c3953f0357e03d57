//! What an entry does to the mail that it matches.

use serde::{Deserialize, Serialize};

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

    /// As a line has it.
    pub fn word(self) -> String {
        if self == Self::Allow { "OK".into() } else { self.name().to_ascii_uppercase() }
    }

    /// True if the action changes what happens to the mail.
    pub fn blocks(self) -> bool {
        !matches!(self, Self::Allow | Self::Warn | Self::Dunno)
    }
}
