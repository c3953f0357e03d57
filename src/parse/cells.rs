//! The cells of a CSV or JSON list, and the text in which they are stored.
//!
//! Each cell stands on the line where the file has it. Saved state holds this text, so the
//! marks and tags must never change.

use std::io::{self, Write};

use super::problem::Problem;

/// Separates two cells that share a line.
pub const SEPARATOR: u8 = 0x1f;
/// Stands before and after the tag of a skipped cell.
const TAG_MARK: u8 = 0x1e;
/// Replaces those two in a value. It is a control character too, so the value is still reported.
const STAND_IN: u8 = 0x7f;
/// This much of a skipped row is kept for its complaint.
const SHOWN_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell<'a> {
    Value(&'a [u8]),
    /// A row or element to be reported, with its text.
    Skipped(Skip, &'a [u8]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    NotAString,
    LacksColumn,
    LacksField,
    SaysAllow,
    SaysBlock,
}

impl Skip {
    const ALL: [Self; 5] =
        [Self::NotAString, Self::LacksColumn, Self::LacksField, Self::SaysAllow, Self::SaysBlock];

    fn tag(self) -> &'static [u8] {
        match self {
            Self::NotAString => b"is not a string",
            Self::LacksColumn => b"is a row that lacks the column of entries",
            Self::LacksField => b"lacks the field",
            Self::SaysAllow => b"may be an exception, but actions are not read from CSV",
            Self::SaysBlock => b"says block",
        }
    }

    pub fn problem(self, text: &str) -> Problem {
        let unusable = |cause| Problem::not_understood(text, cause, "correct it, or remove it");
        match self {
            Self::NotAString => unusable("is not a string or an object"),
            Self::LacksColumn => unusable("is a row that lacks the column of entries"),
            Self::LacksField => unusable("is an object that lacks the field of entries"),
            Self::SaysAllow => {
                let cause = "says allow, so it may be an exception, and blocks nobody";
                Problem::ignored(
                    text,
                    cause,
                    "move it to an earlier list with `action = \"allow\"`",
                )
            }
            Self::SaysBlock => Problem::ignored(
                text,
                "says block, so it allows nobody",
                "move it to a blocking list",
            ),
        }
    }
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn from_stored(text: &'a [u8]) -> Self {
        let Some(tagged) = text.strip_prefix(&[TAG_MARK]) else { return Self::Value(text) };
        let skipped = Skip::ALL.into_iter().find_map(|skip| {
            let shown = tagged.strip_prefix(skip.tag())?.strip_prefix(&[TAG_MARK])?;
            Some(Self::Skipped(skip, shown))
        });
        skipped.unwrap_or(Self::Value(text))
    }
}

pub struct CellWriter<W> {
    out: W,
    line: u64,
    line_is_empty: bool,
}

impl<W: Write> CellWriter<W> {
    pub fn new(out: W) -> Self {
        Self { out, line: 1, line_is_empty: true }
    }

    pub fn into_inner(self) -> W {
        self.out
    }

    #[inline]
    pub fn push(&mut self, line: u64, cell: Cell<'_>) -> io::Result<()> {
        while self.line < line {
            self.out.write_all(b"\n")?;
            self.line += 1;
            self.line_is_empty = true;
        }
        if !self.line_is_empty {
            self.out.write_all(&[SEPARATOR])?;
        }
        self.line_is_empty = false;
        match cell {
            Cell::Value(value) => self.write_value(value.trim_ascii()),
            Cell::Skipped(skip, text) => {
                let shown: Vec<_> = text.iter().take(SHOWN_BYTES).map(|&b| b.max(b' ')).collect();
                self.out.write_all(&[&[TAG_MARK], skip.tag(), &[TAG_MARK], &shown].concat())
            }
        }
    }

    #[inline]
    fn write_value(&mut self, value: &[u8]) -> io::Result<()> {
        if memchr::memchr3(b'\n', SEPARATOR, TAG_MARK, value).is_none() {
            return self.out.write_all(value);
        }
        let stored = value.iter().map(|&byte| match byte {
            // A spreadsheet cell may hold an address on each of several lines.
            b'\n' => SEPARATOR,
            SEPARATOR | TAG_MARK => STAND_IN,
            _ => byte,
        });
        self.out.write_all(&stored.collect::<Vec<_>>())
    }
}
