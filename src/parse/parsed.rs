//! What one logical line gives: entries that share conditions and an action, and complaints.

use std::convert::Infallible;
use std::sync::Arc;

use super::action::{self, Written};
use super::options::Options;
use super::problem::{Problem, Severity};
use crate::rule::scope::stand_in_for;
use crate::rule::{Action, Conditions, Kind, Reply, Rule, ScopedKey};

/// An action with the code and text that its line gives it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Wording {
    pub action: Action,
    code: Option<u16>,
    text: String,
}

impl Wording {
    pub fn reply(&self, options: &Options) -> Option<Reply> {
        let is_own = self.code.is_some() || !self.text.is_empty();
        match &options.reply {
            Some(reply) if !is_own && self.action == options.action => Some(reply.clone()),
            _ => action::reply(self.action, self.code, &self.text),
        }
    }

    #[inline]
    pub(super) fn set(&mut self, written: &Written<'_>) {
        self.action = written.action;
        self.code = written.code;
        self.text.clear();
        self.text.push_str(written.text);
    }
}

/// Keys in one buffer, which is reused from line to line.
#[derive(Default)]
pub struct KeyList {
    /// The keys, one after another, and then the key that is being read.
    pub text: String,
    /// Each key's kind, and where it ends.
    ends: Vec<(Kind, usize)>,
}

impl KeyList {
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Kind, &str)> {
        let mut start = 0;
        self.ends.iter().map(move |&(kind, end)| {
            let key = &self.text[start..end];
            start = end;
            (kind, key)
        })
    }

    /// Drops a key that was read and not kept, and gives where the next one starts.
    #[inline]
    pub fn start(&mut self) -> usize {
        let start = self.ends.last().map_or(0, |&(_, end)| end);
        self.text.truncate(start);
        start
    }

    #[inline]
    pub fn keep(&mut self, kind: Kind) {
        self.ends.push((kind, self.text.len()));
    }

    #[inline]
    fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }
}

#[derive(Default)]
pub struct Parsed {
    pub(super) keys: KeyList,
    pub(super) scopes: KeyList,
    /// `None` if the line has none but `to=`.
    pub conditions: Option<Arc<Conditions>>,
    pub wording: Wording,
    /// The line names an action itself.
    pub has_action: bool,
    pub problems: Vec<Problem>,
}

impl Parsed {
    #[inline]
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (Kind, &str)> {
        self.keys.iter()
    }

    /// The values of `to=`.
    #[inline]
    pub fn scopes(&self) -> impl ExactSizeIterator<Item = (Kind, &str)> {
        self.scopes.iter()
    }

    /// True if the line's entries count for all mail from their senders.
    pub fn always_counts(&self) -> bool {
        self.conditions.is_none() && self.scopes().len() == 0
    }

    /// True if the line has `to=`, `client=` or `signed=`.
    pub fn is_for_some_mail(&self) -> bool {
        let asks_of_mail = |it: &Conditions| !it.clients.is_empty() || !it.signers.is_empty();
        self.scopes().len() > 0 || self.conditions.as_deref().is_some_and(asks_of_mail)
    }

    /// Visits each entry once for each of its scopes and their stand-ins.
    #[inline]
    pub fn visit_keys<'a, E>(
        &'a self,
        mut visit: impl FnMut(ScopedKey<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        for (kind, key) in self.entries() {
            if self.scopes().len() == 0 {
                visit(ScopedKey { kind, key, scope: None })?;
            }
            for (_, scope) in self.scopes() {
                visit(ScopedKey { kind, key, scope: Some(scope) })?;
                if self.wording.action.blocks() {
                    visit(ScopedKey { kind, key, scope: Some(stand_in_for(scope)) })?;
                }
            }
        }
        Ok(())
    }

    /// The wanted ones of [`Self::visit_keys`].
    pub fn keys_where(&self, wanted: impl Fn(ScopedKey<'_>) -> bool) -> Vec<ScopedKey<'_>> {
        let mut keys = Vec::new();
        let Ok(()) = self.visit_keys(|key| {
            if wanted(key) {
                keys.push(key);
            }
            Ok::<_, Infallible>(())
        });
        keys
    }

    pub fn is_bad(&self) -> bool {
        self.problems.iter().any(|problem| problem.severity == Severity::NotUnderstood)
    }

    /// One of [`Self::visit_keys`] as a whole rule.
    pub fn rule(&self, key: ScopedKey<'_>, line: u64, options: &Options) -> Rule {
        Rule {
            kind: key.kind,
            key: key.key.into(),
            scope: key.scope.map(Arc::from),
            conditions: self.conditions.clone(),
            action: self.wording.action,
            reply: self.wording.reply(options),
            line,
        }
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.keys.clear();
        self.scopes.clear();
        self.conditions = None;
        self.problems.clear();
        self.has_action = false;
    }

    pub(super) fn skip_line(&mut self, problem: Problem) {
        self.clear();
        self.problems.push(problem);
    }
}
