//! CSV as spreadsheets save it: the cells of the one column that holds entries.

mod layout;
mod rows;

use std::io::{self, Read, Write};

use super::text::{Cells, TextError};
use super::{Column, Options, Window};
use crate::limits::LINE_BYTES;
use layout::Layout;
use rows::Rows;

/// The layout is worked out from this much of the file's start.
const SAMPLE_BYTES: usize = 2 * LINE_BYTES;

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
        // Titles and headers come first. A mistyped first entry still gets its warning.
        in_data = in_data
            || (number >= header_rows
                && (layout.named.is_some() || may_be_meant(cell) || rows.parser.is_entry(cell)));
        if in_data && !cell.is_empty() {
            cells.push(line, cell)?;
        }
        if wanted.is_none() {
            let was_empty = |&c: &usize| c != column && layout.is_empty_at(c);
            let mut others = (0..rows.row.width).filter(was_empty);
            if let Some(other) = others.find(|&c| rows.parser.is_entry(rows.row.cell(c))) {
                return Err(TextError::Refused(layout.ambiguity(vec![column, other])));
            }
        }
        line += memchr::memchr_iter(b'\n', window.take(len)).count() as u64;
    }
    Ok(())
}

fn may_be_meant(cell: &[u8]) -> bool {
    cell.contains(&b'@') || (cell.contains(&b'.') && !cell.contains(&b' '))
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
