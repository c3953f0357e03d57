//! What an entry matches and what it does.
//!
//! Nothing here does I/O or knows how a list is written. Keys and addresses come in canonical form.

mod action;
mod conditions;
mod entry;
pub mod feed;
mod keys;
mod patterns;
mod protected;
mod reply;
mod sample;
pub mod scope;
mod suffix;

pub use action::Action;
pub use conditions::{Conditions, Expiry, is_client_in, parse_network};
pub use entry::{KeyRank, Rule, keep_through_unconditional};
pub use keys::{
    KeySet, Kind, Kinds, LOGIN_PREFIX, ListKinds, Sender, for_each_key, push_address_key,
    push_login_key,
};
pub use patterns::{
    Patterns, PatternsError, ScopePatterns, can_match_address, check_expression,
    has_literal_domain, pattern_matches,
};
pub use protected::Protected;
pub use reply::Reply;
pub use sample::{ANY_LOCAL, sample_senders};
pub use scope::ScopedKey;
pub use suffix::is_public_suffix;
