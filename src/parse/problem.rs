//! Complaints about lines.

use crate::text::shortened;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// Not understood, and so left out. Too many of these refuse the file.
    NotUnderstood,
    /// Understood, but left out for safety.
    Ignored,
    /// In force, but perhaps not as meant.
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub severity: Severity,
    pub cause: String,
    pub mend: String,
    /// How far below the start of the logical line it lies.
    pub lines_below: u64,
}

impl Problem {
    /// `subject` is quoted from the list, and `cause` goes on from it.
    pub fn new(severity: Severity, subject: &str, cause: &str, mend: impl Into<String>) -> Self {
        let skipped = if severity == Severity::Warning { "" } else { "skipped: " };
        Self {
            severity,
            cause: format!("{skipped}\"{}\" {cause}", shortened(subject, 80)),
            mend: mend.into(),
            lines_below: 0,
        }
    }

    pub fn not_understood(subject: &str, cause: &str, mend: impl Into<String>) -> Self {
        Self::new(Severity::NotUnderstood, subject, cause, mend)
    }

    pub fn warning(subject: &str, cause: &str, mend: impl Into<String>) -> Self {
        Self::new(Severity::Warning, subject, cause, mend)
    }
}

pub const NO_BOM: &str =
    "it holds NUL bytes, so it is binary, or UTF-16 without a BOM; save it as UTF-8";

/// Why a file that starts with `text` might have mostly bad lines.
pub fn likely_cause(text: &[u8], dialect: super::Dialect) -> Option<&'static str> {
    let lines = text.split(|&byte| byte == b'\n');
    let lines: Vec<_> = lines.filter(|line| !super::lines::is_blank_or_comment(line)).collect();
    let most = |holds: fn(&[u8]) -> bool| {
        2 * lines.iter().filter(|line| holds(line)).count() > lines.len()
    };
    if text.contains(&0) {
        Some(NO_BOM)
    } else if dialect == super::Dialect::Cells {
        None
    } else if lines.first()?.trim_ascii().starts_with(b"[") || lines[0].starts_with(b"{") {
        Some("it looks like JSON, which needs `format = \"json\"`")
    } else if most(|line| line.trim_ascii().iter().any(|byte| b",;\t|".contains(byte))) {
        Some("it looks like CSV, which needs `format = \"csv\"`")
    } else {
        None
    }
}
