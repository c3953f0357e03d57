//! Asks the judge whether an edit has had its effect, since another entry or list may decide.

use std::net::IpAddr;

use crate::address::{Recipient, Syntax};
use crate::cli::check::{Checker, OutputFormat, describe_verdict};
use crate::cli::{lists, note};
use crate::config::{Config, ListSettings};
use crate::edit::Key;
use crate::judge::Message;
use crate::load::Version;
use crate::rule::{Kind, LOGIN_PREFIX, sample_senders};
use crate::verdict::Verdict;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Accepted,
    Blocked,
}

pub struct Verdicts<'a> {
    checker: Checker<'a>,
    /// The scope to try for entries that have none: one that the edited list applies to.
    usual_scope: Option<Key>,
}

impl<'a> Verdicts<'a> {
    /// Returns `None`, and says why, if another list cannot be read.
    pub fn after_edit(
        config: &'a Config,
        edited: &ListSettings,
        version: &Version,
        client: Option<IpAddr>,
    ) -> Option<Self> {
        let versions = lists::all_for_judging(config, Some((edited, version.blocklist.clone())))
            .inspect_err(|error| note(format!("cannot tell the verdict now: {error}")))
            .ok()?;
        let checker = Checker {
            config,
            judge: lists::judge(config, versions, |_| false).into(),
            recipient: None,
            names_recipient: false,
            client,
            login: String::new(),
            time: None,
            format: OutputFormat::Text,
        };
        let first_recipient = edited.recipients.as_ref().and_then(|only| only.iter().next());
        let usual_scope = first_recipient.map(|(kind, text)| Key { kind, text: text.into() });
        Some(Self { checker, usual_scope })
    }

    /// Judges a sender of each key for a recipient of each scope, and names each other verdict.
    pub fn are_as_wanted(&mut self, keys: &[Key], scopes: &[Key], wanted: Wanted) -> bool {
        let scopes = if scopes.is_empty() { self.usual_scope.as_slice() } else { scopes };
        let mut recipients: Vec<_> = scopes.iter().map(sample_of).collect();
        if recipients.is_empty() {
            recipients.push(None);
        }
        let mut are_as_wanted = true;
        for recipient in recipients {
            self.checker.recipient =
                recipient.map(|address| Recipient::new(address.as_bytes(), Syntax::Smtp));
            for key in keys {
                are_as_wanted &= self.is_as_wanted(key, wanted);
            }
        }
        are_as_wanted
    }

    fn is_as_wanted(&mut self, key: &Key, wanted: Wanted) -> bool {
        let (mut message, login) = match (key.kind, sample_of(key)) {
            (Kind::Login, _) => (Message::default(), &key.text[LOGIN_PREFIX.len()..]),
            (_, Some(sender)) => (Message::from_sender(&sender, Syntax::Smtp), ""),
            (_, None) => return true,
        };
        self.checker.login = login.into();
        let decision = self.checker.decide(&mut message, None);
        if (decision.verdict == Verdict::Accept) == (wanted == Wanted::Accepted) {
            return true;
        }
        let outcome = match wanted {
            Wanted::Accepted => "still blocked",
            Wanted::Blocked => "still let through",
        };
        let verdict = describe_verdict(self.checker.config, &decision);
        note(format!("{outcome}: {}: {verdict}", key.text));
        false
    }
}

fn sample_of(key: &Key) -> Option<String> {
    sample_senders(key.kind, &key.text).into_iter().next()
}
