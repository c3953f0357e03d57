//! Saves under awkward conditions: in quick succession, beside a busy log, and short of memory.

use std::fs::{self, File};
use std::io::Write;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::edit::editable;
use crate::bench::Bench;
use crate::client::{PATIENCE, Verdict};
use crate::measure::{Outcome, derive, highest, median, seconds, wait_until};
use crate::servers::bloomgate::Bloomgate;
use crate::table::Target::AtMost;
use crate::table::{Row, Unit, size};
use crate::workload::senders::{RECIPIENT, Senders};

const SMALL: u64 = 1_000;
const SAVES: usize = 600;
const LOG_WRITES: u32 = 5_000;

/// Seconds from each save to its verdict. Every third save follows an emptying.
fn quick_saves(bench: &Bench) -> Outcome<Vec<f64>> {
    let list = editable(bench, SMALL)?;
    let server = Bloomgate::serving(bench, &list.path, Senders::of(SMALL))?.start()?;
    let text = fs::read_to_string(&list.path)?;
    let mut times = Vec::new();
    for number in 0..SAVES {
        if number % 3 == 0 {
            fs::write(&list.path, "")?;
        }
        sleep(Duration::from_millis(20));
        let added = format!("save{number}@added.example");
        fs::write(&list.path, format!("{text}{added}\n"))?;
        let saved = Instant::now();
        let listed = Verdict::due_to(&server.senders.last_listed());
        wait_until("a save to go live", PATIENCE, || {
            Ok(server.filter.ask(&added, &added, RECIPIENT)? == listed)
        })?;
        times.push(saved.elapsed().as_secs_f64());
    }
    Ok(times)
}

/// The daemon's CPU time for each line that goes to a log in its list's folder.
fn cpu_per_log_line(bench: &Bench) -> Outcome<f64> {
    let list = editable(bench, SMALL)?;
    let mut log = File::create(list.path.with_file_name("mail.log"))?;
    let server = Bloomgate::serving(bench, &list.path, Senders::of(SMALL))?.start()?;
    server.settle()?;
    let before = server.process.cpu_seconds()?;
    for _ in 0..LOG_WRITES {
        log.write_all(b"a line\n")?;
        sleep(Duration::from_micros(100));
    }
    Ok((server.process.cpu_seconds()? - before) / f64::from(LOG_WRITES))
}

/// Seconds for a small list to become the main one, in 300 MB of address space.
fn growth_under_limit(bench: &Bench) -> Outcome<f64> {
    let small = editable(bench, SMALL)?;
    let large = editable(bench, bench.entries)?;
    let bloomgate = Bloomgate::serving(bench, &small.path, Senders::of(SMALL))?;
    let server = bloomgate.start_limited("-v 300000")?;
    let last = Senders::of(bench.entries).last_listed();
    seconds(|| {
        fs::rename(&large.path, &small.path)?;
        wait_until("the large list to go live", PATIENCE, || {
            Ok(server.filter.verdict_on(&last)? == Verdict::due_to(&last))
        })
    })
}

pub fn each(bench: &Bench) -> Outcome<Vec<Row>> {
    let times = quick_saves(bench);
    let typical = derive(&times, |times| median(times.iter().copied()));
    let slowest = derive(&times, |times| highest(times.iter().copied()));
    let growth = format!("A list grows to {} under `ulimit -v 300000`", size(bench.entries));
    Ok(vec![
        Row::new("A save in place, 20 ms after the last", Unit::Seconds, typical),
        Row::new(format!("Slowest of {SAVES} such saves"), Unit::Seconds, slowest)
            .target(AtMost(0.1)),
        Row::new("CPU per write to a log beside the list", Unit::Seconds, cpu_per_log_line(bench))
            .target(AtMost(1e-6)),
        Row::new(growth, Unit::Seconds, growth_under_limit(bench)),
    ])
}
