//! What entries with conditions cost, beside a plain list of their size.

use std::fs;

use super::load::{first_loads, time};
use super::mail::{SERVING_BYTES, cpu};
use crate::bench::Bench;
use crate::measure::{Outcome, derive, in_turns, median};
use crate::servers::bloomgate::{Bloomgate, list_table};
use crate::servers::{Server, rspamd};
use crate::table::Target::{AtMost, Within};
use crate::table::{Row, Unit, size};
use crate::workload::edits::EditedList;
use crate::workload::mailboxes;
use crate::workload::senders::Senders;

fn edit_seconds(server: &Server, list: &mut EditedList) -> Outcome<f64> {
    let mut times = Vec::new();
    for place in [0.5, 0.0, 1.0, 0.23, 0.81] {
        let saved = list.draft_for(mailboxes::mailbox_of(0), place)?.save()?;
        times.push(server.time_to_live(&saved)?);
        server.settle()?;
    }
    Ok(median(times))
}

/// The plain list, and another whose one entry makes the milter ready for bodies.
fn with_signed_entry(bench: &Bench, entries: u64) -> Outcome<Bloomgate> {
    let partners = bench.workloads.path("partners.txt");
    fs::write(&partners, "esp.example signed=partner.example OK\n")?;
    let tables =
        list_table("partners", &partners) + &list_table("plain", &bench.workloads.plain(entries)?);
    Bloomgate::with_tables(bench, tables, Senders::of(entries))
}

pub fn beside_plain(bench: &Bench) -> Outcome<Vec<Row>> {
    let entries = bench.variant_entries();
    let senders = mailboxes::senders(entries);
    let ours =
        mailboxes::list(&bench.workloads, "to", entries, |key, to| format!("{key} to={to}"))?;
    let plain_load = time(&first_loads(|| Bloomgate::plain(bench, entries)));
    let load = time(&first_loads(|| Bloomgate::serving(bench, &ours, senders)));

    let mut list = EditedList::copy(&ours, entries, bench.scratch()?)?;
    let mut servers = vec![
        Bloomgate::plain(bench, entries)?.start(),
        Bloomgate::serving(bench, &list.path, senders)?.start(),
        with_signed_entry(bench, entries)?.start(),
    ];
    servers.extend(bench.peer(|| {
        let map =
            mailboxes::list(&bench.workloads, "map", entries, |key, to| format!("{to}:{key}"))?;
        let server = rspamd::start_on_mailboxes(bench, &map, senders)?;
        server.settle().map(|()| server)
    }));
    let rounds = in_turns(&servers.iter().collect::<Vec<_>>(), Server::round);
    let memory = |server| derive(server, |it: &Server| it.process.private_bytes()).flatten();

    let plain = format!("plain {}", size(entries));
    let row = |what: &str, unit, figure| {
        Row::new(format!("{what}, {} entries with `to=`", size(entries)), unit, figure)
    };
    let cpu_row = || row("CPU per message", Unit::Seconds, cpu(&rounds[1]));
    let mut rows = vec![
        row("First load", Unit::Seconds, load.clone())
            .beside(&plain, plain_load)
            .target(Within(3.0)),
        cpu_row().beside(&plain, cpu(&rounds[0])).target(Within(1.2)),
        row("Private memory", Unit::Bytes, memory(&servers[1]))
            .beside(rspamd::NAME, servers.get(3).map(memory))
            .target(AtMost(SERVING_BYTES)),
    ];
    if let Some(rspamd) = servers.get(3) {
        let their_load = derive(rspamd, |server| server.start_seconds);
        rows.insert(2, cpu_row().beside(rspamd::NAME, cpu(&rounds[3])));
        rows.insert(1, row("First load", Unit::Seconds, load).beside(rspamd::NAME, their_load));
    }
    let edit = derive(&servers[1], |server| edit_seconds(server, &mut list)).flatten();
    rows.push(
        row("One line added, from save to verdict", Unit::Seconds, edit).target(AtMost(0.050)),
    );
    let measure = "CPU per message of other mail, beside a list with `signed=`";
    rows.push(Row::new(measure, Unit::Seconds, cpu(&rounds[2])).beside(&plain, cpu(&rounds[0])));
    Ok(rows)
}
