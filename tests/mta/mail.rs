//! A test message, and what can become of it.

use std::path::PathBuf;

use crate::smtp::{Replies, is_positive};
use crate::support::dkim::Signers;

pub const AMY: &str = "amy@our.example";
pub const BOB: &str = "bob@our.example";
pub const POSTMASTER: &str = "postmaster@our.example";
/// A sender whom no test lists.
pub const FRIEND: &str = "friend@good.example";

/// Whose mailbox a recipient is, however it is spelled.
pub fn person(recipient: &str) -> &'static str {
    let recipient = recipient.to_ascii_lowercase();
    let names = ["amy", "bob", "carl", "postmaster"];
    names.into_iter().find(|name| recipient.contains(name)).unwrap_or("nobody")
}

#[derive(Clone, Debug)]
pub struct Mail {
    pub sender: String,
    pub headers: String,
    pub recipients: Vec<&'static str>,
    pub body: String,
}

impl Mail {
    /// Mail to Amy that names `sender` in the envelope alone.
    pub fn with_sender(sender: &str) -> Self {
        Self {
            sender: sender.to_owned(),
            headers: format!("From: {FRIEND}"),
            recipients: vec![AMY],
            body: "Hello.".into(),
        }
    }

    /// Mail to Amy that names `author` in the From header alone.
    pub fn with_author(author: &str) -> Self {
        Self::with_headers(&format!("From: Some One <{author}>"))
    }

    pub fn with_headers(headers: &str) -> Self {
        Self { headers: headers.to_owned(), ..Self::with_sender(FRIEND) }
    }

    pub fn to(mut self, recipients: &[&'static str]) -> Self {
        self.recipients = recipients.to_vec();
        self
    }

    /// Adds a signature with these tags.
    pub fn signed(mut self, signers: &Signers, tags: &str) -> Self {
        let text = self.text().replace('\n', "\r\n");
        let signed = signers.sign(&text, tags);
        self.headers.insert_str(0, &signed.strip_suffix(&text).unwrap().replace('\r', ""));
        self
    }

    pub fn text(&self) -> String {
        format!("{}\nSubject: Test\n\n{}\n", self.headers, self.body)
    }
}

/// A message in a mail server's queue.
#[derive(Debug)]
pub struct Queued {
    pub id: String,
    pub held: bool,
    pub recipients: Vec<String>,
    /// The queue file as text, headers included.
    pub text: String,
    pub file: PathBuf,
}

/// What became of a message for one recipient. A refusal holds its codes, as in `550 5.7.1`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate<'a> {
    RefusedEarly(&'a str),
    RefusedAtEnd(&'a str),
    Dropped,
    Held,
    Tagged,
    Delivered,
}

impl Fate<'_> {
    /// The verdict that has this effect; empty if the sender is only asked to try again.
    pub fn settled(self) -> String {
        match self {
            Self::RefusedEarly(codes) | Self::RefusedAtEnd(codes) => match codes {
                "550 5.7.1" => "reject",
                "450 4.7.1" => "defer",
                _ if codes.starts_with("451") || codes.starts_with("452") => "",
                _ => codes,
            },
            Self::Dropped => "discard",
            Self::Held => "hold",
            Self::Tagged => "tag",
            Self::Delivered => "accept",
        }
        .into()
    }
}

/// Both sides of one transaction: what the client heard and what the server kept.
#[derive(Debug)]
pub struct Outcome {
    pub mail: Mail,
    pub replies: Replies,
    pub queued: Option<Queued>,
}

impl Outcome {
    pub fn fates(&self) -> Vec<Fate<'_>> {
        let answered = self.mail.recipients.iter().zip(&self.replies.recipients);
        answered.map(|(to, reply)| self.fate(to, reply)).collect()
    }

    #[track_caller]
    pub fn assert(&self, expected: &[Fate]) {
        assert_eq!(self.fates(), expected, "{self:#?}");
    }

    fn fate<'a>(&'a self, recipient: &str, reply: &'a str) -> Fate<'a> {
        let codes = |reply: &'a str| &reply[.."550 5.7.1".len()];
        let for_recipient =
            |queued: &&Queued| queued.recipients.iter().any(|to| person(to) == person(recipient));
        let end = self.replies.end.as_deref();

        match (self.queued.as_ref().filter(for_recipient), end) {
            (None, _) if !is_positive(reply) => Fate::RefusedEarly(codes(reply)),
            (None, Some(end)) if !is_positive(end) => Fate::RefusedAtEnd(codes(end)),
            (None, _) => Fate::Dropped,
            (Some(queued), Some(end)) if is_positive(reply) && is_positive(end) => queued.fate(),
            (Some(_), _) => panic!("refused, yet queued: {self:#?}"),
        }
    }
}

impl Queued {
    /// The values of its `X-Bloomgate` headers.
    pub fn tags(&self) -> Vec<&str> {
        // Queue files put a length or flags before a header. Exim's also hold the ACL's copy of
        // the policy answer, and mark a removed header with `*`.
        let is_header = |line: &&str| !line.starts_with("PREPEND") && line.get(3..5) != Some("* ");
        let lines = self.text.lines().filter(is_header);
        let values = lines.filter_map(|line| {
            let start = line.to_ascii_lowercase().find("x-bloomgate")?;
            Some(line[start..].split_once(':')?.1.trim())
        });
        values.collect()
    }

    pub fn fate(&self) -> Fate<'static> {
        match (self.held, self.tags().len()) {
            (true, 0) => Fate::Held,
            (false, 1) => Fate::Tagged,
            (false, 0) => Fate::Delivered,
            _ => panic!("a tag too many: {self:#?}"),
        }
    }
}
