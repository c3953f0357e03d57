//! What is measured. Each scenario holds its own targets.

mod check;
mod cold;
mod commands;
mod conditions;
mod edit;
mod filter;
mod fleet;
mod lists;
mod load;
mod mail;
mod mta;
mod report;
mod saves;
mod waits;

use crate::bench::Bench;
use crate::measure::Outcome;
use crate::table::Row;

pub struct Scenario {
    pub name: &'static str,
    pub about: &'static str,
    pub run: fn(&Bench) -> Outcome<Vec<Row>>,
    /// It cannot run at all without Postfix or Redis.
    pub needs_peers: bool,
    only_by_name: bool,
}

impl Scenario {
    const fn new(
        name: &'static str,
        run: fn(&Bench) -> Outcome<Vec<Row>>,
        about: &'static str,
    ) -> Self {
        Self { name, about, run, needs_peers: false, only_by_name: false }
    }

    const fn needing_peers(self) -> Self {
        Self { needs_peers: true, ..self }
    }

    const fn only_by_name(self) -> Self {
        Self { only_by_name: true, ..self }
    }

    pub fn is_chosen(&self, names: &[String]) -> bool {
        match names {
            [] => !self.only_by_name,
            _ => names.iter().any(|name| name == self.name),
        }
    }
}

#[rustfmt::skip]
pub const SCENARIOS: &[Scenario] = &[
    Scenario::new("postfix", mta::cpu_behind_postfix, "CPU per message behind Postfix").needing_peers(),
    Scenario::new("tables", mta::beside_tables, "Postfix's rate, beside its own tables").needing_peers(),
    Scenario::new("mail", mail::beside_peers, "The same under a synthetic client, and memory"),
    Scenario::new("stall", mta::stall, "Delayed-ACK stalls over TCP"),
    Scenario::new("load", load::beside_peers, "First load, restart and peak memory"),
    Scenario::new("edit", edit::main_list, "One-line edits to the main list"),
    Scenario::new("edit-small", edit::small_list, "One-line edits to a list of 1,000"),
    Scenario::new("reloads", edit::long_run, "Memory and speed after 1,000 reloads"),
    Scenario::new("saves", saves::each, "Quick saves in place, a busy folder, little address space"),
    Scenario::new("lists", lists::thousands, "Start, reload and idle cost of 1,000 and 10,000 lists"),
    Scenario::new("filter", filter::beside_peers, "The Bloom filter by itself"),
    Scenario::new("check", check::beside_postmap, "Bulk look-ups with `check -`"),
    Scenario::new("formats", load::formats, "First load of each kind of list"),
    Scenario::new("variants", mail::variants, "Mail with many lists, patterns, TCP, JSON and policy"),
    Scenario::new("conditions", conditions::beside_plain, "A hosting site's list, and mail beside signed="),
    Scenario::new("waits", waits::known_cases, "Clean mail beside costly lists and messages"),
    Scenario::new("search", waits::search, "A seeded search for the longest such wait"),
    Scenario::new("cold", cold::page_cache, "Mail and restart with a cold page cache"),
    Scenario::new("commands", commands::each, "The other commands"),
    Scenario::new("block", commands::editing, "`block` and `unblock` on a small list and the main one"),
    Scenario::new("report", report::distinct_senders, "Memory of `report` on distinct senders"),
    Scenario::new("redis", fleet::on_redis, "A publisher and two followers").needing_peers(),
    Scenario::new("huge", load::huge, "First load of ten times the main list").only_by_name(),
];
