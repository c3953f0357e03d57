//! The milter protocol, versions 2 to 6.
//!
//! Whether a command is answered follows from the negotiated flags alone: one stray answer would
//! shift all later ones.

mod macros;
mod mailboxes;
mod negotiation;
mod packet;

use std::net::IpAddr;

use super::{Session, Step, label, unescaped};
use crate::address::{Recipient, Syntax};
use crate::judge::{Abilities, Answer, Awaited, Discarding, Message, Question};
use crate::limits;
use crate::rule::Reply;
use crate::signature::Signatures;
use crate::text::lossy_text;
use crate::verdict::{TAG_HEADER, Verdict};
use macros::{MailMacros, client_address};
use mailboxes::Mailboxes;
pub use negotiation::Terms;
use negotiation::{
    ADD_HEADERS, ADD_RECIPIENTS, Agreement, CHANGE_HEADERS, DELETE_RECIPIENTS,
    HEADER_LEADING_SPACE, NO_REPLY_TO_CONNECT, NO_REPLY_TO_HEADER, NO_REPLY_TO_MAIL, QUARANTINE,
    SKIP,
};
use packet::split_field;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    BetweenMessages,
    Envelope,
    /// The client has said DATA, and the MTA has shown nothing of the message yet.
    Data,
    Headers,
    /// The judge has asked for it.
    Body,
}

#[derive(Default)]
pub struct Milter {
    terms: Terms,
    /// `None` until negotiation.
    agreement: Option<Agreement>,
    is_sendmail: bool,
    client: String,
    has_client_port: bool,
    mail_macros: MailMacros,
    /// The MTA's reading of the recipient that comes next.
    resolved_recipient: Vec<u8>,
    message: Message,
    stage: Stage,
    /// Postfix is acting out an SMTP session for mail that it has already taken. A recipient
    /// that we refused would leave the message stuck.
    is_replayed: bool,
    /// Empty unless the MTA is Sendmail.
    mailboxes: Mailboxes,
}

impl Milter {
    pub fn new(terms: Terms) -> Self {
        Self { terms, ..Self::default() }
    }

    fn has_agreed(&self, flag: u32) -> bool {
        self.agreement.is_some_and(|agreement| agreement.has(flag))
    }

    fn note_macros(&mut self, data: &[u8]) {
        let Some((&stage, pairs)) = data.split_first() else { return };
        match stage {
            b'T' => self.reach_data(),
            // Postfix repeats the queue id before each header.
            b'L' if self.stage == Stage::Headers => return,
            _ => {}
        }
        for (name, value) in macros::pairs(pairs) {
            match (name, stage) {
                (b"v" | b"{v}", _) => self.is_sendmail = value.starts_with(b"8."),
                (b"{client_addr}", _) if self.client.is_empty() => {
                    self.client = client_address(value);
                }
                (_, b'M') => self.mail_macros.note(name, value),
                (b"i" | b"{i}", _)
                    if self.is_mid_message() && self.message.queue_id.as_bytes() != value =>
                {
                    self.message.queue_id = label(value);
                }
                (b"{rcpt_addr}", b'R') => {
                    value[..value.len().min(limits::ADDRESS_BYTES)]
                        .clone_into(&mut self.resolved_recipient);
                }
                _ => {}
            }
        }
    }

    fn connect(&mut self, data: &[u8]) {
        // The host's name, then a family, a port and the address.
        if let (_, [b'4' | b'6', high, low, address @ ..]) = split_field(data) {
            self.client = client_address(split_field(address).0);
            self.has_client_port = [*high, *low] != [0, 0];
        }
    }

    fn start_message(&mut self, data: &[u8]) {
        let (raw, parameters) = split_field(data);
        let raw = lossy_text(raw);
        let macros = std::mem::take(&mut self.mail_macros);
        let mut message = Message::from_sender(&raw, Syntax::Smtp);
        // The MTA may read the sender in a way that we do not.
        if !macros.sender.is_empty() && !macros.sender.eq_ignore_ascii_case(&message.sender) {
            message.add_sender(&macros.sender, Syntax::Smtp);
        }
        message.client.clone_from(&self.client);
        message.queue_id = macros.queue_id;
        // Sendmail writes the login as xtext.
        let login =
            if self.is_sendmail { unescaped(&macros.login, b'+', 16, 2) } else { macros.login };
        message.set_login(&lossy_text(&login));
        message.signatures = if self.terms.may_need_bodies {
            Signatures::Arriving(Box::default())
        } else {
            Signatures::Missed
        };
        message.size = announced_size(parameters).unwrap_or_default();

        // A client can leave out the brackets, but cannot connect without a port.
        let has_port = macros.has_daemon_port.or(macros.has_client_port);
        self.is_replayed = !raw.starts_with('<') && !has_port.unwrap_or(self.has_client_port);
        message.is_local =
            self.is_replayed && self.client.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        self.mailboxes = Mailboxes::default();
        self.message = message;
        self.stage = Stage::Envelope;
    }

    fn add_recipient(&mut self, raw: &[u8]) {
        let mut recipient = Recipient::new(raw, Syntax::Smtp);
        let resolved = &self.resolved_recipient[..];
        if self.is_sendmail && !self.is_replayed {
            self.mailboxes.add(resolved);
        }
        // Sendmail has applied its table of virtual users, but postmaster stays postmaster.
        let may_be_mapped = self.is_sendmail && recipient.is_plain();
        if !resolved.is_empty() && !may_be_mapped {
            recipient.set_resolved(resolved);
        }
        self.resolved_recipient.clear();
        self.message.add_recipient(recipient);
    }

    fn add_header(&mut self, data: &[u8]) {
        let (name, rest) = split_field(data);
        let value = rest.strip_suffix(b"\0").unwrap_or(rest);
        let lost_space: &[u8] = if self.has_agreed(HEADER_LEADING_SPACE) { b"" } else { b" " };
        self.message.add_header(name, value);
        self.message.signatures.add_header(name, lost_space, value);
        self.stage = Stage::Headers;
    }

    fn reach_data(&mut self) {
        if self.stage == Stage::Envelope {
            self.stage = Stage::Data;
        }
    }

    /// True if the message got as far as DATA and yet has no queue file: Postfix has passed it
    /// straight on to a before-queue filter.
    fn is_withheld(&self) -> bool {
        self.stage == Stage::Data
            && self.message.queue_id.is_empty()
            && !self.message.recipients().is_empty()
    }

    fn end_message(&mut self) {
        self.message = Message::default();
        self.mailboxes = Mailboxes::default();
        self.stage = Stage::BetweenMessages;
    }

    fn handle(&mut self, command: u8, data: &[u8], size: usize, output: &mut Vec<u8>) -> Step {
        let agreement = self.agreement;
        let mut proceed_unless = |no_reply: u32| {
            if agreement.is_some_and(|agreement| !agreement.has(no_reply)) {
                packet::push(output, b'c', &[]);
            }
        };
        match command {
            b'D' => self.note_macros(data),
            b'L' => {
                proceed_unless(NO_REPLY_TO_HEADER);
                if self.is_mid_message() {
                    self.add_header(data);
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
            b'R' | b'E' if !self.is_mid_message() => {
                return Step::Broken("a message does not start with its sender");
            }
            b'R' => {
                self.add_recipient(split_field(data).0);
                if !self.is_replayed {
                    return Step::Ask(size, Question::Recipient);
                }
                proceed_unless(0);
            }
            b'T' => {
                proceed_unless(0);
                self.reach_data();
            }
            b'N' if self.terms.may_need_bodies && self.is_mid_message() => {
                return Step::Ask(size, Question::Headers);
            }
            b'B' if self.stage == Stage::Body && self.message.signatures.is_arriving() => {
                self.message.signatures.add_body(data);
                return Step::Ask(size, Question::Body);
            }
            b'B' if self.has_agreed(SKIP) => packet::push(output, b's', &[]),
            b'E' => {
                self.message.signatures.add_body(data);
                return Step::Ask(size, Question::Message);
            }
            b'H' | b'N' | b'B' | b'U' => proceed_unless(0),
            b'A' if self.is_withheld() => return Step::Ask(size, Question::Withheld),
            b'A' if self.is_mid_message() => self.end_message(),
            b'A' => {}
            b'K' => *self = Self { agreement, ..Self::new(self.terms) },
            b'Q' => return Step::Quit,
            b'O' => match Agreement::negotiate(data, self.terms, output) {
                Ok(agreement) => self.agreement = Some(agreement),
                Err(cause) => return Step::Broken(cause),
            },
            _ => return Step::Broken("a command is unknown"),
        }
        Step::Handled(size)
    }

    /// The changes to a message that goes on.
    fn push_changes(&self, answer: &Answer, output: &mut Vec<u8>) {
        let tag = TAG_HEADER.as_bytes();
        for &position in &answer.removed {
            packet::push(output, b'-', &[self.message.recipients()[position].raw(), b"\0"]);
        }
        if self.agreement.is_some_and(|agreement| agreement.allows(ADD_RECIPIENTS)) {
            for position in self.mailboxes.lost(&answer.removed) {
                packet::push(output, b'+', &[self.message.recipients()[position].raw(), b"\0"]);
            }
        }
        if answer.removes_tags {
            // From the last to the first, since Postfix renumbers them and Sendmail does not.
            for number in (1..=self.message.forged_tags()).rev() {
                packet::push(output, b'm', &[&number.to_be_bytes(), tag, b"\0\0"]);
            }
        }
        match answer.verdict {
            Verdict::Tag => {
                let space: &[u8] = if self.has_agreed(HEADER_LEADING_SPACE) { b" " } else { b"" };
                packet::push(output, b'h', &[tag, b"\0", space, answer.label().as_bytes(), b"\0"]);
            }
            Verdict::Hold => packet::push(output, b'q', &[answer.label().as_bytes(), b"\0"]),
            _ => {}
        }
    }
}

fn announced_size(parameters: &[u8]) -> Option<u64> {
    let size = parameters.split(|&byte| byte == 0).find_map(|parameter| {
        let (name, value) = parameter.split_at_checked("SIZE=".len())?;
        name.eq_ignore_ascii_case(b"SIZE=").then_some(value)
    });
    str::from_utf8(size?).ok()?.parse().ok()
}

impl Session for Milter {
    const NAME: &str = "milter";

    fn advance(&mut self, input: &[u8], output: &mut Vec<u8>) -> Step {
        let Some((len, rest)) = input.split_first_chunk() else { return Step::NeedMore };
        let len = u32::from_be_bytes(*len) as usize;
        if self.agreement.is_none()
            && (len > 1024 || rest.first().is_some_and(|&command| command != b'O'))
        {
            return Step::Broken(
                "it does not start with a negotiation; is the MTA set up for a milter here?",
            );
        }
        if len > limits::REQUEST_BYTES {
            return Step::Broken("a packet is too long");
        }
        match rest.get(..len) {
            None => Step::NeedMore,
            Some([]) => Step::Broken("a packet is empty"),
            Some([command, data @ ..]) => self.handle(*command, data, len + 4, output),
        }
    }

    fn name_of(packet: &[u8]) -> &str {
        match packet.get(4) {
            Some(b'O') => "negotiation",
            Some(b'D') => "macros",
            Some(b'C') => "connect",
            Some(b'H') => "HELO",
            Some(b'M') => "MAIL",
            Some(b'R') => "RCPT",
            Some(b'T') => "DATA",
            Some(b'L') => "header",
            Some(b'N') => "end of headers",
            Some(b'B') => "body",
            Some(b'E') => "end of message",
            Some(b'A') => "abort",
            _ => "other",
        }
    }

    fn message(&mut self) -> &mut Message {
        &mut self.message
    }

    fn abilities(&self) -> Abilities {
        let allows = |action| self.agreement.is_some_and(|agreement| agreement.allows(action));
        let can_remove = allows(DELETE_RECIPIENTS);
        Abilities {
            refuse_recipient: !self.is_replayed,
            act_at_recipient: false,
            accept_early: !self.mailboxes.has_dropped_any(),
            discard: if can_remove { Discarding::ByRemoval } else { Discarding::WholeMessage },
            hold: allows(QUARANTINE),
            tag: allows(ADD_HEADERS),
            remove_tags: allows(CHANGE_HEADERS),
        }
    }

    fn answer(&self, question: Question, answer: &Answer, output: &mut Vec<u8>) {
        match (question, &answer.reply) {
            (Question::Withheld, _) => {}
            (_, Some(reply)) => Self::refuse(reply, output),
            // "Accept" would pass the whole message unseen.
            (Question::Recipient | Question::Body, None) => packet::push(output, b'c', &[]),
            (_, None) if answer.awaited.is_some() => packet::push(output, b'c', &[]),
            (_, None) if answer.verdict == Verdict::Discard => packet::push(output, b'd', &[]),
            (Question::Headers, None) => packet::push(output, b'a', &[]),
            (Question::Message, None) => {
                self.push_changes(answer, output);
                packet::push(output, b'c', &[]);
            }
        }
    }

    fn finish(&mut self, question: Question, answer: &Answer) {
        match question {
            Question::Recipient if answer.verdict.refuses() => {
                self.message.drop_last_recipient();
                self.mailboxes.refuse_last();
            }
            Question::Recipient => self.mailboxes.accept_last(),
            _ => match answer.awaited {
                Some(Awaited::Body) => self.stage = Stage::Body,
                Some(Awaited::End) => {}
                None => self.end_message(),
            },
        }
    }

    fn refuse(reply: &Reply, output: &mut Vec<u8>) {
        // Both MTAs read the text as a format string.
        packet::push(output, b'y', &[reply.as_str().replace('%', "%%").as_bytes(), b"\0"]);
    }

    fn is_mid_message(&self) -> bool {
        self.stage != Stage::BetweenMessages
    }
}
