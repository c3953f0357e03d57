//! Filters that do nothing: the least that one built on libmilter costs, and the least of all.

use std::fs;
use std::process::Command;
use std::sync::Arc;

use super::{Launch, Server};
use crate::bench::Bench;
use crate::client::Endpoint;
use crate::client::milter::Mta;
use crate::client::traffic::Protocol;
use crate::measure::Outcome;
use crate::process::output_of;
use crate::workload::senders::Senders;

pub const NAME: &str = "idle libmilter";
pub const FLOOR: &str = "the floor";

pub fn start(bench: &Bench, endpoint: Endpoint, mta: Mta) -> Outcome<Server> {
    build_and_start(bench, include_str!("idle.c"), endpoint, mta)
}

/// It needs a Unix socket.
pub fn start_floor(bench: &Bench, endpoint: Endpoint) -> Outcome<Server> {
    build_and_start(bench, include_str!("floor.c"), endpoint, Mta::Postfix)
}

fn build_and_start(bench: &Bench, code: &str, endpoint: Endpoint, mta: Mta) -> Outcome<Server> {
    let folder = bench.scratch()?;
    let (source, program) = (folder.path().join("idle.c"), folder.path().join("idle"));
    fs::write(&source, code)?;
    output_of(Command::new("cc").args(["-O2", "-o"]).args([&program, &source]).arg("-lmilter"))?;

    let mut command = Command::new(program);
    command.arg(match &endpoint {
        Endpoint::Tcp(address) => format!("inet:{}@{}", address.port(), address.ip()),
        Endpoint::Unix(_) => endpoint.to_string(),
    });
    Server::start(Launch {
        command,
        endpoint,
        protocol: Protocol::Milter(mta),
        // It has no list, so every sender is due to pass.
        senders: Senders::of(bench.entries).with_listed_in_ten(0),
        verdict_log: None,
        folder: Arc::new(folder),
    })
}
