//! What the judge keeps with a message from one question to the next.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::verdict::Verdict;

/// Which look-ups have been made for a message.
#[derive(Default)]
pub struct LookUps {
    /// The judge whose positions of lists are meant.
    pub judge: u64,
    pub asked: BTreeMap<usize, Asked>,
    pub finding_bytes: usize,
}

#[derive(Clone, Copy)]
pub struct Asked {
    pub serial: u64,
    /// How many subjects the message had.
    pub subjects: usize,
}

impl LookUps {
    pub fn held_bytes(&self) -> usize {
        2 * self.asked.len() * size_of::<(usize, Asked)>() + self.finding_bytes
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
