//! Counts verdicts by kind, time, rule, sender and list.

use std::io::{self, Write};

use super::chart::Chart;
use super::ranking::Ranking;
use crate::cli::terminal::wrapped;
use crate::text::{counted, grouped};
use crate::verdict::{Record, Verdict};

#[derive(Default)]
pub struct VerdictSummary {
    totals: [u64; Verdict::ALL.len()],
    chart: Chart,
    rules: Ranking,
    senders: Ranking,
    lists: Ranking,
    dry_runs: Ranking,
    dry_run_lists: Ranking,
}

impl VerdictSummary {
    pub fn add(&mut self, record: &Record<'_>) {
        let is_stopped = record.verdict != Verdict::Accept;
        self.totals[record.verdict as usize] += 1;
        self.chart.add(record.time.unwrap_or_default(), record.verdict);
        if is_stopped {
            let sender = if record.matched == "From" { &record.from } else { &record.sender };
            self.senders.add(&sender.to_lowercase());
        }
        let rule = || format!("{} (list {})", record.rule, record.list);
        if !record.dry_run_list.is_empty() {
            self.dry_runs.add(&format!("{} (list {})", record.dry_run_rule, record.dry_run_list));
        }
        if record.dry_run_lists.is_empty() {
            let only = if record.dry_run { &record.list } else { &record.dry_run_list };
            if !only.is_empty() {
                self.dry_run_lists.add(only);
            }
        } else {
            record.dry_run_lists.split(',').for_each(|list| self.dry_run_lists.add(list));
        }
        if record.dry_run {
            self.dry_runs.add(&rule());
        } else if is_stopped && !record.list.is_empty() {
            self.rules.add(&rule());
            self.lists.add(&record.list);
        }
    }

    pub fn total(&self) -> u64 {
        self.totals.iter().sum()
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let mut counts = Vec::new();
        for (verdict, count) in Verdict::ALL.into_iter().zip(self.totals) {
            if count > 0 {
                counts.push(format!("{} {}", grouped(count), verdict.name()));
            }
        }
        let total = counted(self.total(), "verdict", "verdicts");
        writeln!(out, "{}", wrapped(&format!("{total}: {}", counts.join(", ")), 0))?;
        self.chart.write(out)?;
        self.rules.write(out, "Top rules")?;
        self.senders.write(out, "Top senders not accepted")?;
        self.lists.write(out, "Top lists")?;
        self.dry_runs.write(out, "Top dry-run matches")?;
        self.dry_run_lists.write(out, "Top dry-run lists")
    }
}
