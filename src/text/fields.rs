//! A flat struct on one line, as JSON or as `name=value` pairs. Either is safe on a terminal, and
//! no value can break the line or pass for another field.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::de::value::{Error, MapDeserializer};
use serde::de::{Deserializer, IntoDeserializer, Visitor};
use serde::{Deserialize, Serialize, forward_to_deserialize_any};
use serde_json::Serializer;
use serde_json::ser::{CharEscape, Formatter};

use super::{is_bare, is_unprintable};

pub fn push_json(out: &mut Vec<u8>, value: &impl Serialize) {
    // Writing to memory cannot fail.
    let _ = value.serialize(&mut Serializer::with_formatter(out, PrintableJson));
}

pub fn push_text(out: &mut Vec<u8>, value: &impl Serialize) {
    let pairs = Pairs { string: Vec::with_capacity(64), needs_quotes: false, is_name: false };
    let _ = value.serialize(&mut Serializer::with_formatter(out, pairs));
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

/// JSON with other separators, and with quotes only round a string that needs them.
struct Pairs {
    /// The string being written, since only its end shows whether it needs quotes.
    string: Vec<u8>,
    needs_quotes: bool,
    is_name: bool,
}

impl Formatter for Pairs {
    fn begin_object<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        Ok(())
    }

    fn end_object<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        Ok(())
    }

    fn begin_object_key<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        is_first: bool,
    ) -> io::Result<()> {
        self.is_name = true;
        out.write_all(if is_first { b"" } else { b" " })
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.is_name = false;
        out.write_all(b"=")
    }

    fn begin_string<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        self.string.clear();
        self.needs_quotes = false;
        Ok(())
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if self.is_name {
            return out.write_all(text.as_bytes());
        }
        // Quotes and backslashes come as escapes, never in a fragment.
        if text.bytes().fold(true, |all, byte| all & byte.is_ascii_graphic() & (byte != b'=')) {
            return self.string.write_all(text.as_bytes());
        }
        self.needs_quotes = true;
        PrintableJson.write_string_fragment(&mut self.string, text)
    }

    fn write_char_escape<W: ?Sized + Write>(
        &mut self,
        _: &mut W,
        escape: CharEscape,
    ) -> io::Result<()> {
        self.needs_quotes = true;
        PrintableJson.write_char_escape(&mut self.string, escape)
    }

    fn end_string<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        let quote: &[u8] = if self.needs_quotes { b"\"" } else { b"" };
        out.write_all(quote)?;
        out.write_all(&self.string)?;
        out.write_all(quote)
    }
}

/// Reads what [`push_text`] wrote.
pub fn read_text<'a, T: Deserialize<'a>>(line: &'a str) -> Option<T> {
    let mut rest = line;
    let pairs = std::iter::from_fn(|| {
        let (name, after) = split_at(b'=', rest)?;
        let value;
        (value, rest) = split_value(after)?;
        Some((name, FieldText(value)))
    });
    let read = T::deserialize(MapDeserializer::new(pairs)).ok();
    read.filter(|_| rest.is_empty())
}

/// Fields are so short that a plain loop beats setting up a search.
fn split_at(separator: u8, text: &str) -> Option<(&str, &str)> {
    let at = text.bytes().position(|byte| byte == separator)?;
    Some((&text[..at], &text[at + 1..]))
}

fn split_value(text: &str) -> Option<(Cow<'_, str>, &str)> {
    if !text.starts_with('"') {
        let (value, rest) = split_at(b' ', text).unwrap_or((text, ""));
        return Some((value.into(), rest));
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<String>();
    let value = values.next()?.ok()?;
    Some((value.into(), text[values.byte_offset()..].trim_start()))
}

/// Text that is whatever type its field has.
struct FieldText<'a>(Cow<'a, str>);

impl<'a> IntoDeserializer<'a> for FieldText<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'a> Deserializer<'a> for FieldText<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
            Cow::Owned(text) => visitor.visit_string(text),
        }
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.0 == "true")
    }

    fn deserialize_u64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_u64(self.0.parse().map_err(serde::de::Error::custom)?)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _name: &str,
        _variants: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(self.0.into_deserializer())
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        i8 i16 i32 i64 u8 u16 u32 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}
