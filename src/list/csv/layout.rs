//! Works out a CSV file's separator, header and column of entries from its first rows.

use super::rows::Rows;
use crate::list::{Column, Options};
use crate::text::shortened;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
const HEADINGS: [&str; 6] = ["email", "email address", "address", "sender", "from", "domain"];
/// A title takes no more rows than this.
const TITLE_ROWS: usize = 10;

#[derive(Clone, Default)]
struct Tally {
    filled: usize,
    entries: usize,
    /// Entries that cannot be a file's or a person's name with a dot in it.
    certain: usize,
    heading: String,
    /// A header that comes only after an entry.
    late_heading: Option<String>,
}

/// What the start of the file looks like with one separator.
pub struct Layout {
    pub separator: u8,
    columns: Vec<Tally>,
    /// The row and column of the cell that holds the wanted name.
    pub named: Option<(usize, usize)>,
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
                    if number < TITLE_ROWS && is_heading(&label) && !is_heading(&tally.heading) {
                        tally.late_heading = Some(label.to_string());
                    }
                    tally.filled += usize::from(!cell.is_empty());
                } else if !cell.is_empty() {
                    tally.heading = shortened(&label, 40).into();
                }
            }
        }
        Self { separator, columns, named }
    }

    pub fn best(sample: &[u8], column: Option<&Column>, options: &Options) -> Self {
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
    pub fn choose(&self, wanted: Option<&Column>) -> Result<Option<usize>, String> {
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
                    Some(found) if found.len() == 1 => match &self.columns[found[0]].late_heading {
                        None => Ok(Some(found[0])),
                        Some(heading) => Err(format!(
                            "an address or domain stands above the header; if that is a title, set `column = \"{heading}\"`, and if not, `column = {}`",
                            found[0] + 1
                        )),
                    },
                    Some(found) => Err(self.ambiguity(found)),
                }
            }
        }
    }

    /// True if the sample has no data in this column.
    pub fn is_empty_at(&self, column: usize) -> bool {
        self.columns.get(column).is_none_or(|tally| tally.filled == 0)
    }

    pub fn ambiguity(&self, columns: Vec<usize>) -> String {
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

fn is_heading(label: &str) -> bool {
    HEADINGS.iter().any(|heading| is_same_name(heading, label))
}

fn has_real_suffix(domain: &str) -> bool {
    let domain = domain.to_lowercase();
    let last = domain.trim_end_matches('.').rsplit('.').next().unwrap_or_default();
    matches!(last, "example" | "test" | "invalid" | "local")
        || psl::suffix(domain.as_bytes()).is_some_and(|suffix| suffix.is_known())
}
