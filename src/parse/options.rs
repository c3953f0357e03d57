//! The settings that decide what a list's text means.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::rule::{Action, Protected, Reply};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Lines,
    Postfix,
    Rspamd,
    Regex,
    Csv,
    Json,
}

impl Format {
    pub const ALL: [Self; 6] =
        [Self::Lines, Self::Postfix, Self::Rspamd, Self::Regex, Self::Csv, Self::Json];

    pub fn name(self) -> &'static str {
        match self {
            Self::Lines => "lines",
            Self::Postfix => "postfix",
            Self::Rspamd => "rspamd",
            Self::Regex => "regex",
            Self::Csv => "csv",
            Self::Json => "json",
        }
    }

    pub fn dialect(self) -> Dialect {
        match self {
            Self::Lines => Dialect::Lines,
            Self::Postfix => Dialect::Postfix,
            Self::Rspamd => Dialect::Rspamd,
            Self::Regex => Dialect::Regex,
            Self::Csv | Self::Json => Dialect::Cells,
        }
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

/// The grammar of a list's text. The names are stored in saved state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    Lines,
    Postfix,
    Rspamd,
    Regex,
    /// The values of a CSV column or JSON array, each on the line where the file has it.
    Cells,
}

impl Dialect {
    /// True if there are continuation lines and `if` blocks.
    pub fn spans_lines(self) -> bool {
        matches!(self, Self::Lines | Self::Postfix)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
    Name(String),
    /// Counted from 1.
    Number(usize),
}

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
