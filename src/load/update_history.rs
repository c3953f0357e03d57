//! How `update` tells the daemon how it went.
//!
//! The record lies beside the list, where every updater can write. Without it nothing is known.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::hidden::hidden_beside;
use super::replace::{DraftFile, ReplaceError, open_plain_file};

const MAX_BYTES: u64 = 16 << 10;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct UpdateHistory {
    pub last_good: Option<Timestamp>,
    /// `None` if the last update succeeded.
    pub refusal: Option<UpdateRefusal>,
}

#[derive(Serialize, Deserialize)]
pub struct UpdateRefusal {
    /// The version that stayed in place.
    pub version: String,
    pub cause: String,
}

impl UpdateHistory {
    pub fn read(list: &Path) -> Self {
        let Ok(Some(file)) = open_plain_file(&path_for(list)) else { return Self::default() };
        serde_json::from_reader(io::BufReader::new(file.take(MAX_BYTES))).unwrap_or_default()
    }

    pub fn write(&self, list: &Path) -> Result<(), ReplaceError> {
        let draft = DraftFile::beside(list)?;
        serde_json::to_writer(draft.file(), self)
            .map_err(|error| ReplaceError::Draft(list.into(), error.into()))?;
        draft.put_at(&path_for(list))
    }
}

fn path_for(list: &Path) -> PathBuf {
    hidden_beside(list, "updated")
}
