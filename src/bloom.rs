//! Guava's Bloom filter (strategy `MURMUR128_MITZ_64`), bit for bit.
//!
//! It never rules out a key that was inserted, and passes others at about the rate asked for.
//! The hashing is frozen: saved and exported filters depend on it.

use std::f64::consts::LN_2;
use std::io::{self, Write};

use bytemuck::{Pod, Zeroable};
use memmap2::{Advice, MmapMut};

const GUAVA_STRATEGY: u8 = 1;

/// Keys whose probes are in flight together, so that their cache misses overlap.
const BATCH: usize = 256;
/// Words that are on their way from memory while inserting.
const FETCHES: usize = 128;

/// The two halves of a key's 128-bit murmur3 hash.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct KeyHash {
    position: u64,
    step: u64,
}

impl KeyHash {
    #[inline]
    pub fn of(key: &[u8]) -> Self {
        let hash = murmur3::murmur3_x64_128_of_slice(key, 0);
        Self { position: hash as u64, step: (hash >> 64) as u64 }
    }

    #[inline]
    fn probe(self, round: u8) -> u64 {
        self.position.wrapping_add(self.step.wrapping_mul(round.into()))
    }
}

/// Maps a probe to its word and bit: Guava's `(probe & MAX) % bits`, without a division.
#[derive(Clone, Copy)]
struct BitLocator {
    words: u64,
    reciprocal: u64,
    shift: u32,
}

impl BitLocator {
    fn new(words: u64) -> Self {
        // Rounding 2^(57 + shift) / words up gives exact quotients of 57-bit numbers.
        let shift = words.next_power_of_two().trailing_zeros();
        let reciprocal = (1u128 << (57 + shift)).div_ceil(words.into()) as u64;
        Self { words, reciprocal, shift }
    }

    #[inline]
    fn locate(self, probe: u64) -> (usize, u64) {
        let word = (probe << 1) >> 7;
        let product = u128::from(word << 7) * u128::from(self.reciprocal);
        let quotient = (product >> 64) as u64 >> self.shift;
        ((word - quotient * self.words) as usize, 1 << (probe & 63))
    }
}

#[inline]
#[allow(unsafe_code, unused_variables)]
fn prefetch(word: *const u64) {
    // SAFETY: a prefetch is only a hint and cannot fault, and every x86-64 has the instruction.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(word.cast());
    }
}

pub struct BloomFilter {
    /// A mapping of its own gets huge pages, and goes back to the system when dropped.
    memory: MmapMut,
    locator: BitLocator,
    rounds: u8,
}

impl BloomFilter {
    /// A filter that errs at `rate` (between 0 and 1) once it holds `keys` keys.
    pub fn new(keys: u64, rate: f64) -> Self {
        let bits = (-(keys.max(1) as f64) * rate.ln() / (LN_2 * LN_2)) as u64;
        let rounds = (-rate.ln() / LN_2).round().max(1.0) as u8;
        Self::zeroed(bits.div_ceil(64).max(1), rounds).expect("no memory for a filter")
    }

    fn zeroed(words: u64, rounds: u8) -> io::Result<Self> {
        let memory = MmapMut::map_anon(words as usize * 8)?;
        // Only a hint: without huge pages the filter is slower, not wrong.
        let _ = memory.advise(Advice::HugePage);
        Ok(Self { memory, locator: BitLocator::new(words), rounds })
    }

    /// Restores a filter of `len` bytes, which `fill` supplies as [`Self::as_bytes`] gave them.
    pub fn restore(
        len: u64,
        rounds: u8,
        fill: impl FnOnce(&mut [u8]) -> io::Result<()>,
    ) -> io::Result<Self> {
        if len == 0 || !len.is_multiple_of(8) || rounds == 0 {
            return Err(io::Error::other("a filter has an impossible size"));
        }
        let mut filter = Self::zeroed(len / 8, rounds)?;
        fill(&mut filter.memory)?;
        Ok(filter)
    }

    /// The words, each little-endian.
    pub fn as_bytes(&self) -> &[u8] {
        &self.memory
    }

    pub fn rounds(&self) -> u8 {
        self.rounds
    }

    #[inline]
    fn words(&self) -> &[u64] {
        bytemuck::cast_slice(&self.memory)
    }

    #[inline]
    pub fn insert(&mut self, hash: KeyHash) {
        let words: &mut [u64] = bytemuck::cast_slice_mut(&mut self.memory);
        for round in 0..self.rounds {
            let (word, bit) = self.locator.locate(hash.probe(round));
            words[word] |= bit.to_le();
        }
    }

    /// Like [`Self::insert`] for each hash, but a bit is set only once its word has been fetched.
    pub fn insert_all(&mut self, hashes: impl IntoIterator<Item = KeyHash>) {
        let words: &mut [u64] = bytemuck::cast_slice_mut(&mut self.memory);
        let mut waiting = [(0, 0); FETCHES];
        let mut next = 0;
        for hash in hashes {
            for round in 0..self.rounds {
                let place = self.locator.locate(hash.probe(round));
                prefetch(words.as_ptr().wrapping_add(place.0));
                let (word, bit) = std::mem::replace(&mut waiting[next], place);
                words[word] |= bit.to_le();
                next = (next + 1) % FETCHES;
            }
        }
        for (word, bit) in waiting {
            words[word] |= bit.to_le();
        }
    }

    #[inline]
    fn is_set(&self, words: &[u64], probe: u64) -> bool {
        let (word, bit) = self.locator.locate(probe);
        words[word] & bit.to_le() != 0
    }

    /// False means that the key was never inserted. True means only maybe.
    #[inline]
    pub fn might_contain(&self, hash: KeyHash) -> bool {
        let words = self.words();
        (0..self.rounds).all(|round| self.is_set(words, hash.probe(round)))
    }

    /// Appends [`Self::might_contain`] of each hash to `answers`.
    pub fn might_contain_all(&self, hashes: &[KeyHash], answers: &mut Vec<bool>) {
        let words = self.words();
        for batch in hashes.chunks(BATCH) {
            // The positions in the batch that no round has ruled out yet.
            let mut undecided: [u8; BATCH] = std::array::from_fn(|index| index as u8);
            let mut count = batch.len();
            for round in 0..self.rounds {
                // Each round drops half of the misses, with no branch to mispredict.
                let mut kept = 0;
                for at in 0..count {
                    let index = undecided[at];
                    undecided[kept] = index;
                    let probe = batch[usize::from(index)].probe(round);
                    kept += usize::from(self.is_set(words, probe));
                }
                count = kept;
            }
            let first = answers.len();
            answers.resize(first + batch.len(), false);
            for &index in &undecided[..count] {
                answers[first + usize::from(index)] = true;
            }
        }
    }

    /// The chance of a false positive, from the share of bits that are set.
    pub fn false_positive_rate(&self) -> f64 {
        let set: u64 = self.words().iter().map(|word| u64::from(word.count_ones())).sum();
        (set as f64 / (self.locator.words * 64) as f64).powi(self.rounds.into())
    }

    /// Writes what Guava's `BloomFilter.readFrom` reads.
    pub fn write_guava(&self, mut out: impl Write) -> io::Result<()> {
        let words = i32::try_from(self.locator.words)
            .map_err(|_| io::Error::other("the filter is too large for Guava"))?;
        out.write_all(&[GUAVA_STRATEGY, self.rounds])?;
        out.write_all(&words.to_be_bytes())?;
        for &word in self.words() {
            out.write_all(&u64::from_le(word).to_be_bytes())?;
        }
        out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hashes(numbers: std::ops::Range<u32>) -> Vec<KeyHash> {
        numbers.map(|n| KeyHash::of(&n.to_le_bytes())).collect()
    }

    #[test]
    fn ten_million_integers_give_guavas_false_positives() {
        let mut filter = BloomFilter::new(10_000_000, 0.001);
        assert_eq!((filter.locator.words, filter.rounds), (2_246_499, 10));
        filter.insert_all(hashes(0..10_000_000));
        let mut answers = Vec::new();
        filter.might_contain_all(&hashes(10_000_000..20_000_000), &mut answers);
        assert_eq!(answers.iter().filter(|&&hit| hit).count(), 10_132);
    }

    #[test]
    fn decimal_strings_give_guavas_false_positives() {
        let hash = |n: u32| KeyHash::of(n.to_string().as_bytes());
        let mut filter = BloomFilter::new(1_000_000, 0.03);
        (0..1_000_000).for_each(|n| filter.insert(hash(2 * n)));
        assert!((0..1_000_000).all(|n| filter.might_contain(hash(2 * n))));
        let odd = (0..1_000_000).filter(|n| filter.might_contain(hash(2 * n + 1)));
        assert_eq!(odd.count(), 29_763);
    }

    #[test]
    fn batches_agree_with_single_keys() {
        let mut single = BloomFilter::new(900, 0.1);
        let mut bulk = BloomFilter::new(900, 0.1);
        hashes(0..1000).into_iter().for_each(|h| single.insert(h));
        bulk.insert_all(hashes(0..1000));
        assert_eq!(single.as_bytes(), bulk.as_bytes());

        let asked = hashes(500..3001);
        let mut answers = Vec::new();
        bulk.might_contain_all(&asked, &mut answers);
        let one_by_one: Vec<_> = asked.iter().map(|&h| bulk.might_contain(h)).collect();
        assert_eq!(answers, one_by_one);
    }

    #[test]
    fn multiplying_equals_dividing() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let size = rng.u32(1..34);
            let words = rng.u64(1..=1 << size);
            for probe in [0, u64::MAX, words * 64, words * 64 - 1, rng.u64(..)] {
                let index = (probe & i64::MAX as u64) % (words * 64);
                let expected = ((index / 64) as usize, 1 << (index % 64));
                assert_eq!(BitLocator::new(words).locate(probe), expected);
            }
        }
    }
}
