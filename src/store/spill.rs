//! Buckets of records that overflow to a nameless file, so that a load's memory stays bounded.
//!
//! A bucket gives its records back in the order in which they came. Only that file can fail.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytemuck::Pod;

pub struct Spill<'a, T> {
    folder: &'a Path,
    /// Made at the first overflow.
    file: Option<File>,
    written: u64,
    block_len: usize,
    buckets: Vec<SpillBucket<T>>,
}

#[derive(Clone)]
struct SpillBucket<T> {
    /// Where its full blocks are in the file.
    blocks: Vec<u64>,
    /// Those that came after the last block.
    records: Vec<T>,
}

impl<'a, T: Pod> Spill<'a, T> {
    pub fn new(folder: &'a Path, buckets: usize, block_len: usize) -> Self {
        Self {
            folder,
            file: None,
            written: 0,
            block_len,
            buckets: vec![SpillBucket { blocks: Vec::new(), records: Vec::new() }; buckets],
        }
    }

    #[inline]
    pub fn push(&mut self, bucket: usize, record: T) -> io::Result<()> {
        let records = &mut self.buckets[bucket].records;
        records.push(record);
        if records.len() == self.block_len {
            self.overflow(bucket)?;
        }
        Ok(())
    }

    #[cold]
    fn overflow(&mut self, bucket: usize) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile_in(self.folder)?),
        };
        let SpillBucket { blocks, records } = &mut self.buckets[bucket];
        file.write_all_at(bytemuck::cast_slice(records), self.written)?;
        blocks.push(self.written);
        self.written += size_of_val(records.as_slice()) as u64;
        records.clear();
        Ok(())
    }

    /// Visits a bucket's records, a block at a time.
    pub fn visit(&self, bucket: usize, mut visit: impl FnMut(&[T])) -> io::Result<()> {
        let SpillBucket { blocks, records } = &self.buckets[bucket];
        if let Some(file) = &self.file {
            let mut block = vec![T::zeroed(); self.block_len];
            for &offset in blocks {
                file.read_exact_at(bytemuck::cast_slice_mut(&mut block), offset)?;
                visit(&block);
            }
        }
        visit(records);
        Ok(())
    }
}
