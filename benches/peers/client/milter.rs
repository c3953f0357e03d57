//! The MTA's side of the milter protocol: one message a connection, with only the events, macros
//! and waits that the filter negotiated.

use std::collections::VecDeque;
use std::fs::File;

use super::{
    CLIENT_ADDRESS, CLIENT_NAME, Client, Endpoint, Link, QUEUE_ID, Verdict, body, headers,
};
use crate::measure::{Failure, Outcome, ensure};

/// Version 6, every action and every protocol flag.
pub const OFFER: &[u8] = b"\0\0\0\x0dO\0\0\0\x06\0\0\x01\xff\0\x1f\xff\xff";
/// Abort twice and quit, as Postfix ends a session.
const FAREWELL: &[u8] = b"\0\0\0\x01A\0\0\0\x01A\0\0\0\x01Q";
const HEADER_LEADING_SPACE: u32 = 0x10_0000;

/// Whose way of writing to imitate.
#[derive(Clone, Copy, PartialEq)]
pub enum Mta {
    /// Holds back whatever needs no answer, to go with the next write.
    Postfix,
    /// Writes each packet by itself.
    Sendmail,
}

struct Event {
    command: u8,
    /// The flag with which a filter declines the event.
    unwanted: u32,
    /// The flag with which it promises not to answer.
    unanswered: u32,
    /// Which macro list goes before it.
    stage: usize,
}

const CONNECT: Event = Event { command: b'C', unwanted: 0x1, unanswered: 0x1000, stage: 0 };
const HELO: Event = Event { command: b'H', unwanted: 0x2, unanswered: 0x2000, stage: 1 };
const MAIL: Event = Event { command: b'M', unwanted: 0x4, unanswered: 0x4000, stage: 2 };
const RCPT: Event = Event { command: b'R', unwanted: 0x8, unanswered: 0x8000, stage: 3 };
const DATA: Event = Event { command: b'T', unwanted: 0x200, unanswered: 0x1_0000, stage: 4 };
const HEADER: Event = Event { command: b'L', unwanted: 0x20, unanswered: 0x80, stage: 6 };
const HEADERS_END: Event = Event { command: b'N', unwanted: 0x40, unanswered: 0x4_0000, stage: 6 };
const BODY: Event = Event { command: b'B', unwanted: 0x10, unanswered: 0x8_0000, stage: 5 };
const END: Event = Event { command: b'E', unwanted: 0, unanswered: 0, stage: 5 };

/// Postfix's macro lists by stage, less those that are unset without TLS or a login.
const DEFAULT_MACROS: [&str; 7] = [
    "j {daemon_name} {daemon_addr} v _",
    "",
    "i {mail_addr} {mail_host} {mail_mailer}",
    "i {rcpt_addr} {rcpt_host} {rcpt_mailer}",
    "i",
    "i",
    "i",
];

/// What a filter asked for.
#[derive(Default)]
struct Terms {
    /// The answer they were read from; it is the same on every connection.
    answer: Vec<u8>,
    flags: u32,
    macros: [Vec<String>; 7],
}

impl Terms {
    fn read(answer: &[u8]) -> Outcome<Self> {
        let malformed = || Failure(format!("malformed negotiation: {}", answer.escape_ascii()));
        let names = |list: &str| list.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
        let (_version_and_actions, rest) = answer.split_at_checked(8).ok_or_else(malformed)?;
        let (flags, mut rest) = rest.split_first_chunk().ok_or_else(malformed)?;
        let mut macros = DEFAULT_MACROS.map(names);
        while let Some((stage, lists)) = rest.split_first_chunk() {
            let end = memchr::memchr(0, lists).ok_or_else(malformed)?;
            let stage =
                macros.get_mut(u32::from_be_bytes(*stage) as usize).ok_or_else(malformed)?;
            // Postfix keeps its defaults when a list is empty.
            if end > 0 {
                *stage = names(str::from_utf8(&lists[..end])?);
            }
            rest = &lists[end + 1..];
        }
        Ok(Self { answer: answer.to_vec(), flags: u32::from_be_bytes(*flags), macros })
    }
}

/// One message's packets, cut into writes.
#[derive(Default)]
struct Script {
    bytes: Vec<u8>,
    /// Where each write ends, and whether an answer must then be awaited.
    writes: VecDeque<(usize, bool)>,
    sent: usize,
}

impl Script {
    fn packet(&mut self, command: u8, fill: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&[0, 0, 0, 0, command]);
        fill(&mut self.bytes);
        let length = (self.bytes.len() - start - 4) as u32;
        self.bytes[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }

    fn cut(&mut self, awaits_answer: bool) {
        if self.writes.back().map_or(0, |(end, _)| *end) < self.bytes.len() {
            self.writes.push_back((self.bytes.len(), awaits_answer));
        }
    }
}

struct Composer<'a> {
    script: &'a mut Script,
    terms: &'a Terms,
    mta: Mta,
    envelope: &'a str,
    recipient: &'a str,
}

impl Composer<'_> {
    fn message(&mut self, from: &str, body: &str) {
        // Family 4, and a port in two bytes.
        self.event(&CONNECT, &[CLIENT_NAME, "\0", "4", "\x7f\x01", CLIENT_ADDRESS, "\0"]);
        self.event(&HELO, &[CLIENT_NAME, "\0"]);
        self.event(&MAIL, &["<", self.envelope, ">\0"]);
        self.event(&RCPT, &["<", self.recipient, ">\0"]);
        self.event(&DATA, &[]);
        // Here Postfix's smtpd flushes, to hand the socket to its cleanup process.
        self.script.cut(false);
        let space = if self.terms.flags & HEADER_LEADING_SPACE == 0 { "" } else { " " };
        for (name, [start, middle, end]) in headers(from) {
            self.event(&HEADER, &[name, "\0", space, start, middle, end, "\0"]);
        }
        self.event(&HEADERS_END, &[]);
        self.event(&BODY, &[body]);
        self.event(&END, &[]);
    }

    fn event(&mut self, event: &Event, data: &[&str]) {
        let wanted = self.terms.flags & event.unwanted == 0;
        let has_macros = match (self.mta, event.command) {
            // The envelope's macros come even if their event does not.
            (_, b'C' | b'H' | b'M' | b'R') | (Mta::Postfix, b'T') => true,
            (Mta::Sendmail, b'L' | b'B') => false,
            _ => wanted,
        };
        if has_macros {
            self.macros(event);
        }
        if wanted {
            self.script.packet(event.command, |bytes| push_all(bytes, data));
            let awaits_answer = self.terms.flags & event.unanswered == 0;
            if awaits_answer || self.mta == Mta::Sendmail {
                self.script.cut(awaits_answer);
            }
        }
    }

    fn macros(&mut self, event: &Event) {
        self.script.packet(b'D', |bytes| {
            bytes.push(event.command);
            for name in &self.terms.macros[event.stage] {
                if let Some(value) = macro_value(name, event, self.envelope, self.recipient) {
                    push_all(bytes, &[name, "\0", value, "\0"]);
                }
            }
        });
        if self.mta == Mta::Sendmail {
            self.script.cut(false);
        }
    }
}

fn macro_value<'a>(
    name: &str,
    event: &Event,
    envelope: &'a str,
    recipient: &'a str,
) -> Option<&'a str> {
    Some(match name.trim_matches(['{', '}']) {
        "i" if event.stage > RCPT.stage => QUEUE_ID,
        "j" | "daemon_name" | "rcpt_host" => "mx.our.example",
        "v" => "Postfix 3.7.11",
        "_" | "client_name" | "mail_host" => CLIENT_NAME,
        "daemon_addr" => "192.0.2.25",
        "daemon_port" => "25",
        "client_addr" => CLIENT_ADDRESS,
        "client_port" => "32513",
        "mail_addr" => envelope,
        "mail_mailer" => "smtp",
        "rcpt_addr" => recipient,
        "rcpt_mailer" => "local",
        _ => return None,
    })
}

fn push_all(bytes: &mut Vec<u8>, parts: &[&str]) {
    for part in parts {
        bytes.extend_from_slice(part.as_bytes());
    }
}

pub struct MilterClient<'a> {
    endpoint: &'a Endpoint,
    mta: Mta,
    link: Option<Link>,
    terms: Terms,
    script: Script,
    envelope: String,
    from: String,
    recipient: String,
    body: String,
}

impl<'a> MilterClient<'a> {
    pub fn new(endpoint: &'a Endpoint, mta: Mta) -> Self {
        Self {
            endpoint,
            mta,
            link: None,
            terms: Terms::default(),
            script: Script::default(),
            envelope: String::new(),
            from: String::new(),
            recipient: String::new(),
            body: body(),
        }
    }

    /// Acts on one packet from the filter.
    fn answer(&mut self, link: &mut Link, command: u8, data: &[u8]) -> Outcome<Option<Verdict>> {
        match (command, data.first()) {
            (b'O', _) => self.compose(data)?,
            (b'c', _) if self.script.writes.is_empty() => return Ok(Some(Verdict::Accept)),
            (b'c' | b's', _) => {}
            (b'a', _) => return Ok(Some(Verdict::Accept)),
            (b'r', _) | (b'y', Some(b'5')) => return Ok(Some(Verdict::Reject)),
            // Header edits and progress notes come before the answer proper.
            (b'h' | b'i' | b'm' | b'p', _) => return Ok(None),
            _ => {
                let (sender, command, data) =
                    (&self.envelope, command as char, data.escape_ascii());
                return Err(Failure(format!("WRONG VERDICT for {sender}: `{command}` {data}")));
            }
        }
        while let Some((end, awaits_answer)) = self.script.writes.pop_front() {
            link.write(&self.script.bytes[self.script.sent..end])?;
            self.script.sent = end;
            if awaits_answer {
                break;
            }
        }
        Ok(None)
    }

    fn compose(&mut self, negotiation: &[u8]) -> Outcome<()> {
        if self.terms.answer != negotiation {
            self.terms = Terms::read(negotiation)?;
        }
        let script = &mut self.script;
        script.bytes.clear();
        script.writes.clear();
        script.sent = 0;
        Composer {
            script,
            terms: &self.terms,
            mta: self.mta,
            envelope: &self.envelope,
            recipient: &self.recipient,
        }
        .message(&self.from, &self.body);
        Ok(())
    }
}

impl Client for MilterClient<'_> {
    fn send(&mut self, envelope: &str, from: &str, recipient: &str) -> Outcome<()> {
        recipient.clone_into(&mut self.recipient);
        envelope.clone_into(&mut self.envelope);
        from.clone_into(&mut self.from);
        self.link.insert(Link::open(self.endpoint)?).write(OFFER)
    }

    fn socket(&self) -> &File {
        &self.link.as_ref().expect("a message is in flight").socket
    }

    fn advance(&mut self) -> Outcome<Option<Verdict>> {
        let mut link = self.link.take().expect("a message is in flight");
        link.read()?;
        let mut received = std::mem::take(&mut link.received);
        while let Some((length, rest)) = received.split_first_chunk()
            && let Some((packet, later)) =
                rest.split_at_checked(u32::from_be_bytes(*length) as usize)
        {
            ensure!(!packet.is_empty(), "the filter sent an empty packet");
            if let Some(verdict) = self.answer(&mut link, packet[0], &packet[1..])? {
                ensure!(later.is_empty(), "the filter answered an event that takes no answer");
                // A filter may hang up as soon as it has answered.
                let _ = link.write(FAREWELL);
                return Ok(Some(verdict));
            }
            received.drain(..4 + packet.len());
        }
        link.received = received;
        self.link = Some(link);
        Ok(None)
    }
}
