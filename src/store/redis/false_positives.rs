//! Keys that the filter passes and Redis does not hold, so that each costs one round trip only.

use std::time::Duration;

use super::bucket::Digest;
use crate::recent::RecentMap;

/// Keys remembered in each generation.
const REMEMBERED: usize = 25_000;

pub struct FalsePositives(RecentMap<Digest, ()>);

impl FalsePositives {
    pub fn new() -> Self {
        // A base never changes, so nothing here goes out of date.
        Self(RecentMap::new(REMEMBERED, Duration::MAX))
    }

    pub fn insert(&mut self, digest: Digest) {
        self.0.insert(digest, (), 1);
    }

    /// A key that is asked about counts as new, so that a stream of others cannot push out
    /// gmail.com.
    pub fn holds(&mut self, digest: Digest) -> bool {
        let is_held = self.0.remove(&digest).is_some();
        if is_held {
            self.insert(digest);
        }
        is_held
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_in_use_outlasts_a_stream_of_others() {
        let digest = |number: usize| Digest((number as u128).to_le_bytes());
        let mut known = FalsePositives::new();
        for number in 0..3 * REMEMBERED {
            known.insert(digest(number));
            if number % 10_000 == 0 {
                assert!(known.holds(digest(0)));
            }
        }
        assert!(!known.holds(digest(1)));
    }
}
