//! Finds the lines that may hold a key: slots sorted by hash, in checksummed pages.
//!
//! The hash is keyed with a secret, because spammers choose the addresses that get listed.
//! Equal entries are all kept, in file order, so that the next takes over when one is removed.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use bytemuck::{Pod, Zeroable};
use siphasher::sip::SipHasher13;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::file::{ReadMode, damaged, read_at};
use super::search::partition_point_near;
use crate::rule::Action;

pub const PARTITIONS: usize = 256;
const SLOT_HASH_BITS: u32 = 26;
const HASHES: u64 = (PARTITIONS as u64) << SLOT_HASH_BITS;
const OFFSET_BITS: u32 = 35;
const ACTION_BITS: u32 = 3;
const _: () = assert!((Action::Dunno as u64) < 1 << ACTION_BITS, "the last action must fit a slot");
const PAGE_SLOTS: usize = 63;

pub type Secret = [u64; 2];

/// A partition number, then the bits that a slot keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct IndexHash(u64);

impl IndexHash {
    #[inline]
    pub fn of(key: &str, secret: Secret) -> Self {
        let hash = SipHasher13::new_with_keys(secret[0], secret[1]).hash(key.as_bytes());
        Self(hash % HASHES)
    }

    pub fn partition(self) -> usize {
        (self.0 >> SLOT_HASH_BITS) as usize
    }
}

/// Hash bits, the offset of a line, and its action, in sorting order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Slot(u64);

impl Slot {
    const PADDING: Self = Self(u64::MAX);

    #[inline]
    pub fn new(hash: IndexHash, offset: u64, action: Action) -> Self {
        Self((hash.0 << OFFSET_BITS | offset) << ACTION_BITS | action as u64)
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
struct Page {
    slots: [Slot; PAGE_SLOTS],
    checksum: u64,
}

impl Page {
    fn checksum(slots: &[Slot; PAGE_SLOTS], number: usize) -> u64 {
        xxh3_64_with_seed(bytemuck::cast_slice(slots), number as u64)
    }

    fn used(&self) -> impl Iterator<Item = Slot> + use<> {
        self.slots.into_iter().take_while(|&slot| slot != Slot::PADDING)
    }
}

/// Writes an index, one partition after another.
pub struct IndexWriter<'a> {
    file: &'a File,
    index: Index,
    /// Gathered, so that a small list takes one write and not one for each partition.
    unwritten: Vec<Page>,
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
    pub fn append(&mut self, partition: usize, slots: &[Slot]) -> io::Result<()> {
        for pair in slots.windows(2) {
            let hash = pair[0].hash(partition);
            let disagree = hash == pair[1].hash(partition) && !pair[0].has_action_of(pair[1]);
            if disagree && self.index.conflicts.last() != Some(&hash) {
                self.index.conflicts.push(hash);
            }
        }
        for used in slots.chunks(PAGE_SLOTS) {
            let mut slots = [Slot::PADDING; PAGE_SLOTS];
            slots[..used.len()].copy_from_slice(used);
            self.unwritten
                .push(Page { slots, checksum: Page::checksum(&slots, self.index.fences.len()) });
            self.index.fences.push(used[0].hash(partition));
            if self.unwritten.len() == 1024 {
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
        self.flush().map(|()| self.index)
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
        self.offset + (number * size_of::<Page>()) as u64
    }

    fn page(&self, file: &File, number: usize, mode: ReadMode) -> io::Result<Page> {
        let mut page = Page::zeroed();
        read_at(file, bytemuck::bytes_of_mut(&mut page), self.page_offset(number), mode)?;
        if page.checksum != Page::checksum(&page.slots, number) {
            return Err(damaged("an index page fails its checksum"));
        }
        Ok(page)
    }

    /// Offers the slots with this hash, in file order, until `visit` returns false.
    pub fn visit_slots(
        &self,
        file: &File,
        hash: IndexHash,
        mode: ReadMode,
        mut visit: impl FnMut(Slot) -> io::Result<bool>,
    ) -> io::Result<()> {
        let guess = hash.0 * self.fences.len() as u64 / HASHES;
        let first = partition_point_near(&self.fences, guess as usize, |&fence| fence < hash)
            .saturating_sub(1);
        let pages = (first..self.fences.len()).take_while(|&number| self.fences[number] <= hash);
        for number in pages.filter(|&number| self.fences[number].partition() == hash.partition()) {
            let page = self.page(file, number, mode)?;
            for slot in page.used().filter(|slot| slot.hash(hash.partition()) == hash) {
                if !visit(slot)? {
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
