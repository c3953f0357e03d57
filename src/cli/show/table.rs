//! Prints rows as they are found: as JSON, as a table on a terminal, or else separated by tabs.

use std::io::{self, Write};

use super::row::Row;
use crate::cli::note;
use crate::cli::terminal::{self, FAINT, HEADING, local_time, painted, style_of, wrapped};
use crate::text::{Printable, fields, grouped};

const TIME_COLUMNS: usize = 18;
/// A narrower terminal gets the time of the last hit below the entry.
const WIDE_TERMINAL: usize = 72;

pub struct Output<W> {
    out: W,
    is_json: bool,
    /// The list of the last row.
    list: Option<String>,
    json: Vec<u8>,
}

impl<W: Write> Output<W> {
    pub fn new(out: W, is_json: bool) -> Self {
        Self { out, is_json, list: None, json: Vec::new() }
    }

    pub fn write(&mut self, row: &Row<'_>) -> io::Result<()> {
        let is_first_of_list = self.list.as_deref() != Some(row.list);
        match terminal::columns() {
            _ if self.is_json => {
                self.json.clear();
                fields::push_json(&mut self.json, row);
                self.json.push(b'\n');
                self.out.write_all(&self.json)?;
            }
            Some(columns) => {
                if is_first_of_list {
                    self.write_heading(row.list, columns >= WIDE_TERMINAL)?;
                }
                self.write_for_reading(row, columns >= WIDE_TERMINAL)?;
            }
            None => self.write_with_tabs(row)?,
        }
        if is_first_of_list {
            self.list = Some(row.list.into());
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        if self.list.is_none() && terminal::columns().is_some() {
            note("no entry is found");
        }
        self.out.flush()
    }

    fn write_with_tabs(&mut self, row: &Row<'_>) -> io::Result<()> {
        writeln!(
            self.out,
            "{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}",
            Printable(row.list),
            row.line,
            Printable(row.rule),
            Printable(row.conditions),
            row.action.name(),
            row.hits.map(|hits| hits.to_string()).unwrap_or_default(),
            row.last_hit.map(|time| time.to_string()).unwrap_or_default(),
            Printable(row.note.as_deref().unwrap_or_default()),
        )
    }

    fn write_heading(&mut self, list: &str, is_wide: bool) -> io::Result<()> {
        if self.list.is_some() {
            writeln!(self.out)?;
        }
        for line in wrapped(&format!("list {list}"), 0).lines() {
            writeln!(self.out, "{}", painted(HEADING, line))?;
        }
        let time = if is_wide { format!("{:<TIME_COLUMNS$}", "Last hit") } else { String::new() };
        let heading = format!("{:>8}  {:>6}  {time}{:<8}Entry", "Line", "Hits", "Action");
        writeln!(self.out, "{}", painted(FAINT, &heading))
    }

    fn write_for_reading(&mut self, row: &Row<'_>, is_wide: bool) -> io::Result<()> {
        let hits = row.hits.map_or("?".into(), grouped);
        let last_hit = row.last_hit.map(local_time).unwrap_or_default();
        let mut start = format!("{:>8}  {hits:>6}  ", row.line);
        if is_wide {
            start += &format!("{last_hit:<TIME_COLUMNS$.16}");
        }
        let indent = start.len() + 8;
        let action = painted(style_of(row.action.into()), &format!("{:<8}", row.action.name()));
        let lapsed = if row.lapsed { " (lapsed)" } else { "" };
        let entry = wrapped(&format!("{} {}{lapsed}", row.rule, row.conditions), indent);
        writeln!(self.out, "{start}{action}{entry}")?;

        let time = (!is_wide && !last_hit.is_empty()).then(|| format!("hit {last_hit:.16}"));
        for remark in time.into_iter().chain(row.note.as_ref().map(|note| format!("# {note}"))) {
            for line in wrapped(&remark, indent).lines() {
                writeln!(self.out, "{:indent$}{}", "", painted(FAINT, line.trim_start()))?;
            }
        }
        Ok(())
    }
}
