//! `bloomgate status`: shows what the daemon says of itself.

use std::io::{self, Write};
use std::time::Duration;

use jiff::Timestamp;

use super::result::CommandResult;
use crate::config::Setup;
use crate::daemon::control;
use crate::daemon::status::{ListStatus, Status};
use crate::text::{Printable, counted, grouped};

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
    let lines = if args.json {
        vec![serde_json::to_string(&status).map_err(io::Error::from)?]
    } else {
        describe(&status)
    };
    let mut out = io::stdout().lock();
    for line in &lines {
        writeln!(out, "{}", Printable(line))?;
    }
    Ok(!(args.check && status.lists.iter().any(ListStatus::is_failing)))
}

fn describe(status: &Status) -> Vec<String> {
    let uptime =
        rough_duration(Timestamp::now().duration_since(status.started).as_secs().max(0) as u64);
    let connections = counted(status.connections as u64, "connection", "connections");
    let mut lines = vec![format!(
        "bloomgate {}, pid {}, up {uptime}, {connections} open",
        status.release, status.pid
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
        lines.push(format!("list {} ({})", list.name, list.source));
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
        field("entries", &entries),
        field(
            "version",
            &format!("{}, loaded {} ago", list.version, rough_duration(list.age_seconds)),
        ),
        field("filter", &describe_filter(list)),
    ];
    for (what, failure) in [
        ("", &list.last_failure),
        ("cannot publish: ", &list.publish_failure),
        ("cannot be saved to disk: ", &list.save_failure),
    ] {
        if let Some(cause) = failure {
            lines.push(field("FAILING", &format!("{what}{cause}")));
        }
    }
    lines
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
    format!("  {name:<10}{value}")
}

fn rough_duration(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds} s"),
        120..7200 => format!("{} min", seconds / 60),
        7200..172_800 => format!("{} h", seconds / 3600),
        _ => format!("{} days", seconds / 86_400),
    }
}
