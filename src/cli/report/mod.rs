//! `bloomgate report`: summarises verdict logs of any size, in bounded memory.
//!
//! Lines that are not verdicts are passed over. A log that cannot be read is an error.

mod chart;
mod display;
mod line;
mod logs;
mod ranking;
mod replay;
mod selection;
mod summary;

use std::collections::VecDeque;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use ipnet::IpNet;
use jiff::Timestamp;

use super::lists;
use super::result::{CommandResult, Failure, note};
use crate::config::{Config, Setup};
use crate::rule::parse_network;
use crate::text::{counted, fields};
use crate::verdict::{Reference, Verdict};
pub use replay::{Baseline, Replay};
pub use selection::parse_since;
use selection::{AddressQuery, Selection};
use summary::VerdictSummary;

/// With --since alone, the newest lines are shown, up to this many.
const RECENT_LINES: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Verdict logs, text or JSON; journalctl's output will do [default: what is piped in, or else the daemon's own logs]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Show the lines whose envelope sender or From is this address, or is at this domain
    #[arg(long, value_name = "ADDRESS")]
    sender: Option<String>,
    /// Show the lines for this recipient or domain
    #[arg(long, value_name = "ADDRESS")]
    recipient: Option<String>,
    /// Show the line of the refusal that ended with this reference
    #[arg(long = "ref", value_name = "REFERENCE")]
    reference: Option<Reference>,
    /// Show the lines of the message with this queue ID
    #[arg(long, value_name = "ID")]
    queue_id: Option<String>,
    /// Show the lines of mail from this IP address or network
    #[arg(long, value_name = "NETWORK", value_parser = parse_client)]
    client: Option<IpNet>,
    /// Show the lines with one of these verdicts, separated by commas
    #[arg(long, value_delimiter = ',', value_parser = parse_verdict)]
    verdict: Vec<Verdict>,
    /// Leave out what is older: 90m, 2d, yesterday, 2027-01-02 or "2027-01-02 09:30"
    #[arg(long, value_name = "WHEN", value_parser = parse_since)]
    since: Option<Timestamp>,
    /// Print each selected line as a JSON object, and no summary
    #[arg(long)]
    json: bool,
    /// Judge the selected mail again by the lists on disk, dry runs included, and show what would change
    #[arg(long)]
    replay: bool,
}

pub fn run(args: &Args, setup: &Setup) -> CommandResult {
    let mut out = BufWriter::new(io::stdout().lock());
    let mut report = LogReport::new(args);
    if args.replay {
        let config = setup.load()?;
        let judge = lists::judge(&config, lists::all_for_judging(&config, None)?, |_| true);
        report.output = Output::Replay(Box::new(Replay::new(judge, Baseline::Log, args.json)));
    }
    for log in logs::find(&args.files, args.since, setup)? {
        log.visit_lines(|line| report.add_line(line, &mut out))?;
    }
    report.finish(&mut out)?;
    out.flush()?;
    let missing = args.reference.filter(|_| !report.has_found);
    if let Some(reference) = missing {
        note(format!("no line of these logs has the reference {reference}"));
    }
    Ok(missing.is_none())
}

/// Gives the replay each verdict that the daemon has logged since then.
pub fn replay_own_logs(
    config: &Config,
    since: Timestamp,
    mut replay: Replay,
) -> Result<Replay, Failure> {
    for log in logs::own(config, Some(since))? {
        log.visit_lines(|text| {
            let payload = line::payload(text).unwrap_or_default();
            match line::record(&payload).filter(|record| record.time >= Some(since)) {
                Some(record) => replay.add(&record, &mut io::sink()),
                None => Ok(()),
            }
        })?;
    }
    Ok(replay)
}

/// What becomes of the selected lines.
enum Output {
    Summary,
    /// Newest first.
    RecentLines(VecDeque<String>),
    AllLines,
    /// All lines, and no summary.
    Json,
    Replay(Box<Replay>),
}

struct LogReport {
    selection: Selection,
    output: Output,
    summary: VerdictSummary,
    lines_read: u64,
    verdicts_read: u64,
    has_found: bool,
}

impl LogReport {
    fn new(args: &Args) -> Self {
        let selection = Selection {
            sender: args.sender.as_deref().map(AddressQuery::new),
            recipient: args.recipient.as_deref().map(AddressQuery::new),
            since: args.since,
            reference: args.reference.map(|reference| reference.to_string()),
            queue_id: args.queue_id.clone(),
            client: args.client,
            verdicts: args.verdict.clone(),
        };
        let output = if args.json {
            Output::Json
        } else if selection.is_search() {
            Output::AllLines
        } else if args.since.is_some() {
            Output::RecentLines(VecDeque::new())
        } else {
            Output::Summary
        };
        let summary = VerdictSummary::default();
        Self { selection, output, summary, lines_read: 0, verdicts_read: 0, has_found: false }
    }

    fn add_line(&mut self, text: &str, out: &mut impl Write) -> io::Result<()> {
        self.lines_read += 1;
        let Some(payload) = line::payload(text) else {
            self.add_other_line(text);
            return Ok(());
        };
        let Some(record) = line::record(&payload) else {
            self.add_other_line(&payload);
            return Ok(());
        };
        self.verdicts_read += 1;
        if !self.selection.includes(&record) {
            return Ok(());
        }
        self.has_found = true;
        if !matches!(self.output, Output::Json | Output::Replay(_)) {
            self.summary.add(&record);
        }
        match &mut self.output {
            Output::Summary => {}
            Output::RecentLines(lines) => {
                lines.truncate(RECENT_LINES - 1);
                lines.push_front(payload.to_string());
            }
            Output::AllLines => display::write_line(out, &payload, &record)?,
            Output::Json => {
                let mut json = Vec::new();
                fields::push_json(&mut json, &record);
                json.push(b'\n');
                out.write_all(&json)?;
            }
            Output::Replay(replay) => replay.add(&record, out)?,
        }
        Ok(())
    }

    /// A connection that broke the protocol was refused without a verdict.
    fn add_other_line(&mut self, text: &str) {
        if let Some(reference) = &self.selection.reference
            && text.contains(&format!("(ref {reference})"))
        {
            self.has_found = true;
            note(text.trim());
        }
    }

    fn finish(&self, out: &mut impl Write) -> io::Result<()> {
        match &self.output {
            Output::Json => return Ok(()),
            Output::Replay(replay) => return replay.write_summary(out),
            Output::Summary | Output::RecentLines(_) | Output::AllLines => {}
        }
        if self.verdicts_read == 0 {
            return writeln!(out, "No verdicts in {}.", counted(self.lines_read, "line", "lines"));
        }
        if self.summary.total() == 0 {
            let verdicts = counted(self.verdicts_read, "verdict", "verdicts");
            return writeln!(out, "None of {verdicts} matches.");
        }
        match &self.output {
            Output::Summary | Output::Json | Output::Replay(_) => {}
            Output::RecentLines(lines) => {
                for text in lines.iter().rev() {
                    display::write_line(out, text, &line::record(text).unwrap_or_default())?;
                }
                writeln!(out)?;
            }
            Output::AllLines => writeln!(out)?,
        }
        self.summary.write(out)
    }
}

fn parse_client(text: &str) -> Result<IpNet, &'static str> {
    parse_network(text).ok_or("write 192.0.2.1, 192.0.2.0/24 or 2001:db8::/32")
}

fn parse_verdict(text: &str) -> Result<Verdict, String> {
    let named = Verdict::ALL.into_iter().find(|it| text.eq_ignore_ascii_case(it.name()));
    named.ok_or_else(|| format!("write one of {}", Verdict::ALL.map(Verdict::name).join(", ")))
}
