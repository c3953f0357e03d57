//! What an MTA sees: what each filter costs behind it, and stalls over TCP.

use std::net::SocketAddr;

use super::mail::{cpu, rate};
use crate::bench::Bench;
use crate::client::milter::Mta;
use crate::client::traffic::Protocol;
use crate::client::{Endpoint, smtp};
use crate::measure::{Outcome, borrow, derive, in_turns, median, median_of, seconds};
use crate::servers::bloomgate::Bloomgate;
use crate::servers::postfix::{Plan, Postfix, Table};
use crate::servers::{Round, Server, idle, rspamd};
use crate::table::Target::{AtMost, Ratio, Within};
use crate::table::{Row, Unit, size};
use crate::workload::senders::{Sender, Senders};

const MESSAGES_A_ROUND: u32 = 2_000;
const STALL_SAMPLES: u64 = 21;
/// Half of the 40 ms that a delayed ACK takes.
const NO_STALL: f64 = 0.020;

fn ours_at(bench: &Bench, entries: u64, endpoint: Endpoint, mta: Mta) -> Outcome<Server> {
    let mut bloomgate = Bloomgate::plain(bench, entries)?;
    bloomgate.endpoint = endpoint;
    bloomgate.protocol = Protocol::Milter(mta);
    bloomgate.start()
}

fn port_for(plan: &mut Plan, milter: &Outcome<Server>) -> Outcome<SocketAddr> {
    derive(milter, |milter| plan.milter_port(&milter.filter.endpoint))?
}

/// smtp-source sends only clean mail, so this shows first that the filter is in the path.
fn round_behind(postfix: &Postfix, port: SocketAddr, milter: &Server) -> Outcome<Round> {
    let listed = milter.senders.last_listed();
    smtp::offer(port, &Sender { listed: milter.senders.listed_in_ten > 0, ..listed })?;
    milter.filter.add_judged(1);
    milter.round_through(|| postfix.rate(port, MESSAGES_A_ROUND).map(|_| MESSAGES_A_ROUND.into()))
}

pub fn cpu_behind_postfix(bench: &Bench) -> Outcome<Vec<Row>> {
    let mut plan = Plan::new()?;
    let list = bench.workloads.plain(bench.entries)?;
    let milters = [
        ours_at(bench, bench.entries, plan.socket("bloomgate.sock"), Mta::Postfix),
        idle::start_floor(bench, plan.socket("floor.sock")),
        idle::start(bench, plan.socket("idle.sock"), Mta::Postfix),
        rspamd::start_at(bench, &list, bench.entries, plan.path("rspamd.sock")),
    ];
    let rivals =
        milters.each_ref().map(|milter| Ok((port_for(&mut plan, milter)?, borrow(milter)?)));
    let postfix = plan.start()?;
    let rounds =
        in_turns(&rivals.each_ref(), |(port, milter)| round_behind(&postfix, *port, milter));

    let measure = "CPU per message behind Postfix";
    let cpu_beside = |name, rival: usize| {
        Row::new(measure, Unit::Seconds, cpu(&rounds[0])).beside(name, cpu(&rounds[rival]))
    };
    let rate_beside = |name, rival: usize| {
        Row::new("Messages a second through Postfix", Unit::PerSecond, rate(&rounds[0]))
            .beside(name, rate(&rounds[rival]))
    };
    Ok(vec![
        cpu_beside(idle::FLOOR, 1).target(Within(1.25)).headline(measure),
        cpu_beside(idle::NAME, 2).target(Ratio(3.0)).headline(measure),
        cpu_beside(rspamd::NAME, 3).headline(measure),
        rate_beside(idle::FLOOR, 1),
        rate_beside(idle::NAME, 2).target(Ratio(1.0)),
        rate_beside(rspamd::NAME, 3),
    ])
}

/// Beside Postfix's own tables: for the envelope alone, and for From too.
pub fn beside_tables(bench: &Bench) -> Outcome<Vec<Row>> {
    let mut rows = Vec::new();
    for entries in [1_000, 10_000] {
        let mut plan = Plan::new()?;
        let ours = ours_at(bench, entries, plan.socket("bloomgate.sock"), Mta::Postfix);
        let table = Table::cached(bench, entries)?;
        let ports = [
            port_for(&mut plan, &ours),
            plan.whole_job_port(&table),
            plan.table_port(&table),
            plan.unfiltered_port(),
        ];
        let postfix = plan.start()?;
        let listed = Senders::of(entries).last_listed();
        for port in &ports[..2] {
            smtp::offer_with_envelope(*borrow(port)?, &Senders::clean(0).address, &listed)?;
        }
        for port in &ports[..3] {
            smtp::offer(*borrow(port)?, &listed)?;
        }
        let rates = in_turns(&ports.each_ref(), |port| postfix.rate(*port, MESSAGES_A_ROUND / 2));

        let measure = format!("Messages a second through Postfix, {} entries", size(entries));
        let rate = |rival: usize| median_of(&rates[rival], |rate| *rate);
        let beside =
            |name, rival| Row::new(&measure, Unit::PerSecond, rate(0)).beside(name, rate(rival));
        let headline = format!("Rate of Postfix, {} entries", size(entries));
        rows.push(beside("its tables for envelope and From", 1).headline(&headline));
        if entries == 10_000 {
            rows.push(beside("its table for the envelope", 2).headline(&headline));
            rows.push(beside("no filter", 3));
        }
    }
    Ok(rows)
}

pub fn stall(bench: &Bench) -> Outcome<Vec<Row>> {
    let mut rows = Vec::from_iter(bench.peer(|| stall_in_postfix(bench)).transpose()?);

    // Sendmail's package cannot be installed beside Postfix's, so its writes are imitated.
    let time = |server: Outcome<Server>| {
        let server = server?;
        typical_wait(|sender| seconds(|| server.filter.check(sender)))
    };
    let ours = ours_at(bench, bench.variant_entries(), Endpoint::loopback()?, Mta::Sendmail);
    let idle = bench.peer(|| idle::start(bench, Endpoint::loopback()?, Mta::Sendmail));
    rows.push(
        Row::new("A message over TCP, written as Sendmail does", Unit::Seconds, time(ours))
            .beside(idle::NAME, idle.map(time))
            .target(AtMost(NO_STALL)),
    );
    Ok(rows)
}

fn stall_in_postfix(bench: &Bench) -> Outcome<Row> {
    let ours = ours_at(bench, bench.variant_entries(), Endpoint::loopback()?, Mta::Postfix);
    let idle = idle::start(bench, Endpoint::loopback()?, Mta::Postfix);
    let mut plan = Plan::new()?;
    let (our_port, idle_port) = (port_for(&mut plan, &ours), port_for(&mut plan, &idle));
    let _postfix = plan.start()?;

    let time = |port| typical_wait(|sender| smtp::offer(port, sender));
    let our_time = our_port.and_then(|port| {
        smtp::offer(port, &Senders::of(bench.variant_entries()).last_listed())?;
        time(port)
    });
    Ok(Row::new("A message over TCP, through Postfix", Unit::Seconds, our_time)
        .beside(idle::NAME, idle_port.and_then(time))
        .target(AtMost(NO_STALL)))
}

/// Clean mail, because it passes through every stage.
fn typical_wait(send: impl Fn(&Sender) -> Outcome<f64>) -> Outcome<f64> {
    let waits = (0..STALL_SAMPLES).map(|number| send(&Senders::clean(number)));
    Ok(median(waits.collect::<Outcome<Vec<_>>>()?))
}
