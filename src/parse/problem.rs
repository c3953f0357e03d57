//! Complaints about lines.

use std::fmt::{self, Display};

use super::options::Format;
use crate::text::shortened;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// Not understood, and so left out. Too many of these refuse the file.
    NotUnderstood,
    /// Understood, but left out.
    Ignored,
    /// In force, but perhaps not as meant.
    Warning,
}

/// What a caller that sees the whole list can add to a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    General,
    /// The line's action is not carried out, so its entry may hide a block.
    ActsAsDunno,
    /// The line would be understood in this format.
    Needs(Format),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub severity: Severity,
    pub topic: Topic,
    pub cause: String,
    pub fix: String,
    /// How far below the start of the logical line it lies.
    pub lines_below: u64,
}

impl Problem {
    /// `subject` is quoted from the list, and `cause` goes on from it.
    #[cold]
    fn new(severity: Severity, subject: &str, cause: &str, fix: String) -> Self {
        let cause = format!("\"{}\" {cause}", shortened(subject, 80));
        Self { severity, topic: Topic::General, cause, fix, lines_below: 0 }
    }

    pub fn not_understood(subject: &str, cause: &str, fix: impl Into<String>) -> Self {
        Self::new(Severity::NotUnderstood, subject, cause, fix.into())
    }

    pub fn ignored(subject: &str, cause: &str, fix: impl Into<String>) -> Self {
        Self::new(Severity::Ignored, subject, cause, fix.into())
    }

    pub fn warning(subject: &str, cause: &str, fix: impl Into<String>) -> Self {
        Self::new(Severity::Warning, subject, cause, fix.into())
    }

    /// A line of another format. The cause names the setting, since the log shows no fix.
    pub fn needs(format: Format, subject: &str, cause: &str, fix: &str) -> Self {
        let cause = format!("{cause}, which needs `format = \"{}\"`", format.name());
        let fix = format!("set that, or {fix}");
        Self { topic: Topic::Needs(format), ..Self::not_understood(subject, &cause, fix) }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.severity != Severity::Warning {
            f.write_str("skipped: ")?;
        }
        f.write_str(&self.cause)
    }
}
