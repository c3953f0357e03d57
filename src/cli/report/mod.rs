//! `bloomgate report`: summarises verdict logs of any size, in bounded memory.
//!
//! Lines that are not verdicts are passed over. A log that cannot be read is an error.

mod chart;
mod line;
mod ranking;
mod selection;
mod summary;

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::input;
use super::result::{CommandResult, Failure, file_error};
use crate::config::{LogFile, Setup, VerdictLog};
use crate::text::{Printable, counted, lossy_text};
use selection::{AddressQuery, Selection, parse_since};
use summary::VerdictSummary;

/// With --since alone, the newest lines are shown, up to this many.
const RECENT_LINES: usize = 20;
/// No verdict line is nearly this long.
const MAX_LINE_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// Verdict logs, text or JSON; journalctl's output will do [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Show the lines whose envelope sender or From is this address, or is at this domain
    #[arg(long, value_name = "ADDRESS")]
    sender: Option<String>,
    /// Show the lines for this recipient or domain
    #[arg(long, value_name = "ADDRESS")]
    recipient: Option<String>,
    /// Leave out what is older: 90m, 2d, yesterday, 2027-01-02 or "2027-01-02 09:30"
    #[arg(long, value_name = "WHEN", value_parser = parse_since)]
    since: Option<Timestamp>,
}

pub fn run(args: &Args, setup: &Setup) -> CommandResult {
    let mut out = BufWriter::new(io::stdout().lock());
    let mut report = LogReport::new(args);
    for path in inputs(args, setup)? {
        report.read(&path, &mut out)?;
    }
    report.finish(&mut out)?;
    out.flush()?;
    Ok(true)
}

/// Which of the selected lines are shown above the summary.
enum ShownLines {
    None,
    /// Newest first.
    Recent(VecDeque<String>),
    All,
}

struct LogReport {
    selection: Selection,
    listing: ShownLines,
    summary: VerdictSummary,
    lines_read: u64,
    verdicts_read: u64,
}

impl LogReport {
    fn new(args: &Args) -> Self {
        let listing = if args.sender.is_some() || args.recipient.is_some() {
            ShownLines::All
        } else if args.since.is_some() {
            ShownLines::Recent(VecDeque::new())
        } else {
            ShownLines::None
        };
        let selection = Selection {
            sender: args.sender.as_deref().map(AddressQuery::new),
            recipient: args.recipient.as_deref().map(AddressQuery::new),
            since: args.since,
        };
        let summary = VerdictSummary::default();
        Self { selection, listing, summary, lines_read: 0, verdicts_read: 0 }
    }

    fn read(&mut self, path: &Path, out: &mut impl Write) -> Result<(), Failure> {
        if path.to_string_lossy().ends_with(".gz") {
            let cause = "it is compressed; use zcat -f FILE... | bloomgate report";
            return Err(file_error(path, cause));
        }
        let mut reader = BufReader::with_capacity(256 << 10, input::open(path)?);
        let mut line = Vec::new();
        loop {
            line.clear();
            match reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
                Ok(0) => return Ok(()),
                Ok(_) => self.add_line(&lossy_text(&line), out)?,
                Err(error) => return Err(file_error(path, error)),
            }
        }
    }

    fn add_line(&mut self, text: &str, out: &mut impl Write) -> io::Result<()> {
        self.lines_read += 1;
        let Some(payload) = line::payload(text) else { return Ok(()) };
        let Some(record) = line::record(&payload) else { return Ok(()) };
        self.verdicts_read += 1;
        if !self.selection.includes(&record) {
            return Ok(());
        }
        self.summary.add(&record);
        match &mut self.listing {
            ShownLines::None => {}
            ShownLines::Recent(lines) => {
                lines.truncate(RECENT_LINES - 1);
                lines.push_front(payload.to_string());
            }
            ShownLines::All => writeln!(out, "{}", Printable(&payload))?,
        }
        Ok(())
    }

    fn finish(&self, out: &mut impl Write) -> io::Result<()> {
        if self.verdicts_read == 0 {
            return writeln!(out, "No verdicts in {}.", counted(self.lines_read, "line", "lines"));
        }
        if self.summary.total() == 0 {
            let verdicts = counted(self.verdicts_read, "verdict", "verdicts");
            return writeln!(out, "None of {verdicts} matches.");
        }
        match &self.listing {
            ShownLines::None => {}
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

/// Nobody types a log, so at a terminal the configured one is meant.
fn inputs(args: &Args, setup: &Setup) -> Result<Vec<PathBuf>, Failure> {
    if !args.files.is_empty() {
        return Ok(args.files.clone());
    }
    if !io::stdin().is_terminal() {
        return Ok(vec![input::STDIN.into()]);
    }
    if let Ok(config) = setup.load()
        && let VerdictLog::File(LogFile { path: file, .. }) = config.log.verdicts
    {
        return Ok(vec![file]);
    }
    let hint = "name a log file, or pipe one in: journalctl -u bloomgate | bloomgate report";
    Err(Failure::Message(hint.into()))
}
