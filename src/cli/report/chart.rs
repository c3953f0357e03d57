//! Verdicts over local time, as a bar chart that fits the terminal.

use std::collections::BTreeMap;
use std::io::{self, Write};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::text::grouped;
use crate::verdict::Verdict;

const MAX_ROWS: i64 = 24;
const DAY_MINUTES: i64 = 24 * 60;
const ROW_MINUTES: [i64; 12] = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, DAY_MINUTES];
/// The time, the gaps, and room for both parts of a bar to be rounded up.
const FIXED_COLUMNS: usize = 27;

#[derive(Clone, Copy, Default)]
struct Bar {
    accepted: u64,
    other: u64,
}

#[derive(Default)]
pub struct Chart {
    /// By minutes since the epoch.
    minutes: BTreeMap<i64, Bar>,
}

impl Chart {
    pub fn add(&mut self, time: Timestamp, verdict: Verdict) {
        let bar = self.minutes.entry(time.as_second().div_euclid(60)).or_default();
        if verdict == Verdict::Accept {
            bar.accepted += 1;
        } else {
            bar.other += 1;
        }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let Some((&first, _)) = self.minutes.first_key_value() else { return Ok(()) };
        let Some((&last, _)) = self.minutes.last_key_value() else { return Ok(()) };
        let zone = TimeZone::system();
        let local = |minute: i64| {
            Timestamp::from_second(minute * 60).unwrap_or_default().to_zoned(zone.clone())
        };

        // Rows start at round local times.
        let offset = i64::from(local(last).offset().seconds()) / 60;
        let step = row_minutes(last - first);
        let row_of = |minute: i64| (minute + offset).div_euclid(step);
        let first_row = row_of(first);
        let mut bars = vec![Bar::default(); (row_of(last) - first_row + 1) as usize];
        for (&minute, counts) in &self.minutes {
            let bar = &mut bars[(row_of(minute) - first_row) as usize];
            bar.accepted += counts.accepted;
            bar.other += counts.other;
        }

        let longest = bars.iter().map(|bar| bar.accepted + bar.other).max().unwrap_or(1);
        let digits = grouped(longest).len().max("accepted".len());
        let room = (terminal_columns() - 2 * digits - FIXED_COLUMNS) as u64;
        let length = |count: u64| (count * room).div_ceil(longest) as usize;
        let heading = format!("Time ({})", local(last).strftime("%Z"));
        writeln!(
            out,
            "\n{heading:<18}  {:>digits$}  {:>digits$}  █ other  ░ accepted",
            "accepted", "other"
        )?;
        for (row, bar) in (first_row..).zip(bars) {
            let start = local(row * step - offset).strftime("%Y-%m-%d %H:%M");
            let accepted = grouped(bar.accepted);
            let other = grouped(bar.other);
            let drawn = "█".repeat(length(bar.other)) + &"░".repeat(length(bar.accepted));
            let line = format!("  {start}  {accepted:>digits$}  {other:>digits$}  {drawn}");
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

/// The shortest round length of a row that shows this many minutes in few enough rows.
fn row_minutes(minutes: i64) -> i64 {
    for step in ROW_MINUTES {
        if minutes / step < MAX_ROWS {
            return step;
        }
    }
    let days = minutes / DAY_MINUTES / MAX_ROWS + 1;
    days * DAY_MINUTES
}

fn terminal_columns() -> usize {
    match rustix::termios::tcgetwinsize(io::stdout()) {
        Ok(size) => usize::from(size.ws_col).clamp(60, 120),
        Err(_) => 80,
    }
}
