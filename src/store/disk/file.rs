//! Checked reads from a file of saved state.
//!
//! Reads are positioned, not mapped: a mapping would turn truncation into a signal, and a cold
//! page into a stall that cannot be moved to another thread.

use std::fs::File;
use std::io::{self, ErrorKind, IoSliceMut};
use std::os::unix::fs::FileExt;

use bytemuck::{Pod, Zeroable};
use rustix::io::{ReadWriteFlags, preadv2};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// Whether a read may wait for the disk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReadMode {
    /// Fail with `WouldBlock` unless the data is in the page cache.
    CacheOnly,
    Wait,
}

/// What is wrong with saved state. It travels inside an I/O error of the kind `InvalidData`.
#[derive(Debug, thiserror::Error)]
pub enum Damage {
    #[error("saved state is damaged (a file is cut short)")]
    Truncated,
    #[error("saved state is damaged ({0} fails its checksum)")]
    Checksum(&'static str),
    #[error("saved state is damaged ({0} cannot be parsed)")]
    Unparsable(&'static str),
    #[error("saved state is damaged (the manifest does not fit its segment)")]
    RunOutOfRange,
    #[error("saved state is damaged (the manifest names no segment)")]
    NoSegment,
    #[error("saved state is damaged (a segment was deleted)")]
    SegmentDeleted,
}

impl From<Damage> for io::Error {
    fn from(damage: Damage) -> Self {
        Self::new(ErrorKind::InvalidData, damage)
    }
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64, mode: ReadMode) -> io::Result<()> {
    if mode == ReadMode::Wait {
        return file.read_exact_at(buffer, offset).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => Damage::Truncated.into(),
            _ => error,
        });
    }
    let wanted = buffer.len();
    match preadv2(file, &mut [IoSliceMut::new(buffer)], offset, ReadWriteFlags::NOWAIT) {
        Ok(count) if count == wanted => Ok(()),
        // The waiting read that follows reports any real error.
        _ => Err(ErrorKind::WouldBlock.into()),
    }
}

/// A table that is read whole.
#[derive(Clone, Copy, Debug, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Section {
    pub offset: u64,
    pub len: u64,
    checksum: u64,
}

impl Section {
    /// Writes at `*end`, and moves it on.
    pub fn append(file: &File, end: &mut u64, bytes: &[u8]) -> io::Result<Self> {
        file.write_all_at(bytes, *end)?;
        let section = Self { offset: *end, len: bytes.len() as u64, checksum: xxh3_64(bytes) };
        *end += section.len;
        Ok(section)
    }

    /// The length, once it is known to be no more than the file holds.
    pub fn checked_len(&self, file: &File) -> io::Result<u64> {
        if self.offset.saturating_add(self.len) > file.metadata()?.len() {
            return Err(Damage::Truncated.into());
        }
        Ok(self.len)
    }

    pub fn fill(&self, file: &File, buffer: &mut [u8], mode: ReadMode) -> io::Result<()> {
        read_at(file, buffer, self.offset, mode)?;
        if xxh3_64(buffer) != self.checksum {
            return Err(Damage::Checksum("a table").into());
        }
        Ok(())
    }

    pub fn read<T: Pod>(&self, file: &File) -> io::Result<Vec<T>> {
        let mut items = vec![T::zeroed(); self.checked_len(file)? as usize / size_of::<T>()];
        self.fill(file, bytemuck::cast_slice_mut(&mut items), ReadMode::Wait)?;
        Ok(items)
    }
}
