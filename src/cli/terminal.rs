//! Output for a person: colour, lines that fit, and local times.
//!
//! None of it reaches a pipe or a file, where output is plain and the same on every host.

use std::io::{self, IsTerminal};
use std::sync::LazyLock;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::text::Printable;
use crate::verdict::Verdict;

pub const HEADING: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

const USUAL_COLUMNS: usize = 80;
const FEWEST_COLUMNS: usize = 40;

static HAS_COLOUR: LazyLock<bool> =
    LazyLock::new(|| AutoStream::choice(&io::stdout()) != ColorChoice::Never);
static COLUMNS: LazyLock<Option<usize>> = LazyLock::new(|| {
    let size = io::stdout().is_terminal().then(|| rustix::termios::tcgetwinsize(io::stdout()))?;
    let columns = size.ok().map(|size| usize::from(size.ws_col)).filter(|&columns| columns > 0);
    Some(columns.unwrap_or(USUAL_COLUMNS).max(FEWEST_COLUMNS))
});

/// `None` if standard output is no terminal.
pub fn columns() -> Option<usize> {
    *COLUMNS
}

/// `text` must be printable already.
#[inline]
pub fn push_painted(out: &mut String, style: Style, text: &str) {
    if *HAS_COLOUR {
        out.push_str(&format!("{style}{text}{style:#}"));
    } else {
        out.push_str(text);
    }
}

pub fn painted(style: Style, text: &str) -> String {
    let mut out = String::new();
    push_painted(&mut out, style, &Printable(text).to_string());
    out
}

pub fn style_of(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Accept => GOOD,
        Verdict::Tag | Verdict::Hold | Verdict::Defer => DOUBTFUL,
        Verdict::Discard | Verdict::Reject => BAD,
    }
}

pub fn local_time(time: Timestamp) -> String {
    time.to_zoned(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// The text, made printable, and cut with an ellipsis to at most this many columns.
pub fn fitted(text: &str, columns: usize) -> String {
    let text = Printable(text).to_string();
    if text.width() <= columns {
        return text;
    }
    format!("{}…", split_at_width(&text, columns.saturating_sub(1)).0)
}

/// The text, made printable, for a line of which `indent` columns are taken. On a terminal it goes
/// on in further lines with that indent, and nothing is left out.
pub fn wrapped(text: &str, indent: usize) -> String {
    let text = Printable(text).to_string();
    let Some(columns) = columns() else { return text };
    let mut lines = Vec::new();
    let mut rest = text.as_str();
    loop {
        let (fitting, over) = split_at_width(rest, columns.saturating_sub(indent).max(2));
        let space = fitting.rfind(' ').filter(|_| !over.is_empty() && !over.starts_with(' '));
        let (line, next) = rest.split_at(space.unwrap_or(fitting.len()));
        lines.push(line.trim_end());
        rest = next.trim_start();
        if rest.is_empty() {
            return lines.join(&format!("\n{:indent$}", ""));
        }
    }
}

fn split_at_width(text: &str, columns: usize) -> (&str, &str) {
    let mut used = 0;
    let over = text.find(|c: char| {
        used += c.width().unwrap_or(0);
        used > columns
    });
    text.split_at(over.unwrap_or(text.len()))
}
