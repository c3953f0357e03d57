//! Decides whether a loaded version may go live, and what serves if it may not.
//!
//! The daemon and the commands both ask here, so `check` judges by what the daemon would serve.

use super::approval;
use super::failure::{LoadError, Loss, Refusal};
use super::loader::Loader;
use super::stamp::Stamp;
use super::version::{Saved, Version};
use crate::config::ListFile;
use crate::store::disk::StoredText;

/// The version that a new one is measured against.
#[derive(Clone, Copy)]
pub struct LastGood<'a> {
    pub id: &'a str,
    pub text: &'a StoredText,
    entries: u64,
}

impl<'a> From<&'a Version> for LastGood<'a> {
    fn from(version: &'a Version) -> Self {
        Self { id: version.id(), text: version.store.text(), entries: version.entries() }
    }
}

impl<'a> From<&'a Saved> for LastGood<'a> {
    fn from(saved: &'a Saved) -> Self {
        Self { id: saved.id(), text: saved.text(), entries: saved.entries() }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Admission {
    Admit,
    /// It has shrunk, as a file does in the middle of a save. It may go live if it stays so.
    Hold {
        loss: Loss,
    },
    /// A feed has shrunk, and nobody has approved that.
    Refuse {
        loss: Loss,
    },
}

pub fn admission(list: &ListFile, last_good: Option<LastGood<'_>>, new: &Version) -> Admission {
    let Some(last_good) = last_good else { return Admission::Admit };
    let Some(loss) = Loss::between(last_good.entries, new.entries()) else {
        return Admission::Admit;
    };
    // The same text can give fewer entries under new settings.
    if last_good.id == new.id() || approval::is_given(&list.path, new.id()) {
        Admission::Admit
    } else if list.options.feed {
        Admission::Refuse { loss }
    } else {
        Admission::Hold { loss }
    }
}

/// Why the daemon would refuse this version of a feed, if it would.
pub fn feed_refusal(list: &ListFile, saved: Option<&Saved>, new: &Version) -> Option<Refusal> {
    match admission(list, saved.map(LastGood::from), new) {
        Admission::Refuse { loss } => Some(Refusal::Shrunk(loss)),
        Admission::Admit | Admission::Hold { .. } => None,
    }
}

/// Why a download should not replace the list's file, which now holds `current` if it is usable.
pub fn download_refusal(
    list: &ListFile,
    saved: Option<&Saved>,
    current: Option<&Version>,
    download: &Version,
) -> Option<Refusal> {
    if let Some(refusal) = feed_refusal(list, saved, download) {
        return Some(refusal);
    }
    let before = match (current, saved) {
        (Some(current), _) => current.entries(),
        (None, Some(saved)) => saved.entries(),
        (None, None) => 0,
    };
    match Loss::between(before, download.entries()) {
        Some(loss) => Some(Refusal::Shrunk(loss)),
        None if download.entries() == 0 => Some(Refusal::Empty),
        None => None,
    }
}

/// True if a feed more than doubled from `previous` to `current`, and the download is back near
/// the size that it had.
pub fn is_repair(
    list: &ListFile,
    previous: &Version,
    current: &Version,
    download: &Version,
) -> bool {
    let is_under_half = |small: &Version, large: &Version| {
        Loss::between(large.entries(), small.entries()).is_some()
    };
    list.options.feed
        && download.entries() > 0
        && is_under_half(previous, current)
        && !is_under_half(download, previous)
        && !is_under_half(previous, download)
}

/// What serves while the file cannot.
pub enum Fallback<V> {
    LastGood(V),
    /// A feed that has not been downloaded yet blocks nobody.
    Empty,
    Nothing,
}

pub fn fallback<V>(list: &ListFile, last_good: Option<V>, error: &LoadError) -> Fallback<V> {
    match last_good {
        Some(version) => Fallback::LastGood(version),
        None if list.options.feed && error.is_missing() => Fallback::Empty,
        None => Fallback::Nothing,
    }
}

/// The saved version, built again if another release or other settings saved it.
pub fn restore(loader: &Loader<'_>, saved: &Saved) -> Result<Version, LoadError> {
    loader.reopen(saved).or_else(|_| rebuild(loader, saved.text(), saved.loaded(), saved.stamp()))
}

/// A version built again from its stored text. It keeps the length of the file that it came from,
/// but not the proof that the file would give the same version, since settings may have changed.
pub fn rebuild(
    loader: &Loader<'_>,
    text: &StoredText,
    loaded: jiff::Timestamp,
    stamp: Option<Stamp>,
) -> Result<Version, LoadError> {
    let mut version = loader.rebuild(text, loaded)?;
    version.stamp = stamp.map(|stamp| Stamp::of_length(stamp.len));
    Ok(version)
}
