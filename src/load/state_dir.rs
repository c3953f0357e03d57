//! Which folder under the state directory belongs to which list.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use xxhash_rust::xxh3::xxh3_64;

use crate::config::ListSettings;
use crate::text::escaped_name;

/// A list's folder depends on its path too, so that one file's text is never served in the name
/// of another.
pub fn list_folder(state_dir: &Path, list: &ListSettings) -> PathBuf {
    let source = match list.file() {
        Some(file) => format!("{:016x}", xxh3_64(file.written_path.as_os_str().as_bytes())),
        None => "redis".into(),
    };
    state_dir.join("lists").join(format!("{}.{source}", escaped_name(&list.name)))
}

/// Deletes what was saved while these lists had other sources.
pub fn remove_former_folders(state_dir: &Path, lists: &[Arc<ListSettings>]) -> io::Result<()> {
    let own: Vec<_> = lists.iter().map(|list| list_folder(state_dir, list)).collect();
    let own_by_name: HashMap<_, _> = own.iter().map(|own| (own.file_stem(), own)).collect();
    for entry in fs::read_dir(state_dir.join("lists"))? {
        let folder = entry?.path();
        if own_by_name.get(&folder.file_stem()).is_some_and(|&own| *own != folder) {
            fs::remove_dir_all(folder)?;
        }
    }
    Ok(())
}
