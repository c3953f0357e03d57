//! Files of saved state that are replaced whole: a line with the format and a checksum, then data.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::store::file::damaged;

const MAGIC: &str = "bloomgate-state";
const FORMAT: &str = "1";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    No,
    ForDisk,
}

pub fn write(path: &Path, pieces: &[&[u8]], wait: Wait) -> io::Result<()> {
    let mut checksum = Xxh3Default::new();
    pieces.iter().for_each(|piece| checksum.update(piece));
    let draft = path.with_added_extension("new");
    let mut file =
        OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(format!("{MAGIC} {FORMAT} {:016x}\n", checksum.digest()).as_bytes())?;
    pieces.iter().try_for_each(|piece| file.write_all(piece))?;
    if wait == Wait::ForDisk {
        file.sync_all()?;
    }
    fs::rename(draft, path)?;
    match path.parent() {
        Some(folder) if wait == Wait::ForDisk => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

/// Gives nothing if the file does not exist.
pub fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes?,
    };
    let data = memchr::memchr(b'\n', &bytes).map_or(0, |end| end + 1);
    let header = String::from_utf8_lossy(&bytes[..data]).into_owned();
    bytes.drain(..data);
    match header.split_whitespace().collect::<Vec<_>>()[..] {
        [MAGIC, FORMAT, checksum] if checksum == format!("{:016x}", xxh3_64(&bytes)) => {
            Ok(Some(bytes))
        }
        [MAGIC, format, ..] if format != FORMAT && format.parse::<u8>().is_ok() => {
            Err(io::Error::other(format!(
                "saved state has format {format}, which this release does not know"
            )))
        }
        _ => Err(damaged("a file fails its checksum")),
    }
}
