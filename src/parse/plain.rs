//! A one-pass shortcut for the entries that make up nearly all of a large list.

use crate::rule::Kind;

const DOT: u32 = 1;
const AT: u32 = DOT | 1 << 8;
const OTHER: u32 = u32::MAX;
/// At this length no label can be too long, and no count can overflow into the next.
const MAX_BYTES: usize = 64;

static CLASSES: [u32; 256] = {
    let mut table = [OTHER; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_' => 0,
            b'.' => DOT,
            b'@' => AT,
            _ => OTHER,
        };
        byte += 1;
    }
    table
};

/// A valid address or domain in ASCII, with no tag, quote or wildcard.
pub struct Plain<'a> {
    pub text: &'a str,
    /// Its kind, if lower-casing is all that it needs to become its key.
    pub kind: Option<Kind>,
}

/// The plain entry that `line` starts with. Giving nothing is always safe.
#[inline]
pub fn at_start(line: &str) -> Option<Plain<'_>> {
    let head = &line.as_bytes()[..line.len().min(MAX_BYTES)];
    let mut len = 0;
    // Dots and at signs in the low byte, and at signs alone in the next.
    let mut counts = 0;
    let mut empty_labels = 0;
    let mut previous = DOT;
    while len < head.len() {
        let class = CLASSES[usize::from(head[len])];
        if class == OTHER {
            break;
        }
        len += 1;
        counts += class;
        empty_labels |= class & previous;
        previous = class;
    }
    let (text, rest) = line.split_at(len);
    // An IP address ends in a digit.
    let is_whole = text.ends_with(|c: char| c.is_ascii_alphabetic())
        && rest.bytes().next().is_none_or(|next| next.is_ascii_whitespace());
    if !is_whole || empty_labels != 0 || counts == 0 {
        return None;
    }
    let may_be_gmail =
        text.as_bytes().last_chunk::<8>().is_some_and(|end| end.eq_ignore_ascii_case(b"mail.com"));
    match counts >> 8 {
        0 => Some(Plain { text, kind: Some(Kind::Domain) }),
        1 => Some(Plain { text, kind: (!may_be_gmail).then_some(Kind::Address) }),
        _ => None,
    }
}
