//! Finds the entries and the action on a line, whichever tool's file it comes from.

use std::net::IpAddr;

use super::plain::{self, Plain};
use super::{Problem, action};
use crate::rule::{Action, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// One entry that is its own key, once in lower case.
    Plain(Kind),
    /// One entry of any kind.
    Single,
    /// Full addresses, with names or parted by commas or semicolons.
    Mailboxes,
    /// The names of a hosts file.
    Hosts,
    /// SpamAssassin's entries, with the action that its keyword implies, if any.
    Keyword(Option<Action>),
    /// A regular expression without its slashes.
    Expression,
}

pub struct Shape<'a> {
    pub form: Form,
    first: &'a str,
    more: Vec<&'a str>,
    pub action: &'a str,
}

impl<'a> Shape<'a> {
    fn one(form: Form, first: &'a str, action: &'a str) -> Self {
        Self { form, first, more: Vec::new(), action }
    }

    fn words(form: Form, text: &'a str) -> Self {
        let mut words = text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        let mut shape = Self::one(form, words.next().unwrap_or(text), "");
        shape.more = words.collect();
        shape
    }

    pub fn entries(&self) -> impl Iterator<Item = &'a str> {
        std::iter::once(self.first).chain(self.more.iter().copied())
    }

    /// Reads a trimmed line that is not blank or a comment.
    #[inline]
    pub fn of(line: &'a str) -> Result<Self, Problem> {
        if let Some(Plain { text, kind }) = plain::at_start(line) {
            let rest = line[text.len()..].trim_ascii_start();
            let is_action = |first: u8| first.is_ascii_alphanumeric() && !rest.contains('<');
            if rest.bytes().next().is_none_or(|first| first == b'#' || is_action(first)) {
                return Ok(Self::one(
                    kind.map_or(Form::Single, Form::Plain),
                    text,
                    without_comment(rest),
                ));
            }
        }
        Self::of_unusual(line)
    }

    fn of_unusual(line: &'a str) -> Result<Self, Problem> {
        if line.starts_with(['/', '^']) || line.starts_with("\\N") {
            return expression(line);
        }
        let line = without_comment(line);
        let (first, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
        let rest = rest.trim_start();
        if !rest.is_empty() && !first.contains('@') {
            if let Some(implied) = spamassassin_action(first) {
                return Ok(Self::words(Form::Keyword(implied), rest));
            }
            let is_sink = |ip: IpAddr| ip.is_unspecified() || ip.is_loopback();
            if first.parse().is_ok_and(is_sink) && !action::starts_with_action(rest) {
                return Ok(Self::words(Form::Hosts, rest));
            }
        }
        Ok(mailboxes(without_prefix(line, "from:").trim_start()))
    }
}

pub fn has_action(line: &str) -> bool {
    // A title such as "Blocked senders:" is no entry with an unknown action.
    let is_entry =
        |shape: &Shape<'_>| shape.form == Form::Expression || shape.first.contains(['@', '.']);
    Shape::of(line.trim()).is_ok_and(|shape| {
        !shape.action.is_empty() && (is_entry(&shape) || action::starts_with_action(shape.action))
    })
}

pub fn without_prefix<'a>(text: &'a str, prefix: &str) -> &'a str {
    match text.split_at_checked(prefix.len()) {
        Some((start, rest)) if start.eq_ignore_ascii_case(prefix) => rest,
        _ => text,
    }
}

/// The first place outside closed quotes where `wanted` holds.
fn find_unquoted(text: &str, mut wanted: impl FnMut(usize, u8) -> bool) -> Option<usize> {
    let (bytes, mut at, mut quotes_close) = (text.as_bytes(), 0, true);
    while let Some(&byte) = bytes.get(at) {
        if byte == b'"' && quotes_close {
            match closing(bytes, at, b'"') {
                Some(end) => at = end,
                None => quotes_close = false,
            }
        } else if wanted(at, byte) {
            return Some(at);
        }
        at += 1;
    }
    None
}

/// The first `mark` after `open` that has no backslash before it.
pub fn closing(bytes: &[u8], open: usize, mark: u8) -> Option<usize> {
    let mut at = open + 1;
    while *bytes.get(at)? != mark {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    Some(at)
}

#[inline]
pub fn without_comment(line: &str) -> &str {
    if line.is_empty() || !line.contains('#') {
        return line;
    }
    let after_space = |at: usize| at == 0 || line.as_bytes()[at - 1].is_ascii_whitespace();
    let comment = find_unquoted(line, |at, byte| byte == b'#' && after_space(at));
    line[..comment.unwrap_or(line.len())].trim_end()
}

fn spamassassin_action(keyword: &str) -> Option<Option<Action>> {
    let is_any = |names: [&str; 2]| names.iter().any(|name| keyword.eq_ignore_ascii_case(name));
    if is_any(["blacklist_from", "blocklist_from"]) {
        return Some(None);
    }
    is_any(["whitelist_from", "welcomelist_from"]).then_some(Some(Action::Allow))
}

/// Postfix's `/expression/flags`, or Exim's `^expression`.
fn expression(line: &str) -> Result<Shape<'_>, Problem> {
    let (source, after) = if line.starts_with('/') {
        let end = closing(line.as_bytes(), 0, b'/').ok_or_else(|| {
            let mend = "close the expression with /, or write a comment with #";
            Problem::not_understood(line, "has no closing slash", mend)
        })?;
        (&line[1..end], &line[end + 1..])
    } else {
        let (source, after) = line.split_at(line.find([' ', '\t']).unwrap_or(line.len()));
        (source.trim_start_matches("\\N").trim_end_matches("\\N"), after)
    };
    let (flags, rest) = after.split_once([' ', '\t']).unwrap_or((after, ""));
    if source.is_empty() {
        return Err(Problem::not_understood(
            line,
            "is an empty expression",
            "write comments with #",
        ));
    }
    if !flags.chars().all(|flag| matches!(flag, 'i' | 'm')) {
        let cause = "has a flag or a second pattern that is not supported";
        return Err(Problem::not_understood(line, cause, "write /expression/, then the action"));
    }
    Ok(Shape::one(Form::Expression, source, without_comment(rest.trim_start())))
}

fn mailboxes(line: &str) -> Shape<'_> {
    let (first, mut rest, named) = mailbox(line);
    let mut shape = Shape::one(if named { Form::Mailboxes } else { Form::Single }, first, "");
    while rest.starts_with([',', ';']) {
        rest = rest.trim_start_matches([',', ';', ' ', '\t']);
        if rest.is_empty() {
            break;
        }
        let (next, after, _) = mailbox(rest);
        shape.form = Form::Mailboxes;
        shape.more.push(next);
        rest = after;
    }
    shape.action = rest;
    shape
}

/// The next entry, the text after it, and whether it stood in angle brackets.
fn mailbox(text: &str) -> (&str, &str, bool) {
    let mut depth = 0u32;
    let end = find_unquoted(text, |_, byte| {
        match byte {
            b'(' => depth += 1,
            b')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && (byte.is_ascii_whitespace() || matches!(byte, b',' | b';' | b'<'))
    });
    let (token, rest) = text.split_at(end.unwrap_or(text.len()));
    let rest = rest.trim_start();
    if let Some(after) = text.strip_prefix("<>") {
        return ("<>", after.trim_start(), false);
    }
    if may_start_name(token, rest) {
        let open = find_unquoted(rest, |_, byte| matches!(byte, b'<' | b'@' | b';'));
        let inside = open.and_then(|open| rest[open..].strip_prefix('<'));
        if let Some((inside, close)) =
            inside.zip(inside.and_then(|i| find_unquoted(i, |_, b| b == b'>')))
        {
            return (inside[..close].trim(), without_note(inside[close + 1..].trim_start()), true);
        }
    }
    (token, without_note(rest), false)
}

/// Tells `Shop.example Hold Team <bob@spam.example>` from `spam.example HOLD <help@our.example>`.
/// It matters only if an address in brackets follows.
fn may_start_name(token: &str, rest: &str) -> bool {
    let is_other_syntax = token.starts_with('!') || token.contains(':') || token.contains("list_");
    if token.starts_with('"') || rest.starts_with('<') {
        let is_quoted_entry =
            token.starts_with('"') && !token.ends_with('"') && !rest.starts_with('<');
        return !is_quoted_entry && (token.starts_with('"') || !is_other_syntax);
    }
    let word = rest.split([' ', '\t', ':']).next().unwrap_or_default();
    let signs_of_entry = [
        token.contains('.') && !token.ends_with('.'),
        token == token.to_lowercase(),
        word.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_'),
    ];
    let is_entry = action::starts_with_action(rest)
        && signs_of_entry.iter().filter(|&&sign| sign).count() >= 2;
    !is_other_syntax && !token.contains('@') && !is_entry
}

/// True if an indented line starts with an action, and is not `OK Magazine <news@spam.example>`.
pub fn starts_with_action(line: &str) -> bool {
    let line = without_comment(line.trim());
    let takes_no_reply =
        |written: action::Written<'_>| !matches!(written.action, Action::Reject | Action::Defer);
    let is_named = line.ends_with('>') && action::known(line).is_some_and(takes_no_reply);
    action::starts_with_action(line) && !is_named
}

/// Steps over a name in parentheses, as in `bob@spam.example (Bob)`.
fn without_note(text: &str) -> &str {
    let note = text.strip_prefix('(').and_then(|note| note.split_once(')'));
    note.map_or(text, |(_, rest)| rest.trim_start())
}
