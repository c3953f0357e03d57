//! Why a file might have mostly bad lines. It names a cause only on good evidence.

use super::decode::NO_BOM;
use super::grammar::is_csv_row;
use super::options::{Dialect, Format};
use super::problem::{Problem, Topic};
use super::quotes::is_blank_or_comment;

/// `text` is a stretch of the file from about its first bad line, and `problems` are those in it.
pub fn likely_cause(text: &[u8], problems: &[Problem], dialect: Dialect) -> Option<String> {
    if text.contains(&0) {
        return Some(NO_BOM.into());
    }
    if dialect == Dialect::Cells {
        return None;
    }
    let text = String::from_utf8_lossy(text);
    let lines: Vec<_> = text.lines().filter(|line| !is_blank_or_comment(line.as_bytes())).collect();
    let is_most = |count: usize| 2 * count > lines.len();
    let is_needed = |format: Format| {
        is_most(problems.iter().filter(|problem| problem.topic == Topic::Needs(format)).count())
    };
    let (description, format) = if opens_like_json(&text) {
        ("JSON", Format::Json)
    } else if is_needed(Format::Rspamd) {
        ("an rspamd map", Format::Rspamd)
    } else if is_needed(Format::Regex) {
        ("regular expressions without slashes", Format::Regex)
    } else if is_most(lines.iter().filter(|line| is_csv_row(line)).count()) {
        ("CSV", Format::Csv)
    } else {
        return None;
    };
    Some(format!("it looks like {description}, which needs `format = \"{}\"`", format.name()))
}

fn opens_like_json(text: &str) -> bool {
    let mut marks = text.chars().filter(|c| !c.is_whitespace());
    matches!((marks.next(), marks.next()), (Some('['), Some('"' | '{')) | (Some('{'), Some('"')))
}
