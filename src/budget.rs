//! How long one question about a message may take.
//!
//! The daemon tries each question with a brief budget, on the thread that serves all mail. One
//! that exhausts it is asked again on another thread with the full budget, and deferred if that
//! runs out too. So long work must call [`Budget::check`] often, and announce any step that it
//! cannot interrupt with [`Budget::before_long_step`].

use std::time::{Duration, Instant};

const BRIEF: Duration = Duration::from_micros(500);
/// Below the five seconds that the Exim recipe waits, and Sendmail's ten.
const FULL: Duration = Duration::from_secs(4);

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
}
