//! Finds the lines that may hold a key: slots sorted by hash, in checksummed pages.
//!
//! The hash is keyed with a secret, because spammers choose the addresses that get listed.
//! Equal entries are all kept, in file order, so that the next takes over when one is removed.

use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;

use bytemuck::{Pod, Zeroable};
use siphasher::sip::SipHasher13;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::file::{Damage, ReadMode, read_at};
use super::interpolation::partition_point_near;
use crate::limits::LIST_BYTES;
use crate::rule::Action;

pub const PARTITIONS: usize = 256;
const SLOT_HASH_BITS: u32 = 26;
const HASHES: u64 = (PARTITIONS as u64) << SLOT_HASH_BITS;
const OFFSET_BITS: u32 = 35;
const ACTION_BITS: u32 = 3;
const _: () = assert!(SLOT_HASH_BITS + OFFSET_BITS + ACTION_BITS == u64::BITS);
const _: () = assert!(LIST_BYTES <= 1 << OFFSET_BITS, "every offset must fit a slot");
const PAGE_SLOTS: usize = 63;
const PAGES_PER_WRITE: usize = 1024;

pub type IndexSecret = [u64; 2];

/// The number that stands for an action on disk. A new action does not compile until it has one,
/// nor does a number that a slot has no room for.
#[inline]
pub fn action_code(action: Action) -> u8 {
    const fn fitting(code: u8) -> u8 {
        assert!(code < 1 << ACTION_BITS, "an action must fit its bits in an index slot");
        code
    }
    match action {
        Action::Reject => const { fitting(0) },
        Action::Defer => const { fitting(1) },
        Action::Discard => const { fitting(2) },
        Action::Hold => const { fitting(3) },
        Action::Tag => const { fitting(4) },
        Action::Allow => const { fitting(5) },
        Action::Warn => const { fitting(6) },
        Action::Dunno => const { fitting(7) },
    }
}

/// A partition number, then the bits that a slot keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct IndexHash(u64);

impl IndexHash {
    #[inline]
    pub fn of(stored_key: &[u8], secret: IndexSecret) -> Self {
        let hash = SipHasher13::new_with_keys(secret[0], secret[1]).hash(stored_key);
        Self(hash % HASHES)
    }

    /// Entries with conditions lie beside their key's other entries. A look-up needs all of the
    /// former and only the first of the latter, of which there may be a million.
    #[inline]
    pub fn with_conditions(self, has_conditions: bool) -> Self {
        Self(self.0 ^ u64::from(has_conditions))
    }

    pub fn partition(self) -> usize {
        (self.0 >> SLOT_HASH_BITS) as usize
    }
}

/// Hash bits, the offset of a line, and its action, in sorting order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct IndexSlot(u64);

impl IndexSlot {
    const PADDING: Self = Self(u64::MAX);

    #[inline]
    pub fn new(hash: IndexHash, offset: u64, action: Action) -> Self {
        Self((hash.0 << OFFSET_BITS | offset) << ACTION_BITS | u64::from(action_code(action)))
    }

    pub fn offset(self) -> u64 {
        (self.0 >> ACTION_BITS) % (1 << OFFSET_BITS)
    }

    pub fn has_action_of(self, other: Self) -> bool {
        (self.0 ^ other.0).is_multiple_of(1 << ACTION_BITS)
    }

    fn hash(self, partition: usize) -> IndexHash {
        IndexHash((partition as u64) << SLOT_HASH_BITS | self.0 >> (OFFSET_BITS + ACTION_BITS))
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct IndexPage {
    slots: [IndexSlot; PAGE_SLOTS],
    checksum: u64,
}

impl IndexPage {
    fn checksum(slots: &[IndexSlot; PAGE_SLOTS], number: usize) -> u64 {
        xxh3_64_with_seed(bytemuck::cast_slice(slots), number as u64)
    }

    fn used(&self) -> impl Iterator<Item = IndexSlot> + use<> {
        self.slots.into_iter().take_while(|&slot| slot != IndexSlot::PADDING)
    }
}

/// Writes an index, one partition after another.
pub struct IndexWriter<'a> {
    file: &'a File,
    index: Index,
    /// Gathered, so that a small list takes one write and not one for each partition.
    unwritten: Vec<IndexPage>,
}

impl<'a> IndexWriter<'a> {
    pub fn new(file: &'a File, offset: u64) -> Self {
        Self {
            file,
            index: Index { offset, fences: Vec::new(), conflicts: Vec::new() },
            unwritten: Vec::new(),
        }
    }

    /// `slots` are sorted.
    pub fn append(&mut self, partition: usize, slots: &[IndexSlot]) -> io::Result<()> {
        for pair in slots.windows(2) {
            let hash = pair[0].hash(partition);
            let disagree = hash == pair[1].hash(partition) && !pair[0].has_action_of(pair[1]);
            if disagree && self.index.conflicts.last() != Some(&hash) {
                self.index.conflicts.push(hash);
            }
        }
        for used in slots.chunks(PAGE_SLOTS) {
            let mut slots = [IndexSlot::PADDING; PAGE_SLOTS];
            slots[..used.len()].copy_from_slice(used);
            let checksum = IndexPage::checksum(&slots, self.index.fences.len());
            self.unwritten.push(IndexPage { slots, checksum });
            self.index.fences.push(used[0].hash(partition));
            if self.unwritten.len() == PAGES_PER_WRITE {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let start = self.index.page_offset(self.index.fences.len() - self.unwritten.len());
        self.file.write_all_at(bytemuck::cast_slice(&self.unwritten), start)?;
        self.unwritten.clear();
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Index> {
        self.flush()?;
        Ok(self.index)
    }
}

pub struct Index {
    /// Where the pages start in the file.
    pub offset: u64,
    /// The first hash of each page.
    pub fences: Vec<IndexHash>,
    /// Hashes whose slots differ in action: the only places where equal entries can disagree.
    pub conflicts: Vec<IndexHash>,
}

impl Index {
    pub fn end(&self) -> u64 {
        self.page_offset(self.fences.len())
    }

    fn page_offset(&self, number: usize) -> u64 {
        self.offset + (number * size_of::<IndexPage>()) as u64
    }

    fn page(&self, file: &File, number: usize, mode: ReadMode) -> io::Result<IndexPage> {
        let mut page = IndexPage::zeroed();
        read_at(file, bytemuck::bytes_of_mut(&mut page), self.page_offset(number), mode)?;
        if page.checksum != IndexPage::checksum(&page.slots, number) {
            return Err(Damage::Checksum("an index page").into());
        }
        Ok(page)
    }

    /// Offers the slots with this hash, in file order, until `visit` breaks.
    pub fn visit_slots(
        &self,
        file: &File,
        hash: IndexHash,
        mode: ReadMode,
        mut visit: impl FnMut(IndexSlot) -> io::Result<ControlFlow<()>>,
    ) -> io::Result<()> {
        let guess = hash.0 * self.fences.len() as u64 / HASHES;
        let first = partition_point_near(&self.fences, guess as usize, |&fence| fence < hash)
            .saturating_sub(1);
        for (number, &fence) in self.fences.iter().enumerate().skip(first) {
            if fence > hash {
                break;
            }
            if fence.partition() != hash.partition() {
                continue;
            }
            let page = self.page(file, number, mode)?;
            for slot in page.used().filter(|slot| slot.hash(hash.partition()) == hash) {
                if visit(slot)?.is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Every hash in the index.
    pub fn hashes(&self, file: &File) -> io::Result<Vec<IndexHash>> {
        let mut hashes = Vec::new();
        for (number, fence) in self.fences.iter().enumerate() {
            let page = self.page(file, number, ReadMode::Wait)?;
            hashes.extend(page.used().map(|slot| slot.hash(fence.partition())));
        }
        Ok(hashes)
    }
}
