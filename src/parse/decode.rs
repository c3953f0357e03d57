//! A list file's bytes as UTF-8 with line feeds, unless the file is of another kind altogether.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Chain, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::options::Format;
use crate::text::is_invisible;

/// The kind of file and its line ends are told from this much of its start.
const HEAD_BYTES: u64 = 16 << 10;

pub const NO_BOM: &str =
    "it holds NUL bytes, so it is binary, or UTF-16 without a BOM; save it as UTF-8";

#[derive(Debug, thiserror::Error)]
pub enum TextError {
    #[error("{0}")]
    Io(#[from] io::Error),
    /// The content cannot be a list; reading it again will not help.
    #[error("{0}")]
    Refused(String),
}

/// What becomes of bytes that are not UTF-8.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BadBytes {
    Keep,
    /// With U+FFFD.
    Replace,
}

/// Drops a BOM, and turns UTF-16 that has one into UTF-8. All text that users give comes this way.
pub fn as_utf8(input: impl Read, bad_bytes: BadBytes) -> impl Read {
    let mut builder = DecodeReaderBytesBuilder::new();
    match bad_bytes {
        BadBytes::Keep => builder.utf8_passthru(true),
        BadBytes::Replace => builder.encoding(Some(encoding_rs::UTF_8)),
    };
    builder.bom_override(true).strip_bom(true).build(input)
}

/// The whole of a small file, such as the configuration.
pub fn read_to_string(path: &Path) -> io::Result<String> {
    io::read_to_string(as_utf8(File::open(path)?, BadBytes::Replace))
}

pub fn decode<R: Read + Send>(file: R, format: Format) -> Result<impl Read + Send, TextError> {
    // JSON must be valid throughout; elsewhere bad bytes are dealt with line by line.
    let bad_bytes = if format == Format::Json { BadBytes::Replace } else { BadBytes::Keep };
    let mut decoded = as_utf8(file, bad_bytes);
    let head = read_head(&mut decoded)?;
    if let Some(cause) = not_a_list(&head) {
        return Err(TextError::Refused(cause.into()));
    }
    Ok(LineFeeds::after(head, decoded))
}

/// Text whose lines end in line feeds, even if the file ends them with carriage returns.
pub fn with_line_feeds(mut text: impl Read) -> io::Result<impl Read> {
    Ok(LineFeeds::after(read_head(&mut text)?, text))
}

fn read_head(text: impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    text.take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok(head)
}

/// The line as text, without the invisible marks and odd spaces that copying brings along.
#[inline]
pub fn readable(line: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(line) {
        Ok(text) if text.is_ascii() => text.into(),
        _ => {
            let text = String::from_utf8_lossy(line);
            let visible = text.chars().filter(|&c| !is_invisible(c));
            visible.map(|c| if c.is_whitespace() && !c.is_ascii() { ' ' } else { c }).collect()
        }
    }
}

fn not_a_list(head: &[u8]) -> Option<&'static str> {
    let start = head.trim_ascii_start().to_ascii_lowercase();
    let opens_with = |tag: &str| {
        let next = start.strip_prefix(tag.as_bytes()).and_then(|rest| rest.first());
        next.is_some_and(|&byte| byte == b'>' || byte.is_ascii_whitespace())
    };
    let holds = |text: &str| memchr::memmem::find(&start, text.as_bytes()).is_some();
    let html_tags = ["<html", "<head", "<body", "<title", "<meta", "<script", "<h1"];
    let is_markup = opens_with("<?xml") || opens_with("<!doctype") || start.starts_with(b"<!--");
    let names_html = || holds("<html") || holds("<!doctype html");
    if html_tags.into_iter().any(opens_with) || (is_markup && names_html()) {
        Some("it is an HTML page, not a list; a download probably failed")
    } else if opens_with("<?xml") {
        Some("it is an XML document, not a list")
    } else if is_markup {
        Some("it is XML or HTML, not a list")
    } else if head.starts_with(b"PK\x03\x04") || head.starts_with(b"\xd0\xcf\x11\xe0") {
        Some("it is a spreadsheet or a ZIP archive; save it as CSV or text")
    } else if head.starts_with(b"\x1f\x8b") {
        Some("it is compressed with gzip; unpack it, or put it in place with `bloomgate update`")
    } else if head.starts_with(b"{\\rtf") {
        Some("it is a rich-text document; save it as plain text")
    } else {
        None
    }
}

/// Ends lines with line feeds in a file that ends them with carriage returns, as Excel for
/// the Mac can.
struct LineFeeds<R> {
    reader: Chain<Cursor<Vec<u8>>, R>,
    carriage_returns: bool,
}

impl<R: Read> LineFeeds<R> {
    fn after(head: Vec<u8>, rest: R) -> Self {
        let count = |byte| memchr::memchr_iter(byte, &head).count();
        let carriage_returns = count(b'\r') > 2 * count(b'\n');
        Self { reader: Cursor::new(head).chain(rest), carriage_returns }
    }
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
