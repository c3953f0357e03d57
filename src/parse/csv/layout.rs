//! Works out a CSV file's separator, header and column of entries from its first rows.

use super::rows::Rows;
use crate::parse::decode::NO_BOM;
use crate::parse::fields::{is_certain_entry, is_same_name, letters};
use crate::parse::options::{Column, Options};
use crate::text::shortened;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// The heading of a column of senders holds one of these, in most languages.
const HEADING_WORDS: [&str; 10] =
    ["mail", "dres", "sender", "from", "domain", "domin", "block", "courriel", "correo", "diteur"];
/// A title and a header take no more rows than this.
const TITLE_ROWS: usize = 10;

#[derive(Clone, Default)]
struct Tally {
    entries: usize,
    /// Entries that cannot be a file's or a person's name with a dot in it.
    certain: usize,
    /// The last text above the data.
    label: String,
    heading: Option<Heading>,
}

/// A cell that names a column of senders.
#[derive(Clone)]
struct Heading {
    row: usize,
    text: String,
    is_below_entry: bool,
}

/// What the start of the file looks like with one separator.
pub struct Layout {
    pub separator: u8,
    columns: Vec<Tally>,
    /// The row and column of the cell that holds the wanted name.
    named: Option<(usize, usize)>,
    rows: usize,
}

/// Where the entries are.
#[derive(Default)]
pub struct Choice {
    pub column: usize,
    /// How many rows are known to be title and header.
    pub header_rows: usize,
}

impl Layout {
    fn sample(mut text: &[u8], separator: u8, name: Option<&str>, options: &Options) -> Self {
        let mut rows = Rows::new(separator, options);
        let mut layout = Self { separator, columns: Vec::new(), named: None, rows: 0 };
        let mut in_data = false;
        while let Some(len) = rows.read(text).filter(|_| !text.is_empty()) {
            text = &text[len..];
            layout.columns.resize(layout.columns.len().max(rows.row.width), Tally::default());
            in_data =
                in_data || (0..rows.row.width).any(|c| rows.parser.is_entry(rows.row.cell(c)));
            for (column, tally) in layout.columns.iter_mut().enumerate().take(rows.row.width) {
                let label = String::from_utf8_lossy(rows.row.cell(column)).into_owned();
                // A title above the header may hold the name too.
                if name.is_some_and(|name| is_same_name(name, &label))
                    && (layout.named.is_none() || !in_data)
                {
                    layout.named = Some((layout.rows, column));
                }
                if rows.parser.is_entry(label.as_bytes()) {
                    tally.entries += 1;
                    tally.certain +=
                        usize::from(is_certain_entry(label.as_bytes(), &mut rows.parser));
                } else if layout.rows < TITLE_ROWS
                    && is_heading(&label)
                    && (tally.heading.is_none() || tally.entries == 0)
                {
                    tally.heading = Some(Heading {
                        row: layout.rows,
                        text: label.clone(),
                        is_below_entry: tally.entries > 0,
                    });
                }
                if !in_data && !label.is_empty() {
                    tally.label = shortened(&label, 40).into();
                }
            }
            layout.rows += 1;
        }
        layout
    }

    pub fn best(sample: &[u8], column: Option<&Column>, options: &Options) -> Result<Self, String> {
        let name = match column {
            Some(Column::Name(name)) => Some(name.as_str()),
            _ => None,
        };
        let layouts = SEPARATORS.map(|separator| Self::sample(sample, separator, name, options));
        let entries =
            |layout: &Self| layout.columns.iter().map(|tally| tally.entries).sum::<usize>();
        // Among equals the last wins, and that should be the comma.
        let best = layouts
            .into_iter()
            .rev()
            .max_by_key(|layout| (layout.named.is_some(), entries(layout), layout.columns.len()));
        best.filter(|best| entries(best) > 0 || !sample.contains(&0)).ok_or(NO_BOM.into())
    }

    pub fn choose(&self, wanted: Option<&Column>) -> Result<Choice, String> {
        let width = self.columns.len();
        match (wanted, self.named) {
            _ if width == 0 => Ok(Choice::default()),
            (Some(&Column::Number(number)), _) if number <= width => {
                Ok(Choice { column: number - 1, header_rows: 0 })
            }
            (Some(Column::Number(number)), _) => {
                Err(format!("`column` is {number}, but the file has only {width}"))
            }
            (_, Some((row, column))) => Ok(Choice { column, header_rows: row + 1 }),
            (Some(Column::Name(name)), None) => Err(format!(
                "it has no column named \"{name}\"; set `column` to one of {}",
                self.describe(0..width.min(20))
            )),
            (None, None) => self.likeliest(),
        }
    }

    /// The column with most entries. Whoever reads the rows must still watch for a second one.
    fn likeliest(&self) -> Result<Choice, String> {
        let weight = |(_, tally): &(usize, &Tally)| {
            (tally.certain, tally.entries, tally.heading.as_ref().map(|heading| heading.row))
        };
        let (column, tally) =
            self.columns.iter().enumerate().rev().max_by_key(weight).ok_or("it is empty")?;
        match &tally.heading {
            Some(Heading { text: heading, is_below_entry: true, .. }) => Err(format!(
                "an entry stands above the header; set `column = \"{heading}\"` if that is a title, and `column = {}` if not",
                column + 1
            )),
            Some(Heading { row, .. }) => Ok(Choice { column, header_rows: row + 1 }),
            None if tally.entries > 0 => Ok(Choice { column, header_rows: 0 }),
            None => Err("no column holds addresses or domains".into()),
        }
    }

    /// The text above each column's data.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|tally| tally.label.as_str())
    }

    pub fn ambiguity(&self, mut columns: [usize; 2]) -> String {
        columns.sort_unstable();
        format!(
            "several columns hold addresses or domains; set `column` to one of {}",
            self.describe(columns)
        )
    }

    fn describe(&self, columns: impl IntoIterator<Item = usize>) -> String {
        let describe = |column: usize| match self.columns.get(column) {
            Some(tally) if !tally.label.is_empty() => {
                format!("{} (\"{}\")", column + 1, tally.label)
            }
            _ => (column + 1).to_string(),
        };
        columns.into_iter().map(describe).collect::<Vec<_>>().join(", ")
    }
}

fn is_heading(label: &str) -> bool {
    let is_words = label.split_whitespace().count() <= 4 && !label.contains(['@', '.', '{', '/']);
    is_words && HEADING_WORDS.iter().any(|word| letters(label).contains(word))
}
