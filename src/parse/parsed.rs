//! What one logical line gives: entries that share an action, and complaints.

use super::action::{self, Written};
use super::options::Options;
use super::problem::{Problem, Severity};
use crate::rule::{Action, Kind, Reply, Rule};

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

#[derive(Default)]
pub struct Parsed {
    /// The entries' keys, one after another, and then the key that is being read.
    pub(super) keys: String,
    /// Each entry's kind, and where its key ends.
    entries: Vec<(Kind, usize)>,
    pub wording: Wording,
    /// The line names an action itself.
    pub has_action: bool,
    pub problems: Vec<Problem>,
}

impl Parsed {
    #[inline]
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (Kind, &str)> {
        let mut start = 0;
        self.entries.iter().map(move |&(kind, end)| {
            let key = &self.keys[start..end];
            start = end;
            (kind, key)
        })
    }

    pub fn is_bad(&self) -> bool {
        self.problems.iter().any(|problem| problem.severity == Severity::NotUnderstood)
    }

    /// One of [`Self::entries`] as a whole rule.
    pub fn rule(&self, (kind, key): (Kind, &str), line: u64, options: &Options) -> Rule {
        let reply = self.wording.reply(options);
        Rule { kind, key: key.into(), action: self.wording.action, reply, line }
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.keys.clear();
        self.entries.clear();
        self.problems.clear();
        self.has_action = false;
    }

    /// Drops a key that was read and not kept, and gives where the next one starts.
    #[inline]
    pub(super) fn start_key(&mut self) -> usize {
        let start = self.entries.last().map_or(0, |&(_, end)| end);
        self.keys.truncate(start);
        start
    }

    #[inline]
    pub(super) fn keep_key(&mut self, kind: Kind) {
        self.entries.push((kind, self.keys.len()));
    }

    pub(super) fn skip_line(&mut self, problem: Problem) {
        self.clear();
        self.problems.push(problem);
    }
}
