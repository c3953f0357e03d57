//! The names of the files that commands keep beside a list.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// `.NAME.ending` in the list's folder.
pub fn hidden_beside(list: &Path, ending: &str) -> PathBuf {
    let mut name = OsString::from(".");
    name.push(list.file_name().unwrap_or_default());
    name.push(format!(".{ending}"));
    list.with_file_name(name)
}
