//! A list file of any format and encoding, as a stream of UTF-8 lines.

use std::io::{self, BufWriter, Cursor, Read, Seek, Write};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{CELL_SEPARATOR, Dialect, Format, Options, SKIP_MARK, csv, json};

#[derive(Debug, thiserror::Error)]
pub enum TextError {
    #[error("{0}")]
    Io(#[from] io::Error),
    /// The content cannot be a list; reading it again will not help.
    #[error("{0}")]
    Refused(String),
}

pub struct Text<'a> {
    pub reader: Box<dyn Read + Send + 'a>,
    pub dialect: Dialect,
}

impl<'a> Text<'a> {
    /// CSV and JSON pass through a nameless file in `scratch`.
    pub fn open(
        file: impl Read + Send + 'a,
        options: &Options,
        scratch: &Path,
    ) -> Result<Self, TextError> {
        let is_json = options.format == Format::Json;
        let mut decoded = DecodeReaderBytesBuilder::new()
            // JSON must be valid throughout; elsewhere bad bytes are dealt with line by line.
            .encoding(is_json.then_some(encoding_rs::UTF_8))
            .utf8_passthru(!is_json)
            .bom_override(true)
            .strip_bom(true)
            .build(file);
        let mut head = Vec::new();
        decoded.by_ref().take(16 << 10).read_to_end(&mut head)?;
        if let Some(cause) = not_a_list(&head) {
            return Err(TextError::Refused(cause.into()));
        }
        let count = |byte| memchr::memchr_iter(byte, &head).count();
        let carriage_returns = count(b'\r') > 2 * count(b'\n');
        let reader = LineFeeds { reader: Cursor::new(head).chain(decoded), carriage_returns };
        if options.format == Format::Lines {
            return Ok(Self { reader: Box::new(reader), dialect: Dialect::Lines });
        }
        let mut cells = Cells {
            out: BufWriter::with_capacity(256 << 10, tempfile::tempfile_in(scratch)?),
            line: 1,
            line_is_empty: true,
        };
        if is_json {
            json::read(reader, &mut cells)?;
        } else {
            csv::read(reader, options.column.as_ref(), &mut cells)?;
        }
        let mut file = cells.out.into_inner().map_err(io::Error::from)?;
        file.rewind()?;
        Ok(Self { reader: Box::new(file), dialect: Dialect::Cells })
    }
}

fn not_a_list(head: &[u8]) -> Option<&'static str> {
    let start = head.trim_ascii_start();
    let opens_with = |tag: &str| {
        let rest = start.split_at_checked(tag.len());
        rest.is_some_and(|(opening, rest)| {
            opening.eq_ignore_ascii_case(tag.as_bytes())
                && rest.first().is_some_and(|&b| b == b'>' || b.is_ascii_whitespace())
        })
    };
    let tags =
        ["<!doctype", "<html", "<head", "<body", "<title", "<meta", "<script", "<h1", "<?xml"];
    if tags.into_iter().any(opens_with) || start.starts_with(b"<!--") {
        Some("it is an HTML page, not a list; a download probably failed")
    } else if head.starts_with(b"PK\x03\x04") || head.starts_with(b"\xd0\xcf\x11\xe0") {
        Some("it is a spreadsheet or a ZIP archive; save it as CSV or text")
    } else if head.starts_with(b"\x1f\x8b") {
        Some("it is compressed with gzip; unpack it first")
    } else if head.starts_with(b"{\\rtf") {
        Some("it is a rich-text document; save it as plain text")
    } else {
        None
    }
}

/// Ends lines with line feeds in a file that ends them with carriage returns, as Excel for
/// the Mac can.
struct LineFeeds<R> {
    reader: R,
    carriage_returns: bool,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        if self.carriage_returns {
            let returns = buffer[..count].iter_mut().filter(|byte| **byte == b'\r');
            returns.for_each(|byte| *byte = b'\n');
        }
        Ok(count)
    }
}

/// Writes text of [`Dialect::Cells`].
pub struct Cells<W> {
    out: W,
    line: u64,
    line_is_empty: bool,
}

impl<W: Write> Cells<W> {
    pub fn push_skipped(&mut self, line: u64, text: &[u8], cause: &str) -> io::Result<()> {
        let shown = text.iter().take(200).map(|&byte| byte.max(b' '));
        self.push(
            line,
            &format!("{SKIP_MARK}{cause}{SKIP_MARK}").bytes().chain(shown).collect::<Vec<_>>(),
        )
    }

    pub fn push(&mut self, line: u64, cell: &[u8]) -> io::Result<()> {
        while self.line < line {
            self.out.write_all(b"\n")?;
            (self.line, self.line_is_empty) = (self.line + 1, true);
        }
        // A spreadsheet cell may hold an address on each of several lines.
        for value in cell.trim_ascii().split(|&b| b == b'\n' || b == CELL_SEPARATOR) {
            if !std::mem::take(&mut self.line_is_empty) {
                self.out.write_all(&[CELL_SEPARATOR])?;
            }
            self.out.write_all(value)?;
        }
        Ok(())
    }
}
