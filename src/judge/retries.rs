//! What is remembered between a sender's attempts, so that recipients can be separated at `RCPT`,
//! before the message shows why.
//!
//! A note never decides a verdict, only who shares a transaction. So one that is lost, stale or
//! meant for another message costs an attempt and nothing else.

use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use xxhash_rust::xxh3::Xxh3;

use super::message::Message;
use crate::address::Recipient;
use crate::recent::RecentMap;

const NOTES: usize = 50_000;
const MESSAGES: usize = 10_000;
/// One message needs no more. Past that, messages with one envelope are using up each other's
/// turns, and only chance is sure to break the cycle.
const ORDERLY_PLANS: u8 = 5;
/// Far longer than any MTA waits between two attempts.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Turn {
    #[default]
    Any,
    /// It was postponed, in a transaction that has not reached its end.
    Waiting,
    /// It sits out the next attempt, so that others get through.
    Last,
    /// It was to sit out an attempt, and the MTA took it without asking.
    NeverAsked,
}

/// What is known of one recipient.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Note {
    /// Recipients with different batches do not share a transaction.
    pub batch: Option<u64>,
    pub turn: Turn,
    /// The From header that the batch is for. Other mail obeys the note, but does not use it up.
    author: Option<u128>,
    /// How often it has been given a batch or a turn.
    plans: u8,
}

impl Note {
    /// `coin` is tossed once for a transaction, so that a batch sits out as one.
    pub fn sits_out(&self, coin: impl FnOnce() -> u64) -> bool {
        if self.plans <= ORDERLY_PLANS {
            return self.turn == Turn::Last;
        }
        let batch = self.batch.unwrap_or_default();
        hash(&[&coin().to_le_bytes(), &batch.to_le_bytes()]).is_multiple_of(2)
    }
}

/// What of the envelope stays the same from one attempt to the next. The narrower that is, the
/// less other mail is mistaken for a retry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    SenderAndSize,
    Sender,
    DomainAndNetwork,
}

const SCOPES: [Scope; 3] = [Scope::SenderAndSize, Scope::Sender, Scope::DomainAndNetwork];

/// The envelope that a message last came with.
#[derive(Clone, Copy)]
struct Attempt {
    /// Indexed by [`Scope`].
    envelope: [u128; 3],
    scope: Scope,
}

pub struct Retries {
    notes: Mutex<RecentMap<u128, Note>>,
    attempts: Mutex<RecentMap<u128, Attempt>>,
    coins: AtomicU64,
}

impl Default for Retries {
    fn default() -> Self {
        Self {
            notes: Mutex::new(RecentMap::new(NOTES, LIFETIME)),
            attempts: Mutex::new(RecentMap::new(MESSAGES, LIFETIME)),
            coins: AtomicU64::new(0),
        }
    }
}

impl Retries {
    pub(super) fn is_empty(&self) -> bool {
        self.notes.lock().is_empty()
    }

    pub(super) fn new_coin(&self) -> u64 {
        self.coins.fetch_add(1, Ordering::Relaxed)
    }

    pub(super) fn about(&self, message: &Message) -> Notes<'_> {
        let sender = message.envelope_sender().cloned().unwrap_or_default();
        // Bounce tags and the dates in SRS addresses change from day to day.
        let original = sender.originals().last().unwrap_or(sender.clone());
        let mailbox = hash(&[original.mailbox().as_bytes(), original.domain().as_bytes()]);
        let domain = sender.domain().as_bytes();
        let author = hash(&[message.from.as_bytes(), domain]);
        let has_headers = !message.from.is_empty() || message.message_id_hash != 0;
        let message_id = message.message_id_hash.to_le_bytes();
        Notes {
            retries: self,
            envelope: [
                hash(&[&mailbox.to_le_bytes(), &message.size.to_le_bytes()]),
                mailbox,
                hash(&[b"@", domain, &network(&message.client)]),
            ],
            author,
            message: has_headers.then(|| hash(&[&author.to_le_bytes(), &message_id])),
        }
    }
}

/// The notes about one message's recipients.
pub struct Notes<'a> {
    retries: &'a Retries,
    /// Indexed by [`Scope`].
    envelope: [u128; 3],
    author: u128,
    /// `None` if the protocol shows no headers.
    message: Option<u128>,
}

impl Notes<'_> {
    fn keys(&self, recipient: &Recipient) -> [u128; 3] {
        let address = recipient.address();
        let (local, domain) = (address.local().as_bytes(), address.domain().as_bytes());
        self.envelope.map(|envelope| hash(&[&envelope.to_le_bytes(), local, domain]))
    }

    fn find(&self, keys: [u128; 3]) -> Option<(u128, Note)> {
        let mut notes = self.retries.notes.lock();
        keys.into_iter().find_map(|key| Some((key, *notes.get(&key)?)))
    }

    pub fn get(&self, recipient: &Recipient) -> Note {
        self.find(self.keys(recipient)).map(|(_, note)| note).unwrap_or_default()
    }

    pub fn set_turn(&self, recipient: &Recipient, turn: Turn) {
        let keys = self.keys(recipient);
        let (key, note) = self.find(keys).unwrap_or((keys[0], Note::default()));
        let plans = note.plans.saturating_add(u8::from(turn == Turn::Last));
        let note = Note { turn, plans, ..note };
        let mut notes = self.retries.notes.lock();
        if note == Note::default() {
            notes.remove(&key);
        } else {
            notes.insert(key, note, 1);
        }
    }

    /// Drops the note of a recipient who needs no more help with this message.
    pub fn forget(&self, recipient: &Recipient) {
        if let Some((key, note)) = self.find(self.keys(recipient))
            && note.author.is_none_or(|author| author == self.author)
        {
            self.retries.notes.lock().remove(&key);
        }
    }

    /// Sorts recipients into batches by the number that comes with each. Those who were in
    /// different batches stay so, or two messages with one envelope could undo each other's notes.
    pub fn sort<'r>(&self, recipients: impl Iterator<Item = (&'r Recipient, u8, Turn)>) {
        let scope = self.scope();
        let sorted: Vec<_> = recipients
            .map(|(recipient, number, turn)| {
                let keys = self.keys(recipient);
                let earlier = self.find(keys).map(|(_, note)| note).unwrap_or_default();
                let batch = hash(&[&earlier.batch.unwrap_or_default().to_le_bytes(), &[number]]);
                let plans = earlier.plans.saturating_add(1);
                (keys, Note { batch: Some(batch as u64), turn, author: Some(self.author), plans })
            })
            .collect();
        for (keys, note) in sorted {
            let mut notes = self.retries.notes.lock();
            for key in &keys {
                notes.remove(key);
            }
            notes.insert(keys[scope as usize], note, 1);
        }
    }

    /// Puts recipients into one batch, unless they have one.
    pub fn unite<'r>(&self, recipients: impl Iterator<Item = &'r Recipient>) {
        let batch = Some(self.author as u64);
        for recipient in recipients {
            let keys = self.keys(recipient);
            let (key, note) = self.find(keys).unwrap_or((keys[0], Note::default()));
            if note.batch.is_none() {
                let note = Note { batch, turn: Turn::Any, author: Some(self.author), ..note };
                self.retries.notes.lock().insert(key, note, 1);
            }
        }
    }

    /// The narrowest scope that would have recognised this attempt.
    fn scope(&self) -> Scope {
        let Some(message) = self.message else { return Scope::SenderAndSize };
        let mut attempts = self.retries.attempts.lock();
        let scope = attempts.get(&message).map_or(Scope::SenderAndSize, |last| {
            let has_held = |&scope: &Scope| {
                scope >= last.scope
                    && last.envelope[scope as usize] == self.envelope[scope as usize]
            };
            SCOPES.into_iter().find(has_held).unwrap_or(Scope::DomainAndNetwork)
        });
        attempts.insert(message, Attempt { envelope: self.envelope, scope }, 1);
        scope
    }

    /// True from the second call for one envelope on, which shows that no restart came between.
    pub fn was_seen_before(&self) -> bool {
        let key = self.envelope[Scope::SenderAndSize as usize];
        let mut notes = self.retries.notes.lock();
        let was_seen = notes.get(&key).is_some();
        notes.insert(key, Note::default(), 1);
        was_seen
    }
}

fn hash(parts: &[&[u8]]) -> u128 {
    let mut hasher = Xxh3::new();
    for part in parts {
        hasher.update(&part.len().to_le_bytes());
        hasher.update(part);
    }
    hasher.digest128()
}

/// Large senders try again from another host of the same network.
fn network(client: &str) -> Vec<u8> {
    match client.parse().map(|client: IpAddr| client.to_canonical()) {
        Ok(IpAddr::V4(client)) => client.octets()[..2].into(),
        Ok(IpAddr::V6(client)) => client.octets()[..4].into(),
        Err(_) => Vec::new(),
    }
}
