//! What thousands of small lists cost: to start, to reload, and while nothing happens.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use crate::bench::Bench;
use crate::client::PATIENCE;
use crate::measure::{Outcome, ensure, median, repeat, seconds, wait_until};
use crate::process::{number, output_of};
use crate::servers::Server;
use crate::servers::bloomgate::{Bloomgate, list_table};
use crate::table::Target::AtMost;
use crate::table::{Row, Unit, size};
use crate::workload::senders::{Senders, address};

const ENTRIES_EACH: u64 = 100;
/// Several rounds of polling.
const IDLE: Duration = Duration::from_secs(10);

fn reload_seconds(bloomgate: &Bloomgate, lists: u64) -> Outcome<f64> {
    let reload = || {
        let output = output_of(&mut bloomgate.command("reload")?)?;
        ensure!(output.lines().count() as u64 == lists, "the reload does not show every list");
        Ok(())
    };
    Ok(median(repeat(|| seconds(reload))?))
}

fn idle_cpu_per_second(server: &Server) -> Outcome<f64> {
    let before = server.process.cpu_seconds()?;
    sleep(IDLE);
    Ok((server.process.cpu_seconds()? - before) / IDLE.as_secs_f64())
}

fn threads(server: &Server) -> Outcome<f64> {
    number(&fs::read_to_string(format!("/proc/{}/status", server.process.id()))?, "Threads")
}

fn measure(bench: &Bench, lists: u64) -> Outcome<Vec<Row>> {
    let folder = bench.scratch()?;
    let mut tables = String::new();
    for list in 0..lists {
        let path = folder.path().join(format!("{list}.txt"));
        let indexes = list * ENTRIES_EACH..(list + 1) * ENTRIES_EACH;
        fs::write(&path, indexes.map(|index| address(index) + "\n").collect::<String>())?;
        tables += &list_table(&list.to_string(), &path);
    }
    let bloomgate = Bloomgate::with_tables(bench, tables, Senders::of(lists * ENTRIES_EACH))?;
    // The targets grow in step with the lists.
    let scale = lists as f64 / 1000.0;
    let row = |what: &str, unit, figure| {
        Row::new(format!("{what} with {} lists", size(lists)), unit, figure)
    };

    let server = bloomgate.start()?;
    let mut rows = vec![
        row("First start", Unit::Seconds, Ok(server.start_seconds)).target(AtMost(scale)),
        row("Threads", Unit::Count, threads(&server)).target(AtMost(16.0)),
    ];
    // The first commits start after a pause, and are no part of being idle.
    let folders =
        fs::read_dir(bloomgate.state_dir().join("lists"))?.collect::<Result<Vec<_>, _>>()?;
    for folder in folders {
        wait_until("the first commits", PATIENCE, || Ok(folder.path().join("manifest").exists()))?;
    }
    server.settle()?;
    rows.extend([
        row("`reload`", Unit::Seconds, reload_seconds(&bloomgate, lists)).target(AtMost(scale)),
        row("Private memory", Unit::Bytes, server.process.private_bytes())
            .target(AtMost(30e6 * scale)),
        row("CPU in an idle second", Unit::Seconds, idle_cpu_per_second(&server))
            .target(AtMost(0.005 * scale)),
    ]);
    server.process.stop()?;
    let restart = bloomgate.start().map(|server| server.start_seconds);
    rows.push(row("Restart", Unit::Seconds, restart).target(AtMost(scale)));
    Ok(rows)
}

pub fn thousands(bench: &Bench) -> Outcome<Vec<Row>> {
    let mut rows = measure(bench, 1_000)?;
    rows.extend(measure(bench, 10_000)?);
    Ok(rows)
}
