//! JSON arrays of strings, read as a stream.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, BufReader, Read, Write};

use serde::Deserializer;
use serde::de::{Error, SeqAccess, Visitor};
use serde_json::Value;

use super::text::{Cells, TextError};
use crate::limits::JSON_ELEMENT_BYTES;

/// How far the parser has read.
#[derive(Default)]
struct Position {
    line_feeds: Cell<u64>,
    element_bytes: Cell<usize>,
}

/// Hands the parser one byte at a time, which is how it asks for them.
struct Tracked<'a, R> {
    reader: BufReader<R>,
    position: &'a Position,
}

impl<R: Read> Read for Tracked<'_, R> {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (Some(&byte), Some(first)) = (self.reader.fill_buf()?.first(), buffer.first_mut())
        else {
            return Ok(0);
        };
        self.reader.consume(1);
        self.position.element_bytes.update(|bytes| bytes + 1);
        if self.position.element_bytes.get() > JSON_ELEMENT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.position.line_feeds.update(|count| count + u64::from(byte == b'\n'));
        // The parser stops at a control byte, but passes on DEL, which spoils only its entry.
        let is_stray = byte < b' ' && !byte.is_ascii_whitespace();
        *first = if is_stray { 0x7f } else { byte };
        Ok(1)
    }
}

struct Elements<'a, W> {
    position: &'a Position,
    cells: &'a mut Cells<W>,
    write_error: &'a mut Option<io::Error>,
}

impl<'de, W: Write> Visitor<'de> for Elements<'_, W> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of strings")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        while let Some(element) = elements.next_element()? {
            self.position.element_bytes.set(0);
            let line = self.position.line_feeds.get() + 1;
            let pushed = match element {
                Value::String(text) => self.cells.push(line, text.as_bytes()),
                other => {
                    self.cells.push_skipped(line, other.to_string().as_bytes(), "is not a string")
                }
            };
            if let Err(error) = pushed {
                *self.write_error = Some(error);
                return Err(A::Error::custom("cannot write"));
            }
        }
        Ok(())
    }
}

pub fn read(reader: impl Read, cells: &mut Cells<impl Write>) -> Result<(), TextError> {
    let (position, mut write_error) = (Position::default(), None);
    let mut parser = serde_json::Deserializer::from_reader(Tracked {
        reader: BufReader::with_capacity(64 << 10, reader),
        position: &position,
    });
    let elements = Elements { position: &position, cells, write_error: &mut write_error };
    let parsed = parser.deserialize_seq(elements).and_then(|()| parser.end());
    parsed.map_err(|error| match (write_error, error.io_error_kind()) {
        (Some(error), _) => error.into(),
        (_, Some(io::ErrorKind::FileTooLarge)) => TextError::Refused(format!(
            "the JSON element at line {} is longer than the limit of {} MB",
            position.line_feeds.get() + 1,
            JSON_ELEMENT_BYTES >> 20
        )),
        (_, Some(_)) => io::Error::from(error).into(),
        _ => {
            let cause = crate::text::shortened(&error.to_string(), 200).into_owned();
            TextError::Refused(format!("it is not a JSON array of strings: {cause}"))
        }
    })
}
