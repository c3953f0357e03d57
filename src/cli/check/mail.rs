//! The senders of a saved mail.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use mail_parser::MessageParser;

use crate::address::{Address, without_brackets};
use crate::cli::{Failure, decoded, file_error};
use crate::judge::Message;
use crate::verdict::Origin;

/// Only the headers matter, and no MTA lets this many through.
const MAX_BYTES: u64 = 16 << 20;

pub struct SavedMail {
    file: String,
    return_path: Option<String>,
    headers: Vec<(Origin, Vec<u8>)>,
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
            // The parser drops a last header that has no line end.
            bytes.extend(b"\n\n");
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
        let parsed = MessageParser::default()
            .parse_headers(text)
            .filter(|parsed| !parsed.headers().is_empty());
        let parsed = parsed.ok_or_else(|| {
            file_error(path, "it has no mail headers; save the message as .eml or as source")
        })?;
        for header in parsed.headers().iter().rev() {
            let value = &text[header.offset_start as usize..header.offset_end as usize];
            if header.name().eq_ignore_ascii_case("Return-Path") {
                mail.return_path = Some(String::from_utf8_lossy(value).trim().into());
            }
            mail.headers.extend(
                Origin::of_header(header.name().as_bytes()).map(|origin| (origin, value.into())),
            );
        }
        mail.headers.reverse();
        Ok(mail)
    }

    /// The envelope sender, or else the file.
    pub fn name(&self) -> String {
        self.return_path.as_deref().map_or(&*self.file, without_brackets).into()
    }

    pub fn message(&self, sender: Option<&str>) -> Message {
        let sender = sender.or(self.return_path.as_deref());
        let mut message =
            sender.map(|raw| Message::from_sender(raw, Address::from_envelope)).unwrap_or_default();
        self.headers.iter().for_each(|(origin, value)| message.add_header(*origin, value));
        message
    }
}
