//! Opens lists for a command. The daemon's saved state is read, and never written.

use std::fs::File;
use std::sync::{Arc, Once};

use super::{Failure, note};
use crate::blocklist::{Blocklist, CurrentVersion};
use crate::config::{Config, ListFile, ListSettings};
use crate::daemon::{progress, raise_file_limit};
use crate::fleet::{Channel, Following, SavedCopy};
use crate::judge::Judge;
use crate::load::admit::{self, Fallback};
use crate::load::replace::{EditableList, LockedList, path_of};
use crate::load::{LoadError, LoadProgress, Loader, Saved, Version, list_folder};
use crate::store::disk::Workspace;

/// Runs a job with a loader that leaves no files behind.
pub fn loading<T>(list: &ListFile, job: impl FnOnce(&Loader<'_>) -> T) -> T {
    // Each loaded list keeps a file open, and a shell's usual limit is 1,024.
    static RAISE_LIMIT: Once = Once::new();
    RAISE_LIMIT.call_once(|| _ = raise_file_limit());
    let progress = LoadProgress::default();
    let loader = Loader { list, workspace: Workspace::Scratch, progress: &progress };
    progress::shown(&list.path, &progress, || job(&loader))
}

/// Another file, read with the list's settings. What `current` holds is not built again.
pub fn load_other(
    list: &ListFile,
    other: &File,
    current: Option<&Version>,
) -> Result<Version, LoadError> {
    let other = ListFile { path: path_of(other), ..list.clone() };
    loading(&other, |loader| loader.load(current))
}

/// Waits until no other command is changing the file.
pub fn lock(list: &ListFile) -> Result<LockedList, Failure> {
    let path = list.path.display();
    let explain =
        || note(format!("{path}: waiting for another command that has locked its folder"));
    Ok(EditableList::at(&list.path)?.lock(explain)?)
}

/// Saved state only saves time here, so one that cannot be read is as good as none.
pub fn saved(config: &Config, list: &ListSettings) -> Option<Saved> {
    Saved::read(&list_folder(&config.state_dir, list)).ok().flatten()
}

pub fn file_of(list: &ListSettings) -> Result<&ListFile, Failure> {
    list.file().ok_or_else(|| {
        Failure::Message(format!("list {} comes from Redis, and has no file here", list.name))
    })
}

pub fn failure(file: &ListFile, error: &LoadError) -> Failure {
    Failure::Message(error.describe(&file.path))
}

/// The list's file as it is now.
pub fn on_disk(config: &Config, list: &ListSettings) -> Result<Version, Failure> {
    let file = file_of(list)?;
    loading(file, |loader| loader.load_beside(saved(config, list).as_ref()))
        .map_err(|error| failure(file, &error))
}

/// Why the daemon would refuse this version of a feed, if it would.
pub fn feed_refusal(config: &Config, list: &ListSettings, version: &Version) -> Option<LoadError> {
    let file = list.file().filter(|file| file.options.feed)?;
    admit::feed_refusal(file, saved(config, list).as_ref(), version).map(LoadError::Refused)
}

/// What Redis holds now, or else what the daemon last took from it.
pub fn followed(config: &Config, list: &ListSettings) -> Result<Arc<Blocklist>, Failure> {
    let mut following = Following::new(Channel::open(config, list)?);
    // As in `saved`, a copy that cannot be read is as good as none.
    let _ = following.restore(&mut SavedCopy::new(list_folder(&config.state_dir, list)));
    let failure = following.catch_up().and_then(|_| following.check_is_whole()).err();
    let cause = failure.map(|error| format!("list {}: {error}", list.name));
    let Some(live) = following.live() else {
        return Err(Failure::Message(cause.unwrap_or_default()));
    };
    if let Some(cause) = cause {
        note(format!("{cause}; using the last good version"));
    }
    Ok(live.blocklist.clone())
}

/// Each list in order, and the version to judge by.
pub type Versions = Vec<(Arc<ListSettings>, Arc<Blocklist>)>;

/// `loaded` gives one list's version, which is then not read.
pub fn all_for_judging(
    config: &Config,
    loaded: Option<(&ListSettings, Arc<Blocklist>)>,
) -> Result<Versions, Failure> {
    let mut versions = Vec::new();
    for list in &config.lists {
        let version = match &loaded {
            Some((known, version)) if known.name == list.name => version.clone(),
            _ => for_judging(config, list)?,
        };
        versions.push((list.clone(), version));
    }
    Ok(versions)
}

/// `is_enforced` picks the dry runs that are to count.
pub fn judge(
    config: &Config,
    versions: Versions,
    is_enforced: impl Fn(&ListSettings) -> bool,
) -> Judge {
    let mut lists = Vec::new();
    for (mut list, version) in versions {
        if list.dry_run && is_enforced(&list) {
            Arc::make_mut(&mut list).dry_run = false;
        }
        lists.push((list, CurrentVersion::new(version)));
    }
    Judge::new(config, lists)
}

/// The list as its source has it now, or else what the daemon would fall back on.
fn for_judging(config: &Config, list: &ListSettings) -> Result<Arc<Blocklist>, Failure> {
    let Some(file) = list.file() else { return followed(config, list) };
    let saved = saved(config, list);
    let error = match loading(file, |loader| loader.load_beside(saved.as_ref())) {
        Ok(version) => {
            if let Some(refusal) = feed_refusal(config, list, &version) {
                note(format!("{}; it is judged here all the same", refusal.describe(&file.path)));
            }
            return Ok(version.blocklist);
        }
        Err(error) => error,
    };
    let last_good =
        saved.and_then(|saved| loading(file, |loader| admit::restore(loader, &saved)).ok());
    let (blocklist, instead) = match admit::fallback(file, last_good, &error) {
        Fallback::LastGood(version) => (version.blocklist, "using the last good version"),
        Fallback::Empty => (Arc::new(Blocklist::empty()), "the feed is empty"),
        Fallback::Nothing => return Err(failure(file, &error)),
    };
    note(format!("{}; {instead}", error.describe(&file.path)));
    Ok(blocklist)
}
