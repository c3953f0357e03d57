//! A message's DKIM signatures, and whether they meet a `signed=` condition.
//!
//! Only the signatures that an entry asks for are verified, on a thread of their own. A body is
//! hashed as it arrives, and not kept. A signature is valid, invalid, or unknown because DNS has
//! failed; past a limit, none is valid.

mod body;
mod text;
mod verifier;

use std::sync::{Arc, LazyLock};

use tokio::runtime::Handle;

use crate::address::push_domain;
use crate::parallel::background_runtime;
use crate::rule::Conditions;
pub use text::SignedText;
pub use verifier::Verifier;

/// Started by the first message that needs it.
static RUNTIME: LazyLock<Handle> = LazyLock::new(background_runtime);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// In canonical form.
    domain: String,
    validity: Validity,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Validity {
    Valid,
    Invalid(Arc<str>),
    Unknown(Arc<str>),
}

impl Signature {
    pub fn new(signer: &str, validity: Validity) -> Self {
        let mut domain = String::new();
        push_domain(&mut domain, signer);
        Self { domain, validity }
    }
}

/// What is known of a message's signatures.
pub enum Signatures {
    /// None can count, for this cause.
    Unusable(&'static str),
    /// The MTA will name them with the whole message.
    Announced,
    Arriving(Box<SignedText>),
    /// The body was declined, since no entry needed it then.
    Missed,
    Known(Vec<Signature>),
}

impl Default for Signatures {
    fn default() -> Self {
        Self::Unusable("there is no message whose signatures could be verified")
    }
}

/// What the signatures say about one condition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Proof {
    Given,
    Lacking(Arc<str>),
    Awaited,
    /// Another attempt may tell.
    Unknown(Arc<str>),
}

impl Signatures {
    pub fn proof(&self, conditions: &Conditions) -> Proof {
        match self {
            Self::Unusable(cause) => Proof::Lacking((*cause).into()),
            Self::Announced | Self::Arriving(_) => Proof::Awaited,
            Self::Missed => {
                Proof::Unknown("the entry that needs it is newer than the session".into())
            }
            Self::Known(signatures) => proof_among(signatures, conditions),
        }
    }

    #[inline]
    pub fn add_header(&mut self, name: &[u8], space: &[u8], value: &[u8]) {
        if let Self::Arriving(text) = self
            && let Err(limit) = text.add_header(name, space, value)
        {
            *self = Self::Unusable(limit);
        }
    }

    pub fn add_body(&mut self, chunk: &[u8]) {
        if let Self::Arriving(text) = self
            && let Err(limit) = text.add_body(chunk)
        {
            *self = Self::Unusable(limit);
        }
    }

    /// Once the headers are complete, picks the signatures to verify. If there are none, the body
    /// is not needed, and all is known.
    pub fn choose(&mut self, is_wanted: impl Fn(&str) -> bool) {
        if let Self::Arriving(text) = self
            && !text.choose(is_wanted)
        {
            *self = Self::Known(std::mem::take(&mut text.passed_over));
        }
    }

    pub fn is_arriving(&self) -> bool {
        matches!(self, Self::Arriving(_))
    }

    pub fn decline_body(&mut self) {
        self.take_text();
    }

    /// Hashes the body so far, so that it need not be kept.
    pub async fn digest(&mut self) {
        let Some(mut text) = self.take_text() else { return };
        let digest = async move {
            text.digest();
            text
        };
        *self = match RUNTIME.spawn(digest).await {
            Ok(text) => Self::Arriving(text),
            Err(_panic) => Self::Unusable(UNREADABLE),
        };
    }

    /// Call after [`Self::choose`], once the body is complete.
    pub async fn verify(&mut self, verifier: &Arc<Verifier>) {
        let Some(mut text) = self.take_text() else { return };
        let verifier = verifier.clone();
        *self = match RUNTIME.spawn(async move { verifier.verify(&mut text).await }).await {
            Ok(signatures) => Self::Known(signatures),
            Err(_panic) => Self::Unusable(UNREADABLE),
        };
    }

    /// Leaves [`Self::Missed`] behind, which is right if the caller is cancelled.
    fn take_text(&mut self) -> Option<Box<SignedText>> {
        match std::mem::replace(self, Self::Missed) {
            Self::Arriving(text) => Some(text),
            other => {
                *self = other;
                None
            }
        }
    }

    pub fn held_bytes(&self) -> usize {
        match self {
            Self::Arriving(text) => text.held_bytes(),
            Self::Known(signatures) => {
                signatures.iter().map(|it| size_of_val(it) + it.domain.len()).sum()
            }
            Self::Unusable(_) | Self::Announced | Self::Missed => 0,
        }
    }
}

const UNREADABLE: &str = "the message's signatures cannot be read";

fn proof_among(signatures: &[Signature], conditions: &Conditions) -> Proof {
    let mut proof = Proof::Lacking("the message has no valid signature by such a domain".into());
    for Signature { domain, validity } in signatures {
        match validity {
            _ if !conditions.names_signer(domain) => {}
            Validity::Valid => return Proof::Given,
            Validity::Unknown(cause) => proof = Proof::Unknown(format!("{domain}: {cause}").into()),
            Validity::Invalid(cause) if matches!(proof, Proof::Lacking(_)) => {
                proof = Proof::Lacking(format!("the signature by {domain} fails: {cause}").into());
            }
            Validity::Invalid(_) => {}
        }
    }
    proof
}
