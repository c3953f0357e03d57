//! Which indented lines continue the line before them.
//!
//! In Postfix all do. Lists typed by hand also indent entries, so by default it depends on
//! whether the line before has an action, or can still take one.

use super::action::{starts_with_action, starts_with_value};
use super::conditions;
use super::grammar::{Form, Shape};
use super::key;
use super::mailbox::{is_suffix, looks_like_key};
use super::options::Dialect;
use super::quotes::{split_word, without_comment};
use super::spamassassin::{self, Keyword};
use crate::address::Address;

/// What a line lets follow it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Continuation {
    Nothing,
    /// The line is a key alone, or with conditions.
    Action,
    /// The line ends in a comma, in the middle of a condition's values.
    Values,
    /// The line will be skipped. It takes its own prose along, and no entry.
    Prose,
    /// The line has an action, whose text may hold addresses.
    Reply,
    Anything,
}

impl Continuation {
    pub fn after(line: &str, dialect: Dialect) -> Self {
        if dialect == Dialect::Postfix {
            return Self::Anything;
        }
        let Ok(shape) = Shape::of(line.trim(), dialect) else {
            // An expression that cannot be read may still have a reply.
            return if line.trim().starts_with('/') { Self::Prose } else { Self::Nothing };
        };
        if matches!(shape.form, Form::Hosts | Form::SpamAssassin(_)) {
            return Self::Nothing;
        }
        let value = conditions::skip(shape.value);
        if value.is_empty() {
            return Self::after_conditions(shape.value);
        }
        let is_expression = shape.form == Form::Expression;
        let has_action = starts_with_action(value);
        if !is_expression && !has_action && !looks_like_key(shape.first) && !is_suffix(shape.first)
        {
            return Self::Nothing;
        }
        let has_key = is_expression
            || key::read(shape.first, &mut Address::default(), &mut String::new()).is_ok();
        let (word, text) = split_word(value, b"");
        let may_be_mistyped_action = word.bytes().all(|byte| byte.is_ascii_uppercase());
        let has_reply = (has_action || may_be_mistyped_action) && !text.is_empty();
        if (has_key && has_action) || has_reply { Self::Reply } else { Self::Prose }
    }

    fn after_conditions(text: &str) -> Self {
        if text.ends_with(',') { Self::Values } else { Self::Action }
    }

    /// What may follow `line`, if that is a continuation.
    pub fn take(self, line: &str) -> Option<Self> {
        let line = without_comment(line.trim());
        let (word, rest) = split_word(line, b"");
        let is_spamassassin =
            matches!(spamassassin::keyword(word, rest, false), Some(Keyword::Senders(_)));
        match self {
            Self::Anything => Some(self),
            Self::Nothing => None,
            _ if is_spamassassin => None,
            Self::Reply => Some(self),
            Self::Action if !starts_with_value(line) => None,
            Self::Action if conditions::skip(line).is_empty() => Some(Self::after_conditions(line)),
            Self::Action => Some(Self::Reply),
            Self::Values => Self::Action.take(&format!("to={line}")),
            Self::Prose => {
                let is_prose =
                    !looks_like_key(word) || conditions::starts(word) || word.starts_with('<');
                let is_name = line.ends_with('>') && ends_in_name(line);
                (is_prose && !is_name).then_some(self)
            }
        }
    }
}

/// True for `Bob <bob@spam.example>`, and false for `write to <help@our.example>`.
fn ends_in_name(line: &str) -> bool {
    let name = line.split('<').next().unwrap_or_default();
    let is_capitalised = |word: &str| !word.starts_with(char::is_lowercase);
    !name.is_empty() && !starts_with_action(name) && name.split_whitespace().all(is_capitalised)
}
