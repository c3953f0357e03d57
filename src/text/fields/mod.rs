//! A flat struct on one line, as JSON or as `name=value` pairs. Either is safe on a terminal, and
//! no value can break the line or pass for another field.

mod read;
mod write;

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Serializer;
use serde_json::ser::Formatter;

pub use read::read_text;
pub use write::{push_pair, push_text};

use super::{is_bare, is_unprintable};

pub fn push_json(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    // Writing to memory cannot fail.
    let _ = value.serialize(&mut Serializer::with_formatter(out, PrintableJson));
}

/// Also escapes the unprintable characters that JSON allows.
struct PrintableJson;

impl Formatter for PrintableJson {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if is_bare(text) {
            return out.write_all(text.as_bytes());
        }
        for c in text.chars() {
            if is_unprintable(c) {
                write!(out, "\\u{:04x}", u32::from(c))?;
            } else {
                out.write_all(c.encode_utf8(&mut [0; 4]).as_bytes())?;
            }
        }
        Ok(())
    }
}
