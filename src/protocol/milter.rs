//! The milter protocol, versions 2 to 6.
//!
//! A packet is a big-endian length, a command byte and data. Whether a command is answered
//! follows from the negotiated flags alone: one stray answer would shift all later ones.

use std::borrow::Cow;

use super::{Session, Step};
use crate::address::Address;
use crate::judge::{Message, Question};
use crate::limits;
use crate::rule::Reply;
use crate::text::shortened;
use crate::verdict::{Decision, Origin, TAG_HEADER, Verdict};

const ADD_HEADERS: u32 = 0x01;
const DELETE_RECIPIENTS: u32 = 0x08;
const QUARANTINE: u32 = 0x20;
const CHOOSE_MACROS: u32 = 0x100;

const NO_HELO: u32 = 0x02;
const NO_BODY: u32 = 0x10;
const NO_END_OF_HEADERS: u32 = 0x40;
const NO_UNKNOWN: u32 = 0x100;
const NO_DATA: u32 = 0x200;
const NO_REPLY_TO_HEADER: u32 = 0x80;
const NO_REPLY_TO_CONNECT: u32 = 0x1000;
const NO_REPLY_TO_MAIL: u32 = 0x4000;

/// The macros wanted at connect, HELO, MAIL, RCPT, DATA, end of message and end of headers.
const MACROS: [&str; 7] = [
    "",
    "",
    "i {client_addr} {client_port} {daemon_port} {auth_authen} {mail_addr}",
    "i",
    "",
    "i",
    "",
];

/// No queue id or client address is nearly this long.
const MAX_LABEL_BYTES: usize = 128;

/// What the macros before MAIL have said.
#[derive(Default)]
struct MailMacros {
    queue_id: String,
    sender: String,
    authenticated: bool,
    has_daemon_port: Option<bool>,
    has_client_port: bool,
}

pub struct Milter {
    is_tcp: bool,
    /// Nothing until negotiation.
    flags: Option<u32>,
    client: String,
    macros: MailMacros,
    message: Message,
    mid_message: bool,
    /// Postfix cannot refuse one recipient of a local submission: the mail would stay stuck.
    is_local: bool,
}

fn push_packet(output: &mut Vec<u8>, command: u8, pieces: &[&[u8]]) {
    let len = 1 + pieces.iter().map(|piece| piece.len()).sum::<usize>();
    output.extend((len as u32).to_be_bytes());
    output.push(command);
    pieces.iter().for_each(|piece| output.extend_from_slice(piece));
}

fn split_field(data: &[u8]) -> (&[u8], &[u8]) {
    let end = memchr::memchr(0, data);
    end.map_or((data, &[]), |end| (&data[..end], &data[end + 1..]))
}

fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

fn label(bytes: &[u8]) -> String {
    shortened(&text(bytes), MAX_LABEL_BYTES).into()
}

fn client_address(bytes: &[u8]) -> String {
    label(bytes.strip_prefix(b"IPv6:").unwrap_or(bytes))
}

impl Milter {
    pub fn new(is_tcp: bool) -> Self {
        Self {
            is_tcp,
            flags: None,
            client: String::new(),
            macros: MailMacros::default(),
            message: Message::default(),
            mid_message: false,
            is_local: false,
        }
    }

    fn negotiate(&mut self, data: &[u8], output: &mut Vec<u8>) -> Result<(), &'static str> {
        let [version, actions, flags, ..] = data.as_chunks::<4>().0 else {
            return Err("the negotiation is cut short");
        };
        let version = u32::from_be_bytes(*version).min(6);
        if version < 2 {
            return Err("the protocol version is below 2");
        }
        let actions = u32::from_be_bytes(*actions)
            & (ADD_HEADERS | DELETE_RECIPIENTS | QUARANTINE | CHOOSE_MACROS);
        let skipped = NO_HELO | NO_BODY | NO_END_OF_HEADERS | NO_UNKNOWN;
        let unanswered = NO_REPLY_TO_CONNECT | NO_REPLY_TO_MAIL | NO_REPLY_TO_HEADER;
        // Over TCP, Postfix's lone macro packet for a skipped DATA would wait 40 ms for its ACK.
        let data_stage = if self.is_tcp { 0 } else { NO_DATA };
        let flags = u32::from_be_bytes(*flags) & (skipped | unanswered | data_stage);
        let mut body = Vec::with_capacity(160);
        body.extend([version, actions, flags].map(u32::to_be_bytes).as_flattened());
        for (stage, names) in (0u32..).zip(MACROS).filter(|_| actions & CHOOSE_MACROS != 0) {
            body.extend(stage.to_be_bytes());
            body.extend_from_slice(names.as_bytes());
            body.push(0);
        }
        push_packet(output, b'O', &[&body]);
        self.flags = Some(flags);
        Ok(())
    }

    fn note_macros(&mut self, data: &[u8]) {
        let Some((&stage, mut rest)) = data.split_first() else { return };
        while !rest.is_empty() {
            let (name, after) = split_field(rest);
            let value;
            (value, rest) = split_field(after);
            let is_port = !matches!(value, b"" | b"0");
            match (name, stage) {
                (b"i" | b"{i}", b'M') => self.macros.queue_id = label(value),
                (b"i" | b"{i}", _)
                    if self.mid_message && self.message.queue_id.as_bytes() != value =>
                {
                    self.message.queue_id = label(value);
                }
                (b"{client_addr}", _) if self.client.is_empty() => {
                    self.client = client_address(value)
                }
                (b"{auth_authen}", b'M') => self.macros.authenticated = !value.is_empty(),
                (b"{mail_addr}", b'M') => {
                    self.macros.sender = shortened(&text(value), limits::ADDRESS_BYTES).into()
                }
                (b"{daemon_port}", b'M') => self.macros.has_daemon_port = Some(is_port),
                (b"{client_port}", b'M') => self.macros.has_client_port = is_port,
                _ => {}
            }
        }
    }

    fn connect(&mut self, data: &[u8]) {
        // The host's name, then a family, a port and the address.
        if let (_, [b'4' | b'6', _, _, address @ ..]) = split_field(data) {
            self.client = client_address(split_field(address).0);
        }
    }

    fn start_message(&mut self, data: &[u8]) {
        let (raw, macros) = (text(split_field(data).0), std::mem::take(&mut self.macros));
        self.message = Message::from_sender(&raw, Address::from_envelope);
        // The MTA may read the sender in a way that we do not.
        if !macros.sender.is_empty() && !macros.sender.eq_ignore_ascii_case(&self.message.sender) {
            self.message.add_sender(&macros.sender, Address::from_envelope);
        }
        self.message.client.clone_from(&self.client);
        self.message.queue_id = macros.queue_id;
        self.message.authenticated = macros.authenticated;
        self.is_local =
            !raw.starts_with('<') && !macros.has_daemon_port.unwrap_or(macros.has_client_port);
        self.mid_message = true;
    }

    fn end_message(&mut self) {
        (self.message, self.mid_message) = (Message::default(), false);
    }
}

impl Session for Milter {
    const NAME: &str = "milter";

    fn advance(&mut self, input: &[u8], output: &mut Vec<u8>) -> Step {
        let Some((len, rest)) = input.split_first_chunk() else { return Step::NeedMore };
        let len = u32::from_be_bytes(*len) as usize;
        if self.flags.is_none()
            && (len > 1024 || rest.first().is_some_and(|&command| command != b'O'))
        {
            return Step::Broken(
                "it does not start with a negotiation; is the MTA set up for a milter here?",
            );
        }
        if len > limits::REQUEST_BYTES {
            return Step::Broken("a packet is too long");
        }
        let Some(packet) = rest.get(..len) else { return Step::NeedMore };
        let Some((&command, data)) = packet.split_first() else {
            return Step::Broken("a packet is empty");
        };
        let size = len + 4;
        let mut proceed_unless = |no_reply: u32| {
            if self.flags.is_some_and(|flags| flags & no_reply == 0) {
                push_packet(output, b'c', &[]);
            }
        };
        match command {
            b'D' => self.note_macros(data),
            b'L' => {
                proceed_unless(NO_REPLY_TO_HEADER);
                let (name, value) = split_field(data);
                if let Some(header) = Origin::of_header(name) {
                    self.message.add_header(header, split_field(value).0);
                }
            }
            b'C' => {
                proceed_unless(NO_REPLY_TO_CONNECT);
                self.connect(data);
            }
            b'M' => {
                proceed_unless(NO_REPLY_TO_MAIL);
                self.start_message(data);
            }
            b'R' | b'E' if !self.mid_message => {
                return Step::Broken("a message does not start with its sender");
            }
            b'R' => {
                self.message.add_recipient(split_field(data).0, Address::from_envelope);
                if !self.is_local {
                    return Step::Ask(size, Question::Recipient);
                }
                proceed_unless(0);
            }
            b'E' => return Step::Ask(size, Question::Message),
            b'H' | b'T' | b'N' | b'B' | b'U' => proceed_unless(0),
            b'A' => self.end_message(),
            b'K' => *self = Self { flags: self.flags, ..Self::new(self.is_tcp) },
            b'Q' => return Step::Quit,
            b'O' => {
                if let Err(cause) = self.negotiate(data, output) {
                    return Step::Broken(cause);
                }
            }
            _ => return Step::Broken("a command is unknown"),
        }
        Step::Handled(size)
    }

    fn message(&mut self) -> &mut Message {
        &mut self.message
    }

    fn review(&mut self, question: Question, decision: &mut Decision) -> bool {
        question == Question::Message || decision.verdict.refuses()
    }

    fn answer(&mut self, question: Question, decision: &Decision, output: &mut Vec<u8>) {
        let reply = decision.reply();
        if let Some(reply) = &reply {
            Self::refuse(reply, output);
        } else if question == Question::Recipient {
            // "Accept" would pass the whole message unseen.
            push_packet(output, b'c', &[]);
        } else if decision.verdict == Verdict::Discard && decision.discarded.is_empty() {
            push_packet(output, b'd', &[]);
        } else {
            for &position in &decision.discarded {
                push_packet(output, b'-', &[&self.message.recipients()[position].raw, b"\0"]);
            }
            match decision.verdict {
                Verdict::Tag => push_packet(
                    output,
                    b'h',
                    &[TAG_HEADER.as_bytes(), b"\0", decision.label().as_bytes(), b"\0"],
                ),
                Verdict::Hold => push_packet(output, b'q', &[decision.label().as_bytes(), b"\0"]),
                _ => {}
            }
            push_packet(output, b'c', &[]);
        }
        match question {
            Question::Recipient if reply.is_some() => self.message.drop_last_recipient(),
            Question::Recipient => {}
            Question::Message => self.end_message(),
        }
    }

    fn refuse(reply: &Reply, output: &mut Vec<u8>) {
        // Both MTAs read the text as a format string.
        push_packet(output, b'y', &[reply.as_str().replace('%', "%%").as_bytes(), b"\0"]);
    }

    fn is_mid_message(&self) -> bool {
        self.mid_message
    }
}
