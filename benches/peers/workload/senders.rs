//! Addresses as a function of their index, so that the right verdict is known without a table.
//!
//! A list of n entries holds indexes 0 to n. Mail comes from the odd ones, and edits touch only
//! the even ones, so mail's verdicts stay fixed while a list is being edited.

use fastrand::Rng;

pub const RECIPIENT: &str = "amy@our.example";

const INDEX_BITS: u32 = 36;
const INDEX_MASK: u64 = (1 << INDEX_BITS) - 1;
/// Indexes from here up are added by edits.
pub const FIRST_ADDED: u64 = 1 << (INDEX_BITS - 2);
/// Indexes from here up are never listed.
const FIRST_CLEAN: u64 = 1 << (INDEX_BITS - 1);

const DOMAINS: u64 = 100_000;
pub const TOP_LEVEL_DOMAINS: [&str; 5] = ["com", "net", "org", "ru", "xyz"];

/// About 27 bytes, distinct for each index. One in ten is at Gmail, whose dots need folding.
pub fn address(index: u64) -> String {
    let mut random = Rng::with_seed(scrambled(index));
    let mut address = String::with_capacity(40);
    push_word(&mut address, &mut random, 3..8);
    if random.bool() {
        address.push('.');
    }
    push_token(&mut address, index);
    address.push('@');
    if random.u8(..10) == 0 {
        address.push_str("gmail.com");
    } else {
        let mut random = Rng::with_seed(scrambled(random.u64(..DOMAINS)));
        push_word(&mut address, &mut random, 7..13);
        push_top_level(&mut address, &mut random);
    }
    address
}

/// A domain that is distinct for each index. Its hyphen keeps it apart from those of [`address`].
pub fn domain(index: u64) -> String {
    let mut random = Rng::with_seed(scrambled(index));
    let mut domain = String::with_capacity(24);
    push_word(&mut domain, &mut random, 3..9);
    domain.push('-');
    push_token(&mut domain, index);
    push_top_level(&mut domain, &mut random);
    domain
}

/// A permutation of the indexes, so that no list is in order.
fn scrambled(index: u64) -> u64 {
    let round = |value: u64| {
        let value = value.wrapping_mul(0x9e37_79b9_7f4a_7c15) & INDEX_MASK;
        value ^ (value >> (INDEX_BITS / 2))
    };
    round(round(index + 1))
}

/// Seven base-36 digits hold any index.
fn push_token(text: &mut String, index: u64) {
    let mut rest = scrambled(index);
    for _ in 0..7 {
        text.extend(char::from_digit((rest % 36) as u32, 36));
        rest /= 36;
    }
}

fn push_word(text: &mut String, random: &mut Rng, lengths: std::ops::Range<usize>) {
    text.extend((0..random.usize(lengths)).map(|_| random.lowercase()));
}

fn push_top_level(text: &mut String, random: &mut Rng) {
    text.push('.');
    text.push_str(TOP_LEVEL_DOMAINS[random.usize(..TOP_LEVEL_DOMAINS.len())]);
}

#[derive(Clone)]
pub struct Sender {
    pub address: String,
    pub recipient: String,
    pub listed: bool,
}

impl Sender {
    pub fn new(address: String, listed: bool) -> Self {
        Self { address, recipient: RECIPIENT.into(), listed }
    }
}

/// An endless, repeatable series of senders, some of them from a list.
#[derive(Clone, Copy)]
pub struct Senders {
    pub entries: u64,
    pub listed_in_ten: u64,
    /// A sender that the list's entry of this index blocks.
    pub blocked_by: fn(u64) -> String,
    /// A recipient for whom that entry counts.
    pub recipient_of: fn(u64) -> String,
}

impl Senders {
    /// The usual mail against a plain list: one sender in ten is listed.
    pub fn of(entries: u64) -> Self {
        Self { entries, listed_in_ten: 1, blocked_by: address, recipient_of: |_| RECIPIENT.into() }
    }

    pub fn with_listed_in_ten(self, listed_in_ten: u64) -> Self {
        Self { listed_in_ten, ..self }
    }

    pub fn nth(&self, number: u64) -> Sender {
        if number % 10 < self.listed_in_ten {
            self.listed(scrambled(number) % (self.entries / 2) * 2 + 1)
        } else {
            let recipient = (self.recipient_of)(scrambled(number) % self.entries);
            Sender { recipient, ..Self::clean(number) }
        }
    }

    /// Blocked only once the whole list is loaded.
    pub fn last_listed(&self) -> Sender {
        self.listed(self.entries / 2 * 2 - 1)
    }

    pub fn clean(number: u64) -> Sender {
        Sender::new(address(FIRST_CLEAN + number), false)
    }

    fn listed(&self, index: u64) -> Sender {
        let recipient = (self.recipient_of)(index);
        Sender { address: (self.blocked_by)(index), recipient, listed: true }
    }
}
