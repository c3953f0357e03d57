//! JSON lists, read as a stream: an array of strings or objects, alone or inside one object.

mod objects;
mod position;

use std::fmt;
use std::io::{self, Read, Write};

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::cells::{Cell, CellWriter, Skip};
use super::decode::TextError;
use super::fields::Stance;
use super::options::Options;
use crate::limits::JSON_ELEMENT_BYTES;
use crate::text::shortened;
use objects::{FieldFinder, Object};
use position::Position;

pub fn read(
    reader: impl Read,
    options: &Options,
    cells: &mut CellWriter<impl Write>,
) -> Result<(), TextError> {
    let position = Position::default();
    let neutral = Options::default();
    let mut list = ListReader {
        options,
        position: &position,
        cells,
        fields: FieldFinder::new(options, &neutral),
        member: None,
        array: None,
        has_array: false,
        has_nested_array: false,
        has_strings: false,
        failure: None,
    };
    let mut parser = serde_json::Deserializer::from_reader(position.track(reader));
    let document = Node { list: &mut list, level: Level::Document };
    if let Err(error) = document.deserialize(&mut parser).and_then(|()| parser.end()) {
        return Err(list.failure.unwrap_or_else(|| explain(error, &position)));
    }
    if list.has_nested_array && list.array.is_none() {
        let cause = "its array is inside a second JSON object; take it out of that";
        return Err(TextError::Refused(cause.into()));
    }
    if !list.has_array {
        return Err(TextError::Refused("it holds no JSON array of entries".into()));
    }
    match list.fields.failure() {
        Some(cause) if !list.has_strings => Err(TextError::Refused(cause)),
        _ => Ok(()),
    }
}

fn explain(error: serde_json::Error, position: &Position) -> TextError {
    match error.io_error_kind() {
        Some(io::ErrorKind::FileTooLarge) => TextError::Refused(format!(
            "the JSON element at line {} is longer than the limit of {} MB",
            position.line(),
            JSON_ELEMENT_BYTES >> 20
        )),
        Some(_) => io::Error::from(error).into(),
        None => {
            let cause = error.to_string();
            TextError::Refused(format!("it is not valid JSON: {}", shortened(&cause, 200)))
        }
    }
}

struct ListReader<'a, W> {
    options: &'a Options,
    position: &'a Position,
    cells: &'a mut CellWriter<W>,
    fields: FieldFinder<'a>,
    /// The name of the outer object's member that is being read.
    member: Option<String>,
    /// The name of the member that has given elements.
    array: Option<String>,
    has_array: bool,
    /// An object inside the outer one holds an array that is not empty.
    has_nested_array: bool,
    has_strings: bool,
    /// Serde's errors cannot carry ours.
    failure: Option<TextError>,
}

impl<W: Write> ListReader<'_, W> {
    fn fail<E: Error>(&mut self, failure: TextError) -> E {
        self.failure = Some(failure);
        E::custom("stopped")
    }

    #[inline]
    fn push<E: Error>(&mut self, line: u64, cell: Cell<'_>) -> Result<(), E> {
        self.cells.push(line, cell).map_err(|error| self.fail(error.into()))
    }

    fn push_object<E: Error>(&mut self, line: u64, object: Object) -> Result<(), E> {
        self.fields.inspect(&object).map_err(|cause| self.fail(TextError::Refused(cause)))?;
        match self.fields.entry(&object) {
            Ok(entry) => self.push(line, Cell::Value(entry.as_bytes())),
            Err(skip) => {
                self.push(line, Cell::Skipped(skip, Value::Object(object).to_string().as_bytes()))
            }
        }
    }

    /// Checks that the member whose array has just given an element can be the list.
    fn adopt_member(&mut self) -> Result<(), String> {
        let Some(member) = self.member.take() else { return Ok(()) };
        let name = shortened(&member, 40).into_owned();
        if let Some(other) = &self.array {
            return Err(format!("it holds several arrays, \"{other}\" and \"{name}\"; keep one"));
        }
        let stance = Stance::of(member.as_bytes());
        if stance.is_some_and(|stance| stance.against(self.options.action).is_some()) {
            let action = self.options.action.name();
            return Err(format!(
                "its array is named \"{name}\", but the list's action is {action}"
            ));
        }
        self.array = Some(name);
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    Document,
    /// A value in the outer object.
    Member,
    /// A value in the list's array.
    Element,
}

/// Reads one JSON value into the list.
struct Node<'l, 'a, W> {
    list: &'l mut ListReader<'a, W>,
    level: Level,
}

impl<W: Write> Node<'_, '_, W> {
    /// A value that is no entry is reported inside the array, and is of no interest outside it.
    fn other<E: Error>(self, value: Value) -> Result<(), E> {
        if self.level != Level::Element {
            return Ok(());
        }
        let line = self.list.position.line();
        self.list.push(line, Cell::Skipped(Skip::NotAString, value.to_string().as_bytes()))
    }
}

impl<'de, W: Write> DeserializeSeed<'de> for Node<'_, '_, W> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        self.list.position.start_element();
        input.deserialize_any(self)
    }
}

impl<'de, W: Write> Visitor<'de> for Node<'_, '_, W> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        if self.level != Level::Element {
            return Ok(());
        }
        self.list.has_strings = true;
        let line = self.list.position.line();
        self.list.push(line, Cell::Value(text.as_bytes()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if self.level == Level::Element {
            return self.other(Value::deserialize(SeqAccessDeserializer::new(items))?);
        }
        let list = self.list;
        list.has_array = true;
        while items.next_element_seed(Node { list, level: Level::Element })?.is_some() {
            list.adopt_member().map_err(|cause| list.fail(TextError::Refused(cause)))?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let list = self.list;
        match self.level {
            Level::Document => {
                while let Some(name) = members.next_key()? {
                    list.member = Some(name);
                    members.next_value_seed(Node { list, level: Level::Member })?;
                }
                Ok(())
            }
            Level::Member => {
                let object = Object::deserialize(MapAccessDeserializer::new(members))?;
                let mut arrays = object.values().filter_map(Value::as_array);
                list.has_nested_array |= arrays.any(|array| !array.is_empty());
                Ok(())
            }
            Level::Element => {
                let line = list.position.line();
                list.push_object(line, Object::deserialize(MapAccessDeserializer::new(members))?)
            }
        }
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<(), E> {
        self.other(value.into())
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.other(value.into())
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.other(value.into())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        self.other(value.into())
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.other(Value::Null)
    }
}
