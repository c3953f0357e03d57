//! Keeps a list current with its file, and its last good version saved.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::keeper::{Source, Step};
use super::saver::Saver;
use super::settle::{QUIET, Settling};
use super::slot::Slot;
use super::watch::{Activity, Seen, Subscription};
use crate::blocklist::Blocklist;
use crate::config::ListFile;
use crate::daemon::{os, progress};
use crate::load::{
    Complaints, LoadError, Loader, Progress, Saved, Stamp, StateFolder, Version, Workspace,
    approval, shrinkage,
};

const POLL: Duration = Duration::from_secs(2);
/// Editors move a file away for a moment while they save it.
const MISSING_GRACE: Duration = Duration::from_millis(500);
/// The wait before trying again after a fault that may pass, such as a full disk.
const RETRY: Duration = Duration::from_secs(5);

pub struct FileSource {
    list: ListFile,
    state: StateFolder,
    watch: Subscription,
    settling: Settling,
    saver: Saver,
    has_started: bool,
    live: Option<Version>,
    /// The last good version, if it needs rebuilding before it can be served.
    saved: Option<Saved>,
    /// The state of the file that was last loaded or refused.
    handled: Option<(Option<Stamp>, u64)>,
    retry_at: Option<Instant>,
    /// A shrunken state of the file, which has to stay unchanged for a while.
    held: Option<Stamp>,
    lost_races: u32,
}

impl FileSource {
    pub fn new(list: ListFile, state: StateFolder, watch: Subscription) -> Self {
        Self {
            list,
            state,
            watch,
            settling: Settling::new(),
            saver: Saver::start(),
            has_started: false,
            live: None,
            saved: None,
            handled: None,
            retry_at: None,
            held: None,
            lost_races: 0,
        }
    }

    fn loader<'a>(&'a self, progress: &'a Progress) -> Loader<'a> {
        Loader { list: &self.list, workspace: Workspace::State(&self.state), progress }
    }

    fn restore(&mut self, slot: &Slot, stamp: Option<Stamp>, seen: Seen) {
        let path = self.state.path().display();
        self.saved = Saved::read(self.state.path()).unwrap_or_else(|error| {
            tracing::warn!("{path}: the last good version cannot be used: {error}");
            None
        });
        let reopened = self
            .saved
            .as_ref()
            .and_then(|saved| self.loader(&Progress::default()).reopen(saved).ok());
        let Some(version) = reopened else { return };
        self.saved = None;
        match stamp.filter(|_| version.stamp == stamp) {
            Some(stamp) => {
                self.settling.mark_whole(stamp, seen);
                self.handled = Some((Some(stamp), seen.generation));
                // Saving again finishes a commit that a kill cut short.
                if self.put_live(slot, version.clone()).is_err() {
                    self.serve(slot, version);
                }
            }
            None => self.live = Some(version),
        }
    }

    /// Gives how long to wait, if the file turns out not to be ready after all.
    fn load(
        &mut self,
        slot: &Slot,
        stamp: Stamp,
        seen: Seen,
    ) -> Result<Option<Duration>, LoadError> {
        let progress = Progress::default();
        let loader = self.loader(&progress);
        let (file, opened) = loader.open()?;
        if opened != stamp || self.watch.seen_by_now() != seen {
            return Ok(Some(Duration::ZERO));
        }
        let loaded = progress::shown(&self.list.path, &progress, || {
            loader.load_file(&file, stamp, self.live.as_ref())
        });
        let now = file
            .metadata()
            .and_then(|metadata| Stamp::from_metadata(&metadata))
            .map_err(LoadError::Read)?;
        let is_replaced = Stamp::of(&self.list.path).is_ok_and(|named| !named.is_same_file(&stamp));
        let seen_now = self.watch.seen_by_now();
        let is_intact = now.has_same_content(&stamp) && (seen_now == seen || is_replaced);
        // A list that is appended to faster than it loads must still go live.
        let is_appended = |version| {
            self.lost_races >= 2
                && now.len > stamp.len
                && seen_now.activity == Activity::Saved
                && loader.still_holds(&file, stamp, version)
        };
        if !is_intact && !loaded.as_ref().is_ok_and(is_appended) {
            self.lost_races += 1;
            return Ok(Some(Duration::ZERO));
        }
        self.lost_races = 0;
        self.settling.mark_whole(stamp, seen);
        let version = loaded?.usable()?;
        if let Some(wait) = self.guard_against_shrinking(&version)? {
            self.held = Some(stamp);
            return Ok(Some(wait));
        }
        self.put_live(slot, version)?;
        Ok(None)
    }

    fn guard_against_shrinking(&self, version: &Version) -> Result<Option<Duration>, LoadError> {
        let live = self.live.as_ref().map(|live| (live.id(), live.entries()));
        let (id, before) = live
            .or(self.saved.as_ref().map(|saved| (saved.id(), saved.entries())))
            .unwrap_or_default();
        let is_meant = || id == version.id() || approval::is_given(&self.list.path, version.id());
        let Some(loss) = shrinkage(before, version.entries()).filter(|_| !is_meant()) else {
            return Ok(None);
        };
        if self.list.options.feed {
            return Err(LoadError::Refused(format!(
                "{loss}; if that is right, use `bloomgate update --force`"
            )));
        }
        let wait = self.settling.until_quiet(QUIET);
        if wait.is_zero() {
            tracing::warn!("{}: {loss}", self.list.path.display());
        }
        Ok(Some(wait).filter(|wait| !wait.is_zero()))
    }

    fn put_live(&mut self, slot: &Slot, version: Version) -> Result<(), LoadError> {
        let commit = self.state.stage(&version, &self.list)?;
        let retired = self.live.clone();
        self.serve(slot, version);
        self.saver.commit(commit, retired);
        Ok(())
    }

    fn serve(&mut self, slot: &Slot, version: Version) {
        let is_new = slot.serve(version.blocklist.clone(), version.loaded);
        if let Ok(complaints) = Complaints::of(&version, Complaints::USUALLY_SHOWN) {
            let warnings = complaints.summed_up(&self.list.path);
            warnings.iter().filter(|_| is_new).for_each(|warning| tracing::warn!("{warning}"));
            slot.set_warnings(warnings, complaints.bad_lines);
        }
        (self.live, self.saved) = (Some(version), None);
    }

    /// Makes sure that the last good version is being served, if there is one.
    fn fall_back(&mut self, slot: &Slot) {
        let text = self.broken().map(|live| (&live.store.text, live.loaded));
        if let Some((text, loaded)) =
            text.or(self.saved.as_ref().map(|saved| (&saved.text, saved.loaded())))
        {
            let rebuilt = self.loader(&Progress::default()).rebuild(text, loaded);
            if let Err(error) = rebuilt.and_then(|version| self.put_live(slot, version)) {
                tracing::warn!("{}: the last good version {error}", self.state.path().display());
            }
        }
        if let Some(live) = self.live.clone().filter(|_| !slot.is_serving()) {
            self.serve(slot, live);
        }
    }

    fn fail(&mut self, slot: &Slot, error: &LoadError) {
        self.fall_back(slot);
        if !slot.is_serving()
            && self.list.options.feed
            && error.is_missing()
            && self.saved.is_none()
        {
            slot.serve(Arc::new(Blocklist::empty()), Timestamp::now());
        }
        slot.set_failure(Some(error.describe(&self.list.path)));
        let may_pass = !matches!(error, LoadError::Refused(_)) && !error.is_missing();
        self.retry_at = (may_pass || self.broken().is_some()).then(|| Instant::now() + RETRY);
    }

    fn is_due(&self, stamp: Option<Stamp>, seen: Seen) -> bool {
        let is_retry_due =
            self.retry_at.map_or_else(|| self.broken().is_some(), |time| time <= Instant::now());
        is_retry_due || self.handled != Some((stamp, seen.generation))
    }

    /// The live version, if its files are damaged or were deleted.
    fn broken(&self) -> Option<&Version> {
        self.live.as_ref().filter(|live| live.store.is_damaged() || !self.state.holds(live))
    }
}

impl Source for FileSource {
    fn step(&mut self, slot: &Slot) -> Step {
        self.watch.refresh();
        let (seen, found) = (self.watch.seen(), Stamp::of(&self.list.path));
        let stamp = found.as_ref().ok().copied();
        self.settling.observe(stamp);
        if !std::mem::replace(&mut self.has_started, true) {
            self.restore(slot, stamp, seen);
        }
        if !self.is_due(stamp, seen) {
            self.settling.finish();
            return Step::Settled(POLL);
        }
        let has_fallback = self.live.is_some() || self.saved.is_some();
        let wait = match stamp {
            Some(_) if self.held == stamp => self.settling.until_quiet(QUIET),
            Some(stamp) => self.settling.until_whole(&self.list.path, stamp, seen, has_fallback),
            None => self.settling.until_quiet(MISSING_GRACE),
        };
        if !wait.is_zero() {
            if !slot.is_serving() {
                self.fall_back(slot);
            }
            return Step::Wait(wait);
        }
        self.retry_at = None;
        let outcome = found.map_err(LoadError::Read).and_then(|stamp| self.load(slot, stamp, seen));
        self.state.discard_drafts();
        match outcome {
            Ok(Some(wait)) => return Step::Wait(wait),
            Ok(None) => slot.set_failure(None),
            Err(error) => self.fail(slot, &error),
        }
        self.handled = Some((stamp, seen.generation));
        self.settling.finish();
        os::release_memory();
        Step::Settled(POLL)
    }

    fn look_again(&mut self) {
        self.handled = None;
        self.settling.look_again();
    }
}
