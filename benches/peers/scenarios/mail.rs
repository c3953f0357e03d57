//! What a message costs: beside the peers, and with other lists, sockets and logs.

use super::load::{LISTS, PATTERNS, in_format, in_lists};
use crate::bench::Bench;
use crate::client::Endpoint;
use crate::client::milter::Mta;
use crate::client::traffic::Protocol;
use crate::measure::{Outcome, derive, in_turns, median_of};
use crate::servers::bloomgate::Bloomgate;
use crate::servers::{Round, Server, idle, rspamd};
use crate::table::Target::{AtMost, Ratio};
use crate::table::{Row, Unit, size};
use crate::workload::formats::Format;

pub const SERVING_BYTES: f64 = 40e6;

pub fn cpu(rounds: &Outcome<Vec<Round>>) -> Outcome<f64> {
    median_of(rounds, |round| round.cpu_per_message)
}

pub fn rate(rounds: &Outcome<Vec<Round>>) -> Outcome<f64> {
    median_of(rounds, |round| round.per_second)
}

pub fn beside_peers(bench: &Bench) -> Outcome<Vec<Row>> {
    let list = bench.workloads.plain(bench.entries)?;
    let sockets = bench.scratch()?;
    let idle_socket = Endpoint::Unix(sockets.path().join("idle.sock"));
    let ours = Bloomgate::plain(bench, bench.entries)?.start();
    let idle = bench.peer(|| idle::start(bench, idle_socket, Mta::Postfix));
    let rspamd = bench.peer(|| rspamd::start(bench, &list, bench.entries));

    let rivals: Vec<_> = [&ours].into_iter().chain(&idle).chain(&rspamd).collect();
    let rounds = in_turns(&rivals, Server::round);
    let (our_rounds, idle_rounds, rspamd_rounds) = (&rounds[0], rounds.get(1), rounds.get(2));
    // Memory counts only if the mail before it was judged rightly.
    let memory = |server: &Outcome<Server>, rounds| {
        derive(rounds, |_| ()).and(derive(server, |it| it.process.private_bytes()).flatten())
    };

    let serving = format!("Private memory serving {}", size(bench.entries));
    let cpu_row = || Row::new("CPU per message, saturated", Unit::Seconds, cpu(our_rounds));
    let rate_row = || Row::new("Messages a second, saturated", Unit::PerSecond, rate(our_rounds));
    let mut rows = vec![
        cpu_row().beside(idle::NAME, idle_rounds.map(cpu)).target(Ratio(5.0)),
        rate_row().beside(idle::NAME, idle_rounds.map(rate)).target(Ratio(2.5)),
        Row::new(&serving, Unit::Bytes, memory(&ours, our_rounds))
            .beside(
                rspamd::NAME,
                rspamd.as_ref().zip(rspamd_rounds).map(|(it, rounds)| memory(it, rounds)),
            )
            .target(AtMost(SERVING_BYTES))
            .headline(serving),
    ];
    if let Some(rounds) = rspamd_rounds {
        let beside_rspamd = cpu_row().beside(rspamd::NAME, cpu(rounds)).target(Ratio(11.0));
        rows.insert(1, beside_rspamd);
        rows.insert(3, rate_row().beside(rspamd::NAME, rate(rounds)));
    }
    Ok(rows)
}

/// Each variant differs from the plain case in one respect.
pub fn variants(bench: &Bench) -> Outcome<Vec<Row>> {
    let entries = bench.variant_entries();
    let plain_but = |change: &dyn Fn(&mut Bloomgate)| -> Outcome<Bloomgate> {
        let mut bloomgate = Bloomgate::plain(bench, entries)?;
        change(&mut bloomgate);
        Ok(bloomgate)
    };
    let port = Endpoint::loopback()?;
    let mut variants = vec![
        ("plain".to_owned(), plain_but(&|_| {})?),
        ("over TCP".to_owned(), plain_but(&|it| it.endpoint = port.clone())?),
        ("JSON log".to_owned(), plain_but(&|it| it.log_format = "json")?),
        ("policy protocol".to_owned(), plain_but(&|it| it.protocol = Protocol::Policy)?),
        ("list with domains".to_owned(), in_format(bench, Format::Domains, entries)?),
        (format!("{LISTS} lists"), in_lists(bench, entries)?),
    ];
    for (name, format, count) in PATTERNS {
        variants.push((format!("{} {name}", size(count)), in_format(bench, format, count)?));
    }
    let servers: Vec<_> = variants.iter().map(|(_, bloomgate)| bloomgate.start()).collect();
    let rounds = in_turns(&servers.iter().collect::<Vec<_>>(), Server::round);

    let plain = format!("plain {}", size(entries));
    let rows = variants.iter().zip(&rounds).skip(1).map(|((name, _), measured)| {
        Row::new(format!("CPU per message, {name}"), Unit::Seconds, cpu(measured))
            .beside(&plain, cpu(&rounds[0]))
    });
    Ok(rows.collect())
}
