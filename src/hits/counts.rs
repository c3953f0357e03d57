//! The table of hits, and its saved form. Times are whole seconds since the epoch.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::entry_id::EntryId;
use super::revision::Revision;
use crate::limits::COUNTED_ENTRIES;
use crate::store::disk::sealed::{self, Durability};

const FILE: &str = "hits";
/// After a longer time without a daemon, the lack of a hit means nothing.
const MAX_PAUSE_SECONDS: u32 = 86_400;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntryHits {
    pub hits: u32,
    last_hit: u32,
    /// Zero if the entry is older than the counting.
    came: u32,
}

impl EntryHits {
    pub fn last_hit(self) -> Option<Timestamp> {
        (self.hits > 0).then(|| time_of(self.last_hit))
    }

    /// Nothing has happened to the entry after this.
    pub fn idle_since(self) -> Timestamp {
        time_of(self.last_event())
    }

    fn last_event(self) -> u32 {
        self.last_hit.max(self.came)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ListHits {
    /// The last version whose entries are accounted for.
    version: String,
    /// Every hit and every new entry after this is in `entries`.
    since: u32,
    entries: HashMap<EntryId, EntryHits>,
}

impl ListHits {
    pub fn of(&self, entry: EntryId) -> EntryHits {
        self.entries.get(&entry).copied().unwrap_or_default()
    }

    pub fn complete_since(&self) -> Timestamp {
        time_of(self.since)
    }

    fn forget_older_half(&mut self) {
        let mut times: Vec<_> = self.entries.values().map(|entry| entry.last_event()).collect();
        let middle = times.len() / 2;
        let (_, &mut median, _) = times.select_nth_unstable(middle);
        // A new table, so that the room of the old one is given back.
        self.entries =
            self.entries.drain().filter(|(_, entry)| entry.last_event() > median).collect();
        self.since = self.since.max(median);
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HitCounts {
    /// When hits were last being counted.
    until: u32,
    lists: HashMap<String, ListHits>,
    #[serde(skip)]
    len: usize,
}

impl HitCounts {
    /// There are none before the first save.
    pub fn read(state_dir: &Path) -> io::Result<Self> {
        let Some(json) = sealed::read(&state_dir.join(FILE))? else { return Ok(Self::default()) };
        let mut counts: Self = serde_json::from_slice(&json)?;
        counts.make_room();
        Ok(counts)
    }

    pub fn write(&self, state_dir: &Path) -> io::Result<()> {
        sealed::write(&state_dir.join(FILE), &[&serde_json::to_vec(self)?], Durability::PowerCut)
    }

    pub fn list(&self, name: &str) -> Option<&ListHits> {
        self.lists.get(name)
    }

    pub fn counted_entries(&self) -> usize {
        self.len
    }

    pub fn counted_until(&self) -> Timestamp {
        time_of(self.until)
    }

    /// Says that no hit up to now is missing.
    pub fn count_until(&mut self, now: Timestamp) {
        self.until = seconds(now);
    }

    /// Takes up counting where an earlier daemon left it.
    pub fn resume(&mut self, now: Timestamp) {
        if seconds(now).abs_diff(self.until) > MAX_PAUSE_SECONDS {
            self.lists.values_mut().for_each(|list| list.since = seconds(now));
        }
        self.count_until(now);
    }

    /// Returns false if the list is not counted, since it has had no revision.
    pub fn add_hit(&mut self, list: &str, entry: EntryId, now: Timestamp) -> bool {
        let Some(list) = self.lists.get_mut(list) else { return false };
        let before = list.entries.len();
        let count = list.entries.entry(entry).or_default();
        count.hits = count.hits.saturating_add(1);
        count.last_hit = seconds(now);
        self.len += list.entries.len() - before;
        if self.len > COUNTED_ENTRIES {
            self.make_room();
        }
        true
    }

    /// Returns false if the version was known.
    pub fn revise(&mut self, list: &str, revision: Revision, now: Timestamp) -> bool {
        let list = self.lists.entry(list.into()).or_default();
        if list.version == revision.version {
            return false;
        }
        let before = list.entries.len();
        match revision.arrivals {
            Some((earlier, arrivals)) if earlier == list.version => {
                for entry in arrivals {
                    list.entries.entry(entry).or_default().came = seconds(now);
                }
            }
            _ => list.since = seconds(now),
        }
        list.version = revision.version;
        self.len += list.entries.len() - before;
        if self.len > COUNTED_ENTRIES {
            self.make_room();
        }
        true
    }

    pub fn retain_lists(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.lists.retain(|name, _| is_kept(name));
        self.make_room();
    }

    /// The largest list gives way, so that a busy feed costs a hand-written list nothing.
    fn make_room(&mut self) {
        loop {
            self.len = self.lists.values().map(|list| list.entries.len()).sum();
            match self.lists.values_mut().max_by_key(|list| list.entries.len()) {
                Some(largest) if self.len > COUNTED_ENTRIES => largest.forget_older_half(),
                _ => return,
            }
        }
    }
}

fn seconds(time: Timestamp) -> u32 {
    time.as_second().try_into().unwrap_or_default()
}

fn time_of(seconds: u32) -> Timestamp {
    Timestamp::from_second(seconds.into()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(number: u32) -> EntryId {
        serde_json::from_value(number.into()).unwrap()
    }

    fn started(lists: &[&str]) -> HitCounts {
        let mut counts = HitCounts::default();
        for list in lists {
            counts.revise(list, Revision { version: "1".into(), arrivals: None }, time_of(10));
        }
        counts
    }

    #[test]
    fn a_busy_list_forgets_its_own_oldest_hits_and_admits_it() {
        let mut counts = started(&["feed", "local"]);
        counts.add_hit("local", id(0), time_of(11));
        for number in 0..300_000 {
            counts.add_hit("feed", id(number), time_of(100 + number));
            assert!(counts.len <= COUNTED_ENTRIES);
        }
        let [feed, local] = ["feed", "local"].map(|name| counts.list(name).unwrap());
        assert_eq!((local.since, local.of(id(0)).hits), (10, 1));
        for number in 0..300_000 {
            assert_eq!(feed.of(id(number)).hits == 1, 100 + number > feed.since);
        }
        assert!(feed.entries.len() >= COUNTED_ENTRIES / 2 - 1);
    }

    #[test]
    fn a_long_pause_or_a_missed_version_starts_the_time_anew_and_keeps_the_counts() {
        let since_and_hits = |counts: &HitCounts| {
            let list = counts.list("local").unwrap();
            (list.since, list.of(id(1)).hits)
        };
        let mut counts = started(&["local"]);
        counts.add_hit("local", id(1), time_of(20));
        counts.resume(time_of(3600));
        assert_eq!(since_and_hits(&counts), (10, 1));
        counts.resume(time_of(200_000));
        assert_eq!(since_and_hits(&counts), (200_000, 1));

        let arrivals = Some(("2".into(), [id(2)].into()));
        counts.revise("local", Revision { version: "3".into(), arrivals }, time_of(200_001));
        assert_eq!(since_and_hits(&counts), (200_001, 1));
    }
}
