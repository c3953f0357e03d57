//! Keeps a list current with its file: observes it, does what [`super::settle`] decides, and puts
//! live what [`admit`] allows. On any failure the last good version serves.

use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::keeper::{KeeperState, RETRY, Reloader};
use super::read::{Reader, Reading, starts_with};
use super::served::{DiskWork, ServedList};
use super::settle::{Extent, Observation, Phase, QUIET, ReadDecision, ReadResult, State};
use super::versions::{Good, ListContext, Storage};
use super::watch::Subscription;
use super::workers::{Workers, free_memory_after, time_allowed};
use crate::blocklist::Blocklist;
use crate::config::ListFile;
use crate::daemon::os::{self, Lease};
use crate::load::admit::{self, Admission, Fallback};
use crate::load::{LoadError, LoadProgress, Loader, Refusal, Stamp, UpdateHistory, Version};
use crate::store::disk::Workspace;

/// How soon a list that waits its turn asks again.
const TURN: Duration = Duration::from_millis(20);

/// A version that has shrunk, and goes live if the file still starts with it at `until`.
struct Held {
    version: Version,
    until: Instant,
}

pub struct FileReloader {
    list: Arc<ListFile>,
    storage: Arc<Storage>,
    workers: Arc<Workers>,
    watch: Subscription,
    state: State,
    is_restored: bool,
    good: Good,
    held: Option<Held>,
    /// When to read the file again, even if it has not changed.
    reread_at: Option<Instant>,
}

impl Reloader for FileReloader {
    fn step(&mut self, served: &Arc<ServedList>, is_forced: bool) -> KeeperState {
        served.begin(DiskWork::Load, time_allowed(0));
        let now = Instant::now();
        let is_reread_due = match self.reread_at {
            Some(time) => time <= now,
            None => self.good.is_broken(),
        };
        if is_forced || is_reread_due {
            self.reread_at = None;
            self.state = self.state.reread(now);
        }
        // `update` asks for a reload, but a feed's job may run as a user who cannot.
        if is_forced || self.list.options.feed {
            served.set_updates(UpdateHistory::read(&self.list.path));
        }
        let activity = self.watch.activity();
        if self.is_restored && self.state.is_at_rest(Stamp::of(&self.list.path).ok(), activity) {
            self.watch.rest(activity);
            if served.end(DiskWork::Load) {
                // A read clears the report of the stall.
                self.reread_at = Some(now);
            }
            return self.at_rest();
        }

        let storage = self.storage.clone();
        let Some(mut folder) = storage.folder.try_lock() else {
            // The keeper that this one replaces is still loading. The deadline keeps running.
            let bytes = Stamp::of(&self.list.path).map_or(0, |stamp| stamp.len);
            served.begin(DiskWork::Load, time_allowed(bytes));
            return KeeperState::Pending(now + TURN);
        };
        let is_first_step = !self.is_restored;
        let standing = match storage.open(&mut folder) {
            Ok(folder) => {
                let list = self.list.clone();
                let progress = LoadProgress::default();
                let workspace = Workspace::State(folder);
                let loader = Loader { list: &list, workspace, progress: &progress };
                let Storage { saver, hits, .. } = &*storage;
                self.advance(&ListContext { loader, folder, saver, hits, served })
            }
            Err(error) => {
                served.set_failure(Some(LoadError::State(error).describe(&storage.path)));
                KeeperState::Done(now + RETRY)
            }
        };
        if served.end(DiskWork::Load) && is_first_step {
            // It may have needed no read, and only a read clears the report of the stall.
            self.reread_at.get_or_insert(now);
        }
        standing
    }
}

impl FileReloader {
    pub fn new(
        list: ListFile,
        storage: Arc<Storage>,
        workers: Arc<Workers>,
        watch: Subscription,
    ) -> Self {
        Self {
            list: Arc::new(list),
            storage,
            workers,
            watch,
            state: State::new(Instant::now()),
            is_restored: false,
            good: Good::None,
            held: None,
            reread_at: None,
        }
    }

    fn at_rest(&self) -> KeeperState {
        let poll = self.workers.next_poll();
        match &self.held {
            Some(held) => KeeperState::AwaitingWriter(held.until),
            None => KeeperState::Done(self.reread_at.map_or(poll, |time| time.min(poll))),
        }
    }

    /// Gives `None` if the file was replaced meanwhile, so that its writer is not known yet.
    fn observe(&mut self, served: &ServedList) -> Option<Observation> {
        self.watch.refresh();
        let stamp = Stamp::of(&self.list.path).ok();
        // Each is at least as new as the stamp, which the read checks again.
        let lease = stamp.map_or(Lease::Unavailable, |_| os::probe_lease(&self.list.path));
        if lease == Lease::Unavailable {
            self.watch.catch_up_on_names();
        }
        let activity = self.watch.activity_by_now();
        if self.watch.is_stale() {
            return None;
        }
        Some(Observation {
            now: Instant::now(),
            stamp,
            age: stamp.map_or(Duration::ZERO, |stamp| stamp.age()),
            activity,
            lease,
            has_fallback: served.is_serving() || self.good.last_good().is_some(),
        })
    }

    fn advance(&mut self, context: &ListContext<'_>) -> KeeperState {
        let served = context.served;
        let is_first_step = !std::mem::replace(&mut self.is_restored, true);
        if is_first_step {
            self.good = Good::restore(context);
        }
        let Some(seen) = self.observe(served) else {
            return KeeperState::AwaitingWriter(Instant::now());
        };
        let bytes = seen.stamp.map_or(0, |stamp| stamp.len);
        served.begin(DiskWork::Load, time_allowed(bytes.max(self.good.stored_bytes())));
        let saved_stamp = self.good.version().and_then(|version| version.stamp);
        if is_first_step && seen.stamp.is_some() && seen.stamp == saved_stamp {
            self.state = State::settled(&seen);
            self.good.serve_last_good(context);
        }

        let (state, decision) = self.state.step(&seen);
        self.state = state;
        tracing::debug!(
            list = served.name(),
            phase = ?state.phase,
            writer = ?seen.activity.writer,
            lease = ?seen.lease,
            bytes,
            ?decision,
            "looked at the file"
        );
        match decision {
            ReadDecision::Rest => {}
            ReadDecision::Wait(pause) => {
                if !served.is_serving() {
                    self.good.serve_last_good(context);
                }
                return KeeperState::AwaitingWriter(seen.now + pause);
            }
            ReadDecision::Read(extent) => {
                let Some(_permit) = self.workers.permit_load(bytes) else {
                    return KeeperState::Pending(seen.now + TURN);
                };
                let result = self.read(context, extent, &seen);
                context.folder.discard_drafts();
                free_memory_after(bytes);
                tracing::debug!(list = served.name(), ?extent, ?result, "read the file");
                self.state = self.state.after_read(extent, result, seen.now, Instant::now());
                match result {
                    ReadResult::Complete if extent == Extent::All => {
                        self.watch.forget_writer(seen.activity);
                    }
                    ReadResult::Complete => {}
                    // All that can be served is, though the writer is in the middle of a line.
                    ReadResult::LineLeft if self.held.is_none() => {
                        return KeeperState::Done(Instant::now());
                    }
                    _ => return KeeperState::AwaitingWriter(Instant::now()),
                }
            }
        }
        self.watch.rest(seen.activity);
        self.at_rest()
    }

    fn read(
        &mut self,
        context: &ListContext<'_>,
        extent: Extent,
        seen: &Observation,
    ) -> ReadResult {
        let live = self.good.version();
        let reader = Reader {
            loader: Loader { ..context.loader },
            watch: &self.watch,
            live,
            is_live_sound: !self.good.is_broken(),
            base: self.held.as_ref().map(|held| &held.version).or(live),
            expects_no_change: matches!(self.state.phase, Phase::Rereading | Phase::Unexplained),
        };
        let (outcome, result) = match reader.read(extent, seen) {
            Ok((Reading::Nothing, result)) => return result,
            Ok((Reading::Unchanged, result)) => {
                self.held = None;
                self.good.serve_last_good(context);
                (Ok(()), result)
            }
            Ok((Reading::New(version, file), result)) => {
                (self.offer(context, version, &file, seen), result)
            }
            Err(error) => (Err(error), ReadResult::Complete),
        };
        self.reread_at = self.held.as_ref().map(|held| held.until);
        match outcome {
            Ok(()) if self.held.is_some() => {}
            Ok(()) => context.served.set_failure(None),
            Err(error) => self.fail(context, &error),
        }
        result
    }

    /// Puts the version live, holds it back or refuses it.
    fn offer(
        &mut self,
        context: &ListContext<'_>,
        version: Version,
        file: &File,
        seen: &Observation,
    ) -> Result<(), LoadError> {
        let held = self.held.take();
        let version = version.usable()?;
        let list = context.served.name();
        let admission = admit::admission(&self.list, self.good.last_good(), &version);
        tracing::debug!(list, version = version.id(), ?admission, "loaded a version");
        match admission {
            Admission::Admit => {}
            Admission::Refuse { loss } => return Err(Refusal::NeedsApproval(loss).into()),
            Admission::Hold { loss } => {
                // Lines appended meanwhile do not start the wait again. An empty file is the start
                // of every file, so it proves nothing about them.
                let is_continued = |held: &Held| {
                    held.version.id() == version.id()
                        || (held.version.entries() > 0
                            && starts_with(&context.loader, file, &held.version))
                };
                let until = match held.filter(is_continued) {
                    Some(held) => held.until,
                    None => seen.now + QUIET.saturating_sub(self.state.quiet_for(seen.now)),
                };
                if until > seen.now {
                    self.held = Some(Held { version, until });
                    return Ok(());
                }
                tracing::warn!(list, "{}: {loss}", self.list.path.display());
            }
        }
        self.good.put_live(context, version)
    }

    fn fail(&mut self, context: &ListContext<'_>, error: &LoadError) {
        self.held = None;
        match admit::fallback(&self.list, self.good.last_good(), error) {
            Fallback::LastGood(_) => self.good.serve_last_good(context),
            Fallback::Empty if !context.served.is_serving() => {
                context.served.serve(Arc::new(Blocklist::empty()), Timestamp::now());
            }
            Fallback::Empty | Fallback::Nothing => {}
        }
        context.served.set_failure(Some(error.describe(&self.list.path)));
        let is_worth_retrying = error.is_transient() || self.good.is_broken();
        self.reread_at = is_worth_retrying.then(|| Instant::now() + RETRY);
    }
}
