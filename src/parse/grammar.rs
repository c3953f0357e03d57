//! Splits a line into its keys and the value after them.
//!
//! The start of the line decides, and the first row that fits is taken:
//!
//! | The line starts with | Keys | Value |
//! |---|---|---|
//! | `/`, `^` or `\N`; anything, in the regex dialect | The expression | The rest |
//! | Anything, in the Postfix and rspamd dialects | The first word | The rest |
//! | A SpamAssassin keyword | The other words, or none for a setting | None |
//! | A hosts file's address | The other words | None |
//! | Anything else | Mailboxes, separated by `,` or `;` | The rest |

use std::net::IpAddr;

use super::action::starts_with_value;
use super::expression;
use super::mailbox::{self, MailboxPosition};
use super::options::{Dialect, Format};
use super::plain::{self, Plain};
use super::problem::Problem;
use super::quotes::{split_word, without_comment, without_prefix};
use super::spamassassin::{self, Keyword};
use crate::address::NULL_SENDER;
use crate::rule::{Action, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// One key that is canonical once in lower case.
    Plain(Kind),
    /// One key of any kind.
    Single,
    /// Full addresses, with names or separated by commas or semicolons.
    Mailboxes,
    /// The names of a hosts file.
    Hosts,
    /// SpamAssassin's senders, with the action that its keyword implies, if any.
    SpamAssassin(Option<Action>),
    /// A regular expression without its slashes.
    Expression,
}

pub struct Shape<'a> {
    pub form: Form,
    pub first: &'a str,
    more: Vec<&'a str>,
    /// What follows the keys, without a comment.
    pub value: &'a str,
}

impl<'a> Shape<'a> {
    /// Reads a trimmed line that is not blank or a comment.
    #[inline]
    pub fn of(line: &'a str, dialect: Dialect) -> Result<Self, Problem> {
        if dialect != Dialect::Regex
            && let Some(Plain { text, kind }) = plain::at_start(line)
        {
            let rest = line[text.len()..].trim_ascii_start();
            if rest.bytes().next().is_none_or(|next| next == b'#' || next.is_ascii_alphanumeric()) {
                let form = kind.map_or(Form::Single, Form::Plain);
                return Ok(Self::one(form, text, without_comment(rest)));
            }
        }
        Self::of_unusual(line, dialect)
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a str> {
        std::iter::once(self.first).chain(self.more.iter().copied())
    }

    pub fn has_several_keys(&self) -> bool {
        !self.more.is_empty()
    }

    fn one(form: Form, first: &'a str, value: &'a str) -> Self {
        Self { form, first, more: Vec::new(), value }
    }

    fn of_unusual(line: &'a str, dialect: Dialect) -> Result<Self, Problem> {
        if dialect == Dialect::Regex || expression::starts(line) {
            let (source, rest) = expression::split(line, dialect)?;
            let value = without_comment(rest.trim_ascii_start());
            // Exim shows its expressions the null sender as an empty address.
            if source == "^$" && !line.starts_with('/') {
                return Ok(Self::one(Form::Single, NULL_SENDER, value));
            }
            return Ok(Self::one(Form::Expression, source, value));
        }
        let line = without_comment(line);
        let (word, rest) = split_word(line, b"");
        if matches!(dialect, Dialect::Postfix | Dialect::Rspamd) {
            return Ok(Self::one(Form::Single, word, rest));
        }
        let has_action = starts_with_value(rest);
        match spamassassin::keyword(word, rest, has_action) {
            Some(Keyword::Senders(action)) => Ok(Self::words(Form::SpamAssassin(action), rest)),
            Some(Keyword::Setting) => {
                let fix = "keep the senders in a file of their own; if it is a name, quote it";
                Err(Problem::ignored(word, "is a setting, not a sender", fix))
            }
            None if !rest.is_empty() && !has_action && is_hosts_address(word) => {
                Ok(Self::words(Form::Hosts, rest))
            }
            None => Self::mailboxes(without_prefix(line, "from:").trim_ascii_start()),
        }
    }

    fn words(form: Form, text: &'a str) -> Self {
        let mut words = text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        let first = words.next().unwrap_or(text);
        Self { form, first, more: words.collect(), value: "" }
    }

    fn mailboxes(line: &'a str) -> Result<Self, Problem> {
        let first = mailbox::read(line, MailboxPosition::Start)?;
        let (form, position) = if first.has_brackets {
            (Form::Mailboxes, MailboxPosition::Start)
        } else {
            (Form::Single, MailboxPosition::AfterKey)
        };
        let mut shape = Self::one(form, first.key, first.rest);
        while shape.value.starts_with([',', ';']) {
            shape.value = shape.value.trim_start_matches([',', ';', ' ', '\t']);
            if shape.value.is_empty() {
                break;
            }
            let next = mailbox::read(shape.value, position)?;
            if !mailbox::looks_like_key(next.key) {
                return Err(not_all_addresses(line));
            }
            shape.form = Form::Mailboxes;
            shape.more.push(next.key);
            shape.value = next.rest;
        }
        Ok(shape)
    }
}

fn is_hosts_address(word: &str) -> bool {
    word.parse().is_ok_and(|address: IpAddr| address.is_unspecified() || address.is_loopback())
}

pub fn not_all_addresses(line: &str) -> Problem {
    let cause = "has several values that are not all addresses";
    let fix = "write one entry a line, and put # before a note";
    if is_csv_row(line) {
        Problem::needs(Format::Csv, line, &format!("{cause}, like CSV"), fix)
    } else {
        Problem::not_understood(line, cause, fix)
    }
}

/// True if the line has several fields, and one is exactly an address or a domain.
pub fn is_csv_row(line: &str) -> bool {
    let fields = line.split([',', ';', '\t', '|']).map(|field| field.trim().trim_matches('"'));
    let mut fields = fields.filter(|field| !field.is_empty());
    let is_key = |field: &str| plain::at_start(field).is_some_and(|plain| plain.text == field);
    fields.clone().count() > 1 && fields.any(is_key)
}
