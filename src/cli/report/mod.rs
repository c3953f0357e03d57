//! `bloomgate report`: summarises verdict logs of any size, in bounded memory.
//!
//! Lines that are not verdicts are passed over. A log that cannot be read is an error.

mod chart;
mod line;
mod logs;
mod ranking;
mod selection;
mod summary;

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::PathBuf;

use ipnet::IpNet;
use jiff::Timestamp;

use super::result::{CommandResult, Failure, file_error, note};
use crate::config::Setup;
use crate::rule::parse_network;
use crate::text::{Printable, counted, fields, lossy_text};
use crate::verdict::{Reference, Verdict};
use logs::Log;
use selection::{AddressQuery, Selection, parse_since};
use summary::VerdictSummary;

/// With --since alone, the newest lines are shown, up to this many.
const RECENT_LINES: usize = 20;
/// No verdict line is nearly this long.
const MAX_LINE_BYTES: u64 = 1 << 20;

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
}

pub fn run(args: &Args, setup: &Setup) -> CommandResult {
    let mut out = BufWriter::new(io::stdout().lock());
    let mut report = LogReport::new(args);
    for log in logs::find(&args.files, args.since, setup)? {
        report.read(&log, &mut out)?;
    }
    report.finish(&mut out)?;
    out.flush()?;
    Ok(report.has_found || args.reference.is_none())
}

/// Which of the selected lines are shown above the summary.
enum ShownLines {
    None,
    /// Newest first.
    Recent(VecDeque<String>),
    All,
    /// All, and no summary.
    Json,
}

struct LogReport {
    selection: Selection,
    listing: ShownLines,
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
        let listing = if args.json {
            ShownLines::Json
        } else if selection.is_search() {
            ShownLines::All
        } else if args.since.is_some() {
            ShownLines::Recent(VecDeque::new())
        } else {
            ShownLines::None
        };
        let summary = VerdictSummary::default();
        Self { selection, listing, summary, lines_read: 0, verdicts_read: 0, has_found: false }
    }

    fn read(&mut self, log: &Log, out: &mut impl Write) -> Result<(), Failure> {
        let mut reader = BufReader::with_capacity(256 << 10, log.open()?);
        let mut line = Vec::new();
        loop {
            line.clear();
            match reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
                Ok(0) => return Ok(()),
                Ok(_) => self.add_line(&lossy_text(&line), out)?,
                Err(error) => return Err(file_error(log.name(), error)),
            }
        }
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
        self.summary.add(&record);
        match &mut self.listing {
            ShownLines::None => {}
            ShownLines::Recent(lines) => {
                lines.truncate(RECENT_LINES - 1);
                lines.push_front(payload.to_string());
            }
            ShownLines::All => writeln!(out, "{}", Printable(&payload))?,
            ShownLines::Json => {
                let mut json = Vec::new();
                fields::push_json(&mut json, &record);
                json.push(b'\n');
                out.write_all(&json)?;
            }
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
        if matches!(self.listing, ShownLines::Json) {
            return Ok(());
        }
        if self.verdicts_read == 0 {
            return writeln!(out, "No verdicts in {}.", counted(self.lines_read, "line", "lines"));
        }
        if self.summary.total() == 0 {
            let verdicts = counted(self.verdicts_read, "verdict", "verdicts");
            return writeln!(out, "None of {verdicts} matches.");
        }
        match &self.listing {
            ShownLines::None | ShownLines::Json => {}
            ShownLines::Recent(lines) => {
                for line in lines.iter().rev() {
                    writeln!(out, "{}", Printable(line))?;
                }
                writeln!(out)?;
            }
            ShownLines::All => writeln!(out)?,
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
