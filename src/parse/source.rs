//! A list file of any format, as a stream of text in one [`Dialect`].

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek};
use std::path::Path;

use super::cells::CellWriter;
use super::decode::{TextError, decode};
use super::options::{Dialect, Format, Options};
use super::{csv, json};

pub struct Text<'a> {
    pub reader: Box<dyn Read + Send + 'a>,
    pub dialect: Dialect,
    /// The file behind `reader`, if that holds cells.
    cells: Option<File>,
}

impl<'a> Text<'a> {
    pub fn new(reader: impl Read + Send + 'a, dialect: Dialect) -> Self {
        Self { reader: Box::new(reader), dialect, cells: None }
    }

    /// CSV and JSON pass through a nameless file in `scratch`.
    pub fn open(
        file: impl Read + Send + 'a,
        options: &Options,
        scratch: &Path,
    ) -> Result<Self, TextError> {
        let reader = decode(file, options.format)?;
        let dialect = options.format.dialect();
        if dialect != Dialect::Cells {
            return Ok(Self::new(reader, dialect));
        }
        let out = BufWriter::with_capacity(256 << 10, tempfile::tempfile_in(scratch)?);
        let mut cells = CellWriter::new(out);
        if options.format == Format::Json {
            json::read(reader, options, &mut cells)?;
        } else {
            csv::read(reader, options, &mut cells)?;
        }
        let file = cells.into_inner().into_inner().map_err(io::Error::from)?;
        Ok(Self::of_cells(file)?)
    }

    /// The same text from its start, if that saves converting it again.
    pub fn restarted(self) -> io::Result<Option<Self>> {
        self.cells.map(Self::of_cells).transpose()
    }

    fn of_cells(mut file: File) -> io::Result<Self> {
        file.rewind()?;
        Ok(Self { cells: Some(file.try_clone()?), ..Self::new(file, Dialect::Cells) })
    }
}
