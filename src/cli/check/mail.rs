//! The senders of a saved mail, in .eml or mbox form. Any other kind of file is an error.

use std::io::Read;
use std::path::Path;

use mail_parser::HeaderName;

use crate::address::{Syntax, header_fields, without_brackets};
use crate::cli::input;
use crate::cli::result::{Failure, file_error};
use crate::judge::Message;

/// Only the headers matter, and no MTA lets this many through.
const MAX_BYTES: u64 = 16 << 20;
const OUTLOOK_MAGIC: &[u8] = b"\xd0\xcf\x11\xe0";

pub struct SavedMail {
    file: String,
    return_path: Option<String>,
    headers: Vec<(Vec<u8>, Vec<u8>)>,
}

impl SavedMail {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let mut bytes = Vec::new();
        let mut file = input::open(path)?.take(MAX_BYTES);
        file.read_to_end(&mut bytes).map_err(|error| file_error(path, error))?;
        if bytes.starts_with(OUTLOOK_MAGIC) {
            return Err(file_error(path, "it is an Outlook .msg file; save the message as .eml"));
        }
        // Old Mac programs end lines with a carriage return alone.
        if !bytes.contains(&b'\n') {
            bytes.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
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
        Ok(Self { file: path.display().to_string(), return_path, headers })
    }

    /// The envelope sender, or else the file.
    pub fn name(&self) -> String {
        match &self.return_path {
            Some(sender) => without_brackets(sender).into(),
            None => self.file.clone(),
        }
    }

    /// `sender` overrides the mail's own envelope sender.
    pub fn message(&self, sender: Option<&str>) -> Message {
        let mut message = match sender.or(self.return_path.as_deref()) {
            Some(sender) => Message::from_sender(sender, Syntax::Smtp),
            None => Message::default(),
        };
        for (name, value) in &self.headers {
            message.add_header(name, value);
        }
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

fn is_usual_header(name: &[u8]) -> bool {
    let name = HeaderName::parse(String::from_utf8_lossy(name));
    name.is_some_and(|name| !name.is_other())
}
