//! Writes `name=value` pairs. A value that is not one plain word is written as JSON.
//!
//! This runs for every message, and going through serde_json for all of it would cost a tenth of
//! the message's instructions.

use std::fmt::Error;

use serde::ser::{Impossible, SerializeStruct};
use serde::{Serialize, Serializer};

use super::push_json;

/// `value` is a struct.
pub fn push_text(out: &mut Vec<u8>, value: &impl Serialize) {
    let _ = value.serialize(PairWriter { out, is_first: true });
}

pub fn push_pair(out: &mut Vec<u8>, name: &str, value: &(impl Serialize + ?Sized)) {
    out.extend_from_slice(name.as_bytes());
    out.push(b'=');
    if value.serialize(PairWriter { out, is_first: true }).is_err() {
        push_json(out, value);
    }
}

/// Takes a struct or a plain word. It fails for anything else, and has then written nothing.
struct PairWriter<'a> {
    out: &'a mut Vec<u8>,
    is_first: bool,
}

impl SerializeStruct for PairWriter<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: &str,
        value: &T,
    ) -> Result<(), Error> {
        if !std::mem::take(&mut self.is_first) {
            self.out.push(b' ');
        }
        push_pair(self.out, name, value);
        Ok(())
    }

    fn end(self) -> Result<(), Error> {
        Ok(())
    }
}

macro_rules! left_to_json {
    ($($method:ident $(<$value:ident>)? ($($argument:ty),*) -> $output:ty;)*) => {$(
        fn $method $(<$value: Serialize + ?Sized>)? (self, $(_: $argument),*) -> Result<$output, Error> {
            Err(Error)
        }
    )*};
}

type Never = Impossible<(), Error>;

impl Serializer for PairWriter<'_> {
    type Ok = ();
    type Error = Error;
    type SerializeStruct = Self;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStructVariant = Never;

    fn serialize_struct(self, _: &str, _: usize) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_str(self, text: &str) -> Result<(), Error> {
        let is_plain = |byte: u8| byte.is_ascii_graphic() & !matches!(byte, b'"' | b'\\' | b'=');
        if !text.bytes().fold(true, |all, byte| all & is_plain(byte)) {
            return Err(Error);
        }
        self.out.extend_from_slice(text.as_bytes());
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Result<(), Error> {
        self.serialize_str(variant)
    }

    left_to_json! {
        serialize_bool(bool) -> ();
        serialize_i8(i8) -> ();
        serialize_i16(i16) -> ();
        serialize_i32(i32) -> ();
        serialize_i64(i64) -> ();
        serialize_u8(u8) -> ();
        serialize_u16(u16) -> ();
        serialize_u32(u32) -> ();
        serialize_u64(u64) -> ();
        serialize_f32(f32) -> ();
        serialize_f64(f64) -> ();
        serialize_char(char) -> ();
        serialize_bytes(&[u8]) -> ();
        serialize_none() -> ();
        serialize_unit() -> ();
        serialize_unit_struct(&str) -> ();
        serialize_newtype_struct<T>(&str, &T) -> ();
        serialize_newtype_variant<T>(&str, u32, &str, &T) -> ();
        serialize_seq(Option<usize>) -> Never;
        serialize_tuple(usize) -> Never;
        serialize_tuple_struct(&str, usize) -> Never;
        serialize_tuple_variant(&str, u32, &str, usize) -> Never;
        serialize_map(Option<usize>) -> Never;
        serialize_struct_variant(&str, u32, &str, usize) -> Never;
    }
}
