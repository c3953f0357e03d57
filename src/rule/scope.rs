//! The recipients that an entry is for, and the key under which it is therefore stored.
//!
//! A *scope* is one value of `to=`, in the canonical form of an entry. An entry is stored once for
//! each, so a look-up for one recipient never meets the entries of another.
//!
//! A recipient such as `<amy>` may be at any domain, and cannot be looked up by address. So an
//! entry that blocks is also stored under a *stand-in*: `amy@` for an address, `@` for a domain.

use super::Kind;

/// The stand-in for every domain.
pub const ANY_DOMAIN: &str = "@";

/// These two never occur in UTF-8, so no text from mail can spell a stored key that holds them.
const SCOPE_MARK: u8 = 0xff;
const LOGIN_MARK: u8 = 0xfe;

pub fn stand_in_for(scope: &str) -> &str {
    scope.rfind('@').map_or(ANY_DOMAIN, |at| &scope[..=at])
}

pub fn is_stand_in(scope: &str) -> bool {
    scope.ends_with('@')
}

pub fn is_mailbox(scope: &str) -> bool {
    stand_in_for(scope) != ANY_DOMAIN
}

/// A key for one scope, or for everyone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScopedKey<'a> {
    pub kind: Kind,
    pub key: &'a str,
    pub scope: Option<&'a str>,
}

impl<'a> ScopedKey<'a> {
    /// What the filter, the index and Redis hash. `scratch` only saves allocating.
    #[inline]
    pub fn stored<'s>(&self, scratch: &'s mut Vec<u8>) -> &'s [u8]
    where
        'a: 's,
    {
        if self.scope.is_none() && self.kind != Kind::Login {
            return self.key.as_bytes();
        }
        scratch.clear();
        if self.kind == Kind::Login {
            scratch.push(LOGIN_MARK);
        }
        scratch.extend_from_slice(self.key.as_bytes());
        if let Some(scope) = self.scope {
            scratch.push(SCOPE_MARK);
            scratch.extend_from_slice(scope.as_bytes());
        }
        scratch
    }

    #[inline]
    pub fn is_stand_in(&self) -> bool {
        self.scope.is_some_and(is_stand_in)
    }
}
