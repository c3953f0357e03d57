//! One entry, as `show` prints it.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Serialize;

use crate::rule::Action;

/// Also the fields of `--json`, each of which is always there.
#[derive(Serialize)]
pub struct Row<'a> {
    pub list: &'a str,
    pub line: u64,
    pub rule: &'a str,
    pub conditions: &'a str,
    pub lapsed: bool,
    pub action: Action,
    /// `None` if the counts cannot be read.
    pub hits: Option<u64>,
    pub last_hit: Option<Timestamp>,
    pub note: Option<Cow<'a, str>>,
}
