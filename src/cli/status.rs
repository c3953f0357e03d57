//! `bloomgate status`: shows what the daemon says of itself.

use std::io::{self, Write};
use std::time::Duration;

use anstyle::Style;
use jiff::Timestamp;

use super::result::CommandResult;
use super::terminal::{BAD, HEADING, painted, wrapped};
use crate::config::Setup;
use crate::daemon::control;
use crate::daemon::status::{ListStatus, Status};
use crate::rule::Action;
use crate::text::{Printable, counted, grouped, rough_duration};

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Exit 1 while any list is failing
    #[arg(long)]
    check: bool,
}

pub fn run(args: &Args, setup: &Setup) -> CommandResult {
    let status = control::status(&setup.find_state_dir()?, Duration::from_secs(30))?;
    let mut out = io::stdout().lock();
    if args.json {
        let json = serde_json::to_string(&status).map_err(io::Error::from)?;
        writeln!(out, "{}", Printable(&json))?;
    } else {
        writeln!(out, "{}", describe(&status).join("\n"))?;
    }
    Ok(!(args.check && status.lists.iter().any(ListStatus::is_failing)))
}

fn describe(status: &Status) -> Vec<String> {
    let uptime = rough_duration(seconds_since(status.started));
    let connections = counted(status.connections as u64, "connection", "connections");
    let Status { release, pid, .. } = status;
    let mut lines = vec![wrapped(
        &format!("bloomgate {release}, pid {pid}, up {uptime}, {connections} open"),
        0,
    )];
    for (service, address) in &status.listeners {
        lines.push(field(service, address));
    }
    let counts: Vec<_> = status
        .verdicts
        .iter()
        .map(|(verdict, &count)| format!("{} {}", grouped(count), verdict.name()))
        .collect();
    lines.push(field("verdicts", &counts.join(", ")));
    if status.dropped_log_lines > 0 {
        let dropped = counted(status.dropped_log_lines, "line", "lines");
        lines.push(field("log", &format!("{dropped} dropped")));
    }
    for list in &status.lists {
        lines.push(String::new());
        let title = wrapped(&format!("list {} ({})", list.name, list.source), 0);
        lines.extend(title.lines().map(|line| painted(HEADING, line)));
        lines.extend(describe_list(list));
    }
    lines
}

fn describe_list(list: &ListStatus) -> Vec<String> {
    let mut entries = grouped(list.entries);
    if list.skipped_lines > 0 {
        let skipped = counted(list.skipped_lines, "line", "lines");
        entries += &format!("; {skipped} not understood, see `bloomgate lint`");
    }
    let mut lines = vec![
        field("action", &describe_role(list)),
        field("entries", &entries),
        field(
            "version",
            &format!("{}, loaded {} ago", list.version, rough_duration(list.age_seconds)),
        ),
        field("filter", &describe_filter(list)),
    ];
    if let Some(time) = list.last_update {
        lines.push(field("updated", &format!("{} ago", rough_duration(seconds_since(time)))));
    }
    for (what, cause) in list.failures() {
        lines.push(painted_field(BAD, "FAILING", &format!("{what}{cause}")));
    }
    lines
}

fn describe_role(list: &ListStatus) -> String {
    let mut words = vec![list.action.map_or("as published", Action::name)];
    words.extend(list.feed.then_some("feed"));
    words.extend(list.dry_run.then_some("dry run"));
    words.join(", ")
}

fn describe_filter(list: &ListStatus) -> String {
    let bytes = list.filter_bytes as f64;
    let size = if bytes < 1e6 {
        format!("{:.1} KB", bytes / 1e3)
    } else {
        format!("{:.1} MB", bytes / 1e6)
    };
    let keys = 1.0 / list.false_positive_rate;
    if keys < 1e9 {
        format!("{size}, 1 false positive in {} keys", grouped(keys.round() as u64))
    } else {
        format!("{size}, under 1 false positive in a billion keys")
    }
}

fn field(name: &str, value: &str) -> String {
    painted_field(Style::new(), name, value)
}

fn painted_field(style: Style, name: &str, value: &str) -> String {
    format!("  {}{}", painted(style, &format!("{name:<10}")), wrapped(value, 12))
}

fn seconds_since(time: Timestamp) -> u64 {
    Timestamp::now().duration_since(time).as_secs().max(0) as u64
}
