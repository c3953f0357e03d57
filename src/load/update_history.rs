//! How `update` tells the daemon how it went.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::hidden::{read_record, write_record};
use super::replace::ReplaceError;

const ENDING: &str = "updated";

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
        read_record(list, ENDING)
    }

    pub fn write(&self, list: &Path) -> Result<(), ReplaceError> {
        write_record(list, ENDING, self)
    }
}
