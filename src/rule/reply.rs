//! SMTP replies that every MTA passes on unchanged.
//!
//! Making one never fails: text that could not be sent is replaced or cut.

use std::fmt::Display;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use super::action::Action;
use crate::address::Address;

/// Leaves room in SMTP's 512-byte line for a reference, and for the address that an MTA adds.
const MAX_TEXT_BYTES: usize = 380;
/// The longest address that SMTP allows.
const MAX_NAMED_BYTES: usize = 254;
const USUAL_REJECT_TEXT: &str = "Mail from this sender is not accepted";
const USUAL_DEFER_TEXT: &str = "Mail from this sender is not accepted now; try again later";

/// `code status text`: one line of printable ASCII whose status has the code's class.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Reply(Arc<str>);

impl Reply {
    /// `code` is 4NN or 5NN. `text` may start with a status such as 5.7.1, and may be empty.
    pub fn new(code: u16, text: &str) -> Self {
        let class = code / 100;
        let text = text.trim();
        let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let (status, text) = if Self::is_status(first) { (first, rest) } else { ("5.7.1", text) };
        let subject_and_detail = &status[2..];
        let mut line = format!("{code} {class}.{subject_and_detail}");
        let end = line.len() + MAX_TEXT_BYTES;
        let text = match text.trim() {
            "" if class == 4 => USUAL_DEFER_TEXT,
            "" => USUAL_REJECT_TEXT,
            text => text,
        };
        for word in text.split_whitespace() {
            line.push(' ');
            line.extend(word.chars().map(|c| if c.is_ascii_graphic() { c } else { '?' }));
        }
        line.truncate(end);
        Self(line.into())
    }

    /// The reply of an action that refuses mail, with its usual code unless `code` is given.
    pub fn for_action(action: Action, code: Option<u16>, text: &str) -> Option<Self> {
        static PLAIN_REJECT: LazyLock<Reply> = LazyLock::new(|| Reply::new(550, ""));
        match (action, code, text) {
            (Action::Reject, None, "") => Some(PLAIN_REJECT.clone()),
            (Action::Reject, ..) => Some(Self::new(code.unwrap_or(550), text)),
            (Action::Defer, ..) => Some(Self::new(code.unwrap_or(450), text)),
            _ => None,
        }
    }

    /// The address as a reply can show it, if it can.
    pub fn showable(address: &Address) -> Option<String> {
        if address.domain().is_empty() || address.size() > MAX_NAMED_BYTES {
            return None;
        }
        let mut text = String::new();
        address.push_to(&mut text);
        let is_showable =
            text.len() <= MAX_NAMED_BYTES && text.bytes().all(|byte| byte.is_ascii_graphic());
        is_showable.then_some(text)
    }

    /// The usual text names an address from [`Self::showable`]. Any other stays as it is.
    pub fn naming(&self, address: &str) -> Self {
        match self.0.splitn(3, ' ').last() {
            Some(USUAL_REJECT_TEXT | USUAL_DEFER_TEXT) => {
                Self(self.0.replacen("this sender", address, 1).into())
            }
            _ => self.clone(),
        }
    }

    pub fn with_reference(&self, reference: impl Display) -> Self {
        Self(format!("{} (ref {reference})", self.0).into())
    }

    /// True for an enhanced status code such as 5.7.1.
    pub fn is_status(word: &str) -> bool {
        let is_number =
            |part: &str| (1..=3).contains(&part.len()) && part.bytes().all(|b| b.is_ascii_digit());
        let Some((class, rest)) = word.split_once('.') else { return false };
        let Some((subject, detail)) = rest.split_once('.') else { return false };
        matches!(class, "2" | "4" | "5") && is_number(subject) && is_number(detail)
    }

    /// Splits a leading 4NN or 5NN from the text after it.
    pub fn split_code(text: &str) -> Option<(u16, &str)> {
        let (code, rest) = text.split_at_checked(3)?;
        let code = code.parse().ok()?;
        let is_whole_word = rest.is_empty() || rest.starts_with(char::is_whitespace);
        if (400..600).contains(&code) && is_whole_word { Some((code, rest.trim())) } else { None }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<Reply> for String {
    fn from(reply: Reply) -> Self {
        reply.as_str().into()
    }
}

/// Cleans a reply again that comes back from a store.
impl From<String> for Reply {
    fn from(line: String) -> Self {
        let (code, text) = Self::split_code(&line).unwrap_or((550, &line));
        Self::new(code, text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_are_always_well_formed() {
        for (code, text, expected) in [
            (550, "", "550 5.7.1 Mail from this sender is not accepted"),
            (554, "5.1.8 no", "554 5.1.8 no"),
            (450, "5.7.26 later", "450 4.7.26 later"),
            (550, "24 hours", "550 5.7.1 24 hours"),
            (550, "a\r\n250 ok\0 né", "550 5.7.1 a 250 ok? n?"),
        ] {
            let reply = Reply::new(code, text);
            assert_eq!(reply.as_str(), expected);
            assert_eq!(Reply::from(expected.to_string()), reply);
        }
        assert!(Reply::new(550, &"x".repeat(5000)).as_str().len() < 400);
    }
}
