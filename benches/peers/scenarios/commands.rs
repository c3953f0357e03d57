//! The commands that an administrator waits for, with a daemon serving the main list.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::check::check_ours;
use super::edit::{check_all_changed, editable};
use crate::bench::Bench;
use crate::measure::{Outcome, ensure, median, repeat, seconds};
use crate::process::{output_of, output_with_code};
use crate::servers::Server;
use crate::servers::bloomgate::Bloomgate;
use crate::table::Target::AtMost;
use crate::table::{Row, Unit, grouped, size};
use crate::workload::edits::{Edit, EditedList};
use crate::workload::senders::{Sender, Senders, address};

const LOG_LINES: usize = 1_000_000;
const EDITS: u64 = 9;

fn time(
    command: &mut Command,
    exit_code: i32,
    check: impl Fn(&str) -> Outcome<()>,
) -> Outcome<f64> {
    let times = repeat(|| {
        let mut output = String::new();
        let seconds = seconds(|| output_with_code(command, exit_code).map(|text| output = text))?;
        check(&output).map(|()| seconds)
    })?;
    Ok(median(times))
}

fn check_one(bloomgate: &Bloomgate, senders: Senders) -> Outcome<f64> {
    let sender = senders.last_listed();
    time(bloomgate.command("check")?.arg(&sender.address), 1, |output| {
        check_ours(output, [sender.clone()].into_iter())
    })
}

fn status(bloomgate: &Bloomgate, entries: u64) -> Outcome<f64> {
    time(bloomgate.command("status")?.arg("--json"), 0, |output| {
        let shown = &serde_json::from_str::<serde_json::Value>(output)?["lists"][0]["entries"];
        ensure!(*shown == entries, "status shows {shown} entries, not {entries}");
        Ok(())
    })
}

fn show_one(bloomgate: &Bloomgate, senders: Senders) -> Outcome<f64> {
    let address = senders.last_listed().address;
    time(bloomgate.command("show")?.arg(&address), 0, |output| {
        ensure!(output.lines().count() == 1, "{address} is not shown once: {output}");
        Ok(())
    })
}

/// The download is the list with one line changed, and the log has a second of mail.
fn dry_run(bloomgate: &Bloomgate, server: &Server, list: &mut EditedList) -> Outcome<f64> {
    server.round()?;
    let download = list.draft(Edit::Change, 0.3)?.file;
    let mut command = bloomgate.command("update")?;
    time(command.args([Bloomgate::LIST, "--dry-run"]).arg(download), 0, |output| {
        ensure!(output.contains("\n1 added") && output.contains("\n1 removed"), "{output}");
        Ok(())
    })
}

fn export(bloomgate: &Bloomgate, entries: u64) -> Outcome<f64> {
    let file = bloomgate.path("filter.guava");
    time(bloomgate.command("export")?.args(["--guava", Bloomgate::LIST]).arg(&file), 0, |_| {
        // One false positive in a thousand takes 14.4 bits a key.
        let bytes = fs::metadata(&file)?.len();
        ensure!(bytes * 8 > entries * 14, "{bytes} bytes cannot be the filter of {entries} keys");
        Ok(fs::remove_file(&file)?)
    })
}

fn update(bloomgate: &Bloomgate, server: &Server, list: &mut EditedList) -> Outcome<f64> {
    let times = repeat(|| {
        let draft = list.draft(Edit::Change, 0.5)?;
        let mut command = bloomgate.command("update")?;
        command.arg(Bloomgate::LIST).arg(&draft.file);
        let seconds = seconds(|| output_of(&mut command).map(drop))?;
        // It waits for the daemon, so the edit must be live already.
        check_all_changed(server, &draft.changed).map(|()| seconds)
    })?;
    Ok(median(times))
}

/// Seconds from the start of the command until the sender is judged as it should then be.
fn time_to_verdict(command: &mut Command, server: &Server, sender: &Sender) -> Outcome<f64> {
    let start = Instant::now();
    let mut child = command.stdout(Stdio::null()).spawn()?;
    while server.filter.check(sender).is_err() && child.try_wait()?.is_none() {
        std::thread::sleep(Duration::from_micros(500));
    }
    let seconds = start.elapsed().as_secs_f64();
    ensure!(child.wait()?.success(), "{command:?} has failed");
    server.filter.check(sender).map(|()| seconds)
}

/// The times for `block`, and for `unblock`.
fn block_and_unblock(bench: &Bench, entries: u64) -> Outcome<[f64; 2]> {
    let list = editable(bench, entries)?;
    let bloomgate = Bloomgate::serving(bench, &list.path, Senders::of(entries))?;
    let server = bloomgate.start()?;
    let mut times = [Vec::new(), Vec::new()];
    for number in 0..EDITS {
        let new = Sender { listed: true, ..Senders::clean(number) };
        let old = Sender::new(address(entries * number / EDITS), false);
        server.filter.check(&Sender { listed: true, ..old.clone() })?;
        for ((name, sender), times) in [("block", new), ("unblock", old)].iter().zip(&mut times) {
            let mut command = bloomgate.command(name)?;
            command.arg(&sender.address);
            times.push(time_to_verdict(&mut command, &server, sender)?);
        }
    }
    Ok(times.map(median))
}

pub fn editing(bench: &Bench) -> Outcome<Vec<Row>> {
    let mut rows = Vec::new();
    for (entries, limit) in [(1000, 0.02), (bench.entries, 0.5)] {
        for (name, time) in ["block", "unblock"].iter().zip(block_and_unblock(bench, entries)?) {
            let measure = format!("`{name}` with {}, from start to verdict", size(entries));
            rows.push(Row::new(measure, Unit::Seconds, Ok(time)).target(AtMost(limit)));
        }
    }
    Ok(rows)
}

/// The times to sum up and to replay a log that the daemon wrote, repeated to a fixed length.
fn report(bench: &Bench, format: &'static str, lines: usize) -> Outcome<[f64; 2]> {
    let mut bloomgate = Bloomgate::plain(bench, bench.variant_entries())?;
    bloomgate.log_format = format;
    let server = bloomgate.start()?;
    server.filter.flood(server.senders, Duration::from_secs(1))?;
    server.process.stop()?;
    let written = fs::read_to_string(bloomgate.verdict_log())?;
    let log: String = written.split_inclusive('\n').cycle().take(lines).collect();
    let rejected = log.lines().filter(|line| line.contains("reject")).count() as u64;
    fs::write(bloomgate.verdict_log(), log)?;

    let summary = time(bloomgate.command("report")?.arg(bloomgate.verdict_log()), 0, |output| {
        let shown = output.contains(&grouped(rejected)) || output.contains(&rejected.to_string());
        ensure!(shown, "the report does not show the log's {rejected} rejections");
        Ok(())
    })?;
    let mut command = bloomgate.command("report")?;
    let replay = time(command.arg("--replay").arg(bloomgate.verdict_log()), 0, |output| {
        ensure!(output.starts_with(&format!("0 of {} ", grouped(lines as u64))), "{output}");
        Ok(())
    })?;
    Ok([summary, replay])
}

pub fn each(bench: &Bench) -> Outcome<Vec<Row>> {
    let entries = bench.entries;
    let mut list = editable(bench, entries)?;
    let bloomgate = Bloomgate::serving(bench, &list.path, Senders::of(entries))?;
    let server = bloomgate.start()?;

    let row = |command: &str, seconds| {
        Row::new(format!("{command} with {}", size(entries)), Unit::Seconds, seconds)
    };
    let first_load = || Ok(server.start_seconds);
    let mut rows = vec![
        row("`check` of one address", check_one(&bloomgate, server.senders)),
        row("`status`", status(&bloomgate, entries)),
        row("`show` of one address", show_one(&bloomgate, server.senders)),
        row("`prune`", time(&mut bloomgate.command("prune")?, 0, |_| Ok(()))),
        row("`export`", export(&bloomgate, entries)),
        // Exit 0 is lint's verdict: the list is clean.
        row("`lint`", time(&mut bloomgate.command("lint")?, 0, |_| Ok(())))
            .beside("first load", first_load()),
        row("`update` of one line", update(&bloomgate, &server, &mut list))
            .beside("first load", first_load()),
        row("`update --dry-run` of one line", dry_run(&bloomgate, &server, &mut list)),
    ];
    let lines = LOG_LINES.min(entries as usize);
    for format in ["text", "json"] {
        for (command, seconds) in
            ["report", "report --replay"].iter().zip(report(bench, format, lines)?)
        {
            let measure = format!("`{command}` on {} lines of {format}", size(lines as u64));
            rows.push(Row::new(measure, Unit::Seconds, Ok(seconds)));
        }
    }
    Ok(rows)
}
