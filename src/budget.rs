//! How long one question about a message may take.
//!
//! The daemon tries each question with a brief budget, on the thread that serves all mail. One
//! that exhausts it is asked again on another thread with the full budget, and deferred if that
//! runs out too. So long work must call [`Budget::check`] often, and announce any step that it
//! cannot interrupt with [`Budget::before_long_step`].

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::limits;

const BRIEF: Duration = Duration::from_micros(500);
/// Below the five seconds that the Exim recipe waits, and Sendmail's ten.
const FULL: Duration = Duration::from_secs(4);
/// This many entries with conditions are read and weighed in well under a millisecond.
const FEW_CONDITIONAL: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the message takes too long to check")]
pub struct Exhausted;

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    deadline: Instant,
    allows_long_steps: bool,
}

impl Budget {
    pub fn brief(start: Instant) -> Self {
        Self { deadline: start + BRIEF, allows_long_steps: false }
    }

    pub fn full(start: Instant) -> Self {
        Self { deadline: start + FULL, allows_long_steps: true }
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    pub fn check(&self) -> Result<(), Exhausted> {
        if Instant::now() < self.deadline { Ok(()) } else { Err(Exhausted) }
    }

    /// Call before a step that may take more than a millisecond.
    pub fn before_long_step(&self) -> Result<(), Exhausted> {
        if self.allows_long_steps { self.check() } else { Err(Exhausted) }
    }

    /// Call before dealing with this many entries that have conditions.
    pub fn before_weighing(&self, conditional: usize) -> Result<(), Exhausted> {
        match conditional {
            ..=FEW_CONDITIONAL => Ok(()),
            _ if conditional <= limits::CONDITIONAL_MATCHES => self.before_long_step(),
            _ => Err(Exhausted),
        }
    }
}

/// Counts the entries with conditions that a message matches. Any number of them can share a key,
/// and each has to be read, since any may be the one that holds. Clones share the count.
#[derive(Clone)]
pub struct ConditionalCount {
    budget: Budget,
    count: Arc<AtomicUsize>,
}

impl ConditionalCount {
    pub fn new(budget: Budget, earlier: usize) -> Self {
        Self { budget, count: Arc::new(earlier.into()) }
    }

    pub fn get(&self) -> usize {
        self.count.load(Ordering::Relaxed)
    }

    /// Once this has failed, [`Self::check`] fails too.
    pub fn add(&self, more: usize) -> Result<(), Exhausted> {
        self.count.fetch_add(more, Ordering::Relaxed);
        self.check()
    }

    pub fn check(&self) -> Result<(), Exhausted> {
        self.budget.before_weighing(self.get())
    }
}
