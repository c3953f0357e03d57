//! Prints a line of the log: as it is into a pipe, and laid out on a terminal.

use std::io::{self, Write};

use crate::cli::terminal::{self, FAINT, local_time, painted, style_of, wrapped};
use crate::text::Printable;
use crate::verdict::Record;

const INDENT: usize = 4;

/// `text` is the line that `record` was read from.
pub fn write_line(out: &mut impl Write, text: &str, record: &Record<'_>) -> io::Result<()> {
    if terminal::columns().is_none() {
        return writeln!(out, "{}", Printable(text));
    }
    let time = painted(FAINT, &local_time(record.time.unwrap_or_default()));
    writeln!(out, "{time}  {}", painted(style_of(record.verdict), record.verdict.name()))?;
    for paragraph in [who(record), why(record), trail(record)] {
        if !paragraph.is_empty() {
            writeln!(out, "{:INDENT$}{}", "", wrapped(&paragraph, INDENT))?;
        }
    }
    Ok(())
}

fn who(record: &Record<'_>) -> String {
    let more = record.more_recipients.map(|more| format!("{more} more")).unwrap_or_default();
    let from = if record.from == record.sender { "" } else { &record.from };
    let recipients = record.recipient.replace(',', ", ");
    labelled(&[("", &record.sender), ("From ", from), ("to ", &recipients), ("and ", &more)])
}

fn why(record: &Record<'_>) -> String {
    let line = |number: Option<u64>| number.map(|number| number.to_string()).unwrap_or_default();
    labelled(&[
        (if record.dry_run { "dry run of rule " } else { "rule " }, &record.rule),
        ("", &record.conditions),
        ("action ", &record.action),
        ("matched ", &record.matched),
        ("list ", &record.list),
        ("line ", &line(record.line)),
        ("dry run of rule ", &record.dry_run_rule),
        ("list ", &record.dry_run_list),
        ("line ", &line(record.dry_run_line)),
        ("dry runs ", &record.dry_run_lists),
        ("", &record.reason),
    ])
}

fn trail(record: &Record<'_>) -> String {
    labelled(&[
        ("client ", &record.client),
        ("login ", &record.login),
        ("queue ID ", &record.queue_id),
        ("ref ", &record.reference),
    ])
}

/// Leaves out what has no value.
fn labelled(fields: &[(&str, &str)]) -> String {
    let known = fields.iter().filter(|(_, value)| !value.is_empty());
    known.map(|(label, value)| format!("{label}{value}")).collect::<Vec<_>>().join(", ")
}
