//! Counts verdicts, and draws them.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::tally::Tally;
use crate::text::{counted, grouped};
use crate::verdict::{Record, Verdict};

const MAX_ROWS: i64 = 24;
const ROW_MINUTES: [i64; 12] = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440];

#[derive(Default)]
pub struct Summary {
    totals: [u64; 6],
    /// Accepted and stopped, for each minute since the epoch.
    minutes: BTreeMap<i64, [u64; 2]>,
    rules: Tally,
    senders: Tally,
    lists: Tally,
    dry_runs: Tally,
}

impl Summary {
    pub fn add(&mut self, record: &Record<'_>) {
        let is_stopped = record.verdict != Verdict::Accept;
        self.totals[record.verdict as usize] += 1;
        self.minutes
            .entry(record.time.unwrap_or_default().as_second().div_euclid(60))
            .or_default()[usize::from(is_stopped)] += 1;
        if is_stopped {
            let sender = if record.matched == "From" { &record.from } else { &record.sender };
            self.senders.add(&sender.to_lowercase());
        }
        let rule = || format!("{} (list {})", record.rule, record.list);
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
        let given = Verdict::ALL.into_iter().zip(self.totals).filter(|&(_, count)| count > 0);
        let counts: Vec<_> = given
            .map(|(verdict, count)| format!("{} {}", grouped(count), verdict.name()))
            .collect();
        writeln!(out, "{}: {}", counted(self.total(), "verdict", "verdicts"), counts.join(", "))?;
        self.write_chart(out)?;
        self.rules.write(out, "Top rules")?;
        self.senders.write(out, "Top senders not accepted")?;
        self.lists.write(out, "Top lists")?;
        self.dry_runs.write(out, "Top dry-run matches")
    }

    fn write_chart(&self, out: &mut impl Write) -> io::Result<()> {
        let (Some(&first), Some(&last)) =
            (self.minutes.keys().next(), self.minutes.keys().next_back())
        else {
            return Ok(());
        };
        let zone = TimeZone::system();
        let local = |minute: i64| {
            Timestamp::from_second(minute * 60).unwrap_or_default().to_zoned(zone.clone())
        };
        let offset = i64::from(local(last).offset().seconds()) / 60;
        let fits = |&step: &i64| (last - first) / step < MAX_ROWS;
        let step = ROW_MINUTES
            .into_iter()
            .find(fits)
            .unwrap_or(((last - first) / 1440 / MAX_ROWS + 1) * 1440);
        let row_of = |minute: i64| (minute + offset).div_euclid(step);
        let mut rows = vec![[0, 0]; (row_of(last) - row_of(first) + 1) as usize];
        for (&minute, counts) in &self.minutes {
            let row = &mut rows[(row_of(minute) - row_of(first)) as usize];
            *row = [row[0] + counts[0], row[1] + counts[1]];
        }
        let most = rows.iter().map(|row| row[0] + row[1]).max().unwrap_or(1);
        let digits = grouped(most).len().max("accepted".len());
        let terminal = io::stdout()
            .is_terminal()
            .then(|| rustix::termios::tcgetwinsize(io::stdout()).ok())
            .flatten();
        let columns = terminal.map_or(80, |size| usize::from(size.ws_col).clamp(60, 120));
        let bar = |count: u64| (count * (columns - 2 * digits - 27) as u64).div_ceil(most) as usize;
        let heading = format!("Time ({})", local(last).strftime("%Z"));
        writeln!(
            out,
            "\n{heading:<18}  {:>digits$}  {:>digits$}  █ other  ░ accepted",
            "accepted", "other"
        )?;
        for (row, [accepted, stopped]) in (row_of(first)..).zip(rows) {
            let start = local(row * step - offset).strftime("%Y-%m-%d %H:%M");
            let bars = "█".repeat(bar(stopped)) + &"░".repeat(bar(accepted));
            let line = format!(
                "  {start}  {:>digits$}  {:>digits$}  {bars}",
                grouped(accepted),
                grouped(stopped)
            );
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
