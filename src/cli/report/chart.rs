//! Verdicts over local time, as a bar chart that fits the terminal.

use std::collections::BTreeMap;
use std::io::{self, Write};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::cli::terminal::{self, HEADING, painted, push_painted, style_of};
use crate::text::grouped;
use crate::verdict::Verdict;

const MAX_ROWS: i64 = 24;
const DAY_MINUTES: i64 = 24 * 60;
const ROW_MINUTES: [i64; 12] = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, DAY_MINUTES];
const TIME_COLUMNS: usize = 18;
const PIPED_COLUMNS: usize = 80;
const MAX_BAR_COLUMNS: usize = 80;

/// A count for each verdict.
type Bar = [u64; Verdict::ALL.len()];

#[derive(Default)]
pub struct Chart {
    /// By minutes since the epoch.
    minutes: BTreeMap<i64, Bar>,
}

impl Chart {
    pub fn add(&mut self, time: Timestamp, verdict: Verdict) {
        self.minutes.entry(time.as_second().div_euclid(60)).or_default()[verdict as usize] += 1;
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
            bar.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        }

        let columns = terminal::columns().unwrap_or(PIPED_COLUMNS);
        let shown = count_columns(&bars, columns - TIME_COLUMNS);
        let used = TIME_COLUMNS + shown.iter().map(|(_, width)| width + 2).sum::<usize>();
        // Each part of a bar may be rounded up.
        let room = columns.saturating_sub(used + 2 + Verdict::ALL.len()).min(MAX_BAR_COLUMNS);
        let longest = bars.iter().map(|bar| bar.iter().sum()).max().unwrap_or(1);

        let time = format!("Time ({})", local(last).strftime("%Z"));
        let mut heading = format!("{time:<TIME_COLUMNS$}");
        for (verdict, width) in &shown {
            heading += &format!("  {:>width$}", verdict.name());
        }
        writeln!(out, "\n{}", painted(HEADING, &heading))?;
        for (row, bar) in (first_row..).zip(bars) {
            let mut line = format!("  {}", local(row * step - offset).strftime("%Y-%m-%d %H:%M"));
            for (verdict, width) in &shown {
                line += &format!("  {:>width$}", grouped(bar[*verdict as usize]));
            }
            writeln!(out, "{}", format!("{line}  {}", drawn(bar, room, longest)).trim_end())?;
        }
        Ok(())
    }
}

/// Each verdict that occurs, with its width, for as many as fit. The most severe come first.
fn count_columns(bars: &[Bar], mut room: usize) -> Vec<(Verdict, usize)> {
    let mut shown = Vec::new();
    for verdict in Verdict::ALL.into_iter().rev() {
        let most = bars.iter().map(|bar| bar[verdict as usize]).max().unwrap_or(0);
        let width = grouped(most).len().max(verdict.name().len());
        if most > 0 && width + 2 <= room {
            room -= width + 2;
            shown.push((verdict, width));
        }
    }
    shown
}

/// Accepted mail is the light part.
fn drawn(bar: Bar, room: usize, longest: u64) -> String {
    let mut text = String::new();
    for verdict in Verdict::ALL.into_iter().rev() {
        let length = (bar[verdict as usize] * room as u64).div_ceil(longest) as usize;
        let block = if verdict == Verdict::Accept { "░" } else { "█" };
        if length > 0 {
            push_painted(&mut text, style_of(verdict), &block.repeat(length));
        }
    }
    text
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
