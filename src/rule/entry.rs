//! An entry as a look-up returns it.

use serde::{Deserialize, Serialize};

use super::action::Action;
use super::keys::Kind;
use super::reply::Reply;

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
