//! The action that follows an entry, in the words of Postfix or Sendmail.

use super::Problem;
use crate::rule::{Action, Reply};

const WORDS: [(&str, Action); 12] = [
    ("reject", Action::Reject),
    ("ok", Action::Allow),
    ("defer", Action::Defer),
    ("discard", Action::Discard),
    ("hold", Action::Hold),
    ("quarantine", Action::Hold),
    ("tag", Action::Tag),
    ("warn", Action::Warn),
    ("relay", Action::Allow),
    ("permit", Action::Allow),
    ("dunno", Action::Dunno),
    ("skip", Action::Dunno),
];

/// Actions of other tools that have no counterpart here.
const FOREIGN_WORDS: [&str; 7] =
    ["filter", "redirect", "prepend", "bcc", "info", "friend", "hater"];

/// An action as written on a line.
pub struct Written<'a> {
    pub action: Action,
    pub code: Option<u16>,
    pub text: &'a str,
}

impl<'a> Written<'a> {
    pub fn plain(action: Action) -> Self {
        Self { action, code: None, text: "" }
    }

    fn with_code((code, text): (u16, &'a str)) -> Self {
        Self {
            action: if code < 500 { Action::Defer } else { Action::Reject },
            code: Some(code),
            text,
        }
    }
}

fn split_word(text: &str) -> (&str, &str) {
    let end = text.bytes().position(|b| b == b':' || b.is_ascii_whitespace());
    end.map_or((text, ""), |end| (&text[..end], text[end + 1..].trim()))
}

fn unquoted(text: &str) -> &str {
    let inner = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
    inner.unwrap_or(text).trim()
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit())
}

/// The action that `text` starts with, if it is one of ours.
pub fn known(text: &str) -> Option<Written<'_>> {
    let text = unquoted(text);
    let (word, rest) = split_word(text);
    if let Some(&(_, action)) = WORDS.iter().find(|(name, _)| word.eq_ignore_ascii_case(name)) {
        return Some(Written { text: rest, ..Written::plain(action) });
    }
    if word.eq_ignore_ascii_case("error") && text[word.len()..].starts_with(':') {
        return Some(sendmail_error(unquoted(rest)));
    }
    let coded = Reply::split_code(text).filter(|(_, text)| !text.is_empty());
    coded.map(Written::with_code)
}

/// What follows Sendmail's `ERROR:`. A status before the code comes back as a code's text,
/// which [`reply`] sorts out.
fn sendmail_error(value: &str) -> Written<'_> {
    let (first, rest) = split_word(value);
    if Reply::is_status(first) {
        let usual = if first.starts_with('4') { 450 } else { 550 };
        let code = Reply::split_code(unquoted(rest)).map_or(usual, |(code, _)| code);
        return Written::with_code((code, value));
    }
    Written::with_code(Reply::split_code(value).unwrap_or((550, value)))
}

/// The reply for an action with the code and text of a [`Written`].
pub fn reply(action: Action, code: Option<u16>, text: &str) -> Option<Reply> {
    match text.split_once(':') {
        Some((status, rest)) if Reply::is_status(status) => {
            let rest = unquoted(rest);
            let words = Reply::split_code(rest).map_or(rest, |(_, words)| words);
            Reply::for_action(action, code, &format!("{status} {words}"))
        }
        _ => Reply::for_action(action, code, text),
    }
}

/// True if the text starts with an action of ours or of Postfix, and so not with an entry.
pub fn starts_with_action(text: &str) -> bool {
    let text = super::shape::without_comment(text.trim());
    let (word, _) = split_word(text);
    let is_restriction = word.contains('_') && is_identifier(word);
    known(text).is_some()
        || is_digits(text)
        || is_restriction
        || FOREIGN_WORDS.iter().any(|name| word.eq_ignore_ascii_case(name))
}

fn is_identifier(word: &str) -> bool {
    let word = word.trim_end_matches(',');
    word.starts_with(|c: char| c.is_ascii_alphabetic())
        && word.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-,".contains(&b))
}

/// What to make of text that is none of our actions. It never becomes a block.
pub fn unknown(text: &str, in_feed: bool) -> (Action, Problem) {
    if is_digits(text) && !in_feed {
        let cause = "is digits alone, which allows the sender, as in Postfix";
        let mend = "write OK to allow, or add a text after the code to refuse";
        return (Action::Allow, Problem::warning(text, cause, mend));
    }
    let (word, _) = split_word(text);
    let cause = "is an unknown action, so the entry acts as DUNNO and blocks nothing";
    let problem = if is_identifier(word) {
        let mend =
            "write REJECT, DEFER, DISCARD, HOLD, TAG, WARN, OK or DUNNO, or put # before a note";
        Problem::warning(word, cause, mend)
    } else {
        let mend = "write one entry a line, put # before a note, or set `format = \"csv\"`";
        Problem { severity: super::Severity::NotUnderstood, ..Problem::warning(text, cause, mend) }
    };
    (Action::Dunno, problem)
}
