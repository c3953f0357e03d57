//! What a running daemon says about itself, to `status`, `reload` and the metrics.
//!
//! [`Status`] is also what `status --json` prints, so its field names must not change.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::rule::Action;
use crate::text::counted;
use crate::verdict::Verdict;

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub release: String,
    pub pid: u32,
    pub started: Timestamp,
    /// Equal for settings that give equal verdicts, within one release.
    #[serde(default)]
    pub settings: String,
    pub listeners: BTreeMap<String, String>,
    pub connections: usize,
    pub dropped_log_lines: u64,
    pub verdicts: BTreeMap<Verdict, u64>,
    pub lists: Vec<ListStatus>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListStatus {
    pub name: String,
    /// The file's path, or `redis`.
    pub source: String,
    /// That of entries without their own. A list from Redis does not know it.
    pub action: Option<Action>,
    pub feed: bool,
    pub dry_run: bool,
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
    /// Why the version being served might not survive a power cut.
    pub save_failure: Option<String>,
    /// Why `update` refused its last download, unless a newer version has come since.
    pub update_failure: Option<String>,
    /// When `update` last put a download in place.
    pub last_update: Option<Timestamp>,
}

impl ListStatus {
    pub fn is_failing(&self) -> bool {
        self.failures().next().is_some()
    }

    /// What cannot be done, and why.
    pub fn failures(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [
            ("", &self.last_failure),
            ("cannot publish: ", &self.publish_failure),
            ("cannot be saved to disk: ", &self.save_failure),
            ("the last update was refused: ", &self.update_failure),
        ];
        all.into_iter().filter_map(|(what, cause)| Some((what, cause.as_deref()?)))
    }
}

const MAX_NAMED_LISTS: usize = 5;

/// Sums up the lists in one line, for `systemctl status`.
#[derive(Default)]
pub struct Headline {
    lists: u64,
    entries: u64,
    failing: u64,
    /// The first few that are failing.
    names: Vec<String>,
}

impl Headline {
    pub fn add(&mut self, list: &ListStatus) {
        self.lists += 1;
        self.entries += list.entries;
        if list.is_failing() {
            self.failing += 1;
            if self.names.len() < MAX_NAMED_LISTS {
                self.names.push(list.name.clone());
            }
        }
    }

    pub fn line(&self, verdicts: u64) -> String {
        let lists = counted(self.lists, "list", "lists");
        let entries = counted(self.entries, "entry", "entries");
        let mut line = format!("{lists}, {entries}; {}", counted(verdicts, "verdict", "verdicts"));
        for name in &self.names {
            line += &format!("; list {name} is failing");
        }
        let unnamed = self.failing - self.names.len() as u64;
        if unnamed > 0 {
            line += &format!("; and {unnamed} more");
        }
        line
    }
}

/// How loading one list went.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListReport {
    pub status: ListStatus,
    /// False only if the list has no good version at all.
    pub is_serving: bool,
    /// The load still waits for a writer or a disk, so asking again later may help.
    #[serde(default)]
    pub is_unfinished: bool,
    pub warnings: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ReloadReport {
    /// Why the old settings were kept.
    pub refused: Option<String>,
    pub needs_restart: Vec<String>,
    pub lists: Vec<ListReport>,
}
