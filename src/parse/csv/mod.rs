//! CSV as spreadsheets save it: the cells of the one column that holds entries.

mod layout;
mod rows;

use std::io::{self, Read, Write};

use super::text::{Cells, TextError};
use super::{Column, Options, Window};
use crate::limits::LINE_BYTES;
use crate::text::count_lines;
use layout::{Choice, Layout};
use rows::Rows;

/// The layout is worked out from this much of the file's start.
const SAMPLE_BYTES: usize = 2 * LINE_BYTES;
const ALLOWING: [&[u8]; 5] = [b"OK", b"PERMIT", b"RELAY", b"DUNNO", b"allow"];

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
    let layout = Layout::best(sample, wanted, &options).map_err(TextError::Refused)?;
    let Choice { column, header_rows } = layout.choose(wanted).map_err(TextError::Refused)?;

    let mut rows = Rows::new(layout.separator, &options);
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
        if number >= header_rows {
            // With `column` set, the other cells are the user's business.
            let mut others =
                (0..rows.row.width).filter(|&other| wanted.is_none() && other != column);
            if let Some(rival) = others.clone().find(|&other| rows.holds_certain_entry(other)) {
                return Err(TextError::Refused(layout.ambiguity([column, rival])));
            }
            let (cell, whole_row) = (rows.row.cell(column), view[..len].trim_ascii());
            // A header may be in any language, but a mistyped first entry still gets its warning.
            in_data = in_data || header_rows > 0 || may_be_meant(cell);
            if column >= rows.row.width && whole_row.contains(&b'@') {
                cells.push_skipped(line, whole_row, "is a row that lacks the column of entries")?;
            } else if in_data && others.any(|other| ALLOWING.contains(&rows.row.cell(other))) {
                cells.push_skipped(
                    line,
                    whole_row,
                    "may be an exception, but actions are not read from CSV",
                )?;
            } else if in_data && !cell.is_empty() {
                cells.push(line, cell)?;
            }
        }
        line += count_lines(window.take(len));
    }
    Ok(())
}

fn may_be_meant(cell: &[u8]) -> bool {
    let is_one_word = !cell.contains(&b' ') && cell.iter().any(|byte| b".*<".contains(byte));
    cell.contains(&b'@') || cell.starts_with(b"/") || is_one_word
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
