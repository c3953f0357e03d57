//! Finds a base's chunks again in a later text, and says when a new base costs less.
//!
//! The store on disk and the one in Redis both keep a version as a base and what has changed.

/// Every edit handles all the changes since the base, so past this size they are folded into it.
const MAX_NEW_BYTES: u64 = 4 << 20;

/// How far a text may stray from its base.
#[derive(Clone, Copy)]
pub struct Leeway {
    pub new_bytes: u64,
    pub dropped_bytes: u64,
}

impl Leeway {
    pub fn of(base_bytes: u64) -> Self {
        let quarter = base_bytes / 4;
        Self { new_bytes: quarter.min(MAX_NEW_BYTES), dropped_bytes: quarter }
    }
}

/// Chunks are only ever matched in the base's own order, so the base still has equal entries in
/// file order.
pub struct BaseMatcher<'a, T> {
    base: &'a [T],
    hash_of: fn(&T) -> u64,
    next: usize,
    /// Hashes and chunk numbers, sorted when a chunk is first not the expected one.
    by_hash: Vec<(u64, usize)>,
}

impl<'a, T> BaseMatcher<'a, T> {
    pub fn new(base: &'a [T], hash_of: fn(&T) -> u64) -> Self {
        Self { base, hash_of, next: 0, by_hash: Vec::new() }
    }

    /// The chunks that can still be matched.
    pub fn rest(&self) -> &'a [T] {
        &self.base[self.next..]
    }

    /// The number that the text's next chunk has in the base.
    pub fn find(&mut self, hash: u64) -> Option<usize> {
        if (self.hash_of)(self.base.get(self.next)?) != hash {
            if self.by_hash.is_empty() {
                self.by_hash = self.base.iter().map(self.hash_of).zip(0..).collect();
                self.by_hash.sort_unstable();
            }
            let at = self.by_hash.partition_point(|&known| known < (hash, self.next));
            match self.by_hash.get(at) {
                Some(&(known, index)) if known == hash => self.next = index,
                _ => return None,
            }
        }
        self.next += 1;
        Some(self.next - 1)
    }
}
