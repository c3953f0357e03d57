//! The senders of a saved mail.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use mail_parser::HeaderName;

use crate::address::{Syntax, header_fields, without_brackets};
use crate::cli::{Failure, decoded, file_error};
use crate::judge::Message;

/// Only the headers matter, and no MTA lets this many through.
const MAX_BYTES: u64 = 16 << 20;

pub struct SavedMail {
    file: String,
    return_path: Option<String>,
    headers: Vec<(Vec<u8>, Vec<u8>)>,
}

impl SavedMail {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let read = || {
            let file: Box<dyn Read> = if path == Path::new("-") {
                Box::new(io::stdin())
            } else {
                Box::new(File::open(path)?)
            };
            let mut bytes = Vec::new();
            decoded(file).take(MAX_BYTES).read_to_end(&mut bytes)?;
            io::Result::Ok(bytes)
        };
        let bytes = read().map_err(|error| file_error(path, error))?;
        let mut mail =
            Self { file: path.display().to_string(), return_path: None, headers: Vec::new() };
        if bytes.starts_with(b"\xd0\xcf\x11\xe0") {
            return Err(file_error(path, "it is an Outlook .msg file; save the message as .eml"));
        }
        let mut text = bytes.trim_ascii_start();
        // An mbox file starts with "From sender date".
        if let Some(rest) =
            text.strip_prefix(b"From ").filter(|rest| !rest.trim_ascii_start().starts_with(b":"))
        {
            let (line, rest) = rest.split_at(memchr::memchr(b'\n', rest).unwrap_or(0));
            let sender = String::from_utf8_lossy(line).split_whitespace().next().map(String::from);
            (mail.return_path, text) =
                (sender.filter(|sender| sender.contains('@')), rest.trim_ascii_start());
        }
        mail.headers =
            header_fields(text).map(|(name, value)| (name.into(), value.into())).collect();
        // Any text with a colon in its first line has a header of sorts.
        if !mail.headers.iter().any(|(name, _)| is_usual_header(name)) {
            let cause = "it has no mail headers; save the message as .eml or as source";
            return Err(file_error(path, cause));
        }
        let is_return_path = |(name, _): &&(Vec<u8>, _)| name.eq_ignore_ascii_case(b"Return-Path");
        if let Some((_, value)) = mail.headers.iter().find(is_return_path) {
            mail.return_path = Some(String::from_utf8_lossy(value).trim().into());
        }
        Ok(mail)
    }

    /// The envelope sender, or else the file.
    pub fn name(&self) -> String {
        self.return_path.as_deref().map_or(&*self.file, without_brackets).into()
    }

    pub fn message(&self, sender: Option<&str>) -> Message {
        let sender = sender.or(self.return_path.as_deref());
        let mut message =
            sender.map(|raw| Message::from_sender(raw, Syntax::Smtp)).unwrap_or_default();
        for (name, value) in &self.headers {
            message.add_header(name, value);
        }
        message
    }
}

fn is_usual_header(name: &[u8]) -> bool {
    let name = HeaderName::parse(String::from_utf8_lossy(name));
    name.is_some_and(|name| !name.is_other())
}
