//! What a publisher remembers, for when Redis forgets: the highest number of a publication, and the
//! keys that it has left there without an expiry.
//!
//! It is a safeguard, so one that cannot be read or written stops no publishing.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::load::hidden::{read_record, write_record};
use crate::store::disk::sealed::{self, Durability};

const NAME: &str = "published";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    pub highest: u64,
    pub bases: BTreeSet<String>,
    pub patches: BTreeSet<String>,
}

impl Ledger {
    /// Higher than any known. The time takes over where all memory of earlier ones is lost.
    pub fn next_number(&self) -> u64 {
        let milliseconds = Timestamp::now().as_millisecond().try_into().unwrap_or_default();
        self.highest.saturating_add(1).max(milliseconds)
    }
}

/// The daemon may write only to its state, and a command only beside the list. Each reads both.
pub struct LedgerPlace {
    pub state_folder: PathBuf,
    pub list: PathBuf,
    pub is_daemon: bool,
}

impl LedgerPlace {
    pub(super) fn read_into(&self, ledger: &mut Ledger) {
        let json = sealed::read(&self.state_folder.join(NAME)).ok().flatten().unwrap_or_default();
        let of_daemon: Ledger = serde_json::from_slice(&json).unwrap_or_default();
        for saved in [of_daemon, read_record(&self.list, NAME)] {
            ledger.highest = ledger.highest.max(saved.highest);
            ledger.bases.extend(saved.bases);
            ledger.patches.extend(saved.patches);
        }
    }

    pub(super) fn write(&self, ledger: &Ledger) {
        if !self.is_daemon {
            let _ = write_record(&self.list, NAME, ledger);
        } else if let Ok(json) = serde_json::to_vec(ledger) {
            let _ =
                sealed::write(&self.state_folder.join(NAME), &[&json], Durability::ProcessDeath);
        }
    }
}
