//! Rows of CSV, read so that a broken one spoils no other.

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};

use crate::limits::LINE_BYTES;
use crate::parse::options::{Dialect, Options};
use crate::parse::parser::Parser;

/// Parses one row at a time, so that a broken one can be read again in another way.
pub struct RowReader {
    parser: csv_core::Reader,
    fields: Vec<u8>,
    ends: Vec<usize>,
    pub width: usize,
}

impl RowReader {
    fn new(separator: u8) -> Self {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).terminator(Terminator::Any(b'\n'));
        Self {
            parser: builder.build(),
            fields: vec![0; LINE_BYTES],
            ends: vec![0; LINE_BYTES + 1],
            width: 0,
        }
    }

    /// Reads the row that `text` starts with, and returns its length if it ends within the limit.
    fn read(&mut self, text: &[u8]) -> Option<usize> {
        if text.first() == Some(&b'\n') {
            self.width = 0;
            return Some(1);
        }
        self.parser.reset();
        let input = &text[..text.len().min(LINE_BYTES)];
        let (result, len, written, ended) =
            self.parser.read_record(input, &mut self.fields, &mut self.ends);
        self.width = ended;
        if result == ReadRecordResult::InputEmpty && input.len() == text.len() {
            self.ends[ended] = written;
            self.width += 1;
        } else if result != ReadRecordResult::Record {
            return None;
        }
        Some(len)
    }

    pub fn cell(&self, column: usize) -> &[u8] {
        if column >= self.width {
            return b"";
        }
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.fields[start..self.ends[column]].trim_ascii()
    }
}

/// Reads rows, and keeps a quote that is never closed from swallowing those after it.
pub struct Rows<'a> {
    pub row: RowReader,
    inner: RowReader,
    pub parser: Parser<'a>,
}

impl<'a> Rows<'a> {
    pub fn new(separator: u8, options: &'a Options) -> Self {
        Self {
            row: RowReader::new(separator),
            inner: RowReader::new(separator),
            parser: Parser::new(options, Dialect::Cells),
        }
    }

    /// Like [`RowReader::read`]. Only a single line past the limit gives nothing.
    pub fn read(&mut self, text: &[u8]) -> Option<usize> {
        let first_line = memchr::memchr(b'\n', text).map_or(text.len(), |end| end + 1);
        match self.row.read(text) {
            Some(len) if len == first_line || !self.holds_rows(&text[first_line..len]) => Some(len),
            _ if first_line > LINE_BYTES => None,
            _ => {
                let mut unquoted = text[..first_line].to_vec();
                unquoted.retain(|&byte| byte != b'"');
                self.row.read(&unquoted).map(|_| first_line)
            }
        }
    }

    /// True if the further lines of a quoted cell are whole rows with entries of their own.
    fn holds_rows(&mut self, further: &[u8]) -> bool {
        further.split(|&byte| byte == b'\n').any(|line| {
            self.inner.read(line);
            let is_entry = |column| self.parser.is_entry(self.inner.cell(column));
            self.inner.width >= self.row.width && (0..self.inner.width).any(is_entry)
        })
    }
}
