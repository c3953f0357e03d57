//! Whether a message meets an entry's conditions.

use std::sync::Arc;

use jiff::Timestamp;

use super::message::Message;
use crate::rule::{Conditions, Rule};
use crate::signature::Proof;

/// Why an entry does not count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unmet {
    Lapsed,
    OtherClient,
    Unsigned(Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holding {
    Holds,
    Fails(Unmet),
    AwaitsSignatures,
    /// All depends on a signature that cannot be verified now.
    Unknown(Arc<str>),
}

impl Message {
    pub(super) fn holding(&self, rule: &Rule) -> Holding {
        let Some(conditions) = &rule.conditions else { return Holding::Holds };
        if conditions.has_lapsed(self.time.unwrap_or_else(Timestamp::now)) {
            return Holding::Fails(Unmet::Lapsed);
        }
        if !conditions.admits_client(&self.client) {
            return Holding::Fails(Unmet::OtherClient);
        }
        if conditions.signers.is_empty() {
            return Holding::Holds;
        }
        if self.has_several_from_headers() {
            return Holding::Fails(Unmet::Unsigned("the message has several From headers".into()));
        }
        match self.signatures.proof(conditions) {
            Proof::Given => Holding::Holds,
            Proof::Lacking(cause) => Holding::Fails(Unmet::Unsigned(cause)),
            Proof::Awaited => Holding::AwaitsSignatures,
            Proof::Unknown(cause) => Holding::Unknown(cause),
        }
    }

    /// Picks the signatures that the findings ask for. Call it once the headers are complete.
    pub(super) fn choose_signatures(&mut self) {
        let lists = self.subjects.iter().flat_map(|subject| &subject.findings);
        let findings = lists.flat_map(|(_, findings)| findings.all());
        let rules = findings.flat_map(|finding| finding.rules.iter().flatten());
        let waiting = rules.filter(|rule| self.holding(rule) == Holding::AwaitsSignatures);
        let wanted: Vec<Arc<Conditions>> =
            waiting.filter_map(|rule| rule.conditions.clone()).collect();
        self.signatures.choose(|domain| wanted.iter().any(|wanted| wanted.names_signer(domain)));
    }
}
