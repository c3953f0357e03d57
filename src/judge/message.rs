//! A message as far as it has arrived, and what the lists have said about it.

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use super::audience::Audience;
use super::memo::{ListFindings, LookUps, Transaction};
use crate::address::{
    Address, NULL_SENDER, Recipient, Syntax, TooManyAddresses, header_addresses, without_brackets,
};
use crate::limits;
use crate::rule::Sender;
use crate::signature::Signatures;
use crate::text::{lossy_text, shortened};
use crate::verdict::{Origin, TAG_HEADER};

/// Roughly what a header, a subject or a finding costs beside its text.
const OVERHEAD_BYTES: usize = 96;
/// Each tag that a message arrives with costs the MTA one edit to remove.
const FORGED_TAGS: u32 = 500;

/// Indexed by [`Origin`].
pub type ByOrigin<T> = [T; Origin::ALL.len()];

/// An address or a login, to be judged on its own.
pub struct Subject {
    pub address: Address,
    stands_in: ByOrigin<bool>,
    /// From each list that has something to say, in order of the list's position.
    pub(super) findings: Vec<(usize, ListFindings)>,
}

impl Subject {
    pub fn is_login(&self) -> bool {
        self.stands_in[Origin::Login as usize]
    }

    pub fn sender(&self) -> Sender<'_> {
        if self.is_login() { Sender::Login(&self.address) } else { Sender::Address(&self.address) }
    }

    pub fn origins(&self) -> impl Iterator<Item = Origin> {
        Origin::ALL.into_iter().filter(|&origin| self.stands_in[origin as usize])
    }
}

/// A recipient who was taken out of the transaction at `RCPT`, and whom its end still concerns.
pub struct Absent {
    pub recipient: Recipient,
    pub cause: Absence,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Absence {
    /// The sender was told to try it again.
    Postponed,
    /// It was discarded, and the sender will take the message's answer for its own.
    Dropped,
}

/// Whether the MTA has accepted recipients that the message does not hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MissingRecipients {
    #[default]
    None,
    /// It let some pass without asking.
    NotAsked,
    /// It may have asked about some before a restart.
    Forgotten,
}

#[derive(Default)]
pub struct Message {
    /// As received, without its angle brackets.
    pub sender: String,
    pub client: String,
    /// The name that the user logged in with; empty for no login.
    login: String,
    /// The time to judge expiry by, if it is not the present.
    pub time: Option<Timestamp>,
    pub signatures: Signatures,
    /// Handed to the MTA by a program on its own host, not over the network.
    pub is_local: bool,
    pub queue_id: String,
    /// The size that the client announced, or 0.
    pub size: u64,
    /// The From header's addresses, once the message has been judged.
    pub from: String,
    pub missing_recipients: MissingRecipients,
    recipients: Vec<Recipient>,
    absent: Vec<Absent>,
    headers: Vec<(Origin, String)>,
    header_bytes: ByOrigin<usize>,
    from_headers: usize,
    /// Of the recipients and subjects.
    address_bytes: usize,
    forged_tags: u32,
    pub(super) message_id_hash: u64,
    pub(super) subjects: Vec<Subject>,
    pub(super) look_ups: LookUps,
    /// The audience of the last recipient, and the judge that found it.
    pub(super) last_audience: Option<(u64, Audience)>,
    pub(super) transaction: Transaction,
    /// For each origin, the limit that it has passed.
    pub(super) over_limit: ByOrigin<Option<&'static str>>,
}

impl Message {
    pub fn from_sender(raw: &str, syntax: Syntax) -> Self {
        let sender = match without_brackets(raw) {
            "" => NULL_SENDER.into(),
            sender => shortened(sender, limits::ADDRESS_BYTES).into(),
        };
        let mut message = Self { sender, ..Self::default() };
        message.add_sender(raw, syntax);
        message
    }

    /// Adds another reading of the envelope sender, such as the MTA's own.
    pub fn add_sender(&mut self, raw: &str, syntax: Syntax) {
        if raw.len() > limits::ADDRESS_BYTES {
            self.over_limit[Origin::Envelope as usize] = Some("the sender's address is too long");
        } else {
            self.add_subjects(syntax.read(raw), Origin::Envelope);
        }
    }

    /// Adds the address and any SRS originals in it. Returns how many that came to.
    fn add_subjects(&mut self, address: Address, origin: Origin) -> usize {
        let originals = address.originals();
        let mut count = 0;
        for address in std::iter::once(address).chain(originals) {
            self.add_subject(address, origin);
            count += 1;
        }
        count
    }

    fn add_subject(&mut self, address: Address, origin: Origin) {
        let is_same = |subject: &&mut Subject| {
            subject.address == address && subject.is_login() == (origin == Origin::Login)
        };
        if let Some(known) = self.subjects.iter_mut().find(is_same) {
            known.stands_in[origin as usize] = true;
            return;
        }
        self.address_bytes += address.size() + OVERHEAD_BYTES;
        let stands_in = Origin::ALL.map(|other| other == origin);
        self.subjects.push(Subject { address, stands_in, findings: Vec::new() });
    }

    /// Call it once, after the sender has been added. An empty name is no login.
    pub fn set_login(&mut self, name: &str) {
        if !name.is_empty() {
            self.login = shortened(name, limits::ADDRESS_BYTES).into();
            self.add_subject(Address::of_login(&self.login), Origin::Login);
        }
    }

    pub fn login(&self) -> &str {
        &self.login
    }

    pub fn subjects(&self) -> &[Subject] {
        &self.subjects
    }

    pub(super) fn envelope_sender(&self) -> Option<&Address> {
        let first = self.subjects.first()?;
        first.stands_in[Origin::Envelope as usize].then_some(&first.address)
    }

    pub fn recipients(&self) -> &[Recipient] {
        &self.recipients
    }

    pub(super) fn absent(&self) -> &[Absent] {
        &self.absent
    }

    /// One recipient past the limit is kept, so that the judge sees it and refuses.
    pub fn add_recipient(&mut self, recipient: Recipient) {
        if self.recipients.len() <= limits::RECIPIENTS {
            self.address_bytes += recipient.held_bytes();
            self.recipients.push(recipient);
            self.last_audience = None;
        }
    }

    pub fn drop_last_recipient(&mut self) {
        if let Some(recipient) = self.recipients.pop() {
            self.address_bytes -= recipient.held_bytes();
            self.last_audience = None;
        }
    }

    pub fn take_recipients(&mut self) -> Vec<Recipient> {
        self.address_bytes -= self.recipients.iter().map(Recipient::held_bytes).sum::<usize>();
        std::mem::take(&mut self.recipients)
    }

    /// Notes why the last recipient is about to be taken out.
    pub(super) fn note_absence(&mut self, cause: Absence) {
        if let Some(recipient) = self.recipients.last()
            && self.absent.len() < limits::RECIPIENTS
        {
            self.address_bytes += recipient.held_bytes();
            self.absent.push(Absent { recipient: recipient.clone(), cause });
        }
    }

    /// Takes any header, and keeps what matters of it.
    #[inline]
    pub fn add_header(&mut self, name: &[u8], value: &[u8]) {
        let name = name.trim_ascii();
        if let Some(origin) = Origin::of_header(name) {
            self.add_address_header(origin, value);
        } else if name.eq_ignore_ascii_case(b"Message-ID") {
            self.message_id_hash = xxh3_64(value.trim_ascii());
        } else if name.eq_ignore_ascii_case(TAG_HEADER.as_bytes()) {
            if self.forged_tags < FORGED_TAGS {
                self.forged_tags += 1;
            } else {
                self.over_limit[Origin::Envelope as usize] = Some("too many X-Bloomgate headers");
            }
        }
    }

    pub fn add_address_header(&mut self, origin: Origin, value: &[u8]) {
        self.from_headers += usize::from(origin == Origin::From);
        let bytes = &mut self.header_bytes[origin as usize];
        if *bytes + value.len() > limits::HEADER_BYTES {
            self.mark_too_long(origin);
        } else {
            let value = lossy_text(value);
            *bytes += value.len() + OVERHEAD_BYTES;
            self.headers.push((origin, value.into()));
        }
    }

    /// Notes that headers of this name cannot be read to their end.
    pub fn mark_too_long(&mut self, origin: Origin) {
        self.over_limit[origin as usize] = Some("an address header is too long");
    }

    /// A signature covers one From header, and a reader may be shown another.
    pub(super) fn has_several_from_headers(&self) -> bool {
        self.from_headers > 1
    }

    /// Lets the `X-Bloomgate` headers that the message arrived with stay.
    pub(super) fn trust_tags(&mut self) {
        self.forged_tags = 0;
    }

    /// How many `X-Bloomgate` headers the message arrived with.
    pub fn forged_tags(&self) -> u32 {
        self.forged_tags
    }

    /// Turns the headers that `is_checked` names into subjects.
    pub(super) fn read_headers(&mut self, is_checked: impl Fn(Origin) -> bool) {
        const TOO_MANY: Option<&str> = Some("a header holds too many addresses");
        let mut counts = ByOrigin::<usize>::default();
        for (origin, value) in std::mem::take(&mut self.headers) {
            // From is read for the log even where no list checks it.
            if !is_checked(origin) && origin != Origin::From {
                continue;
            }
            let slot = origin as usize;
            let addresses = match header_addresses(&value, limits::HEADER_ADDRESSES) {
                Ok(addresses) => addresses,
                Err(TooManyAddresses) => {
                    self.over_limit[slot] = TOO_MANY;
                    continue;
                }
            };
            for address in addresses {
                if address.size() > limits::ADDRESS_BYTES {
                    self.over_limit[slot] = Some("an address in a header is too long");
                    continue;
                }
                if origin == Origin::From && self.from.len() < limits::ADDRESS_BYTES {
                    if !self.from.is_empty() {
                        self.from.push(',');
                    }
                    address.push_to(&mut self.from);
                }
                if is_checked(origin) && counts[slot] <= limits::HEADER_ADDRESSES {
                    counts[slot] += self.add_subjects(address, origin);
                }
            }
            if counts[slot] > limits::HEADER_ADDRESSES {
                self.over_limit[slot] = TOO_MANY;
            }
        }
    }

    pub(super) fn header_bytes(&self) -> usize {
        self.header_bytes.iter().sum()
    }

    pub(super) fn address_bytes(&self) -> usize {
        self.address_bytes
    }

    /// About how much memory the sender has made us spend.
    pub fn held_bytes(&self) -> usize {
        let texts = self.sender.len() + self.from.len() + self.login.len();
        let parts = self.look_ups.held_bytes() + self.signatures.held_bytes();
        texts + parts + self.address_bytes + self.header_bytes()
    }
}
