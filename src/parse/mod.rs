//! List files, turned into entries with line-numbered complaints.
//!
//! Every format first becomes UTF-8 [`Text`]. [`Lines`] cuts that into logical lines, and
//! [`Parser`] reads each one without regard to the others.

mod action;
mod cautions;
mod csv;
mod json;
mod key;
mod lines;
mod parser;
mod plain;
mod problem;
mod shape;
mod text;
mod window;

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use cautions::stranger_beside;
pub use lines::{Context, Line, Lines};
pub use parser::{Parsed, Parser, Wording};
pub use problem::{Problem, Severity, likely_cause};
pub use text::{Text, TextError};
pub use window::Window;

use crate::rule::{Action, Protected, Reply};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Lines,
    Csv,
    Json,
}

impl Format {
    pub fn dialect(self) -> Dialect {
        if self == Self::Lines { Dialect::Lines } else { Dialect::Cells }
    }

    pub fn of_path(path: &Path) -> Self {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("csv" | "tsv") => Self::Csv,
            Some("json") => Self::Json,
            _ => Self::Lines,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
    Name(String),
    /// Counted from 1.
    Number(usize),
}

/// How a [`Text`] is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    /// The file's own lines.
    Lines,
    /// The values of a CSV column or JSON array, each on the line where the file has it.
    Cells,
}

/// Parts two cells that share a line.
const CELL_SEPARATOR: u8 = 0x1f;
/// Stands before and after the cause, at the start of a cell that is to be reported and skipped.
const SKIP_MARK: char = '\x1e';

/// The settings that decide what a list's text means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    pub format: Format,
    pub column: Option<Column>,
    pub action: Action,
    pub reply: Option<Reply>,
    pub subdomains: bool,
    pub feed: bool,
    pub protected: Arc<Protected>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            format: Format::Lines,
            column: None,
            action: Action::Reject,
            reply: None,
            subdomains: true,
            feed: false,
            protected: Arc::new(Protected::new([])),
        }
    }
}

#[cfg(test)]
mod tests;
