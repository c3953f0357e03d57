//! What a running daemon says about itself, to `status`, `reload` and the metrics.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::text::counted;
use crate::verdict::Verdict;

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub release: String,
    pub pid: u32,
    pub started: Timestamp,
    pub listeners: BTreeMap<String, String>,
    pub connections: usize,
    pub dropped_log_lines: u64,
    pub verdicts: BTreeMap<Verdict, u64>,
    pub lists: Vec<ListStatus>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListStatus {
    pub name: String,
    /// The file's path, or `redis`.
    pub source: String,
    pub entries: u64,
    pub version: String,
    /// When this version was first loaded.
    pub loaded: Timestamp,
    pub age_seconds: u64,
    pub filter_bytes: u64,
    /// For each key probed, from the filter's own bits.
    pub false_positive_rate: f64,
    pub skipped_lines: u64,
    pub reloads: u64,
    pub failed_reloads: u64,
    /// Why the newest version is not the one being served.
    pub last_failure: Option<String>,
    /// Why Redis does not hold the version being served.
    pub publish_failure: Option<String>,
}

impl Status {
    /// One line, for `systemctl status`.
    pub fn headline(&self) -> String {
        let entries = counted(self.lists.iter().map(|list| list.entries).sum(), "entry", "entries");
        let verdicts = counted(self.verdicts.values().sum(), "verdict", "verdicts");
        let mut line =
            format!("{}, {entries}; {verdicts}", counted(self.lists.len() as u64, "list", "lists"));
        for list in self
            .lists
            .iter()
            .filter(|list| list.last_failure.is_some() || list.publish_failure.is_some())
        {
            line += &format!("; list {} is failing", list.name);
        }
        line
    }
}

/// How loading one list went.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub status: ListStatus,
    /// False only if the list has no good version at all.
    pub is_serving: bool,
    pub warnings: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ReloadReport {
    /// Why the old settings were kept.
    pub refused: Option<String>,
    pub needs_restart: Vec<String>,
    pub lists: Vec<Outcome>,
}
