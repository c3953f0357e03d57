//! What one costly message or list does to the mail around it.

use std::io::{self, ErrorKind, Write};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use fastrand::Rng;
use rustix::net::Shutdown;

use crate::bench::Bench;
use crate::measure::{Outcome, derive, in_turns, median, median_of};
use crate::process::peak_private_bytes;
use crate::servers::bloomgate::{Bloomgate, list_table};
use crate::servers::{Server, rspamd};
use crate::table::Target::{AtMost, Within};
use crate::table::{Row, Unit};
use crate::workload::costly::{self, ListShape, MessageShape};
use crate::workload::senders::{Senders, domain};

const LONGEST_WAIT: f64 = 0.020;
/// A run of costly messages is cut off after this long.
const LONGEST_TRY: Duration = Duration::from_secs(2);

fn start(bench: &Bench, (_, shape): ListShape, rng: &mut Rng, share: usize) -> Outcome<Server> {
    let lists = shape(rng, share);
    let mut tables = String::new();
    for (number, text) in lists.files.iter().enumerate() {
        let path = bench.workloads.path(&format!("costly-{number}.txt"));
        fs::write(&path, text)?;
        tables += &format!("{}{}\n", list_table(&number.to_string(), &path), lists.settings);
    }
    let clean = Senders::of(bench.entries).with_listed_in_ten(0);
    let server = Bloomgate::with_tables(bench, tables, clean)?.start()?;
    server.settle()?;
    Ok(server)
}

/// The longest that a clean message takes while the daemon deals with `packets`.
fn wait_during(server: &Server, packets: &[u8]) -> Outcome<f64> {
    let conversation = &costly::conversation(packets);
    let send = || {
        let socket = server.filter.endpoint.connect()?;
        let (unfinished, finished) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let socket = &socket;
            scope.spawn(move || {
                let _ = finished.recv_timeout(LONGEST_TRY);
                rustix::net::shutdown(socket, Shutdown::Both)
            });
            // Writing fails only once the time is up.
            scope.spawn(move || { socket }.write_all(conversation));
            let answered = io::copy(&mut { socket }, &mut io::sink());
            drop(unfinished);
            match answered {
                // The daemon resets a connection that was cut off with requests unread.
                Err(error) if error.kind() != ErrorKind::ConnectionReset => Err(error.into()),
                _ => Ok(()),
            }
        })
    };
    Ok(server.filter.trickle_during(server.senders, send)?.1)
}

/// A long wait is measured twice more, since the machine itself stalls now and then.
fn steady_wait(server: &Server, packets: &[u8]) -> Outcome<f64> {
    let first = wait_during(server, packets)?;
    if first < LONGEST_WAIT / 2.0 {
        return Ok(first);
    }
    Ok(median([first, wait_during(server, packets)?, wait_during(server, packets)?]))
}

fn wait_row(bench: &Bench, list: ListShape, message: MessageShape) -> Row {
    let rng = &mut Rng::with_seed(1);
    let wait = start(bench, list, rng, 100).and_then(|it| steady_wait(&it, &message.1(rng, 100)));
    let measure = format!("Longest wait of clean mail: {}, {}", list.0, message.0);
    Row::new(measure, Unit::Seconds, wait).target(AtMost(LONGEST_WAIT))
}

pub fn known_cases(bench: &Bench) -> Outcome<Vec<Row>> {
    let mut rows = vec![
        wait_row(bench, costly::COUNTED_EXPRESSIONS, costly::RANDOM_FROM),
        wait_row(bench, costly::LONG_LINES, costly::LISTED_FROM),
        wait_row(bench, costly::WIDE_FEED, costly::WIDE_SENDER),
        wait_row(bench, costly::PLAIN, costly::PIPELINED_RECIPIENTS),
    ];
    let globs = start(bench, costly::LONG_GLOBS, &mut Rng::with_seed(1), 100);
    let measure = "Peak private memory loading 100,000 globs of 200 bytes";
    rows.push(Row::new(measure, Unit::Bytes, derive(&globs, |server| server.start_bytes)));
    let measure = "Peak private memory under 3,000 connections that never read";
    rows.push(Row::new(measure, Unit::Bytes, deaf_crowd(bench)).target(AtMost(110e6)));
    rows.extend(cpu_rows(bench)?);
    Ok(rows)
}

fn deaf_crowd(bench: &Bench) -> Outcome<f64> {
    let rng = &mut Rng::with_seed(1);
    let server = start(bench, costly::PLAIN, rng, 1)?;
    let packets = costly::conversation(&costly::PIPELINED_RECIPIENTS.1(rng, 2));
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let files = rustix::process::Rlimit { current: files.maximum, ..files };
    rustix::process::setrlimit(rustix::process::Resource::Nofile, files)?;
    peak_private_bytes(server.process.id(), || {
        let mut crowd = Vec::new();
        for _ in 0..3000 {
            let mut socket = server.filter.endpoint.connect()?;
            socket.write_all(&packets)?;
            crowd.push(socket);
        }
        server.settle()?;
        server.filter.check(&server.senders.nth(0))
    })
}

fn cpu_rows(bench: &Bench) -> Outcome<Vec<Row>> {
    const EXPRESSIONS: u64 = 10_000;
    let list = bench.workloads.path("words.txt");
    let word = |index| domain(index).replace(['.', '-'], "");
    fs::write(
        &list,
        (0..EXPRESSIONS).map(|index| format!("/{}.*@/\n", word(index))).collect::<String>(),
    )?;
    let blocked_by = |index| format!("{}.news@a.com", domain(index).replace(['.', '-'], ""));
    let senders = Senders { blocked_by, ..Senders::of(EXPRESSIONS) };

    let networks =
        (0..10_000).map(|number| format!("\"10.{}.{}.0/25\",", number / 256, number % 256));
    let plain_table = list_table("plain", &bench.workloads.plain(EXPRESSIONS)?);
    let exempting =
        format!("[match]\nexempt_clients = [{}]\n{plain_table}", networks.collect::<String>());

    let mut servers = vec![
        Bloomgate::plain(bench, EXPRESSIONS)?.start(),
        Bloomgate::serving(bench, &list, senders)?.start(),
        Bloomgate::with_tables(bench, exempting, Senders::of(EXPRESSIONS))?.start(),
    ];
    servers.extend(bench.peer(|| {
        let server = rspamd::start_on_expressions(bench, &list, senders)?;
        server.settle().map(|()| server)
    }));
    let rounds = in_turns(&servers.iter().collect::<Vec<_>>(), Server::round);
    let cpu = |index: usize| median_of(&rounds[index], |round| round.cpu_per_message);
    let expressions =
        || Row::new("CPU per message, 10,000 regular expressions", Unit::Seconds, cpu(1));
    let mut rows = vec![expressions().beside("plain 10,000", cpu(0)).target(Within(3.0))];
    if rounds.len() > 3 {
        rows.push(expressions().beside(rspamd::NAME, cpu(3)));
    }
    let measure = "CPU per message, 10,000 exempt networks";
    rows.push(Row::new(measure, Unit::Seconds, cpu(2)).beside("none", cpu(0)));
    Ok(rows)
}

/// Tries each shape of message on each shape of list, at random sizes up to the limits. `SEED`
/// varies them.
pub fn search(bench: &Bench) -> Outcome<Vec<Row>> {
    let seed = std::env::var("SEED").ok().and_then(|seed| seed.parse().ok()).unwrap_or(1);
    let rng = &mut Rng::with_seed(seed);
    let share = |rng: &mut Rng| if rng.bool() { 100 } else { rng.usize(1..100) };
    let mut longest = (0.0, String::new());
    for &list in costly::LISTS {
        let list_share = share(rng).max(share(rng));
        let server = start(bench, list, rng, list_share)?;
        for (message, shape) in costly::MESSAGES {
            let message_share = share(rng);
            let wait = steady_wait(&server, &shape(rng, message_share))?;
            let case = format!("{} ({list_share}%), {message} ({message_share}%)", list.0);
            eprintln!("    {}: {case}", Unit::Seconds.show(wait));
            if wait > longest.0 {
                longest = (wait, case);
            }
        }
    }
    let measure = format!("Longest wait of clean mail in a search: {}", longest.1);
    Ok(vec![Row::new(measure, Unit::Seconds, Ok(longest.0)).target(AtMost(LONGEST_WAIT))])
}
