//! The files that commands keep beside a list, the one place that every editor of it can write to.

use std::ffi::OsString;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::replace::{DraftFile, ReplaceError, open_plain_file};

const MAX_RECORD_BYTES: u64 = 16 << 10;

/// `.NAME.ending` in the list's folder.
pub(super) fn hidden_beside(list: &Path, ending: &str) -> PathBuf {
    let mut name = OsString::from(".");
    name.push(list.file_name().unwrap_or_default());
    name.push(format!(".{ending}"));
    list.with_file_name(name)
}

/// A record that is missing or cannot be read says nothing.
pub fn read_record<T: DeserializeOwned + Default>(list: &Path, ending: &str) -> T {
    let Ok(Some(file)) = open_plain_file(&hidden_beside(list, ending)) else { return T::default() };
    serde_json::from_reader(BufReader::new(file.take(MAX_RECORD_BYTES))).unwrap_or_default()
}

pub fn write_record(
    list: &Path,
    ending: &str,
    record: &impl Serialize,
) -> Result<(), ReplaceError> {
    let draft = DraftFile::beside(list)?;
    serde_json::to_writer(draft.file(), record)
        .map_err(|error| ReplaceError::Draft(list.into(), error.into()))?;
    draft.put_at(&hidden_beside(list, ending))
}
