//! A message as far as it has arrived, and what the lists have said about it.

use crate::address::{Address, NULL_SENDER, TooManyAddresses, header_addresses, without_brackets};
use crate::blocklist::Finding;
use crate::limits;
use crate::text::shortened;
use crate::verdict::Origin;

/// Roughly what a recipient or a header costs beside its text.
const OVERHEAD_BYTES: usize = 96;

pub struct Recipient {
    /// As received, which is how an MTA wants it named.
    pub raw: Vec<u8>,
    pub address: Address,
}

/// An address to be judged on its own.
pub struct Subject {
    pub address: Address,
    /// Indexed by [`Origin`].
    stands_in: [bool; 4],
    /// For each list, with the serial of the version that was asked. Keeping these means that
    /// no store is asked twice, without keeping any version alive.
    pub(super) findings: Vec<Option<(u64, Finding)>>,
}

impl Subject {
    pub fn origins(&self) -> impl Iterator<Item = Origin> {
        Origin::ALL.into_iter().filter(|&origin| self.stands_in[origin as usize])
    }
}

#[derive(Default)]
pub struct Message {
    /// As received, without its angle brackets.
    pub sender: String,
    pub client: String,
    pub authenticated: bool,
    pub queue_id: String,
    /// The From header's addresses, once the message has been judged.
    pub from: String,
    recipients: Vec<Recipient>,
    recipient_bytes: usize,
    headers: Vec<(Origin, String)>,
    header_bytes: [usize; 4],
    pub(super) subjects: Vec<Subject>,
    /// For each origin, the limit that it has passed.
    pub(super) over_limit: [Option<&'static str>; 4],
}

impl Message {
    /// A message from `raw`, which `read` turns into an address.
    pub fn from_sender(raw: &str, read: fn(&str) -> Address) -> Self {
        let sender = match without_brackets(raw) {
            "" => NULL_SENDER.into(),
            sender => shortened(sender, limits::ADDRESS_BYTES).into(),
        };
        let mut message = Self { sender, ..Self::default() };
        message.add_sender(raw, read);
        message
    }

    /// Adds another reading of the envelope sender, such as the MTA's own.
    pub fn add_sender(&mut self, raw: &str, read: fn(&str) -> Address) {
        if raw.len() > limits::ADDRESS_BYTES {
            self.over_limit[Origin::Envelope as usize] = Some("the sender's address is too long");
        } else {
            self.add_subject(read(raw), Origin::Envelope);
        }
    }

    /// Returns how many addresses that came to, with any SRS originals.
    fn add_subject(&mut self, address: Address, origin: Origin) -> usize {
        let originals = address.originals();
        let add = |address| {
            let known = self.subjects.iter().position(|subject| subject.address == address);
            let index = known.unwrap_or(self.subjects.len());
            self.subjects.extend(known.is_none().then(|| Subject {
                address,
                stands_in: [false; 4],
                findings: Vec::new(),
            }));
            self.subjects[index].stands_in[origin as usize] = true;
        };
        std::iter::once(address).chain(originals).map(add).count()
    }

    pub fn subjects(&self) -> &[Subject] {
        &self.subjects
    }

    pub fn recipients(&self) -> &[Recipient] {
        &self.recipients
    }

    /// One recipient past the limit is kept, so that the judge sees it and refuses.
    pub fn add_recipient(&mut self, raw: &[u8], read: fn(&str) -> Address) {
        if self.recipients.len() <= limits::RECIPIENTS {
            let raw = &raw[..raw.len().min(limits::ADDRESS_BYTES)];
            self.recipient_bytes += 2 * raw.len() + OVERHEAD_BYTES;
            self.recipients
                .push(Recipient { address: read(&String::from_utf8_lossy(raw)), raw: raw.into() });
        }
    }

    pub fn drop_last_recipient(&mut self) {
        let raw_len = self.recipients.pop().map(|recipient| recipient.raw.len());
        self.recipient_bytes -= raw_len.map_or(0, |len| 2 * len + OVERHEAD_BYTES);
    }

    pub fn add_header(&mut self, origin: Origin, value: &[u8]) {
        let bytes = &mut self.header_bytes[origin as usize];
        if *bytes + value.len() > limits::HEADER_BYTES {
            self.over_limit[origin as usize] = Some("an address header is too long");
        } else {
            *bytes += value.len() + OVERHEAD_BYTES;
            self.headers.push((origin, String::from_utf8_lossy(value).into()));
        }
    }

    /// Turns the headers that `wanted` names into subjects.
    pub(super) fn read_headers(&mut self, wanted: impl Fn(Origin) -> bool) {
        let mut counts = [0; 4];
        for (origin, value) in std::mem::take(&mut self.headers) {
            let is_wanted = wanted(origin);
            if !is_wanted && origin != Origin::From {
                continue;
            }
            let slot = origin as usize;
            let addresses = header_addresses(&value, limits::HEADER_ADDRESSES).unwrap_or_else(
                |TooManyAddresses| {
                    counts[slot] = usize::MAX;
                    Vec::new()
                },
            );
            for address in addresses {
                if address.local().len() + address.domain().len() > limits::ADDRESS_BYTES {
                    self.over_limit[slot] = Some("an address in a header is too long");
                    continue;
                }
                if origin == Origin::From && self.from.len() < limits::ADDRESS_BYTES {
                    self.from.extend((!self.from.is_empty()).then_some(','));
                    address.push_to(&mut self.from);
                }
                if is_wanted && counts[slot] <= limits::HEADER_ADDRESSES {
                    counts[slot] += self.add_subject(address, origin);
                }
            }
            if counts[slot] > limits::HEADER_ADDRESSES {
                self.over_limit[slot] = Some("a header holds too many addresses");
            }
        }
    }

    /// About how much memory the sender has made us spend.
    pub fn held_bytes(&self) -> usize {
        self.recipient_bytes + self.header_bytes.iter().sum::<usize>()
    }
}
