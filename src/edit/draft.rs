//! Writes a plan's outcome, copying all that stays from the file itself.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::{EditError, Plan};
use crate::store::disk::DiskStore;

const BOM: &[u8] = b"\xef\xbb\xbf";

impl Plan<'_> {
    /// `source` is the file that the plan's version was loaded from.
    pub fn write(&self, source: &File, draft: &File) -> Result<(), EditError> {
        let text_start = self.text_start(source)?;
        let mut out = BufWriter::new(draft);
        let mut copied = 0;
        for splice in &self.splices {
            copy(source, copied..text_start + splice.range.start, &mut out)?;
            out.write_all(&splice.text)?;
            copied = text_start + splice.range.end;
        }
        copy(source, copied..text_start + self.store.text().bytes(), &mut out)?;
        Ok(out.flush()?)
    }

    /// Fails if a line that was to stay reads differently in the loaded draft.
    pub fn confirm(&self, draft: &DiskStore) -> Result<(), EditError> {
        let found = draft.text().counts();
        if (found.entries, found.good_lines) == (self.counts.entries, self.counts.good_lines) {
            Ok(())
        } else {
            Err(EditError::DisturbsOthers)
        }
    }

    /// Where the version's text starts in the file. Fails if loading had to convert it.
    fn text_start(&self, source: &File) -> Result<u64, EditError> {
        let mut head = vec![0; BOM.len() + self.start.len()];
        let head_len = source.read_at(&mut head, 0)?;
        let start = if head.starts_with(BOM) { BOM.len() } else { 0 };
        let is_same_length = source.metadata()?.len() == start as u64 + self.store.text().bytes();
        if is_same_length && head[start..head_len].starts_with(&self.start) {
            Ok(start as u64)
        } else {
            Err(EditError::Encoding)
        }
    }
}

fn copy(mut source: &File, range: Range<u64>, out: &mut BufWriter<&File>) -> io::Result<()> {
    source.seek(SeekFrom::Start(range.start))?;
    io::copy(&mut source.take(range.end - range.start), out)?;
    Ok(())
}
