//! RFC 2047 encoded words, as a mail client shows them.

use std::ops::Range;

use mail_parser::parsers::MessageStream;

pub fn may_be_in(text: &str) -> bool {
    memchr::memchr_iter(b'?', text.as_bytes()).any(|at| text[..at].ends_with('='))
}

/// The length of the encoded word that the text starts with, if it does.
pub fn word_len(text: &str) -> Option<usize> {
    let mut fields = text.strip_prefix("=?")?.splitn(4, '?');
    let charset = fields.next()?;
    let encoding = fields.next()?;
    let content = fields.next()?;
    let is_closed = fields.next()?.starts_with('=');
    (is_closed && encoding.len() == 1).then_some(charset.len() + content.len() + "=??Q??=".len())
}

/// Where each encoded word stands.
fn words(value: &str) -> Vec<Range<usize>> {
    let mut words = Vec::<Range<usize>>::new();
    for (start, _) in value.match_indices("=?") {
        if words.last().is_none_or(|last| last.end <= start) {
            words.extend(word_len(&value[start..]).map(|len| start..start + len));
        }
    }
    words
}

fn decode(value: &str, words: &[Range<usize>]) -> Option<String> {
    let mut decoded = String::new();
    let mut end = 0;
    for word in words {
        let between = &value[end..word.start];
        // White space between two encoded words is not shown.
        if !between.trim_ascii().is_empty() {
            decoded.push_str(between);
        }
        let after_equals_sign = &value.as_bytes()[word.start + 1..word.end];
        match MessageStream::new(after_equals_sign).decode_rfc2047() {
            Some(text) => decoded.push_str(&text),
            None => decoded.push_str(&value[word.clone()]),
        }
        end = word.end;
    }
    (end > 0).then(|| decoded + &value[end..])
}

/// The value with every word decoded; `None` if it has no encoded word.
pub fn decode_all(value: &str) -> Option<String> {
    decode(value, &words(value))
}

/// The value with only those words decoded that are part of an address, as in
/// `=?utf-8?Q?eve?=@bad.example`; `None` if there are none.
pub fn decode_within_addresses(value: &str) -> Option<String> {
    let words = words(value);
    // With the words blanked out, an address is a run of text that holds an `@`.
    let mut blanked = value.as_bytes().to_vec();
    for word in &words {
        blanked[word.clone()].fill(b'x');
    }
    let mut is_in_address = Vec::with_capacity(value.len());
    for run in blanked.split_inclusive(|byte| b" \t\r\n<>,;:()".contains(byte)) {
        is_in_address.resize(is_in_address.len() + run.len(), run.contains(&b'@'));
    }
    // Between brackets, a local part may be split into words with white space between them.
    let mut is_bracketed = false;
    for (byte, is_in_address) in blanked.iter().zip(&mut is_in_address) {
        is_bracketed = *byte == b'<' || (is_bracketed && *byte != b'>');
        *is_in_address |= is_bracketed;
    }
    let within: Vec<_> = words.into_iter().filter(|word| is_in_address[word.start]).collect();
    decode(value, &within)
}
