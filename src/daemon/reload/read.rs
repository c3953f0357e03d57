//! Reads as much of a list file as [`super::settle`] allows, and makes sure that no writer spoilt it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::settle::{Extent, Observation, ReadResult};
use super::watch::Subscription;
use crate::daemon::progress;
use crate::limits::LINE_BYTES;
use crate::load::{LoadError, Loader, Stamp, Version};
use crate::parse::Format;

/// Up to this size, comparing a file with a version costs far less than building and saving it.
const COMPARED_BYTES: u64 = 256 << 10;

pub enum Reading {
    /// The version may still be unusable or refused.
    New(Version, File),
    /// The file holds the live version.
    Unchanged,
    Nothing,
}

pub struct Reader<'a> {
    pub loader: Loader<'a>,
    pub watch: &'a Subscription,
    pub live: Option<&'a Version>,
    /// False if the live version has to be built again, even from the same text.
    pub is_live_sound: bool,
    /// The version last read, which lines may have been appended to.
    pub base: Option<&'a Version>,
    /// Nothing says that the content has changed.
    pub expects_no_change: bool,
}

/// How many bytes of its file a version was read from.
pub fn source_len(version: &Version) -> u64 {
    match version.stamp {
        Some(stamp) => stamp.len,
        None => version.store.text().bytes(),
    }
}

/// True if the file starts with the text of this version.
pub fn starts_with(loader: &Loader<'_>, file: &File, version: &Version) -> bool {
    loader.still_holds(file, Stamp::of_length(source_len(version)), version)
}

impl Reader<'_> {
    pub fn read(
        &self,
        extent: Extent,
        seen: &Observation,
    ) -> Result<(Reading, ReadResult), LoadError> {
        let (file, _) = self.loader.open()?;
        let Some(stamp) = seen.stamp else { return Ok((Reading::Nothing, ReadResult::Outdated)) };
        let end = last_bytes(&file, stamp.len);
        let opened = stamp_of(&file)?;
        let is_as_seen =
            if extent == Extent::All { opened == stamp } else { opened.is_same_file(&stamp) };
        let Some(end) = end.ok().filter(|_| is_as_seen) else {
            return Ok((Reading::Nothing, ReadResult::Outdated));
        };
        let Some(len) = self.length_to_read(extent, &file, stamp, &end) else {
            return Ok((Reading::Nothing, ReadResult::Declined));
        };
        let result = if len == stamp.len { ReadResult::Complete } else { ReadResult::LineLeft };
        let may_be_unchanged =
            extent != Extent::All || (self.expects_no_change && len <= COMPARED_BYTES);
        if let Some(live) = self.live
            && self.is_live_sound
            && may_be_unchanged
            && source_len(live) == len
            && starts_with(&self.loader, &file, live)
        {
            return Ok((Reading::Unchanged, result));
        }
        if extent == Extent::AppendedLines
            && !self.base.is_some_and(|base| starts_with(&self.loader, &file, base))
        {
            return Ok((Reading::Nothing, ReadResult::Declined));
        }

        let part = stamp.with_len(len);
        let loaded = progress::shown(&self.loader.list.path, self.loader.progress, || {
            self.loader.load_file(&file, part, self.live)
        });
        // A list that is appended to faster than it loads must still go live.
        let is_only_appended_to = |version| {
            last_bytes(&file, stamp.len).is_ok_and(|now| now == end)
                && self.loader.still_holds(&file, part, version)
        };
        if !self.is_untouched(&file, stamp, seen)?
            && !loaded.as_ref().is_ok_and(is_only_appended_to)
        {
            return Ok((Reading::Nothing, ReadResult::Overwritten));
        }
        let mut version = loaded?;
        if version.stamp.is_none() || extent != Extent::All {
            version.stamp = Some(Stamp::of_length(len));
        }
        Ok((Reading::New(version, file), result))
    }

    /// `None` if the file does not meet the extent's condition. `end` is its last bytes.
    fn length_to_read(&self, extent: Extent, file: &File, stamp: Stamp, end: &[u8]) -> Option<u64> {
        let whole_lines = || {
            // Part of an array is never a list.
            if self.loader.list.options.format == Format::Json {
                return None;
            }
            let mut start = [0; 2];
            let _ = file.read_at(&mut start, 0);
            Some(stamp.len - unfinished_line_len(start, end, stamp.len) as u64)
        };
        match extent {
            Extent::All => Some(stamp.len),
            Extent::WholeLines => whole_lines(),
            Extent::AllIfWholeLines => whole_lines().filter(|&len| len == stamp.len),
            Extent::AppendedLines => {
                let known = source_len(self.base?);
                if known == stamp.len {
                    return Some(known);
                }
                Some(whole_lines()?.max(known)).filter(|&len| len <= stamp.len)
            }
        }
    }

    fn is_untouched(
        &self,
        file: &File,
        stamp: Stamp,
        seen: &Observation,
    ) -> Result<bool, LoadError> {
        if !stamp_of(file)?.has_same_content(&stamp) {
            return Ok(false);
        }
        let is_replaced =
            || Stamp::of(&self.loader.list.path).is_ok_and(|named| !named.is_same_file(&stamp));
        Ok(self.watch.activity_by_now().changes == seen.activity.changes || is_replaced())
    }
}

fn stamp_of(file: &File) -> Result<Stamp, LoadError> {
    file.metadata().and_then(|metadata| Stamp::from_metadata(&metadata)).map_err(LoadError::Read)
}

/// The bytes just before `len`: enough to hold the longest line.
fn last_bytes(file: &File, len: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; len.min(LINE_BYTES as u64 + 2) as usize];
    let offset = len - bytes.len() as u64;
    file.read_exact_at(&mut bytes, offset)?;
    Ok(bytes)
}

/// How many bytes follow the last line end, in a file of `len` bytes with this start and end.
fn unfinished_line_len(start: [u8; 2], end: &[u8], len: u64) -> usize {
    let line_end: &[u8] = match start {
        [0xff, 0xfe] => b"\n\0",
        [0xfe, 0xff] => b"\0\n",
        _ => b"\n",
    };
    let half_character = (len % line_end.len() as u64) as usize;
    let mut characters = end[..end.len() - half_character].rchunks(line_end.len());
    match characters.position(|character| character == line_end) {
        Some(count) => count * line_end.len() + half_character,
        None => end.len(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unfinished_line_is_measured_in_any_encoding() {
        for (text, unfinished) in [
            (&b"a.test\n"[..], 0),
            (b"a.test\r\nb.te", 4),
            (b"a.te", 4),
            (b"\xff\xfea\0\n\0", 0),
            (b"\xff\xfea\0\n\0b\0c", 3),
            (b"\xff\xfe\n\0\x01\n\0\x01", 4),
            (b"\xfe\xff\0a\0\n\0b", 2),
        ] {
            let measured = unfinished_line_len([text[0], text[1]], text, text.len() as u64);
            assert_eq!(measured, unfinished, "{text:?}");
        }
    }
}
