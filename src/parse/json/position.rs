//! Follows the JSON parser through its input, which it reports only on an error.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};

use crate::limits::JSON_ELEMENT_BYTES;

#[derive(Default)]
pub struct Position {
    line_feeds: Cell<u64>,
    element_bytes: Cell<usize>,
}

impl Position {
    pub fn line(&self) -> u64 {
        self.line_feeds.get() + 1
    }

    pub fn start_element(&self) {
        self.element_bytes.set(0);
    }

    /// Fails with `FileTooLarge` once an element is past the limit.
    pub fn track<R: Read>(&self, reader: R) -> impl Read {
        Tracked { reader: BufReader::with_capacity(64 << 10, reader), position: self }
    }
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
        *first = byte;
        if byte == b'\n' {
            self.position.line_feeds.update(|count| count + 1);
        } else if byte < b' ' && !byte.is_ascii_whitespace() {
            // The parser stops at a control byte, but passes on DEL, which spoils only its entry.
            *first = 0x7f;
        }
        Ok(1)
    }
}
