//! A one-pass shortcut for the entries that make up nearly all of a large list.

use crate::rule::Kind;

/// At this length no label can be too long.
const MAX_BYTES: usize = 63;
/// Bytes that are tested at once.
const LANES: usize = 16;

/// A valid address or domain in ASCII, with no tag, quote or wildcard.
pub struct Plain<'a> {
    pub text: &'a str,
    /// Its kind, if lower-casing is all that it needs to become its key.
    pub kind: Option<Kind>,
}

/// The plain entry that `line` starts with. Giving nothing is always safe.
#[inline]
pub fn at_start(line: &str) -> Option<Plain<'_>> {
    let len = memchr::memchr2(b' ', b'\t', line.as_bytes()).unwrap_or(line.len());
    let text = &line[..len];
    // An IP address ends in a digit.
    if len > MAX_BYTES || !text.as_bytes().last()?.is_ascii_alphabetic() {
        return None;
    }
    let Marks { dots, at_signs } = Marks::of(text.as_bytes())?;
    let may_be_gmail =
        text.as_bytes().last_chunk::<8>().is_some_and(|end| end.eq_ignore_ascii_case(b"mail.com"));
    match at_signs {
        0 if dots > 0 => Some(Plain { text, kind: Some(Kind::Domain) }),
        1 => Some(Plain { text, kind: (!may_be_gmail).then_some(Kind::Address) }),
        _ => None,
    }
}

struct Marks {
    dots: u8,
    at_signs: u8,
}

impl Marks {
    /// `None` if the text has any other mark, or an empty label. The loop has a fixed length and
    /// no branch, so that the compiler makes vector instructions of it.
    #[inline]
    fn of(text: &[u8]) -> Option<Self> {
        // A dot before the text makes a leading mark an empty label, and letters fill the rest.
        let mut padded = [b'a'; 1 + MAX_BYTES.next_multiple_of(LANES)];
        padded[0] = b'.';
        padded[1..=text.len()].copy_from_slice(text);
        let is_mark = |byte: u8| (byte == b'.') | (byte == b'@');
        let mut dots = [0u8; LANES];
        let mut at_signs = [0u8; LANES];
        let mut faults = [0u8; LANES];
        let (before, _) = padded.as_chunks::<LANES>();
        let (blocks, _) = padded[1..].as_chunks::<LANES>();
        for (before, block) in before.iter().zip(blocks).take(text.len().div_ceil(LANES)) {
            for lane in 0..LANES {
                let byte = block[lane];
                let is_name = byte.is_ascii_alphanumeric() | (byte == b'-') | (byte == b'_');
                dots[lane] += u8::from(byte == b'.');
                at_signs[lane] += u8::from(byte == b'@');
                faults[lane] |= u8::from(!is_name & (!is_mark(byte) | is_mark(before[lane])));
            }
        }
        let sum = |lanes: [u8; LANES]| lanes.into_iter().fold(0, u8::wrapping_add);
        (sum(faults) == 0).then(|| Self { dots: sum(dots), at_signs: sum(at_signs) })
    }
}
