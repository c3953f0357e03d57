//! The attributes of one request: Postfix's own, and those that the Exim recipe adds.

use std::time::{Duration, SystemTime};

use mail_parser::decoders::base64::base64_decode;

use crate::address::{Recipient, Syntax, header_fields};
use crate::judge::Message;
use crate::limits;
use crate::protocol::{label, unescaped};
use crate::signature::{Signature, Signatures, Validity};
use crate::text::lossy_text;
use crate::verdict::Origin;

/// Exim cuts the text of its header variables at 64 KB, and does not say so.
const EXIM_CUT_BYTES: usize = 63 << 10;

const NO_MESSAGE_SHOWN: &str =
    "the policy protocol shows no message, so no signature can be verified; use the milter";
const NO_SIGNERS_NAMED: &str = "Exim's DATA ACL passes on no signatures; take the current one";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PolicyContext {
    #[default]
    None,
    /// Postfix will ask again at DATA, where a discard can do no harm.
    DiscardAtData,
    Exim,
}

#[derive(Default)]
pub struct Request<'a> {
    pub state: &'a str,
    pub context: PolicyContext,
    /// The same in each request about one message.
    pub instance: &'a str,
    pub sender: Option<&'a str>,
    pub client: &'a str,
    pub queue_id: &'a str,
    pub recipient_count: usize,
    recipient: &'a str,
    recipients: &'a str,
    user: &'a str,
    size: u64,
    message_id: &'a str,
    headers: Vec<(Origin, &'a str)>,
    /// The size of all From, all Sender and all Reply-To headers, as Exim has them.
    header_sizes: &'a str,
    /// All headers in base64, sent only if one has a name that Exim cannot look up.
    raw_headers: &'a str,
    /// The domains whose signatures Exim has verified, separated by spaces.
    dkim_valid: Option<&'a str>,
    /// Those whose keys it could not fetch.
    dkim_unknown: &'a str,
}

impl<'a> Request<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut request = Self { state: "RCPT", ..Self::default() };
        for (name, value) in text.lines().filter_map(|line| line.split_once('=')) {
            match name {
                "protocol_state" => request.state = value,
                "policy_context" if value == "exim" => request.context = PolicyContext::Exim,
                "policy_context" if value == "discard_at_data" => {
                    request.context = PolicyContext::DiscardAtData;
                }
                "instance" => request.instance = value,
                "sender" => request.sender = Some(value),
                "client_address" => request.client = value,
                "queue_id" => request.queue_id = value,
                "recipient_count" => request.recipient_count = value.parse().unwrap_or_default(),
                "recipient" => request.recipient = value,
                "recipients" => request.recipients = value,
                "sasl_username" => request.user = value,
                "size" => request.size = value.parse().unwrap_or_default(),
                "header_message_id" => request.message_id = value,
                "header_from" => request.headers.push((Origin::From, value)),
                "header_sender" => request.headers.push((Origin::Sender, value)),
                "header_reply_to" => request.headers.push((Origin::ReplyTo, value)),
                "header_sizes" => request.header_sizes = value,
                "raw_headers" => request.raw_headers = value,
                "dkim_valid" => request.dkim_valid = Some(value),
                "dkim_unknown" => request.dkim_unknown = value,
                _ => {}
            }
        }
        request
    }

    /// True if it shows headers or all recipients, which Postfix never does.
    pub fn shows_message(&self) -> bool {
        !self.headers.is_empty() || !self.recipients.is_empty()
    }

    /// When the MTA began the message. Both have that in their `instance`, after a process id.
    pub fn began(&self) -> Option<SystemTime> {
        let mut parts = self.instance.split('.').skip(1);
        let since_1970 = if self.context == PolicyContext::Exim {
            Duration::from_micros(parts.next()?.parse().ok()?)
        } else {
            let mut number = || u32::from_str_radix(parts.next()?, 16).ok().map(u64::from);
            Duration::from_secs(number()?) + Duration::from_micros(number()?)
        };
        SystemTime::UNIX_EPOCH.checked_add(since_1970)
    }

    /// A message with no recipient yet.
    pub fn new_message(&self, sender: &str) -> Message {
        let mut message = Message::from_sender(sender, Syntax::Unquoted);
        // Exim leaves a backslash in place even outside quotes.
        let is_postfix = self.context != PolicyContext::Exim && !self.instance.is_empty();
        if !is_postfix && sender.contains('\\') {
            message.add_sender(sender, Syntax::Smtp);
        }
        message.client = label(self.client.as_bytes());
        if self.context == PolicyContext::Exim {
            message.set_login(&lossy_text(&unescaped(self.user.as_bytes(), b'\\', 8, 3)));
            message.signatures = Signatures::Announced;
        } else {
            message.set_login(self.user);
            message.signatures = Signatures::Unusable(NO_MESSAGE_SHOWN);
        }
        message.is_local = self.context == PolicyContext::Exim && self.client.is_empty();
        message.size = self.size;
        message
    }

    /// What a request that shows the whole message says of its signatures.
    pub fn signatures(&self) -> Signatures {
        let Some(valid) = self.dkim_valid else {
            let is_exim = self.context == PolicyContext::Exim;
            return Signatures::Unusable(if is_exim { NO_SIGNERS_NAMED } else { NO_MESSAGE_SHOWN });
        };
        let unknown = Validity::Unknown("Exim cannot fetch the key".into());
        let mut signatures = Vec::new();
        for (domains, validity) in [(valid, Validity::Valid), (self.dkim_unknown, unknown)] {
            let domains = domains.split_whitespace().take(limits::SIGNATURES);
            signatures.extend(domains.map(|it| Signature::new(it, validity.clone())));
        }
        Signatures::Known(signatures)
    }

    pub fn recipient(&self) -> Recipient {
        Recipient::new(self.recipient.trim().as_bytes(), Syntax::Unquoted)
    }

    pub fn recipients(&self) -> impl Iterator<Item = Recipient> {
        let named = match self.recipients {
            "" => vec![self.recipient],
            recipients => split_recipients(recipients),
        };
        let named = named.into_iter().map(str::trim).filter(|recipient| !recipient.is_empty());
        named.map(|recipient| Recipient::new(recipient.as_bytes(), Syntax::Unquoted))
    }

    pub fn add_headers(&self, message: &mut Message) {
        if !self.message_id.is_empty() {
            message.add_header(b"Message-ID", self.message_id.as_bytes());
        }
        if !self.raw_headers.is_empty() {
            match base64_decode(self.raw_headers.as_bytes()) {
                Some(raw) if raw.len() < EXIM_CUT_BYTES => add_raw_headers(&raw, message),
                _ => Origin::HEADERS.into_iter().for_each(|header| message.mark_too_long(header)),
            }
            return;
        }
        for (header, value) in &self.headers {
            message.add_address_header(*header, value.as_bytes());
        }
        for (header, size) in Origin::HEADERS.into_iter().zip(self.header_sizes.split(' ')) {
            if size.parse().is_ok_and(|size: usize| size >= EXIM_CUT_BYTES) {
                message.mark_too_long(header);
            }
        }
    }
}

fn add_raw_headers(raw: &[u8], message: &mut Message) {
    for (name, value) in header_fields(raw) {
        if let Some(header) = Origin::of_header(name) {
            message.add_address_header(header, value);
        }
    }
}

/// Splits at commas outside quotes, so that `"postmaster,x"@our.example` stays one recipient.
fn split_recipients(text: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let mut is_escaped = false;
    let is_separator = |c| {
        let was_escaped = is_escaped;
        is_escaped = c == '\\' && !was_escaped;
        is_quoted ^= c == '"' && !was_escaped;
        c == ',' && !is_quoted && !was_escaped
    };
    text.split(is_separator).collect()
}
