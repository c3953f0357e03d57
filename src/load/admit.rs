//! Decides whether a loaded version may go live, and what serves if it may not.
//!
//! The daemon and the commands both ask here, so `check` judges by what the daemon would serve.

use super::{LoadError, Loader, Saved, Stamp, Version, approval};
use crate::config::ListFile;
use crate::store::text::StoredText;
use crate::text::grouped;

/// The version that a new one is measured against.
#[derive(Clone, Copy)]
pub struct LastGood<'a> {
    id: &'a str,
    entries: u64,
}

impl<'a> From<&'a Version> for LastGood<'a> {
    fn from(version: &'a Version) -> Self {
        Self { id: version.id(), entries: version.entries() }
    }
}

impl<'a> From<&'a Saved> for LastGood<'a> {
    fn from(saved: &'a Saved) -> Self {
        Self { id: saved.id(), entries: saved.entries() }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Admission {
    Admit,
    /// It has shrunk, as a file does in the middle of a save. It may go live if it stays so.
    Hold {
        loss: String,
    },
    /// A feed has shrunk, and nobody has approved that.
    Refuse {
        loss: String,
    },
}

pub fn admission(list: &ListFile, last_good: Option<LastGood<'_>>, new: &Version) -> Admission {
    let Some(last_good) = last_good else { return Admission::Admit };
    let Some(loss) = shrinkage(last_good.entries, new.entries()) else { return Admission::Admit };
    // The same text can give fewer entries under new settings.
    if last_good.id == new.id() || approval::is_given(&list.path, new.id()) {
        Admission::Admit
    } else if list.options.feed {
        Admission::Refuse { loss }
    } else {
        Admission::Hold { loss }
    }
}

/// Describes the loss, if so many entries are gone that the file is more likely broken than edited.
pub fn shrinkage(before: u64, after: u64) -> Option<String> {
    (after * 2 < before).then(|| {
        format!("it has lost over half its entries, from {} to {}", grouped(before), grouped(after))
    })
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
    loader.reopen(saved).or_else(|_| rebuild(loader, &saved.text, saved.loaded(), saved.stamp()))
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
