//! `bloomgate report`

mod line;
mod summary;
mod tally;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use jiff::{Span, Timestamp, Zoned, civil};
use wildmatch::WildMatch;

use super::{Failure, Outcome, decoded, file_error};
use crate::address::Address;
use crate::config::{self, Setup};
use crate::rule::KeySet;
use crate::text::{Printable, counted};
use crate::verdict::Record;
use summary::Summary;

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
    #[arg(long, value_name = "WHEN", value_parser = since)]
    since: Option<Timestamp>,
}

fn since(text: &str) -> Result<Timestamp, String> {
    let now = Zoned::now();
    let local = match text {
        "today" => now.start_of_day(),
        "yesterday" => now.yesterday().and_then(|day| day.start_of_day()),
        _ => text
            .parse::<civil::DateTime>()
            .and_then(|time| time.to_zoned(now.time_zone().clone()))
            .or_else(|_| text.parse::<Span>().and_then(|span| now.checked_sub(span.abs()))),
    };
    let time = text.parse().or(local.map(|time| time.timestamp()));
    time.map_err(|_| {
        "write a span such as 90m or 2d, or a time such as \"2027-01-02 09:30\"".into()
    })
}

/// What `--sender` or `--recipient` asks for: an entry as in a list, or else a glob for any part.
enum Wanted {
    Entry(KeySet),
    Text(WildMatch),
}

impl Wanted {
    fn new(text: &String) -> Self {
        let entry =
            text.contains(['@', '.', '<']).then(|| config::key_set(std::slice::from_ref(text)));
        entry.flatten().map_or_else(
            || Self::Text(WildMatch::new_case_insensitive(&format!("*{text}*"))),
            Self::Entry,
        )
    }

    fn is_in(&self, addresses: &str) -> bool {
        match self {
            Self::Text(text) => text.matches(addresses),
            Self::Entry(keys) => {
                addresses.split(',').chain([addresses]).filter(|raw| !raw.is_empty()).any(|raw| {
                    let address = Address::from_envelope(raw);
                    keys.matches(&address)
                        || address.originals().any(|original| keys.matches(&original))
                })
            }
        }
    }
}

pub fn run(args: &Args, setup: &Setup) -> Outcome {
    let (sender, recipient) =
        (args.sender.as_ref().map(Wanted::new), args.recipient.as_ref().map(Wanted::new));
    let is_wanted = |record: &Record<'_>| {
        args.since.is_none_or(|since| record.time >= Some(since))
            && sender
                .as_ref()
                .is_none_or(|sender| sender.is_in(&record.sender) || sender.is_in(&record.from))
            && recipient.as_ref().is_none_or(|recipient| recipient.is_in(&record.recipient))
    };
    let mut out = BufWriter::new(io::stdout().lock());
    let (mut summary, mut recent, mut verdicts, mut lines) =
        (Summary::default(), VecDeque::new(), 0, 0);
    for path in inputs(args, setup)? {
        let (mut reader, mut bytes) = (open(&path)?, Vec::new());
        while reader
            .by_ref()
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut bytes)
            .map_err(|error| file_error(&path, error))?
            > 0
        {
            let text = std::str::from_utf8(&bytes)
                .map_or_else(|_| String::from_utf8_lossy(&bytes), Into::into);
            let payload = line::payload(&text).unwrap_or_default();
            let record = line::record(&payload);
            (lines, verdicts) = (lines + 1, verdicts + u64::from(record.is_some()));
            if let Some(record) = record.filter(is_wanted) {
                summary.add(&record);
                if sender.is_some() || recipient.is_some() {
                    writeln!(out, "{}", Printable(&payload))?;
                } else if args.since.is_some() {
                    recent.truncate(RECENT_LINES - 1);
                    recent.push_front(payload.to_string());
                }
            }
            bytes.clear();
        }
    }
    recent.iter().rev().try_for_each(|line| writeln!(out, "{}", Printable(line)))?;
    match (summary.total(), verdicts) {
        (0, 0) => writeln!(out, "No verdicts in {}.", counted(lines, "line", "lines"))?,
        (0, _) => writeln!(out, "None of {} matches.", counted(verdicts, "verdict", "verdicts"))?,
        _ => {
            let has_shown_lines = sender.is_some() || recipient.is_some() || args.since.is_some();
            out.write_all(if has_shown_lines { b"\n" } else { b"" })?;
            summary.write(&mut out)?;
        }
    }
    out.flush()?;
    Ok(true)
}

/// Nobody types a log, so at a terminal the configured one is meant.
fn inputs(args: &Args, setup: &Setup) -> Result<Vec<PathBuf>, Failure> {
    if !args.files.is_empty() {
        return Ok(args.files.clone());
    }
    let input = if io::stdin().is_terminal() {
        setup.load().ok().and_then(|config| config.log.file)
    } else {
        Some("-".into())
    };
    let hint = "name a log file, or pipe one in: journalctl -u bloomgate | bloomgate report";
    Ok(vec![input.ok_or(Failure::Message(hint.into()))?])
}

fn open(path: &Path) -> Result<impl BufRead + use<>, Failure> {
    let file: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        Some(name) if name.ends_with(".gz") => {
            return Err(file_error(
                path,
                "it is compressed; use zcat -f FILE... | bloomgate report",
            ));
        }
        _ => Box::new(File::open(path).map_err(|error| file_error(path, error))?),
    };
    Ok(BufReader::with_capacity(256 << 10, decoded(file)))
}
