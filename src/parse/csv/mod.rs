//! CSV as spreadsheets save it: the cells of the one column that holds entries.

mod layout;
mod rows;

use std::io::{self, Read, Write};

use super::cells::{Cell, CellWriter, Skip};
use super::decode::TextError;
use super::fields::{Stance, is_certain_entry};
use super::options::Options;
use super::window::Window;
use crate::limits::LINE_BYTES;
use crate::text::count_lines;
use layout::{Choice, Layout};
use rows::Rows;

/// The layout is worked out from this much of the file's start.
const SAMPLE_BYTES: usize = 2 * LINE_BYTES;

pub fn read(
    reader: impl Read,
    options: &Options,
    cells: &mut CellWriter<impl Write>,
) -> Result<(), TextError> {
    let wanted = options.column.as_ref();
    // What counts as an entry must not depend on what this list may hold.
    let neutral = Options::default();
    let mut window = Window::new(reader, SAMPLE_BYTES + 1);
    let sample = whole_lines(window.view()?);
    let layout = Layout::best(sample, wanted, &neutral).map_err(TextError::Refused)?;
    let Choice { column, header_rows } = layout.choose(wanted).map_err(TextError::Refused)?;
    let headings: Vec<_> = layout.labels().map(Stance::of_name).collect();

    let mut rows = Rows::new(layout.separator, &neutral);
    let mut line = 1;
    let mut in_data = header_rows > 0;
    for number in 0.. {
        let view = window.view()?;
        if view.is_empty() {
            break;
        }
        let Some(len) = rows.read(view) else {
            cells.push(line, Cell::Value(&view[..=LINE_BYTES.min(view.len() - 1)]))?;
            skip_line(&mut window)?;
            line += 1;
            continue;
        };
        if number >= header_rows {
            let mut objection = None;
            for other in (0..rows.row.width).filter(|&other| other != column) {
                let cell = rows.row.cell(other);
                if wanted.is_none() && is_certain_entry(cell, &mut rows.parser) {
                    return Err(TextError::Refused(layout.ambiguity([column, other])));
                }
                let stance = Stance::of_field(headings.get(other).copied().flatten(), cell);
                objection = objection.or(stance.and_then(|stance| stance.against(options.action)));
            }
            let value = rows.row.cell(column);
            let whole_row = view[..len].trim_ascii();
            // A header may be in any language, but a mistyped first entry still gets its warning.
            in_data = in_data || may_be_meant(value);
            if column >= rows.row.width && whole_row.contains(&b'@') {
                cells.push(line, Cell::Skipped(Skip::LacksColumn, whole_row))?;
            } else if in_data && !value.is_empty() {
                let cell = match objection {
                    Some(skip) => Cell::Skipped(skip, whole_row),
                    None => Cell::Value(value),
                };
                cells.push(line, cell)?;
            }
        }
        line += count_lines(window.take(len));
    }
    Ok(())
}

/// The start of the text, up to a line's end.
fn whole_lines(text: &[u8]) -> &[u8] {
    let end = text.get(..SAMPLE_BYTES).and_then(|head| memchr::memrchr(b'\n', head));
    end.map_or(text, |end| &text[..=end])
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
