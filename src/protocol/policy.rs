//! Postfix's policy delegation protocol, which Exim speaks through `${readsocket}`.
//!
//! A request is `name=value` lines and an empty line. The answer is one `action=` line.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_128;

use super::{Session, Step};
use crate::address::Address;
use crate::judge::{Message, Question};
use crate::limits;
use crate::rule::Reply;
use crate::text::shortened;
use crate::verdict::{Decision, Origin, Reason, TAG_HEADER, Verdict};

/// A message is remembered until at least this many later ones have started.
const REMEMBERED: usize = 25_000;

/// What Postfix has been told to do with each recent message, by its `instance`, client and sender.
///
/// It asks once for each recipient, but applies DISCARD, HOLD and PREPEND to all of them. The
/// record is shared, because it may reconnect in the middle of a message.
#[derive(Default)]
pub struct Fates {
    recent: HashMap<u128, Verdict>,
    older: HashMap<u128, Verdict>,
}

impl Fates {
    fn get(&self, instance: u128) -> Option<Verdict> {
        self.recent.get(&instance).or(self.older.get(&instance)).copied()
    }

    fn set(&mut self, instance: u128, fate: Verdict) {
        if self.recent.len() >= REMEMBERED {
            std::mem::swap(&mut self.recent, &mut self.older);
            self.recent.clear();
        }
        self.recent.insert(instance, fate);
    }
}

enum Request {
    Open(Question),
    /// About no message, or about one whose recipients have each been judged.
    Settled(Verdict),
}

pub struct Policy {
    fates: Arc<Mutex<Fates>>,
    /// Bytes already searched for the end of the request.
    searched: usize,
    message: Message,
    instance: Option<u128>,
    /// Postfix will ask again at DATA, where a DISCARD can do no harm.
    asks_at_data: bool,
    /// The action has been given already, or will be given later.
    withholds_action: bool,
}

impl Policy {
    pub fn new(fates: Arc<Mutex<Fates>>) -> Self {
        Self {
            fates,
            searched: 0,
            message: Message::default(),
            instance: None,
            asks_at_data: false,
            withholds_action: false,
        }
    }

    /// The length of the first request, with its empty line.
    fn request_len(&mut self, input: &[u8]) -> Option<usize> {
        let start = self.searched.saturating_sub(2);
        let end = memchr::memchr_iter(b'\n', &input[start..]).find_map(|at| {
            match input[start + at + 1..] {
                [b'\n', ..] => Some(start + at + 2),
                [b'\r', b'\n', ..] => Some(start + at + 3),
                _ => None,
            }
        });
        self.searched = if end.is_some() { 0 } else { input.len() };
        end
    }

    fn read(&mut self, request: &str) -> Result<Request, &'static str> {
        let (mut state, mut sender, mut recipient, mut recipients) = ("RCPT", None, "", "");
        let (mut client, mut queue_id, mut user, mut instance) = ("", "", "", "");
        let mut headers = Vec::new();
        self.asks_at_data = false;
        for (name, value) in request.lines().filter_map(|line| line.split_once('=')) {
            match name {
                "protocol_state" => state = value,
                "sender" => sender = Some(value),
                "recipient" => recipient = value,
                "recipients" => recipients = value,
                "client_address" => client = value,
                "queue_id" => queue_id = value,
                "sasl_username" => user = value,
                "instance" => instance = value,
                "policy_context" => self.asks_at_data = value == "discard_at_data",
                "header_from" => headers.push((Origin::From, value)),
                "header_sender" => headers.push((Origin::Sender, value)),
                "header_reply_to" => headers.push((Origin::ReplyTo, value)),
                _ => {}
            }
        }
        let question = match state {
            "RCPT" if headers.is_empty() && recipients.is_empty() => Question::Recipient,
            "RCPT" | "MAIL" | "DATA" | "BDAT" | "END-OF-MESSAGE" => Question::Message,
            _ => return Ok(Request::Settled(Verdict::Accept)),
        };
        self.instance = (!instance.is_empty()).then(|| {
            xxh3_128([instance, client, sender.unwrap_or_default()].join("\n").as_bytes())
        });
        // Judging again, without the recipients, would undo their exemptions.
        let fate = self.instance.and_then(|instance| self.fates.lock().get(instance));
        // Nor is mail judged here that Postfix let past the recipients' check unasked.
        if question == Question::Message
            && headers.is_empty()
            && (fate.is_some() || self.asks_at_data)
        {
            return Ok(Request::Settled(fate.unwrap_or_default()));
        }
        self.instance = self.instance.filter(|_| question == Question::Recipient);
        let message = &mut self.message;
        *message = Message::from_sender(
            sender.ok_or("a request has no sender attribute")?,
            Address::from_unquoted,
        );
        message.client = shortened(client, 128).into();
        message.queue_id = shortened(queue_id, 128).into();
        message.authenticated = !user.is_empty();
        let named =
            if recipients.is_empty() { vec![recipient] } else { split_recipients(recipients) };
        for recipient in named.into_iter().map(str::trim).filter(|recipient| !recipient.is_empty())
        {
            message.add_recipient(recipient.as_bytes(), Address::from_unquoted);
        }
        headers
            .into_iter()
            .for_each(|(header, value)| message.add_header(header, value.as_bytes()));
        Ok(Request::Open(question))
    }
}

/// Splits at commas outside quotes, so that `"postmaster,x"@our.example` stays one recipient.
fn split_recipients(text: &str) -> Vec<&str> {
    let (mut quoted, mut escaped) = (false, false);
    let is_separator = |c| {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        c == ',' && !quoted
    };
    text.split(is_separator).collect()
}

fn push_action(output: &mut Vec<u8>, action: &str) {
    output.extend_from_slice(b"action=");
    output.extend_from_slice(action.as_bytes());
    output.extend_from_slice(b"\n\n");
}

impl Session for Policy {
    const NAME: &str = "policy";

    fn advance(&mut self, input: &[u8], output: &mut Vec<u8>) -> Step {
        if input.first() == Some(&0) {
            return Step::Broken(
                "it does not speak the policy protocol; is the MTA set up for a milter here?",
            );
        }
        let found = self.request_len(input);
        if found.unwrap_or(input.len()) > limits::REQUEST_BYTES {
            return Step::Broken("a request is too long");
        }
        let Some(len) = found else { return Step::NeedMore };
        match self.read(&String::from_utf8_lossy(&input[..len])) {
            Ok(Request::Open(question)) => Step::Ask(len, question),
            Ok(Request::Settled(fate)) => {
                push_action(
                    output,
                    if fate == Verdict::Discard { "DISCARD listed" } else { "DUNNO" },
                );
                Step::Handled(len)
            }
            Err(cause) => Step::Broken(cause),
        }
    }

    fn message(&mut self) -> &mut Message {
        &mut self.message
    }

    fn review(&mut self, _: Question, decision: &mut Decision) -> bool {
        // This protocol cannot take a recipient off a message.
        if !std::mem::take(&mut decision.discarded).is_empty() {
            decision.verdict = Verdict::Tag;
        }
        self.withholds_action = false;
        let Some(instance) = self.instance.filter(|_| !decision.verdict.refuses()) else {
            return true;
        };
        let mut fates = self.fates.lock();
        let (earlier, wanted) = (fates.get(instance), decision.verdict);
        let affects_all = |verdict| matches!(verdict, Verdict::Discard | Verdict::Hold);
        match earlier.filter(|&earlier| earlier != wanted) {
            Some(earlier) if affects_all(earlier) || wanted == Verdict::Discard => {
                (decision.verdict, decision.reason) =
                    (Verdict::Defer, Some(Reason::SendSeparately));
                return true;
            }
            Some(_) if wanted == Verdict::Hold => {
                (decision.verdict, decision.reason) = (Verdict::Tag, Some(Reason::MixedRecipients));
            }
            _ => {}
        }
        // After a DISCARD, Postfix asks about no further recipient, and drops the mail for all.
        self.withholds_action =
            earlier == Some(Verdict::Tag) || (wanted == Verdict::Discard && self.asks_at_data);
        fates.set(instance, decision.verdict.max(earlier.unwrap_or_default()));
        true
    }

    fn answer(&mut self, _: Question, decision: &Decision, output: &mut Vec<u8>) {
        let action = if self.withholds_action { Verdict::Accept } else { decision.verdict };
        match (decision.reply(), action) {
            (Some(reply), _) => Self::refuse(&reply, output),
            (_, Verdict::Discard) => push_action(output, &format!("DISCARD {}", decision.label())),
            (_, Verdict::Hold) => push_action(output, &format!("HOLD {}", decision.label())),
            (_, Verdict::Tag) => {
                push_action(output, &format!("PREPEND {TAG_HEADER}: {}", decision.label()));
            }
            // OK would skip the MTA's later checks, among them the one against relaying.
            _ => push_action(output, "DUNNO"),
        }
        self.message = Message::default();
    }

    fn refuse(reply: &Reply, output: &mut Vec<u8>) {
        push_action(output, reply.as_str());
    }

    fn is_mid_message(&self) -> bool {
        self.searched > 0
    }
}
