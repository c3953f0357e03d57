//! What the judge keeps with a message from one question to the next.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::audience::RecipientScope;
use crate::blocklist::Finding;
use crate::verdict::Verdict;

/// Which look-ups have been made for a message.
#[derive(Default)]
pub struct LookUps {
    /// The judge whose positions of lists are meant.
    pub judge: u64,
    pub asked: BTreeMap<usize, Asked>,
    /// The scopes for which some list has a finding.
    pub scopes: BTreeSet<Arc<str>>,
    /// How many rules with conditions the findings hold.
    pub conditional: usize,
    pub finding_bytes: usize,
}

#[derive(Clone, Copy)]
pub struct Asked {
    pub serial: u64,
    /// How many subjects were put to the entries for everyone.
    pub subjects: usize,
}

impl LookUps {
    pub fn held_bytes(&self) -> usize {
        2 * self.asked.len() * size_of::<(usize, Asked)>() + self.finding_bytes
    }
}

/// What one version of a list has said about one subject.
#[derive(Default)]
pub struct ListFindings {
    pub general: Option<Finding>,
    pub scoped: BTreeMap<Arc<str>, Finding>,
}

impl ListFindings {
    pub fn all(&self) -> impl Iterator<Item = &Finding> {
        self.general.iter().chain(self.scoped.values())
    }

    /// All that concerns a recipient with these scopes. An entry that may be somebody else's can
    /// block the mail, but cannot let it in.
    pub fn for_scopes(&self, scopes: &[RecipientScope]) -> Option<Cow<'_, Finding>> {
        let mut merged = self.general.as_ref().map(Cow::Borrowed);
        for scope in scopes {
            let Some(own) = self.scoped.get(&scope.key) else { continue };
            let merged =
                merged.get_or_insert_with(|| Cow::Owned(Finding::empty(own.version.clone())));
            merged.to_mut().merge(own, |rule| scope.is_certain || rule.action.blocks());
        }
        merged
    }
}

/// What the recipients accepted so far have in common.
#[derive(Default)]
pub struct Transaction {
    /// Their envelope verdict, and the list behind it.
    pub verdict: Option<(Verdict, Option<Arc<str>>)>,
    pub batch: Option<u64>,
    /// Decides which batches sit out, where that is left to chance.
    pub coin: Option<u64>,
    /// They have been told to sit out the next attempt.
    pub is_blocking_others: bool,
}
