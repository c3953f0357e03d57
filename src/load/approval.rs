//! How a command tells the daemon that a much shorter version is meant.
//!
//! The mark lies beside the list, the one place that every updater can write to.

use std::path::{Path, PathBuf};

use super::hidden::hidden_beside;

/// The file that holds the approved version's id.
pub fn path_for(list: &Path) -> PathBuf {
    hidden_beside(list, "forced")
}

pub fn is_given(list: &Path, version: &str) -> bool {
    let path = path_for(list);
    path.is_file()
        && std::fs::read(path).is_ok_and(|approved| approved.trim_ascii() == version.as_bytes())
}
