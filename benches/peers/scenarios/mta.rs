//! What an MTA sees: its own rate with each filter, and stalls over TCP.

use std::net::SocketAddr;

use crate::bench::Bench;
use crate::client::milter::Mta;
use crate::client::traffic::Protocol;
use crate::client::{Endpoint, smtp};
use crate::measure::{Outcome, derive, in_turns, median, median_of, seconds};
use crate::servers::bloomgate::Bloomgate;
use crate::servers::postfix::{Plan, Table};
use crate::servers::{Server, idle};
use crate::table::Target::{AtMost, Ratio};
use crate::table::{Row, Unit};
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

pub fn throughput(bench: &Bench) -> Outcome<Vec<Row>> {
    let mut plan = Plan::new()?;
    let ours = ours_at(bench, bench.entries, plan.socket("bloomgate.sock"), Mta::Postfix);
    let idle = idle::start(bench, plan.socket("idle.sock"), Mta::Postfix);
    let table = Table::cached(bench);

    let listed = Senders::of(bench.entries).last_listed();
    let unnoticed = Sender { listed: false, ..listed.clone() };
    let ports = [
        port_for(&mut plan, &ours).map(|port| (port, &listed)),
        port_for(&mut plan, &idle).map(|port| (port, &unnoticed)),
        derive(&table, |table| plan.table_port(table)).flatten().map(|port| (port, &listed)),
        plan.unfiltered_port().map(|port| (port, &unnoticed)),
    ];
    let postfix = plan.start()?;
    let rates = in_turns(&ports.each_ref(), |(port, sender)| {
        // smtp-source sends only clean mail, so this shows that the filter is in the path.
        smtp::offer(*port, sender)?;
        postfix.rate(*port, MESSAGES_A_ROUND)
    });

    let rate = |rival: usize| median_of(&rates[rival], |rate| *rate);
    let measure = "Messages a second through Postfix";
    let beside =
        |name, rival| Row::new(measure, Unit::PerSecond, rate(0)).beside(name, rate(rival));
    Ok(vec![
        beside(idle::NAME, 1).target(Ratio(1.0)).headline(measure),
        beside("Postfix's lmdb table", 2).headline(measure),
        beside("no filter", 3),
    ])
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
