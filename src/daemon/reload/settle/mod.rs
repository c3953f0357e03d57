//! Decides when a list file may be read, and how much of it. There is no I/O and no clock here.
//!
//! Every finished edit is to go live, and no partial file. The evidence, best first, is a lease,
//! which only the file's owner gets; inotify's events; and the file staying unchanged. While a
//! writer has the file open, only whole lines added to an unchanged start are read.
//!
//! The caller passes each [`Observation`] to [`State::step`], does what the [`ReadDecision`] says, and
//! passes the result of a read to [`State::after_read`].

use std::time::{Duration, Instant};

use super::activity::{Activity, Writer};
use crate::daemon::os::Lease;
use crate::load::Stamp;

/// How long a file must stay unchanged when nothing else says that its writer is done.
pub const QUIET: Duration = Duration::from_secs(2);
/// The same where a writer may well be at work, but there may never be proof either way.
const LONG_QUIET: Duration = Duration::from_secs(30);
/// Editors move a file away for a moment while they save it.
const MISSING_GRACE: Duration = Duration::from_millis(500);
/// How often a file that is being written is looked at. An ordinary save ends sooner, and so
/// never pays for a search for appended lines.
const TICK: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug)]
pub struct Observation {
    pub now: Instant,
    /// `None` if the file is missing, or is not a regular file.
    pub stamp: Option<Stamp>,
    /// How long the file has stayed unchanged, by its own times.
    pub age: Duration,
    pub activity: Activity,
    pub lease: Lease,
    /// There is a version to serve meanwhile.
    pub has_fallback: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadDecision {
    /// The file has been dealt with.
    Rest,
    Wait(Duration),
    Read(Extent),
}

/// How much of the file to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    All,
    /// Up to the last line end.
    WholeLines,
    /// Up to the last line end, if the file still starts with the version last read.
    AppendedLines,
    /// All, if it ends with a line end, as a logger's file does and a download seldom does.
    AllIfWholeLines,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadResult {
    /// The file was read to its end, or cannot be read; there is no more to do until it changes.
    Complete,
    /// An unfinished last line was left out.
    LineLeft,
    /// The condition of the [`Extent`] was not met.
    Declined,
    /// The file changed before the read began.
    Outdated,
    /// The file was overwritten during the read.
    Overwritten,
}

/// The visitors' counts when a logger's lines were last read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Logger {
    visits: u64,
    visitors: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The file has been dealt with.
    Settled,
    /// The same, and a logger has it open.
    Logged(Logger),
    /// It is known to be whole, and is to be read again.
    Rereading,
    /// Its writer has closed it.
    Saved,
    /// A writer has begun, and may be appending.
    Opened,
    /// The logger has added more, or somebody else is saving.
    Appending(Logger),
    /// A writer that we saw begin has changed the start. Only its close will do.
    Rewriting,
    /// It has changed, and we did not see how that began.
    Unexplained,
    /// The same, and the change is no append. There may be a finished edit under a logger's lines.
    Diverged,
}

/// How an observation differs from the one before.
#[derive(Clone, Copy)]
struct News {
    has_events: bool,
    has_save: bool,
    is_same_file: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct State {
    pub phase: Phase,
    stamp: Option<Stamp>,
    activity: Activity,
    /// When the file last changed. `None` until the first look.
    changed_at: Option<Instant>,
    /// When it first changed after it was last read.
    pending_since: Instant,
    /// No read of part of the file starts before this.
    next_partial_read: Instant,
    /// What has been tried since the file last changed, and need not be tried again.
    tried: Option<Extent>,
    /// It has grown with no close since, so an unseen writer is a real one.
    has_grown: bool,
    /// A lease has shown it without writers, so the open of any later one was seen.
    was_free: bool,
}

impl State {
    pub fn new(now: Instant) -> Self {
        Self {
            phase: Phase::Unexplained,
            stamp: None,
            activity: Activity::default(),
            changed_at: None,
            pending_since: now,
            next_partial_read: now,
            tried: None,
            has_grown: false,
            was_free: false,
        }
    }

    /// For a file that is known to hold the version being served.
    pub fn settled(seen: &Observation) -> Self {
        Self { phase: Phase::Settled, ..Self::new(seen.now).note(seen) }
    }

    /// True if a step would decide to rest. It spares an idle list the cost of an observation.
    pub fn is_at_rest(&self, stamp: Option<Stamp>, activity: Activity) -> bool {
        matches!(self.phase, Phase::Settled | Phase::Logged(_)) && !self.differs(stamp, activity)
    }

    /// Has the file read again, even if it looks unchanged.
    pub fn reread(mut self, now: Instant) -> Self {
        self.tried = None;
        self.phase = match self.phase {
            Phase::Settled => Phase::Rereading,
            Phase::Logged(logger) => Phase::Appending(logger),
            _ => return self,
        };
        self.pending_since = now;
        self.next_partial_read = now;
        self
    }

    /// How long the file has been seen to stay unchanged.
    pub fn quiet_for(&self, now: Instant) -> Duration {
        self.changed_at.map_or(Duration::ZERO, |time| now.saturating_duration_since(time))
    }

    pub fn step(self, seen: &Observation) -> (Self, ReadDecision) {
        let state = self.note(seen);
        (state, state.decide(seen))
    }

    /// `started` is when the read began. Reads of a busy file take at most half of the time.
    pub fn after_read(
        mut self,
        extent: Extent,
        result: ReadResult,
        started: Instant,
        now: Instant,
    ) -> Self {
        let logger = Logger { visits: self.activity.visits, visitors: self.activity.visitors };
        self.phase = match (result, extent) {
            (ReadResult::Outdated, _) => return self,
            (ReadResult::Complete, Extent::All) => Phase::Settled,
            (ReadResult::Complete, _) => Phase::Logged(logger),
            (ReadResult::LineLeft, _) => Phase::Appending(logger),
            (ReadResult::Declined, Extent::AllIfWholeLines) => self.phase,
            (ReadResult::Declined | ReadResult::Overwritten, _) => self.phase_once_overwritten(),
        };
        match result {
            ReadResult::Complete | ReadResult::LineLeft => {
                self.pending_since = now;
                self.was_free &= extent == Extent::All;
            }
            ReadResult::Overwritten => self.has_grown = true,
            _ => {}
        }
        self.tried = Some(extent);
        self.next_partial_read = now + TICK.max(now - started);
        self
    }

    fn differs(&self, stamp: Option<Stamp>, activity: Activity) -> bool {
        self.changed_at.is_none()
            || stamp != self.stamp
            || activity.changes != self.activity.changes
    }

    fn phase_once_overwritten(&self) -> Phase {
        let saw_open =
            matches!(self.activity.writer, Writer::Open | Writer::MaybeClosed | Writer::Created);
        match self.phase {
            Phase::Opened | Phase::Rewriting if saw_open => Phase::Rewriting,
            Phase::Appending(_) if saw_open => self.phase,
            _ => Phase::Diverged,
        }
    }

    /// Takes in what has happened since the last observation.
    fn note(mut self, seen: &Observation) -> Self {
        let before = self;
        self.stamp = seen.stamp;
        self.activity = seen.activity;
        self.was_free |= seen.lease == Lease::NoWriters;
        if !before.differs(seen.stamp, seen.activity) {
            return self;
        }
        self.tried = None;
        let is_first_look = before.changed_at.is_none();
        let news = News {
            has_events: !is_first_look && seen.activity.changes != before.activity.changes,
            has_save: !is_first_look && seen.activity.saves != before.activity.saves,
            is_same_file: before.stamp.zip(seen.stamp).is_some_and(|(a, b)| a.is_same_file(&b)),
        };
        let unwatched = before.unwatched_quiet(seen, news);
        self.changed_at = Some(seen.now.checked_sub(unwatched).unwrap_or(seen.now));
        if before.phase == Phase::Saved && !news.has_events {
            // The stamp is taken first, so it can lag behind the event of the close.
            return self;
        }
        self.phase = before.phase_after(seen.activity.writer, news);
        // Merged events can make a visitor's close look like the writer's. The lease knows better.
        let is_refuted =
            seen.lease == Lease::HasWriters && self.was_free && !seen.activity.had_bystander;
        if self.phase == Phase::Saved && is_refuted {
            self.phase = Phase::Unexplained;
        }
        if is_first_look || before.was_whole() || matches!(before.phase, Phase::Logged(_)) {
            self.pending_since = seen.now;
            self.next_partial_read = seen.now + TICK;
        }

        if news.has_save || !news.is_same_file {
            self.has_grown = false;
        } else if self.len() < before.len() {
            self.phase = self.phase_once_overwritten();
        } else {
            self.has_grown = self.len() > before.len() || (before.has_grown && !before.was_whole());
        }
        self
    }

    fn len(&self) -> u64 {
        self.stamp.map_or(0, |stamp| stamp.len)
    }

    fn was_whole(&self) -> bool {
        matches!(self.phase, Phase::Settled | Phase::Rereading)
    }

    /// How long a changed file has already been quiet. Its own times may come from another host's
    /// clock, so they count only where nobody was watching, or a reload is waiting.
    fn unwatched_quiet(&self, seen: &Observation, news: News) -> Duration {
        let is_swapped = news.has_events && seen.activity.writer == Writer::Swapped;
        let is_asked_for =
            self.changed_at.is_none() || (self.phase == Phase::Rereading && !news.has_events);
        match seen.stamp {
            Some(_) if is_asked_for || is_swapped => seen.age.min(QUIET),
            None if is_asked_for => MISSING_GRACE,
            _ => Duration::ZERO,
        }
    }

    /// The phase that a change leads to.
    fn phase_after(&self, writer: Writer, news: News) -> Phase {
        match (self.phase, writer) {
            (_, Writer::Closed | Writer::Renamed) if news.has_save => Phase::Saved,
            // Whoever writes now had the file open before that save, as a logger would.
            (_, Writer::Unseen) if news.has_save && news.is_same_file => Phase::Saved,
            (Phase::Saved, Writer::Unseen)
                if news.is_same_file && self.activity.writer != Writer::Renamed =>
            {
                Phase::Saved
            }
            (_, Writer::Swapped | Writer::Unknown) if news.has_events => Phase::Unexplained,
            // The next writer began before the last save was read.
            (Phase::Saved, _) => Phase::Unexplained,
            _ if news.has_save => Phase::Unexplained,
            (_, Writer::Created) if news.has_events => Phase::Opened,
            (Phase::Settled | Phase::Rereading, _) if news.has_events => Phase::Opened,
            (Phase::Settled | Phase::Rereading, _) => Phase::Unexplained,
            (Phase::Logged(logger), _) => Phase::Appending(logger),
            (phase, _) => phase,
        }
    }

    fn decide(&self, seen: &Observation) -> ReadDecision {
        let quiet = self.quiet_for(seen.now);
        let read_once_quiet = |period: Duration| match period.saturating_sub(quiet) {
            Duration::ZERO => ReadDecision::Read(Extent::All),
            left => ReadDecision::Wait(left),
        };
        let writer = seen.activity.writer;
        match (self.phase, seen.stamp, seen.lease) {
            (Phase::Settled | Phase::Logged(_), ..) => ReadDecision::Rest,
            (Phase::Rereading, ..) => ReadDecision::Read(Extent::All),
            (_, None, _) => read_once_quiet(MISSING_GRACE),
            // A new file has its name a moment before it has its writer.
            (_, Some(stamp), Lease::NoWriters) if writer == Writer::Created && stamp.len == 0 => {
                read_once_quiet(QUIET)
            }
            (_, _, Lease::NoWriters) => ReadDecision::Read(Extent::All),
            (Phase::Saved, _, Lease::Unavailable) if writer != Writer::Unseen => {
                ReadDecision::Read(Extent::All)
            }
            _ => match self.extent_despite_writer(seen) {
                Some(extent) => ReadDecision::Read(extent),
                // The event of a close can come before the kernel has let go of the file.
                None if seen.lease == Lease::HasWriters => {
                    ReadDecision::Wait(quiet.clamp(Duration::from_millis(1), TICK))
                }
                None if quiet < QUIET => ReadDecision::Wait(TICK.min(QUIET - quiet)),
                None => ReadDecision::Wait(TICK),
            },
        }
    }

    /// What may be read while somebody has the file open for writing, or may have.
    fn extent_despite_writer(&self, seen: &Observation) -> Option<Extent> {
        let quiet = self.quiet_for(seen.now);
        let pending = seen.now.saturating_duration_since(self.pending_since);
        let Activity { writer, visits, visitors, .. } = seen.activity;
        let has_lease = seen.lease != Lease::Unavailable;
        let has_writer = has_lease
            || matches!(writer, Writer::Open | Writer::MaybeClosed | Writer::Created)
            || (writer == Writer::Unseen && self.has_grown);
        let is_writer_certain = has_lease || writer == Writer::Open;
        if (!has_writer && quiet >= QUIET) || (!is_writer_certain && quiet >= LONG_QUIET) {
            return Some(Extent::All);
        }
        let extent = match self.phase {
            // One writer has closed it, and another holds it open.
            Phase::Saved if writer == Writer::Closed && quiet >= QUIET => return Some(Extent::All),
            Phase::Saved if writer == Writer::Unseen && has_writer => Extent::WholeLines,
            // Somebody has saved it under the logger, and has left.
            Phase::Appending(logger) if visits != logger.visits && visitors <= logger.visitors => {
                if writer == Writer::MaybeClosed {
                    return Some(Extent::All);
                }
                Extent::WholeLines
            }
            // The visitor who stays is most likely a reader.
            Phase::Appending(logger) if visits != logger.visits && pending >= LONG_QUIET => {
                Extent::AllIfWholeLines
            }
            Phase::Appending(_) => Extent::AppendedLines,
            Phase::Rewriting => return None,
            _ if !has_writer && pending < QUIET => return None,
            // With nothing else to serve, a logger's file has to be taken as it is.
            _ if !seen.has_fallback && pending < QUIET => return None,
            _ if !seen.has_fallback => Extent::AllIfWholeLines,
            Phase::Diverged if pending < LONG_QUIET => return None,
            Phase::Diverged => Extent::AllIfWholeLines,
            Phase::Saved if writer == Writer::Closed && pending < QUIET => return None,
            _ => Extent::AppendedLines,
        };
        (seen.now >= self.next_partial_read && self.tried != Some(extent)).then_some(extent)
    }
}

#[cfg(test)]
mod tests;
