//! Finds the most frequent names in bounded memory.
//!
//! Counts are exact until there are too many names to hold. The rarer half is then forgotten, as in
//! lossy counting, and the output marks each figure that may be too low.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{self, Write};

use crate::cli::terminal::{self, HEADING, fitted, painted};
use crate::text::{Printable, grouped, shortened};

const TOP: usize = 10;
/// With the table and the allocator's overhead, a ranking stays under 45 MB.
const MAX_NAMES: usize = 400_000;
const MAX_NAME_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
struct Count {
    seen: u64,
    /// The name may have come this often before it was last forgotten.
    missed: u64,
}

impl Count {
    fn at_most(self) -> u64 {
        self.seen + self.missed
    }
}

#[derive(Default)]
pub struct Ranking {
    counts: HashMap<Box<str>, Count>,
    name_bytes: usize,
    /// No name that was forgotten had come more often than this.
    most_forgotten: u64,
}

impl Ranking {
    pub fn add(&mut self, name: &str) {
        if let Some(count) = self.counts.get_mut(name) {
            count.seen += 1;
            return;
        }
        if self.counts.len() >= MAX_NAMES || self.name_bytes >= MAX_NAME_BYTES {
            self.forget_rarer_half();
        }
        self.name_bytes += name.len();
        self.counts.insert(name.into(), Count { seen: 1, missed: self.most_forgotten });
    }

    fn forget_rarer_half(&mut self) {
        let mut bounds: Vec<_> = self.counts.values().map(|count| count.at_most()).collect();
        let middle = bounds.len() / 2;
        let (_, &mut median, _) = bounds.select_nth_unstable(middle);
        self.most_forgotten = median;
        // Draining leaves no tombstones, which would make the table grow.
        let kept: Vec<_> =
            self.counts.drain().filter(|(_, count)| count.at_most() > median).collect();
        self.name_bytes = kept.iter().map(|(name, _)| name.len()).sum();
        self.counts.extend(kept);
    }

    pub fn write(&self, out: &mut impl Write, title: &str) -> io::Result<()> {
        let mut ranked: Vec<_> = self.counts.iter().collect();
        ranked.sort_unstable_by_key(|&(name, count)| (Reverse(count.seen), name));
        if ranked.is_empty() {
            return Ok(());
        }
        let (top, rest) = ranked.split_at(ranked.len().min(TOP));
        let figure = |count: &Count| match count.missed {
            0 => grouped(count.seen),
            _ => format!("≥{}", grouped(count.seen)),
        };
        let width = top.iter().map(|(_, count)| figure(count).chars().count()).max().unwrap_or(0);
        writeln!(out, "\n{}", painted(HEADING, title))?;
        for (name, count) in top {
            let name = match terminal::columns() {
                Some(columns) => fitted(name, columns - width - 4),
                None => Printable(&shortened(name, 100)).to_string(),
            };
            writeln!(out, "  {:>width$}  {name}", figure(count))?;
        }
        if self.most_forgotten > 0 {
            let others = rest.iter().map(|(_, count)| count.at_most());
            writeln!(
                out,
                "  Too many to count exactly: ≥ may be up to {} short, and others have at most {}.",
                grouped(self.most_forgotten),
                grouped(others.fold(self.most_forgotten, u64::max)),
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(ranking: &Ranking) -> String {
        let mut out = Vec::new();
        ranking.write(&mut out, "Top").unwrap();
        anstream::adapter::strip_str(std::str::from_utf8(&out).unwrap()).to_string()
    }

    #[test]
    fn frequent_names_survive_and_only_inexact_figures_are_marked() {
        let mut ranking = Ranking::default();
        ["early", "early", "late"].into_iter().for_each(|name| ranking.add(name));
        assert_eq!(shown(&ranking), "\nTop\n  2  early\n  1  late\n");
        for number in 0..1_000_000 {
            ranking.add(&number.to_string());
            if number % 1000 == 0 {
                ranking.add(if number < 500_000 { "early" } else { "late" });
            }
        }
        assert!(ranking.counts.len() <= MAX_NAMES);
        let shown = shown(&ranking);
        assert!(shown.starts_with("\nTop\n   502  early\n  ≥500  late\n"), "{shown}");
        assert!(shown.contains("up to 2 short, and others have at most 3."), "{shown}");
    }
}
