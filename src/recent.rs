//! A map that forgets its oldest entries, for what is useful to remember and safe to lose.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, SystemTime};

/// Keeps two generations, and drops the older when the newer is full or has reached its age.
///
/// So an entry lasts until at least `capacity` more weight has been inserted or `lifetime` has
/// passed, and the map never holds much more than twice `capacity`.
pub struct RecentMap<K, V> {
    newer: Generation<K, V>,
    older: Generation<K, V>,
    capacity: usize,
    lifetime: Duration,
}

struct Generation<K, V> {
    entries: HashMap<K, (V, usize)>,
    weight: usize,
    started: SystemTime,
}

impl<K, V> Generation<K, V> {
    fn new() -> Self {
        Self { entries: HashMap::new(), weight: 0, started: SystemTime::now() }
    }
}

impl<K: Hash + Eq, V> RecentMap<K, V> {
    pub fn new(capacity: usize, lifetime: Duration) -> Self {
        Self { newer: Generation::new(), older: Generation::new(), capacity, lifetime }
    }

    pub fn is_empty(&self) -> bool {
        self.newer.entries.is_empty() && self.older.entries.is_empty()
    }

    /// Nothing that was inserted after this time has been forgotten.
    pub fn complete_since(&self) -> SystemTime {
        self.older.started
    }

    pub fn get(&mut self, key: &K) -> Option<&V> {
        self.age();
        let entry = self.newer.entries.get(key).or_else(|| self.older.entries.get(key));
        entry.map(|(value, _)| value)
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        [&mut self.newer, &mut self.older].into_iter().find_map(|generation| {
            let (value, weight) = generation.entries.remove(key)?;
            generation.weight -= weight;
            Some(value)
        })
    }

    pub fn insert(&mut self, key: K, value: V, weight: usize) {
        self.remove(&key);
        self.age();
        self.newer.entries.insert(key, (value, weight));
        self.newer.weight += weight;
    }

    fn age(&mut self) {
        let is_old = self.newer.started.elapsed().is_ok_and(|age| age > self.lifetime);
        if is_old || self.newer.weight >= self.capacity {
            self.older = std::mem::replace(&mut self.newer, Generation::new());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_the_newest_entries_and_no_more_than_two_generations() {
        let mut map = RecentMap::new(100, Duration::MAX);
        for key in 0..1000 {
            map.insert(key, key, 10);
        }
        let kept: Vec<_> = (0..1000).filter(|key| map.remove(key).is_some()).collect();
        assert_eq!(kept, (980..1000).collect::<Vec<_>>());
        assert!(map.is_empty());
    }

    #[test]
    fn replacing_an_entry_frees_its_weight() {
        let mut map = RecentMap::new(100, Duration::MAX);
        map.insert("first", 0, 10);
        for value in 0..1000 {
            map.insert("second", value, 10);
        }
        assert_eq!(map.get(&"first"), Some(&0));
        assert_eq!(map.get(&"second"), Some(&999));
    }

    #[test]
    fn entries_expire() {
        let lifetime = Duration::from_secs(3600);
        let mut map = RecentMap::new(100, lifetime);
        map.insert("key", (), 1);
        for expected in [Some(&()), None] {
            map.newer.started -= 2 * lifetime;
            assert_eq!(map.get(&"key"), expected);
        }
    }
}
