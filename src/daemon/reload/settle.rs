//! Decides when a list file is whole, and so may be read.

use std::path::Path;
use std::time::{Duration, Instant};

use super::watch::{Activity, Seen};
use crate::daemon::os::has_writers;
use crate::load::Stamp;

/// How long a file must stay unchanged when nothing else says that its writer is done.
pub const QUIET: Duration = Duration::from_secs(2);

pub struct Settling {
    stamp: Option<Stamp>,
    since: Instant,
    /// Nobody was watching before now, so the file's own times have to do.
    is_first_look: bool,
    whole: Option<Stamp>,
    /// The last event that has been taken as proof.
    spent_generation: u64,
}

impl Settling {
    pub fn new() -> Self {
        Self {
            stamp: None,
            since: Instant::now(),
            is_first_look: true,
            whole: None,
            spent_generation: 0,
        }
    }

    pub fn look_again(&mut self) {
        self.is_first_look = true;
    }

    /// Notes the file's stamp, or that it has none.
    pub fn observe(&mut self, stamp: Option<Stamp>) {
        if stamp != self.stamp {
            (self.stamp, self.since) = (stamp, Instant::now());
        }
    }

    /// Notes that this state of the file has been dealt with.
    pub fn finish(&mut self) {
        self.is_first_look = false;
    }

    pub fn mark_whole(&mut self, stamp: Stamp, seen: Seen) {
        (self.whole, self.spent_generation) = (Some(stamp), seen.generation);
    }

    /// How much longer the file must stay as it is to have been quiet for `period`.
    pub fn until_quiet(&self, period: Duration) -> Duration {
        let own_account = match self.stamp {
            _ if !self.is_first_look => Duration::ZERO,
            Some(stamp) => stamp.age(),
            None => period,
        };
        period.saturating_sub(self.since.elapsed().max(own_account))
    }

    /// How long to wait before reading the file; zero if it is whole. `has_fallback` says that
    /// there is a version to serve meanwhile.
    pub fn until_whole(
        &mut self,
        path: &Path,
        stamp: Stamp,
        seen: Seen,
        has_fallback: bool,
    ) -> Duration {
        let is_fresh = seen.generation != self.spent_generation;
        if self.whole == Some(stamp) && !is_fresh {
            return Duration::ZERO;
        }
        self.is_first_look |= is_fresh && seen.activity == Activity::Swapped;
        let is_awaited = seen.activity == Activity::Writing
            || (seen.activity == Activity::Created && stamp.len == 0);
        match (has_writers(path), is_fresh && seen.activity == Activity::Saved) {
            (Some(false) | None, true) => Duration::ZERO,
            // One writer has closed it. Another holds it open, but may never write.
            (Some(true), true) => self.until_quiet(QUIET),
            (Some(false), _) if self.is_first_look => Duration::ZERO,
            (Some(true), _) if has_fallback || is_awaited => QUIET,
            (None, _) if is_awaited => QUIET,
            _ => self.until_quiet(QUIET),
        }
    }
}
