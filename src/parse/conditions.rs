//! The words between a line's keys and its action: `until=`, `to=`, `client=` and `signed=`.
//!
//! Any doubt skips the line. An entry that lost a condition would count for more mail than its
//! author meant.

use super::action::starts_with_action;
use super::key;
use super::options::{Dialect, Options};
use super::parsed::KeyList;
use super::problem::Problem;
use super::quotes::split_word;
use crate::address::{Address, without_brackets};
use crate::limits::CONDITION_VALUES;
use crate::rule::{Conditions, Expiry, Kind, is_public_suffix, parse_network};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Name {
    Until,
    To,
    Client,
    Signed,
}

impl Name {
    fn of(word: &str) -> Option<Self> {
        let names = [
            ("to", Self::To),
            ("until", Self::Until),
            ("client", Self::Client),
            ("signed", Self::Signed),
        ];
        let known = names.into_iter().find(|(name, _)| word.eq_ignore_ascii_case(name));
        known.map(|(_, name)| name)
    }
}

/// One `name=value` as written.
struct Written<'a> {
    text: &'a str,
    name: &'a str,
    value: &'a str,
}

/// The name before `=` that the text starts with, and the text after the sign.
fn split_name(text: &str) -> Option<(&str, &str)> {
    let is_in_name = |byte: u8| byte.is_ascii_alphabetic() || matches!(byte, b'_' | b'-');
    let (name, rest) = text.split_at(text.bytes().position(|byte| !is_in_name(byte))?);
    let value = rest.trim_ascii_start().strip_prefix('=')?;
    if name.is_empty() { None } else { Some((name, value)) }
}

/// True if the text starts with one of the four conditions, well-formed or not.
pub fn starts(text: &str) -> bool {
    split_name(text).is_some_and(|(name, _)| Name::of(name).is_some())
}

/// Takes the first `name=value` off the text. A list of values goes on after a comma and a space.
fn take<'a>(text: &mut &'a str) -> Option<Written<'a>> {
    let (name, value) = split_name(text)?;
    let is_spaced = !text[name.len()..].starts_with('=');
    if is_spaced && Name::of(name).is_none() {
        return None;
    }
    let ends_values = |rest: &str| rest.is_empty() || starts(rest) || starts_with_action(rest);
    let value = value.trim_ascii_start();
    let mut rest = value;
    // A value that is missing must not be made up from the next word.
    if text[..text.len() - value.len()].ends_with('=') || !ends_values(rest) {
        loop {
            let word;
            (word, rest) = split_word(rest, b"");
            if !(word.ends_with(',') || rest.starts_with(',')) || ends_values(rest) {
                break;
            }
        }
    }
    let written = Written {
        text: text[..text.len() - rest.len()].trim_ascii_end(),
        name,
        value: value[..value.len() - rest.len()].trim_ascii_end(),
    };
    *text = rest;
    Some(written)
}

/// What follows the conditions that the text starts with.
pub fn skip(mut text: &str) -> &str {
    while starts(text) && take(&mut text).is_some() {}
    text
}

/// Fails if a condition stands among words that are not read as conditions.
pub fn check_none_in<'a>(mut words: impl Iterator<Item = &'a str>) -> Result<(), Problem> {
    let Some(word) = words.find(|word| starts(word)) else { return Ok(()) };
    let cause = "is a condition, but does not stand between the key and the action";
    let fix = "write the key, a space, the conditions and then the action, or put it in quotes";
    Err(Problem::not_understood(word, cause, fix))
}

pub struct ConditionReader<'a> {
    pub options: &'a Options,
    pub dialect: Dialect,
    /// Only saves allocating.
    pub address: &'a mut Address,
}

impl ConditionReader<'_> {
    /// Takes the conditions off the start of `text`. The values of `to=` go into `scopes`.
    pub fn read(&mut self, text: &mut &str, scopes: &mut KeyList) -> Result<Conditions, Problem> {
        let mut conditions = Conditions::default();
        let mut seen = [false; 4];
        // In an rspamd map, any other word is a symbol.
        while (self.dialect != Dialect::Rspamd || starts(text))
            && let Some(written) = take(text)
        {
            let Some(name) = Name::of(written.name) else {
                let fix = "write until=, to=, client= or signed=, or put # before a note";
                return Err(Problem::not_understood(written.text, "is an unknown condition", fix));
            };
            if std::mem::replace(&mut seen[name as usize], true) {
                let fix = "write it once, with commas between its values";
                return Err(Problem::not_understood(written.text, "repeats a condition", fix));
            }
            if values(written.value).next().is_none() {
                let fix = "give it one, or remove it";
                return Err(Problem::not_understood(written.text, "has no value", fix));
            }
            match name {
                Name::Until => conditions.until = Some(expiry(&written)?.0),
                Name::To => self.read_recipients(&written, scopes)?,
                Name::Client => conditions.clients = read_values(&written, network)?,
                Name::Signed => conditions.signers = read_values(&written, |it| self.signer(it))?,
            }
        }
        Ok(conditions)
    }

    fn read_recipients(&mut self, to: &Written<'_>, scopes: &mut KeyList) -> Result<(), Problem> {
        for value in values(to.value) {
            match self.push_key(without_brackets(value), &mut scopes.text) {
                Some(kind) => scopes.keep(kind),
                None => {
                    let cause = "is not a recipient for to=";
                    let fix = "write amy@our.example, @our.example or our.example";
                    return Err(Problem::not_understood(value, cause, fix));
                }
            }
        }
        Ok(())
    }

    fn signer(&mut self, value: &str) -> Result<String, Problem> {
        let mut key = String::new();
        if self.push_key(value, &mut key).is_some_and(Kind::is_domain) {
            return Ok(key);
        }
        let fix = "write the domain that the signature has in d=, such as partner.example";
        Err(Problem::not_understood(value, "is not a domain for signed=", fix))
    }

    /// Appends the key of an address or a domain, as it would be for an entry with no action.
    fn push_key(&mut self, value: &str, out: &mut String) -> Option<Kind> {
        // The rest of `to=amy@our.example,until=2027-03-01` would pass for an address.
        if starts(value) {
            return None;
        }
        let start = out.len();
        let kind = key::read(value, self.address, out).ok()?;
        match kind {
            Kind::Address | Kind::TaggedAddress | Kind::ExactDomain | Kind::Subdomains => {
                Some(kind)
            }
            Kind::Domain if !out[start..].contains('.') => None,
            Kind::Domain if self.options.subdomains && !is_public_suffix(&out[start..]) => {
                Some(kind)
            }
            Kind::Domain => {
                out.insert(start, '@');
                Some(Kind::ExactDomain)
            }
            _ => None,
        }
    }
}

fn values(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start_matches([',', ' ', '\t']);
        let value;
        (value, text) = split_word(text, b",");
        if value.is_empty() { None } else { Some(value) }
    })
}

fn read_values<T>(
    written: &Written<'_>,
    read: impl FnMut(&str) -> Result<T, Problem>,
) -> Result<Vec<T>, Problem> {
    if values(written.value).count() > CONDITION_VALUES {
        let cause = format!("has more than the limit of {CONDITION_VALUES} values");
        return Err(Problem::not_understood(written.text, &cause, "split it over several entries"));
    }
    values(written.value).map(read).collect()
}

fn expiry(written: &Written<'_>) -> Result<Expiry, Problem> {
    Expiry::parse(written.value).ok_or_else(|| {
        let fix = "write until=2027-03-01, or until=2027-03-01T18:00:00+01:00";
        Problem::not_understood(written.text, "is not a day, or a time with its offset", fix)
    })
}

fn network(value: &str) -> Result<ipnet::IpNet, Problem> {
    parse_network(value).ok_or_else(|| {
        let cause = "is not an IP address or a network for client=";
        Problem::not_understood(value, cause, "write 192.0.2.1, 192.0.2.0/24 or 2001:db8::/32")
    })
}
