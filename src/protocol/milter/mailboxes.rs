//! Sendmail's mailboxes. When a milter refuses or removes one recipient, Sendmail silently drops
//! every other that its tables map to the same mailbox, so those have to be added back.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_128;

#[derive(Default)]
pub struct Mailboxes {
    /// The mailbox of each recipient of the message.
    of_recipients: Vec<u128>,
    /// For each mailbox of an accepted recipient, whether a refusal has dropped it since.
    is_dropped: HashMap<u128, bool>,
    has_dropped_any: bool,
}

impl Mailboxes {
    pub fn add(&mut self, mailbox: &[u8]) {
        self.of_recipients.push(xxh3_128(&mailbox.to_ascii_lowercase()));
    }

    pub fn accept_last(&mut self) {
        if let Some(&mailbox) = self.of_recipients.last() {
            self.is_dropped.entry(mailbox).or_default();
        }
    }

    pub fn refuse_last(&mut self) {
        let mailbox = self.of_recipients.pop();
        if let Some(is_dropped) = mailbox.and_then(|mailbox| self.is_dropped.get_mut(&mailbox)) {
            *is_dropped = true;
            self.has_dropped_any = true;
        }
    }

    pub fn has_dropped_any(&self) -> bool {
        self.has_dropped_any
    }

    /// The positions of the recipients who are lost without being among the sorted `removed`.
    pub fn lost(&self, removed: &[usize]) -> Vec<usize> {
        let mut is_dropped = self.is_dropped.clone();
        for mailbox in removed.iter().filter_map(|&position| self.of_recipients.get(position)) {
            is_dropped.insert(*mailbox, true);
        }
        let is_lost = |position: &usize| {
            is_dropped.get(&self.of_recipients[*position]) == Some(&true)
                && removed.binary_search(position).is_err()
        };
        (0..self.of_recipients.len()).filter(is_lost).collect()
    }
}
