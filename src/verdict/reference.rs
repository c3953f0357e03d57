//! What ties a bounce to its line in the log.

use std::fmt::{self, Display, Write};
use std::hash::{BuildHasher, RandomState};
use std::str::FromStr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

/// Crockford's base 32, which has no two signs that look alike.
const DIGITS: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const LEN: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference([u8; LEN]);

impl Reference {
    /// It tells the sender nothing, not even how much other mail was refused.
    pub fn random() -> Self {
        static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let bytes = KEY.hash_one(COUNT.fetch_add(1, Ordering::Relaxed)).to_le_bytes();
        Self(bytes.map(|byte| DIGITS[usize::from(byte) % DIGITS.len()]))
    }
}

impl Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|&digit| f.write_char(digit.into()))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a reference has eight letters and digits, as in \"(ref 7K3F9Q2M)\"")]
pub struct NotAReference;

/// Reads one as it was read out over the phone, or pasted with the reply before it.
impl FromStr for Reference {
    type Err = NotAReference;

    fn from_str(text: &str) -> Result<Self, NotAReference> {
        let mut words = text.rsplit(|c: char| !c.is_ascii_alphanumeric());
        let word = words.find(|word| !word.is_empty()).ok_or(NotAReference)?;
        let digits = word.to_ascii_uppercase().replace('O', "0").replace(['I', 'L'], "1");
        if !digits.bytes().all(|digit| DIGITS.contains(&digit)) {
            return Err(NotAReference);
        }
        digits.as_bytes().try_into().map(Self).map_err(|_| NotAReference)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_is_read_however_it_was_passed_on() {
        for text in ["7K0F1Q2M", "7kofLq2m", "550 5.7.1 No (ref 7K0F1Q2M)\n"] {
            assert_eq!(text.parse::<Reference>().unwrap().to_string(), "7K0F1Q2M");
        }
        for text in ["", "7K0F1Q2", "7K0F1Q2MM", "7K0F1Q2U"] {
            assert_eq!(text.parse::<Reference>(), Err(NotAReference));
        }
    }
}
