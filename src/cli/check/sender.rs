//! What a user means by the text given as a sender.

use std::borrow::Cow;
use std::path::Path;

use crate::cli::result::Failure;
use crate::rule::ANY_LOCAL;

/// The envelope sender that a user means: for a domain, anyone there.
pub fn sender_for(text: &str) -> Cow<'_, str> {
    let domain = text.strip_prefix('@').unwrap_or(text);
    if memchr::memchr2(b'@', b'!', domain.as_bytes()).is_some() || !domain.contains('.') {
        return text.into();
    }
    match domain.trim_start_matches('*').strip_prefix('.') {
        Some(parent) => format!("{ANY_LOCAL}@{ANY_LOCAL}.{parent}").into(),
        None => format!("{ANY_LOCAL}@{domain}").into(),
    }
}

pub fn names_file(text: &str) -> bool {
    let path = Path::new(text);
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    // None of these is a top-level domain.
    let has_file_extension = ["eml", "emlx", "mbox", "msg", "txt", "csv", "json"]
        .iter()
        .any(|known| extension == **known);
    let looks_like_file = !text.contains('@') && (has_file_extension || text.contains('/'));
    text != "-" && (looks_like_file || path.is_file())
}

/// Judged as a sender, a file's name would be accepted whatever the file holds.
pub fn refuse_file_name(text: &str) -> Result<(), Failure> {
    if names_file(text) {
        return Err(Failure::Message(format!(
            "{text} names a file, not a sender; use `--message {text}` for a saved mail, \
             or `- < {text}` for a sender on each line"
        )));
    }
    Ok(())
}
