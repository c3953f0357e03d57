//! A sliding view of a stream that can always look a fixed way ahead.

use std::io::{self, Read};

const READ_SIZE: usize = 512 << 10;

pub struct Window<R> {
    reader: R,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    lookahead: usize,
    finished: bool,
}

impl<R: Read> Window<R> {
    pub fn new(reader: R, lookahead: usize) -> Self {
        Self { reader, buffer: Vec::new(), start: 0, end: 0, lookahead, finished: false }
    }

    /// At least `lookahead` bytes, or all that are left.
    pub fn view(&mut self) -> io::Result<&[u8]> {
        while !self.finished && self.end - self.start < self.lookahead {
            if self.end == self.buffer.len() {
                self.make_room();
            }
            match self.reader.read(&mut self.buffer[self.end..]) {
                Ok(0) => self.finished = true,
                Ok(count) => self.end += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(&self.buffer[self.start..self.end])
    }

    fn make_room(&mut self) {
        self.buffer.copy_within(self.start..self.end, 0);
        self.end -= self.start;
        self.start = 0;
        // Growing by steps keeps small files cheap.
        let size = (4 * self.buffer.len()).clamp(16 << 10, self.lookahead + READ_SIZE);
        self.buffer.resize(size, 0);
    }

    /// Steps over bytes of the last view, and returns them.
    pub fn take(&mut self, count: usize) -> &[u8] {
        self.start += count;
        &self.buffer[self.start - count..self.start]
    }
}
