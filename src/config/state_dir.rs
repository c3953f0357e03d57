//! Where state goes when the configuration does not say.

use std::env;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::geteuid;
use xxhash_rust::xxh3::Xxh3Default;

use super::file::DEFAULT_PATH;

const SYSTEM: &str = "/var/lib/bloomgate";

pub fn for_config_file(path: &Path) -> PathBuf {
    if resolved(path) != resolved(Path::new(DEFAULT_PATH)) {
        return for_files(&[path.into()]);
    }
    if let Some(folder) = from_systemd() {
        folder
    } else if geteuid().is_root() || Path::new(SYSTEM).is_dir() {
        SYSTEM.into()
    } else {
        users_folder("default")
    }
}

/// Each set-up gets its own folder, so that a trial run never meets another's lists or lock.
pub fn for_files(paths: &[PathBuf]) -> PathBuf {
    if let Some(folder) = from_systemd() {
        return folder;
    }
    let mut hash = Xxh3Default::new();
    for path in paths {
        hash.update(resolved(path).as_os_str().as_bytes());
    }
    users_folder(&format!("{:016x}", hash.digest()))
}

/// Resolves the folder but not the file itself, which may be missing, or a link that gets swapped.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    if let Some(name) = path.file_name()
        && let Some(folder) = path.parent()
        && let Ok(folder) = folder.canonicalize()
    {
        return folder.join(name);
    }
    path
}

fn from_systemd() -> Option<PathBuf> {
    env::split_paths(&env::var_os("STATE_DIRECTORY")?).next()
}

fn users_folder(name: &str) -> PathBuf {
    if let Some(state_home) = env::var_os("XDG_STATE_HOME").map(PathBuf::from)
        && state_home.is_absolute()
    {
        return state_home.join("bloomgate").join(name);
    }
    let user = geteuid().as_raw();
    if let Some(home) = env::home_dir()
        && home.metadata().is_ok_and(|metadata| metadata.uid() == user)
    {
        return home.join(".local/state/bloomgate").join(name);
    }
    env::temp_dir().join(format!("bloomgate-{user}-{name}"))
}
