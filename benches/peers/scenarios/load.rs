//! From starting the daemon to its first right verdict.

use crate::bench::Bench;
use crate::measure::{Outcome, derive, highest, median_of, repeat};
use crate::servers::bloomgate::{Bloomgate, list_table};
use crate::servers::postfix::Table;
use crate::servers::{Server, rspamd};
use crate::table::Target::{AtMost, Ratio, Within};
use crate::table::{Row, Unit, size};
use crate::workload::formats::Format;
use crate::workload::senders::Senders;

pub const LISTS: u64 = 20;
pub const PATTERNS: [(&str, Format, u64); 2] =
    [("globs", Format::Globs, 10_000), ("regular expressions", Format::Expressions, 1_000)];
/// Enough to catch a list that was loaded in part, or misread.
const SPOT_CHECKS: u64 = 200;

pub struct Start {
    seconds: f64,
    peak_bytes: f64,
}

impl Start {
    fn checked(server: &Server) -> Outcome<Self> {
        let senders = server.senders.with_listed_in_ten(5);
        (0..SPOT_CHECKS).try_for_each(|number| server.filter.check(&senders.nth(number)))?;
        Ok(Self { seconds: server.start_seconds, peak_bytes: server.start_bytes })
    }
}

pub fn time(starts: &Outcome<Vec<Start>>) -> Outcome<f64> {
    median_of(starts, |start| start.seconds)
}

fn peak(starts: &Outcome<Vec<Start>>) -> Outcome<f64> {
    derive(starts, |starts| highest(starts.iter().map(|start| start.peak_bytes)))
}

/// Leaves the saved state behind.
pub fn start_and_stop(bloomgate: &Bloomgate) -> Outcome<Start> {
    let server = bloomgate.start()?;
    let start = Start::checked(&server)?;
    server.process.stop()?;
    Ok(start)
}

pub fn first_loads(set_up: impl Fn() -> Outcome<Bloomgate>) -> Outcome<Vec<Start>> {
    repeat(|| start_and_stop(&set_up()?))
}

pub fn in_format(bench: &Bench, format: Format, entries: u64) -> Outcome<Bloomgate> {
    Bloomgate::serving(bench, &bench.workloads.list(format, 0..entries)?, format.senders(entries))
}

/// The plain list, cut into [`LISTS`] parts.
pub fn in_lists(bench: &Bench, entries: u64) -> Outcome<Bloomgate> {
    let table = |part| {
        let range = entries * part / LISTS..entries * (part + 1) / LISTS;
        Ok(list_table(&format!("part{part}"), &bench.workloads.list(Format::Plain, range)?))
    };
    let tables = (0..LISTS).map(table).collect::<Outcome<String>>()?;
    Bloomgate::with_tables(bench, tables, Senders::of(entries))
}

pub fn beside_peers(bench: &Bench) -> Outcome<Vec<Row>> {
    let entries = bench.entries;
    let list = bench.workloads.plain(entries)?;
    let first = first_loads(|| Bloomgate::plain(bench, entries));
    let bloomgate = Bloomgate::plain(bench, entries)?;
    let again = start_and_stop(&bloomgate).and_then(|_| repeat(|| start_and_stop(&bloomgate)));
    // rspamd saves nothing from a local map, so its restart is a first load.
    let rspamd = bench.peer(|| repeat(|| Start::checked(&rspamd::start(bench, &list, entries)?)));
    let postmap = bench
        .peer(|| Table::unbuilt(bench, bench.entries).and_then(|table| repeat(|| table.build())));

    let size = size(entries);
    let (load, restart) = (format!("First load of {size}"), format!("Restart with {size}"));
    let mut rows = vec![
        Row::new(&load, Unit::Seconds, time(&first))
            .beside(rspamd::NAME, rspamd.as_ref().map(time))
            .target(Ratio(5.0))
            .headline(&load),
        Row::new(&restart, Unit::Seconds, time(&again))
            .beside(rspamd::NAME, rspamd.as_ref().map(time))
            .target(Ratio(50.0))
            .headline(restart),
        Row::new(format!("Peak private memory loading {size}"), Unit::Bytes, peak(&first))
            .beside("postmap lmdb", postmap.as_ref().map(|it| median_of(it, |(_, peak)| *peak)))
            .target(AtMost(300e6)),
    ];
    if let Some(builds) = &postmap {
        let theirs = median_of(builds, |(seconds, _)| *seconds);
        rows.insert(1, Row::new(load, Unit::Seconds, time(&first)).beside("postmap lmdb", theirs));
    }
    Ok(rows)
}

pub fn huge(bench: &Bench) -> Outcome<Vec<Row>> {
    const TIMES: u64 = 10;
    let entries = bench.entries * TIMES;
    let usual = first_loads(|| Bloomgate::plain(bench, bench.entries));
    let huge = first_loads(|| Bloomgate::plain(bench, entries));
    let linear = time(&usual).map(|seconds| seconds * TIMES as f64);
    Ok(vec![
        // Linear, give or take what a sort and the caches add.
        Row::new(format!("First load of {}", size(entries)), Unit::Seconds, time(&huge))
            .beside(&format!("{TIMES} loads of {}", size(bench.entries)), linear)
            .target(Within(1.5)),
        Row::new(
            format!("Peak private memory loading {}", size(entries)),
            Unit::Bytes,
            peak(&huge),
        )
        .target(AtMost(1e9)),
    ])
}

pub fn formats(bench: &Bench) -> Outcome<Vec<Row>> {
    let entries = bench.variant_entries();
    let load = |format, entries| time(&first_loads(|| in_format(bench, format, entries)));
    let plain = load(Format::Plain, entries);
    let row = |name: &str, seconds| {
        Row::new(format!("First load of {}, {name}", size(entries)), Unit::Seconds, seconds)
            .beside("plain", plain.clone())
    };

    let mut rows = Vec::new();
    for (name, format) in [
        ("with domains", Format::Domains),
        ("with comments", Format::Comments),
        ("with CRLF", Format::Crlf),
    ] {
        rows.push(row(name, load(format, entries)).target(Within(2.0)));
    }
    for (name, format) in [
        ("with actions", Format::Actions),
        ("in upper case", Format::UpperCase),
        ("in UTF-16", Format::Utf16),
        ("as CSV", Format::Csv),
        ("as JSON", Format::Json),
    ] {
        rows.push(row(name, load(format, entries)));
    }
    rows.push(row(&format!("in {LISTS} lists"), time(&first_loads(|| in_lists(bench, entries)))));
    for (name, format, count) in PATTERNS {
        let measure = format!("First load of {} {name}", size(count));
        rows.push(Row::new(measure, Unit::Seconds, load(format, count)));
    }
    Ok(rows)
}
