//! The hash of a body that arrives in pieces.

use mail_auth::common::crypto::{HashContext, HashImpl, Sha256};
use mail_auth::dkim::Canonicalization;
use mail_auth::dkim::canonicalize::BodyHasher;

pub struct BodyHash {
    pub canonicalization: Canonicalization,
    hasher: BodyHasher<<Sha256 as HashImpl>::Context>,
    /// The relaxed form leaves out all white space at the end of a body, but the library keeps a
    /// last line of spaces. So white space is held back here until text follows it.
    line_ends_held: usize,
    is_space_held: bool,
}

impl BodyHash {
    pub fn new(canonicalization: Canonicalization) -> Self {
        let hasher = BodyHasher::new(Sha256::hasher(), canonicalization, 0);
        Self { canonicalization, hasher, line_ends_held: 0, is_space_held: false }
    }

    pub fn add(&mut self, piece: &[u8]) {
        if self.canonicalization == Canonicalization::Simple {
            return self.hasher.write(piece);
        }
        let last_text = piece.iter().rposition(|byte| !b" \t\r\n".contains(byte));
        let (text, white_space) = piece.split_at(last_text.map_or(0, |last| last + 1));
        if !text.is_empty() {
            for _ in 0..std::mem::take(&mut self.line_ends_held) {
                self.hasher.write(b"\r\n");
            }
            if std::mem::take(&mut self.is_space_held) {
                self.hasher.write(b" ");
            }
            self.hasher.write(text);
        }
        for byte in white_space {
            self.line_ends_held += usize::from(*byte == b'\n');
            self.is_space_held = matches!(byte, b' ' | b'\t');
        }
    }

    pub fn finish(self) -> Vec<u8> {
        self.hasher.finish().0.complete().as_ref().to_vec()
    }
}

#[cfg(test)]
mod tests {
    use sha2::Digest;

    use super::*;

    #[test]
    fn the_relaxed_hash_is_that_of_rfc_6376_wherever_the_body_is_cut() {
        for (body, canonical) in [
            (" C \r\nD \t E\r\n\r\n\r\n", " C\r\nD E\r\n"),
            ("a\r\n \r\n\tb \r\n \r\n\t\r\n", "a\r\n\r\n b\r\n"),
            (" \r\n", ""),
            ("a", "a\r\n"),
        ] {
            for size in 1..=body.len() {
                let mut hash = BodyHash::new(Canonicalization::Relaxed);
                body.as_bytes().chunks(size).for_each(|piece| hash.add(piece));
                assert_eq!(
                    hash.finish(),
                    sha2::Sha256::digest(canonical)[..],
                    "{body:?} by {size}"
                );
            }
        }
    }
}
