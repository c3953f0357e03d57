//! A message as its signatures cover it, within the limits.

use mail_auth::AuthenticatedMessage;
use mail_auth::common::crypto::{Algorithm, HashAlgorithm};
use mail_auth::common::headers::Header;
use mail_auth::dkim;

use super::body::BodyHash;
use super::{Signature, Validity};
use crate::limits;
use crate::text::push_with_crlf;

/// An RSA signature is as long as its key, and RFC 8301 asks for 1,024 bits.
const MIN_RSA_BYTES: usize = 128;

/// Where a header field lies among the others.
#[derive(Clone, Copy)]
struct Field {
    start: usize,
    colon: usize,
    end: usize,
}

#[derive(Default)]
pub struct SignedText {
    /// Every field, with CRLF line ends.
    headers: Vec<u8>,
    fields: Vec<Field>,
    /// The signatures to verify. Empty until they have been chosen.
    chosen: Vec<(Field, dkim::Signature)>,
    /// What is known of the others.
    pub(super) passed_over: Vec<Signature>,
    hashes: Vec<BodyHash>,
    /// The part of the body that is not hashed yet.
    backlog: Vec<u8>,
    body_bytes: usize,
}

impl SignedText {
    /// `space` is what the MTA has taken away after the colon.
    pub(super) fn add_header(
        &mut self,
        name: &[u8],
        space: &[u8],
        value: &[u8],
    ) -> Result<(), &'static str> {
        let start = self.headers.len();
        if self.fields.len() == limits::SIGNED_HEADERS
            || start + name.len() + value.len() > limits::SIGNED_HEADER_BYTES
        {
            return Err("the message's headers are too large for its signatures to be verified");
        }
        if start == 0 {
            self.headers.reserve(1000);
            self.fields.reserve(32);
        }
        for part in [name, b":", space] {
            self.headers.extend_from_slice(part);
        }
        push_with_crlf(&mut self.headers, value.strip_suffix(b"\r").unwrap_or(value));
        self.headers.extend_from_slice(b"\r\n");
        self.fields.push(Field { start, colon: start + name.len(), end: self.headers.len() });
        Ok(())
    }

    fn name_and_value(&self, field: Field) -> (&[u8], &[u8]) {
        (&self.headers[field.start..field.colon], &self.headers[field.colon + 1..field.end])
    }

    pub(super) fn add_body(&mut self, chunk: &[u8]) -> Result<(), &'static str> {
        self.body_bytes += chunk.len();
        if self.body_bytes > limits::SIGNED_BODY_BYTES {
            return Err("the message is too large for its signatures to be verified");
        }
        self.backlog.extend_from_slice(chunk);
        Ok(())
    }

    /// Returns false if no signature is worth verifying. Only the first call chooses.
    pub(super) fn choose(&mut self, is_wanted: impl Fn(&str) -> bool) -> bool {
        if !self.chosen.is_empty() {
            return true;
        }
        let is_signature =
            |field: &Field| self.name_and_value(*field).0.eq_ignore_ascii_case(b"DKIM-Signature");
        let fields = self.fields.iter().copied().filter(is_signature).take(limits::SIGNATURES);
        for field in fields.collect::<Vec<_>>() {
            let Ok(tags) = dkim::Signature::parse(self.name_and_value(field).1) else { continue };
            let unasked =
                Validity::Unknown("the entry that needs it is newer than the message".into());
            let mut signature = Signature::new(&tags.d, unasked);
            if let Some(weakness) = weakness(&tags) {
                signature.validity = Validity::Invalid(weakness.into());
            } else if is_wanted(&signature.domain) {
                self.add_chosen(field, tags);
                continue;
            }
            self.passed_over.push(signature);
        }
        !self.chosen.is_empty()
    }

    fn add_chosen(&mut self, field: Field, tags: dkim::Signature) {
        if self.hashes.iter().all(|hash| hash.canonicalization != tags.cb) {
            self.hashes.push(BodyHash::new(tags.cb));
        }
        // These two tags would cost further DNS queries, and have no bearing on validity.
        self.chosen.push((field, dkim::Signature { r: false, atps: None, ..tags }));
    }

    pub(super) fn digest(&mut self) {
        let backlog = std::mem::take(&mut self.backlog);
        self.hashes.iter_mut().for_each(|hash| hash.add(&backlog));
    }

    /// For each chosen signature, the message with only that one to be verified.
    pub(super) fn finish(&mut self) -> Vec<AuthenticatedMessage<'_>> {
        self.digest();
        let finished =
            |hash: BodyHash| (hash.canonicalization, HashAlgorithm::Sha256, 0, hash.finish());
        let body_hashes: Vec<_> = self.hashes.drain(..).map(finished).collect();
        let headers: Vec<_> = self.fields.iter().map(|&field| self.name_and_value(field)).collect();
        let message_for = |(field, tags): &(Field, dkim::Signature)| {
            let (name, value) = self.name_and_value(*field);
            AuthenticatedMessage {
                headers: headers.clone(),
                body_hashes: body_hashes.clone(),
                dkim_headers: vec![Header::new(name, value, tags.clone())],
                ..AuthenticatedMessage::default()
            }
        };
        self.chosen.iter().map(message_for).collect()
    }

    pub(super) fn held_bytes(&self) -> usize {
        // A parsed signature is no larger than its header.
        let copies = if self.chosen.is_empty() { 1 } else { 2 };
        copies * self.headers.capacity() + size_of_val(&self.fields[..]) + self.backlog.capacity()
    }
}

/// Why a signature would prove nothing even if it verified, or costs too much to try.
fn weakness(tags: &dkim::Signature) -> Option<&'static str> {
    Some(if tags.l != 0 {
        "it has l=, so anybody can add to the body"
    } else if tags.a == Algorithm::RsaSha1 {
        "it uses SHA-1"
    } else if tags.a == Algorithm::RsaSha256 && tags.b.len() < MIN_RSA_BYTES {
        "its key has under 1,024 bits"
    } else if tags.h.len() > limits::HEADERS_IN_SIGNATURE {
        "it covers too many headers"
    } else if !tags.h.iter().any(|name| name.eq_ignore_ascii_case("From")) {
        "it does not cover the From header"
    } else {
        return None;
    })
}
