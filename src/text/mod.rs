//! Keeps text from mail and lists harmless wherever it is written.

pub mod fields;

use std::borrow::Cow;
use std::fmt::{self, Display, Write};

/// Characters that move the cursor, end a line, reorder text or cannot be seen.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') || is_invisible(c)
}

/// Marks without width, which come along when text is copied from a page or a mail client.
pub fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
}

/// Displays text on one line, with unprintable characters escaped.
pub struct Printable<'a>(pub &'a str);

impl Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.chars().any(is_unprintable) {
            return f.pad(self.0);
        }
        let mut escaped = String::new();
        self.0.chars().for_each(|c| push_escaped(&mut escaped, c));
        f.pad(&escaped)
    }
}

fn push_escaped(out: &mut String, c: char) {
    match c {
        '\n' => out.push_str("\\n"),
        '\t' => out.push_str("\\t"),
        _ if is_unprintable(c) => {
            let _ = write!(out, "\\u{:04x}", u32::from(c));
        }
        _ => out.push(c),
    }
}

/// True if the text is visible ASCII that needs no quotes or escapes anywhere.
pub fn is_bare(text: &str) -> bool {
    let bare = |b: u8| b.is_ascii_graphic() & (b != b'"') & (b != b'\\');
    text.bytes().fold(!text.is_empty(), |all, b| all & bare(b))
}

/// At most `limit` bytes of the text, with an ellipsis where it was cut.
pub fn shortened(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit)]).into()
}

/// A name that is safe as a file's name or in a Redis key.
pub fn escaped_name(name: &str) -> String {
    let safe = |byte: u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_' => char::from(byte).to_string(),
        _ => format!("%{byte:02x}"),
    };
    name.bytes().map(safe).collect()
}

/// As [`String::from_utf8_lossy`], which is much slower on text that is valid.
#[inline]
pub fn lossy_text(bytes: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => String::from_utf8_lossy(bytes),
    }
}

/// Appends the text with its line ends as SMTP has them.
pub fn push_with_crlf(out: &mut Vec<u8>, text: &[u8]) {
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', text) {
        let line = &text[start..end];
        out.extend_from_slice(line.strip_suffix(b"\r").unwrap_or(line));
        out.extend_from_slice(b"\r\n");
        start = end + 1;
    }
    out.extend_from_slice(&text[start..]);
}

pub fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

/// A count with thousands separators.
pub fn grouped(count: u64) -> String {
    let mut digits = count.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// A count and its noun: `1 entry`, `2,000 entries`.
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", grouped(count), if count == 1 { one } else { many })
}

/// Rounded down.
pub fn rough_duration(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds} s"),
        120..7200 => format!("{} min", seconds / 60),
        7200..172_800 => format!("{} h", seconds / 3600),
        _ => format!("{} days", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\r\n\"b\\\u{1b}[2J\u{9b}\u{202e}é";

    #[test]
    fn json_has_no_unprintable_characters() {
        let mut out = Vec::new();
        fields::push_json(&mut out, &HOSTILE);
        let out = String::from_utf8(out).unwrap();
        assert!(!out.chars().any(is_unprintable));
        assert_eq!(serde_json::from_str::<String>(&out).unwrap(), HOSTILE);
    }

    #[test]
    fn printable_text_shows_its_escapes() {
        let shown = Printable(HOSTILE).to_string();
        assert_eq!(shown, r#"a\u000d\n"b\\u001b[2J\u009b\u202eé"#);
    }

    #[test]
    fn counts_are_grouped_by_thousands() {
        let shown = [0, 999, 1000, 12_345_678].map(grouped);
        assert_eq!(shown, ["0", "999", "1,000", "12,345,678"]);
    }
}
