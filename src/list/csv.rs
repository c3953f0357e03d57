//! CSV as spreadsheets save it: finds the separator, the header and the column of entries.

use std::io::{self, Read, Write};

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};

use super::text::{Cells, TextError};
use super::{Column, Dialect, Options, Parser, Window};
use crate::limits::LINE_BYTES;
use crate::text::shortened;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// The layout is worked out from this much of the file's start.
const SAMPLE_BYTES: usize = 2 * LINE_BYTES;

/// Parses one row at a time, so that a broken one can be read again in another way.
struct RowReader {
    parser: csv_core::Reader,
    fields: Vec<u8>,
    ends: Vec<usize>,
    width: usize,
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

    fn cell(&self, column: usize) -> &[u8] {
        if column >= self.width {
            return b"";
        }
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.fields[start..self.ends[column]].trim_ascii()
    }
}

/// Reads rows, and keeps a quote that is never closed from swallowing those after it.
struct Rows<'a> {
    row: RowReader,
    inner: RowReader,
    parser: Parser<'a>,
}

impl<'a> Rows<'a> {
    fn new(separator: u8, options: &'a Options) -> Self {
        Self {
            row: RowReader::new(separator),
            inner: RowReader::new(separator),
            parser: Parser::new(options, Dialect::Cells),
        }
    }

    /// Like [`RowReader::read`]. Only a single line past the limit gives nothing.
    fn read(&mut self, text: &[u8]) -> Option<usize> {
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

#[derive(Clone, Default)]
struct Tally {
    filled: usize,
    entries: usize,
    /// Entries that cannot be a file's or a person's name with a dot in it.
    certain: usize,
    heading: String,
}

/// What the start of the file looks like with one separator.
struct Layout {
    separator: u8,
    columns: Vec<Tally>,
    /// The row and column of the cell that holds the wanted name.
    named: Option<(usize, usize)>,
}

impl Layout {
    fn sample(mut text: &[u8], separator: u8, name: Option<&str>, options: &Options) -> Self {
        let mut rows = Rows::new(separator, options);
        let (mut columns, mut named, mut in_data) = (Vec::<Tally>::new(), None, false);
        for number in 0.. {
            let Some(len) = rows.read(text).filter(|_| !text.is_empty()) else { break };
            text = &text[len..];
            columns.resize(columns.len().max(rows.row.width), Tally::default());
            in_data =
                in_data || (0..rows.row.width).any(|c| rows.parser.is_entry(rows.row.cell(c)));
            for (column, tally) in columns.iter_mut().enumerate().take(rows.row.width) {
                let cell = rows.row.cell(column);
                let label = String::from_utf8_lossy(cell);
                // A title above the header may hold the name too.
                if name.is_some_and(|name| is_same_name(name, &label))
                    && (named.is_none() || !in_data)
                {
                    named = Some((number, column));
                }
                if rows.parser.is_entry(cell) {
                    tally.entries += 1;
                    tally.certain += usize::from(cell.contains(&b'@') || has_real_suffix(&label));
                }
                if in_data {
                    tally.filled += usize::from(!cell.is_empty());
                } else if !cell.is_empty() {
                    tally.heading = shortened(&label, 40).into();
                }
            }
        }
        Self { separator, columns, named }
    }

    fn best(sample: &[u8], column: Option<&Column>, options: &Options) -> Self {
        let name = match column {
            Some(Column::Name(name)) => Some(name.as_str()),
            _ => None,
        };
        let layouts = SEPARATORS.map(|separator| Self::sample(sample, separator, name, options));
        let score = |layout: &Self| {
            let entries: usize = layout.columns.iter().map(|tally| tally.entries).sum();
            (layout.named.is_some(), entries, layout.columns.len())
        };
        // Among equals the last wins, and that should be the comma.
        layouts.into_iter().rev().max_by_key(score).expect("there are separators")
    }

    /// The column of entries, or nothing if the sample has only a title and a header.
    fn choose(&self, wanted: Option<&Column>) -> Result<Option<usize>, String> {
        let width = self.columns.len();
        match wanted {
            _ if width == 0 => Ok(None),
            Some(Column::Number(number)) if *number <= width => Ok(Some(number - 1)),
            Some(Column::Number(number)) => {
                Err(format!("`column` is {number}, but the file has only {width}"))
            }
            Some(Column::Name(name)) => match self.named {
                Some((_, column)) => Ok(Some(column)),
                None => Err(format!(
                    "it has no column named \"{name}\"; set `column` to one of {}",
                    self.describe(0..width.min(20))
                )),
            },
            None => {
                let holding = |count: fn(&Tally) -> usize| -> Vec<usize> {
                    let holds =
                        |&c: &usize| 2 * count(&self.columns[c]) >= self.columns[c].filled.max(1);
                    (0..width).filter(holds).collect()
                };
                let measures: [fn(&Tally) -> usize; 3] =
                    [|t| t.certain, |t| t.entries, |t| t.entries * t.filled];
                match measures.map(holding).into_iter().find(|found| !found.is_empty()) {
                    None => Ok(None),
                    Some(found) if found.len() == 1 => Ok(Some(found[0])),
                    Some(found) => Err(self.ambiguity(found)),
                }
            }
        }
    }

    fn ambiguity(&self, columns: Vec<usize>) -> String {
        let choices = self.describe(columns);
        format!("several columns hold addresses or domains; set `column` to one of {choices}")
    }

    fn describe(&self, columns: impl IntoIterator<Item = usize>) -> String {
        let describe = |column: usize| match self.columns.get(column) {
            Some(tally) if !tally.heading.is_empty() => {
                format!("{} (\"{}\")", column + 1, tally.heading)
            }
            _ => (column + 1).to_string(),
        };
        columns.into_iter().map(describe).collect::<Vec<_>>().join(", ")
    }
}

/// Compares letters and digits only, so that "E-Mail" is "email".
fn is_same_name(wanted: &str, label: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    !label.is_empty() && letters(wanted) == letters(label)
}

fn has_real_suffix(domain: &str) -> bool {
    let domain = domain.to_lowercase();
    let last = domain.trim_end_matches('.').rsplit('.').next().unwrap_or_default();
    matches!(last, "example" | "test" | "invalid" | "local")
        || psl::suffix(domain.as_bytes()).is_some_and(|suffix| suffix.is_known())
}

pub fn read(
    reader: impl Read,
    wanted: Option<&Column>,
    cells: &mut Cells<impl Write>,
) -> Result<(), TextError> {
    let options = Options::default();
    let mut window = Window::new(reader, SAMPLE_BYTES + 1);
    let view = window.view()?;
    let whole_lines = view.get(..SAMPLE_BYTES).and_then(|head| memchr::memrchr(b'\n', head));
    let sample = &view[..whole_lines.map_or(view.len(), |end| end + 1)];
    let layout = Layout::best(sample, wanted, &options);
    let filled_lines =
        sample.split(|&b| b == b'\n').filter(|line| line.iter().any(u8::is_ascii_alphanumeric));
    let column = match layout.choose(wanted).map_err(TextError::Refused)? {
        Some(column) => column,
        None if sample.contains(&0) => {
            return Err(TextError::Refused(super::problem::NO_BOM.into()));
        }
        None if filled_lines.count() <= 2 && sample.len() == view.len() => 0,
        None => return Err(TextError::Refused("no column holds addresses or domains".into())),
    };

    let mut rows = Rows::new(layout.separator, &options);
    let header_rows = layout.named.map_or(0, |(row, _)| row + 1);
    let (mut line, mut in_data) = (1, false);
    for number in 0.. {
        let view = window.view()?;
        if view.is_empty() {
            break;
        }
        let Some(len) = rows.read(view) else {
            cells.push(line, &view[..=LINE_BYTES.min(view.len() - 1)])?;
            skip_line(&mut window)?;
            line += 1;
            continue;
        };
        let cell = rows.row.cell(column);
        // Titles and headers come first. A mistyped first address still gets its warning.
        in_data = in_data
            || (number >= header_rows
                && (layout.named.is_some() || cell.contains(&b'@') || rows.parser.is_entry(cell)));
        if in_data && !cell.is_empty() {
            cells.push(line, cell)?;
        }
        if wanted.is_none() {
            let was_empty =
                |&c: &usize| c != column && layout.columns.get(c).is_none_or(|t| t.filled == 0);
            let mut others = (0..rows.row.width).filter(was_empty);
            if let Some(other) = others.find(|&c| rows.parser.is_entry(rows.row.cell(c))) {
                return Err(TextError::Refused(layout.ambiguity(vec![column, other])));
            }
        }
        line += memchr::memchr_iter(b'\n', window.take(len)).count() as u64;
    }
    Ok(())
}

fn skip_line(window: &mut Window<impl Read>) -> io::Result<()> {
    loop {
        let view = window.view()?;
        let (end, len) = (memchr::memchr(b'\n', view), view.len());
        window.take(end.map_or(len, |end| end + 1));
        if end.is_some() || len == 0 {
            return Ok(());
        }
    }
}
