//! A hosting site's list: ten entries for each mailbox, and one domain that every other mailbox lists.

use std::io::Write;
use std::path::PathBuf;

use super::Workloads;
use super::senders::{Senders, address};
use crate::measure::Outcome;

const ENTRIES_EACH: u64 = 10;
const MAILBOXES_IN_DOMAIN: u64 = 20;
const BULK_DOMAIN: &str = "bulk.example";

fn is_bulk(index: u64) -> bool {
    index % (2 * ENTRIES_EACH) == 1
}

pub fn mailbox_of(index: u64) -> String {
    let mailbox = index / ENTRIES_EACH;
    format!("user{mailbox}@customer{}.example", mailbox / MAILBOXES_IN_DOMAIN)
}

pub fn senders(entries: u64) -> Senders {
    let blocked_by =
        |index| if is_bulk(index) { format!("news@{BULK_DOMAIN}") } else { address(index) };
    Senders { blocked_by, recipient_of: mailbox_of, ..Senders::of(entries) }
}

/// `line` makes a line of a key and its mailbox.
pub fn list(
    workloads: &Workloads,
    name: &str,
    entries: u64,
    line: fn(&str, &str) -> String,
) -> Outcome<PathBuf> {
    workloads.file(&format!("{name}-{entries}.txt"), |file| {
        for index in 0..entries {
            let key = if is_bulk(index) { BULK_DOMAIN.into() } else { address(index) };
            writeln!(file, "{}", line(&key, &mailbox_of(index)))?;
        }
        Ok(())
    })
}
