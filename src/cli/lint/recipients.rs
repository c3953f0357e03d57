//! Values of `to=` for which an entry can never count.

use crate::address::Address;
use crate::config::{Config, ListSettings};
use crate::parse::{Parsed, Problem};
use crate::rule::Kind;

pub fn unreachable_mailboxes(
    config: &Config,
    list: &ListSettings,
    parsed: &Parsed,
) -> Vec<Problem> {
    let has_login = parsed.entries().any(|(kind, _)| kind == Kind::Login);
    let mut problems = Vec::new();
    for (_, mailbox) in parsed.scopes().filter(|(kind, _)| !kind.is_domain()) {
        let address = Address::from_envelope(mailbox);
        if !has_login && config.matching.exempt_recipients.matches(&address) {
            let cause = "is an exempt recipient, so the entry never counts for it";
            let fix = "take it out of to=, or out of `exempt_recipients`";
            problems.push(Problem::warning(mailbox, cause, fix));
        } else if list.recipients.as_ref().is_some_and(|named| !named.matches(&address)) {
            let cause = "is not among the list's `recipients`, so the entry never counts for it";
            problems.push(Problem::warning(mailbox, cause, "move the entry to another list"));
        }
    }
    problems
}
