//! Tells a key with text after it from `Name <address>`.
//!
//! The first word is the key whenever it could be one, or an action follows it. A mistake the
//! other way would list an address from a reply or a note, which is usually the site's own.

use super::action::{starts_with_action, starts_with_value};
use super::key::is_login;
use super::problem::Problem;
use super::quotes::{closing, find_unquoted, split_word};
use crate::address::{NULL_SENDER, push_domain};
use crate::rule::is_public_suffix;

pub struct Mailbox<'a> {
    pub key: &'a str,
    pub has_brackets: bool,
    pub rest: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MailboxPosition {
    Start,
    /// After a bare key and a separator, where a note could stand too.
    AfterKey,
}

/// The mailbox that `text` starts with.
pub fn read(text: &str, position: MailboxPosition) -> Result<Mailbox<'_>, Problem> {
    if let Some(rest) = text.strip_prefix(NULL_SENDER) {
        return Ok(Mailbox { key: NULL_SENDER, has_brackets: false, rest: rest.trim_start() });
    }
    let (word, rest) = split_word(text, b",;<");
    let bare = Mailbox { key: word, has_brackets: false, rest: without_note(rest) };
    if looks_like_key(word) && !is_quoted(word) {
        // Mail clients repeat the address where there is no name.
        let repeated = rest.starts_with('<').then(|| in_brackets(rest)).flatten();
        return Ok(match repeated {
            Some((_, mailbox)) if mailbox.key.eq_ignore_ascii_case(word) => mailbox,
            _ => bare,
        });
    }
    let Some((name, named)) = in_brackets(text) else { return Ok(bare) };
    if name.is_empty() || is_quoted(name) {
        return Ok(named);
    }
    if starts_with_value(rest) {
        if is_title_case(name) {
            let cause = "could be a name, or a key and an action";
            let fix = "put a name in quotes, or write a key in lower case";
            return Err(Problem::not_understood(name, cause, fix));
        }
        return Ok(bare);
    }
    // Such as Sendmail's `To:`, which is better explained as a key.
    if name.contains(':') {
        return Ok(bare);
    }
    let has_other_reading = is_suffix(word) || starts_with_action(name);
    if has_other_reading {
        let is_name = is_title_case(name) || is_echoed(name, word, named.key);
        return Ok(if is_name { named } else { bare });
    }
    if !reads_as_name(name, position) {
        let fix = "put a name in quotes, or # before a note";
        return Err(Problem::not_understood(name, "is neither a key nor a plain name", fix));
    }
    Ok(named)
}

/// Goes by the marks alone, so that a mistyped key is not taken for a name either.
pub fn looks_like_key(word: &str) -> bool {
    let is_initials = || word.ends_with('.') && word.split('.').all(|part| part.len() <= 1);
    word.contains(['@', '*', '?', '/'])
        || is_login(word)
        || (word.trim_end_matches('.').contains(['.', '。']) && !is_initials())
}

/// The text before `<`, and the mailbox there.
fn in_brackets(text: &str) -> Option<(&str, Mailbox<'_>)> {
    let open = find_unquoted(text, |_, byte| matches!(byte, b'<' | b'@' | b';'))?;
    let inside = text[open..].strip_prefix('<')?;
    let close = find_unquoted(inside, |_, byte| byte == b'>')?;
    let rest = without_note(inside[close..].strip_prefix('>')?.trim_start());
    let mailbox = Mailbox { key: inside[..close].trim(), has_brackets: true, rest };
    Some((text[..open].trim_end(), mailbox))
}

/// True for `xyz` or `Top`, which are keys without a dot.
pub fn is_suffix(word: &str) -> bool {
    let mut domain = String::new();
    push_domain(&mut domain, word);
    is_public_suffix(&domain)
}

/// False for a sentence such as `Please write to`, and for another tool's comment.
fn reads_as_name(name: &str, position: MailboxPosition) -> bool {
    if name.starts_with(|c: char| c.is_ascii_punctuation() && !"'[(".contains(c)) {
        return false;
    }
    let is_lower = |word: &str| word.starts_with(char::is_lowercase);
    match name.split_ascii_whitespace().skip(2).last() {
        Some(last_of_several) => !is_lower(name) && !is_lower(last_of_several),
        None => position == MailboxPosition::Start || !is_lower(name),
    }
}

/// True for a short name that its address repeats, as in `info <info@spam.example>`.
fn is_echoed(name: &str, first_word: &str, address: &str) -> bool {
    let mut words = address.split(|c: char| !c.is_alphanumeric());
    name.split_whitespace().count() <= 2 && words.any(|word| word.eq_ignore_ascii_case(first_word))
}

/// True for `Top 500 Deals`, and false for `top deals` and `Top REJECT`.
fn is_title_case(name: &str) -> bool {
    let is_capitalised = |word: &str| {
        let is_all_capitals =
            word.matches(char::is_uppercase).count() > 1 && !word.contains(char::is_lowercase);
        !word.starts_with(char::is_lowercase) && !is_all_capitals
    };
    name.starts_with(char::is_uppercase) && name.split_whitespace().all(is_capitalised)
}

fn is_quoted(text: &str) -> bool {
    text.starts_with('"') && closing(text.as_bytes(), 0, b'"') == Some(text.len() - 1)
}

/// Steps over a name in parentheses, as in `bob@spam.example (Bob)`.
fn without_note(text: &str) -> &str {
    match text.starts_with('(').then(|| closing(text.as_bytes(), 0, b')')) {
        Some(Some(close)) => text[close + 1..].trim_start(),
        _ => text,
    }
}
