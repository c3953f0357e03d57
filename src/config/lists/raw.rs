//! A `[[list]]` table as written.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer};

use crate::config::choice::{self, one_of};
use crate::parse::Format;
use crate::rule::Action;
use crate::verdict::Origin;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RawList {
    pub name: Option<String>,
    pub path: Option<PathBuf>,
    #[serde(deserialize_with = "source")]
    pub source: Option<SourceKind>,
    #[serde(deserialize_with = "action")]
    pub action: Option<Action>,
    pub reply: Option<String>,
    #[serde(deserialize_with = "format")]
    pub format: Option<Format>,
    pub column: Option<toml::Value>,
    pub recipients: Option<Vec<String>>,
    #[serde(deserialize_with = "choice::headers")]
    pub headers: Option<Vec<Origin>>,
    pub subdomains: Option<bool>,
    pub dry_run: bool,
    pub feed: Option<bool>,
    pub publish: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    File,
    Redis,
}

fn source<'de, D: Deserializer<'de>>(input: D) -> Result<Option<SourceKind>, D::Error> {
    one_of(input, &[("file", SourceKind::File), ("redis", SourceKind::Redis)])
}

fn action<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Action>, D::Error> {
    let actions =
        [Action::Reject, Action::Defer, Action::Discard, Action::Hold, Action::Tag, Action::Allow];
    one_of(input, &actions.map(|action| (action.name(), action)))
}

fn format<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Format>, D::Error> {
    one_of(input, &Format::ALL.map(|format| (format.name(), format)))
}
