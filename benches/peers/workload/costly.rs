//! Lists and messages that are within the limits, and as costly to judge as they can be made.

use fastrand::Rng;

use super::senders::address;
use crate::client::milter::OFFER;

/// One or more list files, and the settings of each. No list refuses a clean sender.
pub struct Lists {
    pub files: Vec<String>,
    pub settings: &'static str,
}

/// Each takes a share of its limit, in percent.
pub type ListShape = (&'static str, fn(&mut Rng, usize) -> Lists);
/// Each gives the packets that follow the negotiation.
pub type MessageShape = (&'static str, fn(&mut Rng, usize) -> Vec<u8>);

/// Every sender there is listed, where a list has room for that.
const LISTED_DOMAIN: &str = "listed.example";
/// Its signatures here fit no body, so no key is ever asked for.
const SIGNER: &str = "signer.invalid";

fn word(rng: &mut Rng, len: usize) -> String {
    (0..len).map(|_| rng.lowercase()).collect()
}

fn token(rng: &mut Rng, len: usize) -> String {
    (0..len).map(|_| rng.digit(36)).collect()
}

fn one_list(lines: usize, mut line: impl FnMut() -> String) -> Lists {
    let text: String = (0..lines).map(|_| line() + " OK\n").collect();
    Lists { files: vec![format!("{text}{LISTED_DOMAIN}\n")], settings: "" }
}

pub const COUNTED_EXPRESSIONS: ListShape = ("expressions with counted classes", |rng, share| {
    one_list(100 * share, || format!("/[0-9][a-z0-9]{{12,20}}@{}\\./", word(rng, 6)))
});

pub const LONG_LINES: ListShape = ("thousands of addresses on a line", |_, share| {
    let line: Vec<_> = (0..45 * share).map(|number| format!("u{number}@a.test")).collect();
    Lists { files: vec![line.join(",")], settings: "" }
});

pub const WIDE_FEED: ListShape = ("a feed of one wide glob, repeated", |_, share| Lists {
    files: vec!["*@*.r?\n".repeat(1000 * share)],
    settings: "feed = true",
});

pub const LONG_GLOBS: ListShape = ("long globs", |rng, share| {
    one_list(1000 * share - 1, || format!("{}*{}@*", word(rng, 95), word(rng, 100)))
});

pub const PLAIN: ListShape = ("plain addresses", |rng, share| {
    one_list(100 * share, || format!("{}@{}.example", token(rng, 9), word(rng, 7)))
});

pub const LISTS: &[ListShape] = &[
    COUNTED_EXPRESSIONS,
    LONG_LINES,
    WIDE_FEED,
    LONG_GLOBS,
    PLAIN,
    ("expressions with a word", |rng, share| {
        one_list(100 * share, || format!("/{}.*@/", word(rng, 3)))
    }),
    ("anchored expressions with no word", |rng, share| {
        let mut count = || rng.usize(1..20);
        one_list(100 * share, || {
            format!("/^[a-z]{{{}}}[0-9]{{{}}}[a-z]{{{}}}@/", count(), count(), count())
        })
    }),
    ("floating expressions with no word", |rng, share| {
        one_list(100 * share, || {
            let (first, last) = (rng.lowercase(), rng.digit(10));
            format!("/[{first}0-9][a-z0-9]{{{},20}}{last}@/", rng.usize(4..16))
        })
    }),
    ("expressions of classes alone", |rng, share| {
        one_list(100 * share, || {
            let class = |rng: &mut Rng| format!("[{}]", token(rng, 9));
            format!(
                "/{}[a-z0-9]{{{}}}{}.*{}$/",
                class(rng),
                rng.usize(2..9),
                class(rng),
                class(rng)
            )
        })
    }),
    ("huge expressions", |rng, share| {
        one_list(share.div_ceil(3), || format!("/([a-z0-9]{{1,{}}}x?){{80}}@/", rng.usize(50..90)))
    }),
    ("expressions that all need one word", |rng, share| {
        one_list(100 * share, || {
            format!("/[a-z]{{{}}}[{}]{{3}}.*\\.com$/", rng.usize(1..9), word(rng, 6))
        })
    }),
    ("globs with little fixed text", |rng, share| {
        one_list(1000 * share - 1, || {
            let pieces: Vec<_> = (0..5).map(|_| token(rng, 1)).collect();
            format!("*{}*@*", pieces.join("*"))
        })
    }),
    ("entries with conditions for one key", |_, share| {
        let mut numbers = 0..;
        one_list(200 * share, || {
            let number = numbers.next().unwrap_or_default();
            format!("{LISTED_DOMAIN} client=10.{}.{}.0/24", number / 256, number % 256)
        })
    }),
    ("partners who sign", |rng, share| {
        one_list(share.div_ceil(2), || {
            let signers: Vec<_> = (0..199).map(|_| word(rng, 20) + ".example").collect();
            format!("{LISTED_DOMAIN} signed={},{SIGNER}", signers.join(","))
        })
    }),
    ("entries and globs for each mailbox", |rng, share| {
        let mut numbers = 0..;
        one_list(500 * share, || {
            let to = format!("to=r{}@our.example", numbers.next().unwrap_or_default());
            format!("*{}*@b.* {to} TAG\nb.example {to}", token(rng, 1))
        })
    }),
    ("many lists for everyone", |_, share| Lists {
        files: (0..10 * share as u64)
            .map(|list| format!("{} OK\n{LISTED_DOMAIN} WARN\n", address(list)))
            .collect(),
        settings: "",
    }),
];

fn packet(command: u8, fields: &[&str]) -> Vec<u8> {
    let data: Vec<u8> = fields.iter().flat_map(|field| field.bytes().chain([0])).collect();
    [&(data.len() as u32 + 1).to_be_bytes()[..], &[command], &data].concat()
}

fn envelope(sender: &str, recipients: usize) -> Vec<u8> {
    let mut bytes = packet(b'M', &[&format!("<{sender}>")]);
    for number in 0..recipients {
        bytes.extend(packet(b'R', &[&format!("<r{number}@our.example>")]));
    }
    bytes
}

fn with_from(from: &str) -> Vec<u8> {
    [envelope("a@b.example", 1), packet(b'L', &["From", from]), packet(b'E', &[])].concat()
}

fn with_addresses(count: usize, address: impl FnMut(usize) -> String) -> Vec<u8> {
    with_from(&(0..count).map(address).collect::<Vec<_>>().join(", "))
}

pub const RANDOM_FROM: MessageShape = ("a From of long random addresses", |rng, share| {
    with_addresses(5 * share, |_| format!("{}@{}.com", token(rng, 430), word(rng, 8)))
});

pub const LISTED_FROM: MessageShape = ("a From of listed addresses", |_, share| {
    with_addresses(5 * share, |number| match number % 2 {
        0 => format!("u{}@a.test", 9 * number),
        _ => format!("u{number}@{LISTED_DOMAIN}"),
    })
});

pub const WIDE_SENDER: MessageShape = ("a sender that wide patterns match", |_, _| {
    [envelope("a@b.ru", 1), packet(b'E', &[])].concat()
});

pub const PIPELINED_RECIPIENTS: MessageShape =
    ("recipients after a long listed sender", |rng, share| {
        envelope(&format!("{}@{LISTED_DOMAIN}", token(rng, 4000)), 500 * share)
    });

pub const MESSAGES: &[MessageShape] = &[
    RANDOM_FROM,
    LISTED_FROM,
    WIDE_SENDER,
    PIPELINED_RECIPIENTS,
    ("the longest addresses", |rng, share| {
        with_addresses(share.div_ceil(2), |_| format!("{}@{}.com", token(rng, 4000), word(rng, 8)))
    }),
    ("domains of many labels", |_, share| {
        with_addresses(5 * share, |number| format!("a@{}d{number}.com", "x.".repeat(120)))
    }),
    ("Unicode domains", |rng, share| {
        let mut label = || (0..60).map(|_| rng.char('\u{4e00}'..'\u{9000}')).collect::<String>();
        with_addresses(5 * share, |_| format!("a@{}.{}.com", label(), label()))
    }),
    ("open comments and encoded words", |_, share| with_from(&"(=?a?q?\"<".repeat(280 * share))),
    ("a message to very many", |_, share| {
        [envelope("a@b.example", 500 * share), packet(b'E', &[])].concat()
    }),
    ("many signatures on a large body", |_, share| {
        let signature = |form| {
            let tags = format!("v=1; a=ed25519-sha256; c={form}; d={SIGNER}; s=s; bh=AAAA; b=AAAA");
            packet(b'L', &["DKIM-Signature", &format!("{tags}; h=from{}", ":x".repeat(255))])
        };
        let signatures = ["simple/simple", "relaxed/relaxed"].map(signature).concat().repeat(200);
        let body = packet(b'B', &[&"a \r\n".repeat(16_000)]).repeat(10 * share);
        let start = envelope(&format!("a@{LISTED_DOMAIN}"), 1);
        [start, signatures, packet(b'N', &[]), body, packet(b'E', &[])].concat()
    }),
    ("very many headers", |_, share| {
        let headers = packet(b'L', &["X", ""]).repeat(10_000 * share);
        [envelope("a@b.example", 1), headers, packet(b'E', &[])].concat()
    }),
    ("message after message", |rng, share| {
        let mut sender = || format!("SRS0=h=t={}.com={}@b.com", word(rng, 8), token(rng, 3000));
        (0..share).flat_map(|_| [envelope(&sender(), 1), packet(b'E', &[])].concat()).collect()
    }),
];

/// A whole connection's worth of bytes.
pub fn conversation(packets: &[u8]) -> Vec<u8> {
    [OFFER, packets, &packet(b'Q', &[])].concat()
}
