//! What an entry matches and what it does.
//!
//! Nothing here does I/O or knows how a list is written. Keys and addresses come in canonical form.

mod action;
mod entry;
pub mod feed;
mod keys;
mod patterns;
mod protected;
mod reply;
mod sample;
mod suffix;

pub use action::Action;
pub use entry::Rule;
pub use keys::{KeySet, Kind, Kinds, for_each_key};
pub use patterns::{
    Patterns, can_match_address, check_expression, has_literal_domain, pattern_matches,
};
pub use protected::Protected;
pub use reply::Reply;
pub use sample::{ANY_LOCAL, sample_senders};
pub use suffix::is_public_suffix;
