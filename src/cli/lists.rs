//! Opens lists for a command. The daemon's saved state is read, and never written.

use std::sync::Arc;

use super::{Failure, note};
use crate::blocklist::Blocklist;
use crate::config::{Config, List, ListFile};
use crate::daemon::progress;
use crate::fleet::{Channel, Publication};
use crate::load::{
    LoadError, Loader, Progress, Saved, Version, Workspace, approval, list_folder, shrinkage,
};

/// Runs a job with a loader that leaves no files behind.
pub fn loading<T>(list: &ListFile, job: impl FnOnce(&Loader<'_>) -> T) -> T {
    let progress = Progress::default();
    let loader = Loader { list, workspace: Workspace::Scratch, progress: &progress };
    progress::shown(&list.path, &progress, || job(&loader))
}

/// Saved state only saves time here, so one that cannot be read is as good as none.
pub fn saved(config: &Config, list: &List) -> Option<Saved> {
    Saved::read(&list_folder(&config.state_dir, list)).ok().flatten()
}

pub fn file_of(list: &List) -> Result<&ListFile, Failure> {
    list.file().ok_or_else(|| {
        Failure::Message(format!("list {} comes from Redis, and has no file here", list.name))
    })
}

pub fn failure(file: &ListFile, error: &LoadError) -> Failure {
    Failure::Message(error.describe(&file.path))
}

/// The list's file as it is now.
pub fn on_disk(config: &Config, list: &List) -> Result<Version, Failure> {
    let file = file_of(list)?;
    loading(file, |loader| loader.load_beside(saved(config, list).as_ref()))
        .map_err(|error| failure(file, &error))
}

/// Why the daemon would refuse this version of a feed, if it would.
pub fn feed_refusal(config: &Config, list: &List, version: &Version) -> Option<LoadError> {
    let is_guarded =
        |file: &&ListFile| file.options.feed && !approval::is_given(&file.path, version.id());
    let saved = list.file().filter(is_guarded).and_then(|_| saved(config, list))?;
    shrinkage(saved.entries(), version.entries()).map(LoadError::Refused)
}

/// What Redis holds now, or else what the daemon last took from it.
fn followed(config: &Config, list: &List) -> Result<Arc<Blocklist>, Failure> {
    let channel = Channel::open(config, list)?;
    let fetched =
        channel.require_current().and_then(|current| Publication::fetch(&channel, &current.id));
    let publication = fetched.or_else(|error| {
        let saved =
            Publication::restore(&channel, &list_folder(&config.state_dir, list)).ok().flatten();
        let cause = format!("list {}: {error}", list.name);
        saved
            .inspect(|_| note(format!("{cause}; using the saved filter")))
            .ok_or(Failure::Message(cause))
    });
    Ok(publication?.blocklist)
}

/// The list as its source has it now, or else what the daemon would fall back on.
pub fn for_judging(config: &Config, list: &List) -> Result<Arc<Blocklist>, Failure> {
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
    let last_good = saved.and_then(|saved| {
        loading(file, |loader| {
            loader.reopen(&saved).or_else(|_| loader.rebuild(&saved.text, saved.loaded()))
        })
        .ok()
    });
    let (blocklist, instead) = match last_good {
        Some(version) => (version.blocklist, "using the last good version"),
        None if file.options.feed && error.is_missing() => {
            (Arc::new(Blocklist::empty()), "the feed is empty")
        }
        None => return Err(failure(file, &error)),
    };
    note(format!("{}; {instead}", error.describe(&file.path)));
    Ok(blocklist)
}
