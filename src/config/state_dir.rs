//! Where state goes when the configuration does not say.

use std::env;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::geteuid;
use xxhash_rust::xxh3::Xxh3Default;

use super::{DEFAULT_PATH, Setup};

const SYSTEM: &str = "/var/lib/bloomgate";

pub fn default_for(setup: &Setup) -> PathBuf {
    let resolved = |path: &Path| {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        // Not the file itself, which may be missing, or a link that gets swapped.
        let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        folder.zip(path.file_name()).map_or(path.clone(), |(folder, name)| folder.join(name))
    };
    if setup.config_file().is_some_and(|file| resolved(file) == resolved(DEFAULT_PATH.as_ref())) {
        let is_installed = geteuid().is_root() || Path::new(SYSTEM).is_dir();
        return from_systemd()
            .or(is_installed.then(|| SYSTEM.into()))
            .unwrap_or_else(|| users_folder("default"));
    }
    // Each set-up gets its own, so that a trial run never meets another's lists or lock.
    let mut hash = Xxh3Default::new();
    for path in setup.config_file().into_iter().chain(setup.lists.iter().map(PathBuf::as_path)) {
        hash.update(resolved(path).as_os_str().as_bytes());
    }
    from_systemd().unwrap_or_else(|| users_folder(&format!("{:016x}", hash.digest())))
}

fn from_systemd() -> Option<PathBuf> {
    env::split_paths(&env::var_os("STATE_DIRECTORY")?).next()
}

fn users_folder(name: &str) -> PathBuf {
    let user = geteuid().as_raw();
    let is_own = |home: &PathBuf| home.metadata().is_ok_and(|metadata| metadata.uid() == user);
    let chosen = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    match chosen.or_else(|| Some(env::home_dir().filter(is_own)?.join(".local/state"))) {
        Some(folder) => folder.join("bloomgate").join(name),
        None => env::temp_dir().join(format!("bloomgate-{user}-{name}")),
    }
}
