//! `report` on a log in which every sender and every rule is different.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::time::Instant;

use crate::bench::Bench;
use crate::measure::{Outcome, ensure};
use crate::process::{Process, peak_private_bytes};
use crate::servers::bloomgate::Bloomgate;
use crate::table::Target::AtMost;
use crate::table::{Row, Unit, grouped, size};
use crate::workload::senders::address;

pub fn distinct_senders(bench: &Bench) -> Outcome<Vec<Row>> {
    let lines = bench.entries;
    let bloomgate = Bloomgate::plain(bench, 1_000)?;
    let mut log = BufWriter::new(File::create(bloomgate.verdict_log())?);
    for index in 0..lines {
        let sender = address(index);
        writeln!(
            log,
            "time=2027-01-02T09:30:00.000Z verdict=reject sender={sender} list=main rule={sender}"
        )?;
    }
    log.flush()?;

    let output = bloomgate.path("report.txt");
    let started = Instant::now();
    let mut command = bloomgate.command("report")?;
    let process = Process::spawn(command.arg(bloomgate.verdict_log()), output.clone())?;
    let peak = peak_private_bytes(process.id(), || process.finish())?;
    let seconds = started.elapsed().as_secs_f64();
    let total = format!("{} reject", grouped(lines));
    ensure!(fs::read_to_string(output)?.contains(&total), "the report does not show {total}");

    let measure = format!("`report` on {} distinct senders", size(lines));
    Ok(vec![
        Row::new(format!("{measure}: peak memory"), Unit::Bytes, Ok(peak)).target(AtMost(200e6)),
        Row::new(measure, Unit::Seconds, Ok(seconds)),
    ])
}
