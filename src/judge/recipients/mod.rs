//! Gives each recipient the verdict that it would get alone, although SMTP has one answer for a
//! whole message.
//!
//! - At `RCPT`, the first recipient sets what the transaction is for. One whose envelope verdict
//!   cannot be carried out beside that is postponed with 452.
//! - At the end, discarded recipients are removed if they can be. Any other difference gets 451,
//!   and [`Retries`] separates the recipients at `RCPT` of the next attempt.
//! - Recipients who would hold the others up for ever sit out an attempt.
//! - Only where the MTA lets nobody be separated do all get one verdict that loses no mail.

mod at_end;
mod at_rcpt;

use super::answer::{Abilities, Discarding};
use super::message::Message;
use super::retries::Retries;
use crate::address::Recipient;

/// The MTA's side of one question.
pub struct Recipients<'a> {
    pub message: &'a mut Message,
    pub abilities: Abilities,
    pub retries: &'a Retries,
}

impl Recipients<'_> {
    fn can_remove(&self, recipient: &Recipient) -> bool {
        match self.abilities.discard {
            Discarding::ByRemoval => recipient.is_removable(),
            Discarding::AtRecipient => true,
            Discarding::WholeMessage | Discarding::Blindly => false,
        }
    }
}

#[cfg(test)]
mod tests;
