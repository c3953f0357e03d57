//! Files of saved state that are replaced whole: a line with the format and a checksum, then data.
//!
//! A reader sees the old file or the new one. Damage and an unknown format are errors.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::file::Damage;

const MAGIC: &str = "bloomgate-state";
const FORMAT: &str = "1";

/// What a write has to survive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// The page cache is enough.
    ProcessDeath,
    /// Waits for the disk.
    PowerCut,
}

#[derive(Debug, thiserror::Error)]
#[error("saved state has format {0}, which this release does not know")]
struct UnknownFormat(String);

pub fn write(path: &Path, pieces: &[&[u8]], durability: Durability) -> io::Result<()> {
    let mut checksum = Xxh3Default::new();
    for piece in pieces {
        checksum.update(piece);
    }
    let draft = path.with_added_extension("new");
    let mut file =
        OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(format!("{MAGIC} {FORMAT} {:016x}\n", checksum.digest()).as_bytes())?;
    for piece in pieces {
        file.write_all(piece)?;
    }
    if durability == Durability::PowerCut {
        file.sync_all()?;
    }
    fs::rename(draft, path)?;
    match path.parent() {
        Some(folder) if durability == Durability::PowerCut => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

/// Returns `None` if the file does not exist.
pub fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes?,
    };
    let header_len = memchr::memchr(b'\n', &bytes).map_or(0, |end| end + 1);
    let header = String::from_utf8_lossy(&bytes[..header_len]).into_owned();
    bytes.drain(..header_len);
    match header.split_whitespace().collect::<Vec<_>>()[..] {
        [MAGIC, FORMAT, checksum] if checksum == format!("{:016x}", xxh3_64(&bytes)) => {
            Ok(Some(bytes))
        }
        [MAGIC, format, ..] if format != FORMAT && format.parse::<u8>().is_ok() => {
            Err(io::Error::other(UnknownFormat(format.into())))
        }
        _ => Err(Damage::Checksum("a file").into()),
    }
}
