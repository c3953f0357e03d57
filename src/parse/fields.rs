//! What the fields of a CSV row or a JSON object say: which holds the entry, and whether
//! another contradicts the list.

use super::cells::Skip;
use super::parser::Parser;
use crate::rule::Action;

const PRIVATE_SUFFIXES: [&[u8]; 8] =
    [b"example", b"test", b"invalid", b"local", b"lan", b"internal", b"corp", b"*"];
/// Every word or phrase for a stance is shorter.
const WORD_BYTES: usize = 16;

/// True if the field is an entry, and cannot be a file's or a person's name with a dot in it.
#[inline]
pub fn is_certain_entry(field: &[u8], parser: &mut Parser<'_>) -> bool {
    let may_be_domain = || !field.last().is_some_and(u8::is_ascii_digit) && field.contains(&b'.');
    (field.contains(&b'@') || (may_be_domain() && has_real_suffix(field))) && parser.is_entry(field)
}

fn has_real_suffix(domain: &[u8]) -> bool {
    let last = domain.rsplit(|&byte| byte == b'.').find(|label| !label.is_empty());
    let last = last.unwrap_or_default().to_ascii_lowercase();
    PRIVATE_SUFFIXES.contains(&&last[..])
        || psl::suffix(&[b"co.", &last[..]].concat()).is_some_and(|suffix| suffix.is_known())
}

/// Letters and digits only, so that "E-Mail" is "email".
pub fn letters(text: &str) -> String {
    text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

pub fn is_same_name(wanted: &str, name: &str) -> bool {
    !name.is_empty() && (wanted == name || letters(wanted) == letters(name))
}

/// What a field says should happen to the sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    Allow,
    Block,
}

impl Stance {
    /// Reads the whole text, as in "White-list", or else its first word, as in "OK, a partner".
    #[inline]
    pub fn of(text: &[u8]) -> Option<Self> {
        if !text.first()?.is_ascii_alphabetic() {
            return None;
        }
        let mut letters = [0; WORD_BYTES];
        let mut len = 0;
        for &byte in text.iter().take(WORD_BYTES).take_while(|byte| byte.is_ascii_alphabetic()) {
            letters[len] = byte.to_ascii_lowercase();
            len += 1;
        }
        let rest = &text[len..];
        // An address or a host name is no sentence.
        if matches!(rest, [b'@' | b'.' | b'0'..=b'9', next, ..] if *next != b' ') {
            return None;
        }
        let first_word = Self::of_word(&letters[..len]);
        if first_word.is_some() || text.len() >= WORD_BYTES {
            return first_word;
        }
        for &byte in rest.iter().filter(|byte| byte.is_ascii_alphanumeric()) {
            letters[len] = byte.to_ascii_lowercase();
            len += 1;
        }
        Self::of_phrase(&letters[..len])
    }

    /// Words that are also common at the start of a name or a note count only on their own.
    fn of_phrase(phrase: &[u8]) -> Option<Self> {
        match phrase {
            b"white" | b"safe" | b"safesender" | b"safesenders" | b"pass" | b"trust" | b"ham"
            | b"good" | b"relay" | b"skip" | b"bypass" | b"exception" | b"notspam"
            | b"notblocked" | b"donotblock" | b"neverblock" | b"alwaysallow" => Some(Self::Allow),
            b"black" | b"spam" | b"alwaysblock" => Some(Self::Block),
            _ => Self::of_word(phrase),
        }
    }

    fn of_word(word: &[u8]) -> Option<Self> {
        match word {
            b"ok" | b"okay" | b"allow" | b"allowed" | b"accept" | b"accepted" | b"permit"
            | b"permitted" | b"approve" | b"approved" | b"trusted" | b"exempt" | b"unblock"
            | b"unblocked" | b"dunno" | b"whitelist" | b"whitelisted" | b"allowlist"
            | b"allowlisted" | b"safelist" | b"safelisted" | b"welcomelist" | b"welcomelisted"
            | b"passlist" => Some(Self::Allow),
            b"block" | b"blocked" | b"deny" | b"denied" | b"reject" | b"rejected" | b"discard"
            | b"blacklist" | b"blacklisted" | b"blocklist" | b"blocklisted" | b"denylist" => {
                Some(Self::Block)
            }
            _ => None,
        }
    }

    /// The stance of a field that holds yes or no, such as "Allowed" or "is_blocked".
    pub fn of_name(name: &str) -> Option<Self> {
        let name = name.rsplit(['_', ' ']).next()?;
        let is_any = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(name));
        if is_any(&["allow", "allowed", "isallowed", "whitelist", "whitelisted", "allowlisted"]) {
            return Some(Self::Allow);
        }
        is_any(&["block", "blocked", "isblocked", "blacklist", "blacklisted", "blocklisted"])
            .then_some(Self::Block)
    }

    /// The value's own stance, or what its yes or no makes of the stance of the field's name.
    #[inline]
    pub fn of_field(name: Option<Self>, value: &[u8]) -> Option<Self> {
        let is_any =
            |words: &[&str]| words.iter().any(|w| w.as_bytes().eq_ignore_ascii_case(value));
        match name {
            Some(stance) if is_any(&["true", "yes", "y", "x", "1"]) => Some(stance),
            Some(Self::Block) if is_any(&["false", "no", "n", "0"]) => Some(Self::Allow),
            Some(Self::Allow) if is_any(&["false", "no", "n", "0"]) => Some(Self::Block),
            _ => Self::of(value),
        }
    }

    /// Why a row with this stance must be left out of a list with that action, if it must.
    pub fn against(self, action: Action) -> Option<Skip> {
        match self {
            Self::Allow if action != Action::Allow => Some(Skip::SaysAllow),
            Self::Block if action == Action::Allow => Some(Skip::SaysBlock),
            _ => None,
        }
    }
}
