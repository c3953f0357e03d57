//! Postfix's policy delegation protocol, which Exim speaks through `${readsocket}`.
//!
//! A request is `name=value` lines and an empty line. The answer is one `action=` line. Each
//! request stands alone and may come on a new connection, so messages wait in [`OpenMessages`]
//! between requests.

mod request;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_128;

use super::{Session, Step, label};
use crate::judge::{Abilities, Answer, Discarding, Message, MissingRecipients, Question};
use crate::limits;
use crate::recent::RecentMap;
use crate::rule::Reply;
use crate::text::lossy_text;
use crate::verdict::{TAG_HEADER, Verdict};
use request::{PolicyContext, Request};

/// A warning about a list that has `signed=` entries, wherever this protocol is served.
pub const UNSIGNED_OVER_POLICY: &str = "signed= never holds for mail that Postfix asks about over \
    the policy protocol, which shows no message; it needs the milter, or Exim";

/// Room for some thousands of ordinary messages.
const OPEN_BYTES: usize = 4 << 20;
const LIFETIME: Duration = Duration::from_secs(3 * 3600);

enum Remembered {
    Open(Box<Message>),
    /// It has had its last answer. Postfix may still ask again at the end of the data.
    Concluded,
}

/// Recent messages, by their `instance`, client and sender. One that is lost may be deferred.
pub struct OpenMessages(Mutex<RecentMap<u128, Remembered>>);

impl Default for OpenMessages {
    fn default() -> Self {
        Self(Mutex::new(RecentMap::new(OPEN_BYTES, LIFETIME)))
    }
}

impl OpenMessages {
    /// True if every earlier request about this message is sure to be remembered.
    fn has_all_of(&self, request: &Request<'_>) -> bool {
        request.began().is_some_and(|began| began > self.0.lock().complete_since())
    }

    fn keep(&self, key: u128, remembered: Remembered) {
        let weight = match &remembered {
            Remembered::Open(message) => 2 * (size_of::<Message>() + message.held_bytes()),
            Remembered::Concluded => 128,
        };
        self.0.lock().insert(key, remembered, weight);
    }
}

pub struct Policy {
    open: Arc<OpenMessages>,
    /// Bytes already searched for the end of the request.
    searched: usize,
    message: Message,
    /// Where the message is to be kept afterwards.
    key: Option<u128>,
    context: PolicyContext,
    abilities: Abilities,
}

/// What any client can do with a whole message.
const AT_THE_END: Abilities = Abilities {
    refuse_recipient: true,
    act_at_recipient: false,
    accept_early: false,
    discard: Discarding::WholeMessage,
    hold: true,
    tag: true,
    remove_tags: false,
};

impl Policy {
    pub fn new(open: Arc<OpenMessages>) -> Self {
        Self {
            open,
            searched: 0,
            message: Message::default(),
            key: None,
            context: PolicyContext::None,
            abilities: AT_THE_END,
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

    /// `None` if the request is about no message, or about one that needs no more answers.
    fn read(&mut self, request: &Request<'_>) -> Result<Option<Question>, &'static str> {
        let question = match request.state {
            "RCPT" if !request.shows_message() => Question::Recipient,
            "RCPT" | "MAIL" | "DATA" | "BDAT" | "END-OF-MESSAGE" => Question::Message,
            _ => return Ok(None),
        };
        let sender = request.sender.ok_or("a request has no sender attribute")?;
        let key = (!request.instance.is_empty())
            .then(|| xxh3_128([request.instance, request.client, sender].join("\n").as_bytes()));
        let remembered = key.and_then(|key| self.open.0.lock().remove(&key));
        let is_known = matches!(remembered, Some(Remembered::Open(_)));
        self.message = match (remembered, key) {
            (Some(Remembered::Open(message)), _) => *message,
            (Some(Remembered::Concluded), Some(key))
                if question == Question::Message && !request.shows_message() =>
            {
                self.open.keep(key, Remembered::Concluded);
                return Ok(None);
            }
            _ => request.new_message(sender),
        };
        self.message.queue_id = label(request.queue_id.as_bytes());
        self.key = key;
        self.context = request.context;

        if question == Question::Recipient {
            self.read_recipient(request);
        } else if request.shows_message() || request.context == PolicyContext::Exim {
            self.read_whole_message(request);
        } else {
            self.read_postfix_data(request, is_known);
        }
        Ok(Some(question))
    }

    fn read_recipient(&mut self, request: &Request<'_>) {
        self.message.add_recipient(request.recipient());
        let discard = match request.context {
            _ if request.instance.is_empty() => Discarding::AtRecipient,
            PolicyContext::Exim => Discarding::AtRecipient,
            PolicyContext::DiscardAtData => Discarding::WholeMessage,
            // After a DISCARD, Postfix asks about no further recipient, and drops the mail for all.
            PolicyContext::None => Discarding::Blindly,
        };
        let act_at_recipient = request.context != PolicyContext::Exim;
        self.abilities = Abilities { discard, act_at_recipient, ..AT_THE_END };
    }

    /// Exim names every recipient, also those that its own rules accepted without asking.
    fn read_whole_message(&mut self, request: &Request<'_>) {
        let asked = self.message.take_recipients();
        let asked: HashSet<_> = asked.iter().map(|to| to.raw().to_ascii_lowercase()).collect();
        let may_be_forgotten = !request.instance.is_empty() && !self.open.has_all_of(request);
        for mut recipient in request.recipients().take(limits::RECIPIENTS + 1) {
            recipient.was_asked =
                may_be_forgotten || asked.contains(&recipient.raw().to_ascii_lowercase());
            self.message.add_recipient(recipient);
        }
        request.add_headers(&mut self.message);
        self.message.signatures = request.signatures();
        let is_exim = request.context == PolicyContext::Exim;
        self.abilities = Abilities {
            // The recipe makes an instance when it first asks about a recipient.
            refuse_recipient: !(is_exim && request.instance.is_empty()),
            remove_tags: is_exim,
            ..AT_THE_END
        };
    }

    /// Postfix only counts the recipients.
    fn read_postfix_data(&mut self, request: &Request<'_>, is_known: bool) {
        let follows_recipients = is_known
            || (request.context == PolicyContext::DiscardAtData && request.state != "MAIL");
        if !follows_recipients {
            request.recipients().for_each(|recipient| self.message.add_recipient(recipient));
            let is_blind = self.message.recipients().is_empty();
            let discard = if is_blind { Discarding::Blindly } else { Discarding::WholeMessage };
            self.abilities = Abilities { discard, refuse_recipient: false, ..AT_THE_END };
            return;
        }
        if !is_known || request.recipient_count > self.message.recipients().len() {
            self.message.missing_recipients = if self.open.has_all_of(request) {
                MissingRecipients::NotAsked
            } else {
                MissingRecipients::Forgotten
            };
        }
        self.abilities = Abilities { act_at_recipient: true, ..AT_THE_END };
    }

    fn keep_message(&mut self) {
        let message = std::mem::take(&mut self.message);
        if let Some(key) = self.key.take() {
            self.open.keep(key, Remembered::Open(Box::new(message)));
        }
    }
}

/// Postfix asks again on a new connection if this one breaks before it has the answer.
impl Drop for Policy {
    fn drop(&mut self) {
        self.keep_message();
    }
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
        match self.read(&Request::parse(&lossy_text(&input[..len]))) {
            Ok(Some(question)) => Step::Ask(len, question),
            Ok(None) => {
                push_action(output, "DUNNO");
                Step::Handled(len)
            }
            Err(cause) => Step::Broken(cause),
        }
    }

    fn name_of(request: &[u8]) -> &str {
        str::from_utf8(request).map_or("other", |text| Request::parse(text).state)
    }

    fn message(&mut self) -> &mut Message {
        &mut self.message
    }

    fn abilities(&self) -> Abilities {
        self.abilities
    }

    fn answer(&self, question: Question, answer: &Answer, output: &mut Vec<u8>) {
        let keeps_tags = self.context == PolicyContext::Exim
            && question == Question::Message
            && !answer.removes_tags;
        match (&answer.reply, answer.verdict) {
            (Some(reply), _) => Self::refuse(reply, output),
            (_, Verdict::Discard) => push_action(output, &format!("DISCARD {}", answer.label())),
            (_, Verdict::Hold) => push_action(output, &format!("HOLD {}", answer.label())),
            (_, Verdict::Tag) => {
                push_action(output, &format!("PREPEND {TAG_HEADER}: {}", answer.label()));
            }
            _ if keeps_tags => push_action(output, "DUNNO exempt"),
            // OK would skip the MTA's later checks, among them the one against relaying.
            _ => push_action(output, "DUNNO"),
        }
    }

    fn finish(&mut self, question: Question, answer: &Answer) {
        if question == Question::Recipient {
            if answer.verdict >= Verdict::Discard {
                self.message.drop_last_recipient();
            }
            return self.keep_message();
        }
        // After a refusal at DATA, Postfix lets the client say DATA again.
        if answer.verdict.refuses() && self.abilities.act_at_recipient {
            return self.keep_message();
        }
        self.message = Message::default();
        if let Some(key) = self.key.take().filter(|_| !answer.verdict.refuses()) {
            self.open.keep(key, Remembered::Concluded);
        }
    }

    fn refuse(reply: &Reply, output: &mut Vec<u8>) {
        push_action(output, reply.as_str());
    }

    fn is_mid_message(&self) -> bool {
        self.searched > 0
    }
}
