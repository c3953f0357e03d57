//! Words and comments on a line, where "quotes" and (parentheses) hide what they hold.

use crate::text::lossy_text;

/// The first `mark` after `open` that has no backslash before it.
pub fn closing(bytes: &[u8], open: usize, mark: u8) -> Option<usize> {
    let mut at = open + 1;
    while *bytes.get(at)? != mark {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    Some(at)
}

/// The first wanted byte outside quotes and parentheses. The search also stops at one of those
/// that is never closed, so that no byte is looked at twice.
pub fn find_unquoted(text: &str, wanted: impl Fn(usize, u8) -> bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let last = match byte {
            b'"' => closing(bytes, at, b'"'),
            b'(' => closing(bytes, at, b')'),
            _ if wanted(at, byte) => None,
            _ => Some(at),
        };
        match last {
            Some(last) => at = last + 1,
            None => return Some(at),
        }
    }
    None
}

/// Splits before the first white space or one of `ends`. An unclosed quote takes the whole text.
pub fn split_word<'a>(text: &'a str, ends: &[u8]) -> (&'a str, &'a str) {
    match find_unquoted(text, |_, byte| byte.is_ascii_whitespace() || ends.contains(&byte)) {
        Some(end) if !text[end..].starts_with(['"', '(']) => {
            (&text[..end], text[end..].trim_ascii_start())
        }
        _ => (text, ""),
    }
}

#[inline]
pub fn without_comment(line: &str) -> &str {
    if line.is_empty() || !line.contains('#') {
        return line;
    }
    let bytes = line.as_bytes();
    let starts_comment =
        |at: usize| bytes[at] == b'#' && (at == 0 || bytes[at - 1].is_ascii_whitespace());
    let stop = find_unquoted(line, |at, _| starts_comment(at)).unwrap_or(line.len());
    // A quote that is never closed hides nothing.
    let end = (stop..line.len()).find(|&at| starts_comment(at)).unwrap_or(line.len());
    line[..end].trim_ascii_end()
}

/// The comment at the end of a logical line, with the space before it.
pub fn comment_of(line: &[u8]) -> &[u8] {
    let last = line.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    let rest = last.get(without_comment(&lossy_text(last)).len()..).unwrap_or_default();
    let is_comment = rest.starts_with(b" ") || rest.starts_with(b"\t");
    if is_comment && is_blank_or_comment(rest) { rest } else { b"" }
}

#[inline]
pub fn is_blank_or_comment(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start().first(), None | Some(b'#'))
}

/// The text without a prefix in any letter case.
pub fn without_prefix<'a>(text: &'a str, prefix: &str) -> &'a str {
    match text.split_at_checked(prefix.len()) {
        Some((start, rest)) if start.eq_ignore_ascii_case(prefix) => rest,
        _ => text,
    }
}
