//! rspamd with only a sender map, in a network namespace of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::{Launch, Server};
use crate::bench::Bench;
use crate::client::Endpoint;
use crate::client::milter::Mta;
use crate::client::traffic::Protocol;
use crate::measure::Outcome;
use crate::process::contained;
use crate::workload::senders::{Senders, TOP_LEVEL_DOMAINS};

pub const NAME: &str = "rspamd";

pub fn start(bench: &Bench, list: &Path, entries: u64) -> Outcome<Server> {
    start_with(bench, include_str!("rspamd.conf"), list, Senders::of(entries))
}

/// On a socket that another user can reach.
pub fn start_at(bench: &Bench, list: &Path, entries: u64, socket: PathBuf) -> Outcome<Server> {
    let settings = include_str!("rspamd.conf")
        .replace("$FOLDER/milter.sock", &format!("{} mode=0666", socket.display()));
    launch(bench.scratch()?, socket, &settings, list, Senders::of(entries))
}

/// With a map of regular expressions, and the engine that is made for many of them.
pub fn start_on_expressions(bench: &Bench, list: &Path, senders: Senders) -> Outcome<Server> {
    let settings = include_str!("rspamd.conf")
        .replace("prefilter = true;", "prefilter = true; regexp = true;")
        .replace("disable_hyperscan = true;", "");
    start_with(bench, &settings, list, senders)
}

/// With a map whose keys are a recipient, a colon, and a sender's address or domain.
pub fn start_on_mailboxes(bench: &Bench, list: &Path, senders: Senders) -> Outcome<Server> {
    let (before, rest) = include_str!("rspamd.conf").split_once("multimap {").unwrap_or_default();
    let (_, after) = rest.split_once("\n}").unwrap_or_default();
    let mut rules = String::new();
    for (place, part) in
        [("smtp", "addr"), ("smtp", "domain"), ("mime", "addr"), ("mime", "domain")]
    {
        rules += &format!(
            "{place}_{part} {{ map = \"$LIST\"; type = \"selector\"; delimiter = \":\"; \
             selector = \"rcpts('smtp'):addr;from('{place}'):{part}\"; \
             prefilter = true; action = \"reject\"; }}\n"
        );
    }
    start_with(bench, &format!("{before}multimap {{\n{rules}}}{after}"), list, senders)
}

fn start_with(bench: &Bench, settings: &str, list: &Path, senders: Senders) -> Outcome<Server> {
    let folder = bench.scratch()?;
    let socket = folder.path().join("milter.sock");
    launch(folder, socket, settings, list, senders)
}

fn launch(
    folder: TempDir,
    socket: PathBuf,
    settings: &str,
    list: &Path,
    senders: Senders,
) -> Outcome<Server> {
    let path = |name| folder.path().join(name);
    fs::write(path("rspamd.conf"), settings)?;
    fs::write(path("start.lua"), "require('global_functions')()\n")?;
    fs::write(path("suffixes"), format!("{}\nexample\n", TOP_LEVEL_DOMAINS.join("\n")))?;

    let mut command = contained(
        &["--net"],
        r#"ip link set lo up &&
           rspamd --no-fork --insecure --config "$1/rspamd.conf" --var "FOLDER=$1" --var "LIST=$2""#,
    );
    command.args([folder.path(), list]);
    Server::start(Launch {
        command,
        endpoint: Endpoint::Unix(socket),
        protocol: Protocol::Milter(Mta::Postfix),
        senders,
        verdict_log: None,
        folder: Arc::new(folder),
    })
}
