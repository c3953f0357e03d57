//! The senders of a saved mail, in .eml or mbox form. Any other kind of file is an error.

use std::io::Read;
use std::path::Path;

use mail_parser::HeaderName;

use crate::address::{Address, Syntax, header_addresses, header_fields, without_brackets};
use crate::cli::input;
use crate::cli::result::{Failure, file_error};
use crate::judge::Message;
use crate::limits;
use crate::parse::decode::with_line_feeds;
use crate::signature::Signatures;
use crate::text::{lossy_text, push_with_crlf};
use crate::verdict::Origin;

/// Enough to tell that a mail is past the limits for signatures.
const MAX_BYTES: u64 = 2 * limits::SIGNED_BODY_BYTES as u64;
const OUTLOOK_MAGIC: &[u8] = b"\xd0\xcf\x11\xe0";

pub struct SavedMail {
    file: String,
    return_path: Option<String>,
    headers: Vec<(Vec<u8>, Vec<u8>)>,
    /// With CRLF line ends.
    body: Vec<u8>,
}

impl SavedMail {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let mut bytes = Vec::new();
        let file = input::open(path)?.take(MAX_BYTES);
        let read = with_line_feeds(file).and_then(|mut text| text.read_to_end(&mut bytes));
        read.map_err(|error| file_error(path, error))?;
        if bytes.starts_with(OUTLOOK_MAGIC) {
            return Err(file_error(path, "it is an Outlook .msg file; save the message as .eml"));
        }
        let (mbox_sender, text) = split_mbox_line(bytes.trim_ascii_start());
        let headers: Vec<_> =
            header_fields(text).map(|(name, value)| (name.to_vec(), value.to_vec())).collect();
        // Any text with a colon in its first line has a header of sorts.
        if !headers.iter().any(|(name, _)| is_usual_header(name)) {
            let cause = "it has no mail headers; save the message as .eml or as source";
            return Err(file_error(path, cause));
        }
        let header = headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(b"Return-Path"));
        let return_path = match header {
            Some((_, value)) => Some(String::from_utf8_lossy(value).trim().into()),
            None => mbox_sender,
        };
        let mut body = Vec::new();
        push_with_crlf(&mut body, body_of(text));
        Ok(Self { file: path.display().to_string(), return_path, headers, body })
    }

    /// The envelope sender, or else the file.
    pub fn name(&self) -> String {
        match &self.return_path {
            Some(sender) => without_brackets(sender).into(),
            None => self.file.clone(),
        }
    }

    /// The addresses in From.
    pub fn authors(&self) -> Result<Vec<Address>, &'static str> {
        let mut authors = Vec::new();
        for (name, value) in &self.headers {
            if Origin::of_header(name) == Some(Origin::From) {
                let addresses = header_addresses(&lossy_text(value), limits::HEADER_ADDRESSES);
                authors.extend(addresses.map_err(|_| "its From has too many addresses")?);
            }
        }
        authors.dedup();
        Ok(authors)
    }

    /// `sender` overrides the mail's own envelope sender.
    pub fn message(&self, sender: Option<&str>) -> Message {
        let mut message = match sender.or(self.return_path.as_deref()) {
            Some(sender) => Message::from_sender(sender, Syntax::Smtp),
            None => Message::default(),
        };
        message.signatures = Signatures::Arriving(Box::default());
        for (name, value) in &self.headers {
            message.add_header(name, value);
            message.signatures.add_header(name, b"", value);
        }
        message.signatures.add_body(&self.body);
        message
    }
}

/// An mbox file starts with "From sender date". Gives that sender, and the text after the line.
fn split_mbox_line(text: &[u8]) -> (Option<String>, &[u8]) {
    let Some(rest) = text.strip_prefix(b"From ") else { return (None, text) };
    if rest.trim_ascii_start().starts_with(b":") {
        // A From header, with a space before its colon.
        return (None, text);
    }
    let (line, rest) = rest.split_at(memchr::memchr(b'\n', rest).unwrap_or(0));
    let line = String::from_utf8_lossy(line);
    let sender = line.split_whitespace().next().filter(|word| word.contains('@'));
    (sender.map(String::from), rest.trim_ascii_start())
}

/// What follows the first empty line.
fn body_of(text: &[u8]) -> &[u8] {
    let after_line_ends = memchr::memchr_iter(b'\n', text).map(|end| &text[end + 1..]);
    let mut bodies = after_line_ends
        .filter_map(|rest| rest.strip_prefix(b"\n").or_else(|| rest.strip_prefix(b"\r\n")));
    bodies.next().unwrap_or_default()
}

fn is_usual_header(name: &[u8]) -> bool {
    let name = HeaderName::parse(String::from_utf8_lossy(name));
    name.is_some_and(|name| !name.is_other())
}
