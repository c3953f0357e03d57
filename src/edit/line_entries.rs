//! All that a logical line means, in a form that can be kept and compared.

use crate::parse::{Context, Lines, Parsed, Parser, Severity, Wording};
use crate::rule::{Conditions, Kind, ScopedKey};

/// A sender or a recipient in canonical form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    pub kind: Kind,
    pub text: String,
}

impl Key {
    pub(super) fn all<'a>(keys: impl Iterator<Item = (Kind, &'a str)>) -> Vec<Self> {
        keys.map(|(kind, text)| Self { kind, text: text.into() }).collect()
    }

    /// This key for each of the scopes, or for everyone if there are none.
    pub(super) fn within<'a>(&'a self, scopes: &'a [Self]) -> impl Iterator<Item = ScopedKey<'a>> {
        let for_everyone = scopes.is_empty().then_some(None);
        let scopes = scopes.iter().map(|scope| Some(scope.text.as_str())).chain(for_everyone);
        scopes.map(|scope| ScopedKey { kind: self.kind, key: &self.text, scope })
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct LineEntries {
    pub keys: Vec<Key>,
    pub scopes: Vec<Key>,
    pub conditions: Conditions,
    pub wording: Wording,
    /// Words that give no entry, as a hosts file's line can have.
    skipped_words: usize,
}

impl LineEntries {
    pub fn of(parsed: &Parsed) -> Self {
        let skipped = parsed.problems.iter().filter(|it| it.severity != Severity::Warning);
        Self {
            keys: Key::all(parsed.entries()),
            scopes: Key::all(parsed.scopes()),
            conditions: parsed.conditions.as_deref().cloned().unwrap_or_default(),
            wording: parsed.wording.clone(),
            skipped_words: skipped.count(),
        }
    }

    /// Returns `None` unless the text is one logical line.
    pub fn read(parser: &mut Parser<'_>, text: &[u8]) -> Option<Self> {
        let mut lines = Lines::new(text, parser.dialect(), Context::default());
        match (lines.next(), lines.next()) {
            (Some(line), None) => Some(Self::of(parser.parse(&line))),
            _ => None,
        }
    }

    /// Each key for each scope.
    pub fn scoped_keys(&self) -> impl Iterator<Item = ScopedKey<'_>> {
        self.keys.iter().flat_map(|key| key.within(&self.scopes))
    }

    /// One of its entries, as a line of its own would have it.
    pub fn describe(&self, entry: ScopedKey<'_>) -> String {
        let mut words = vec![entry.key.to_string()];
        words.extend(entry.scope.map(|scope| format!("to={scope}")));
        if !self.conditions.is_empty() {
            words.push(self.conditions.to_string());
        }
        words.push(self.wording.action.word());
        words.join(" ")
    }
}
