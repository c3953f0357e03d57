//! An entry as a look-up returns it, and its precedence over others.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::action::Action;
use super::conditions::Conditions;
use super::keys::Kind;
use super::patterns::has_literal_domain;
use super::reply::Reply;
use super::scope::{self, ScopedKey};

/// One entry of a list, for one of the recipients that it names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    pub kind: Kind,
    /// The entry in canonical form.
    pub key: String,
    /// `None` means everyone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Arc<str>>,
    /// `None` if the entry always counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Arc<Conditions>>,
    pub action: Action,
    /// What a reject or defer says.
    pub reply: Option<Reply>,
    pub line: u64,
}

/// The lowest wins. Of equal ones, those for the narrower scope come first, then those with
/// conditions, and then the file's order decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Precedence {
    pub recipients: RecipientGroup,
    pub key: KeyRank,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RecipientGroup {
    Mailbox,
    Domain,
    Everyone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyRank {
    /// A name with its domain comes before the name alone.
    Login(Reverse<usize>),
    TaggedAddress,
    Address,
    GlobForOneDomain,
    /// The longer domain comes first, and then the narrower form.
    Domain {
        len: Reverse<usize>,
        covers_more: bool,
    },
    TaggedLocal,
    Local,
    Pattern,
}

impl Rule {
    pub fn scoped_key(&self) -> ScopedKey<'_> {
        ScopedKey { kind: self.kind, key: &self.key, scope: self.scope.as_deref() }
    }

    pub fn precedence(&self) -> Precedence {
        let recipients = match &self.scope {
            Some(scope) if scope::is_mailbox(scope) => RecipientGroup::Mailbox,
            Some(_) => RecipientGroup::Domain,
            None => RecipientGroup::Everyone,
        };
        let key = match self.kind {
            Kind::Login => KeyRank::Login(Reverse(self.key.len())),
            Kind::TaggedAddress => KeyRank::TaggedAddress,
            Kind::Address | Kind::Null => KeyRank::Address,
            Kind::Glob if has_literal_domain(&self.key) => KeyRank::GlobForOneDomain,
            Kind::ExactDomain | Kind::Subdomains | Kind::Domain => KeyRank::Domain {
                len: Reverse(self.key.trim_start_matches(['@', '.']).len()),
                covers_more: self.kind == Kind::Domain,
            },
            Kind::TaggedLocal => KeyRank::TaggedLocal,
            Kind::Local => KeyRank::Local,
            Kind::Glob | Kind::Expression => KeyRank::Pattern,
        };
        Precedence { recipients, key }
    }

    /// About how much memory it takes.
    pub fn held_bytes(&self) -> usize {
        let conditions = self.conditions.as_deref().map_or(0, |conditions| {
            let signers = conditions.signers.iter().map(|key| size_of_val(key) + key.len());
            size_of_val(conditions) + size_of_val(&conditions.clients[..]) + signers.sum::<usize>()
        });
        let scope = self.scope.as_deref().map_or(0, str::len);
        size_of::<Self>() + self.key.len() + scope + conditions
    }

    /// Its `to=` and its conditions as a line would have them; empty if it has none.
    pub fn conditions_text(&self) -> String {
        match (&self.scope, &self.conditions) {
            (None, None) => String::new(),
            (None, Some(conditions)) => conditions.to_string(),
            (Some(scope), None) => format!("to={scope}"),
            (Some(scope), Some(conditions)) => format!("to={scope} {conditions}"),
        }
    }
}

/// Drops the rules after the first `count` that have no conditions. One such rule always counts,
/// so nothing behind it can decide.
pub fn keep_through_unconditional(rules: &mut Vec<impl Borrow<Rule>>, count: usize) {
    let conditions = rules.iter().map(|rule| &rule.borrow().conditions);
    let mut unconditional = conditions.enumerate().filter(|(_, own)| own.is_none());
    if let Some((last, _)) = unconditional.nth(count - 1) {
        rules.truncate(last + 1);
    }
}
