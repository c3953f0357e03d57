//! Finds the field of a JSON list's objects that holds the entries.

use serde_json::{Map, Value};

use crate::parse::cells::Skip;
use crate::parse::fields::{Stance, is_certain_entry, is_same_name};
use crate::parse::options::{Column, Dialect, Options};
use crate::parse::parser::Parser;
use crate::rule::Action;
use crate::text::shortened;

pub type Object = Map<String, Value>;

pub struct FieldFinder<'a> {
    parser: Parser<'a>,
    action: Action,
    /// The setting `column`.
    wanted: Option<&'a str>,
    /// The field's name as the file spells it, once an object has had it.
    found: Option<String>,
    /// The first object's fields, for a message.
    first_names: Option<String>,
}

impl<'a> FieldFinder<'a> {
    /// `neutral` decides what counts as an entry.
    pub fn new(options: &'a Options, neutral: &'a Options) -> Self {
        let wanted = match &options.column {
            Some(Column::Name(name)) => Some(name.as_str()),
            _ => None,
        };
        let parser = Parser::new(neutral, Dialect::Cells);
        Self { parser, action: options.action, wanted, found: None, first_names: None }
    }

    /// Looks for the field in one more object. An error refuses the file.
    pub fn inspect(&mut self, object: &Object) -> Result<(), String> {
        if self.first_names.is_none() {
            self.first_names = Some(quoted(object.keys().take(20)));
        }
        if let Some(wanted) = self.wanted {
            if self.found.as_ref().is_none_or(|found| !object.contains_key(found))
                && let Some(name) = object.keys().find(|name| is_same_name(wanted, name))
            {
                self.found = Some(name.clone());
            }
            return Ok(());
        }
        for (name, value) in object {
            let Some(text) = value.as_str() else { continue };
            if self.found.as_ref() == Some(name)
                || !is_certain_entry(text.trim().as_bytes(), &mut self.parser)
            {
                continue;
            }
            if let Some(found) = self.found.replace(name.clone()) {
                let names = quoted([&found, name].into_iter());
                return Err(format!(
                    "several fields hold addresses or domains; set `column` to one of {names}"
                ));
            }
        }
        Ok(())
    }

    /// The entry of an object that has been inspected.
    pub fn entry<'o>(&self, object: &'o Object) -> Result<&'o str, Skip> {
        let field = self.found.as_ref().ok_or(Skip::LacksField)?;
        let entry = object.get(field).and_then(Value::as_str).ok_or(Skip::LacksField)?;
        let mut others = object.iter().filter(|(name, _)| *name != field);
        match others.find_map(|(name, value)| self.objection(name, value)) {
            Some(skip) => Err(skip),
            None => Ok(entry),
        }
    }

    fn objection(&self, name: &str, value: &Value) -> Option<Skip> {
        let stance_of = |text: &str| Stance::of_field(Stance::of_name(name), text.as_bytes());
        let stance = match value {
            Value::String(text) => stance_of(text.trim()),
            Value::Bool(_) | Value::Number(_) => stance_of(&value.to_string()),
            Value::Array(items) => return items.iter().find_map(|item| self.objection(name, item)),
            Value::Object(inner) => {
                return inner.iter().find_map(|(name, value)| self.objection(name, value));
            }
            Value::Null => None,
        };
        stance?.against(self.action)
    }

    /// Why the objects gave no entries, if there were objects and they gave none.
    pub fn failure(&self) -> Option<String> {
        let names = self.first_names.as_ref().filter(|_| self.found.is_none())?;
        Some(match self.wanted {
            Some(wanted) => {
                format!("it has no field named \"{wanted}\"; set `column` to one of {names}")
            }
            None => format!("no field holds addresses or domains; set `column` to one of {names}"),
        })
    }
}

fn quoted<'n>(names: impl Iterator<Item = &'n String>) -> String {
    let names: Vec<_> = names.map(|name| format!("\"{}\"", shortened(name, 40))).collect();
    names.join(", ")
}
