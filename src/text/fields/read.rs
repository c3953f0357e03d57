//! Reads `name=value` pairs back into a struct.

use std::borrow::Cow;

use serde::de::value::{Error, MapDeserializer};
use serde::de::{Deserializer, IntoDeserializer, Visitor};
use serde::{Deserialize, forward_to_deserialize_any};

/// Reads what [`super::push_text`] wrote.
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
