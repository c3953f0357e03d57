//! Made-up addresses, and the files that hold them. Files are made once and kept.

pub mod costly;
pub mod edits;
pub mod formats;
pub mod mailboxes;
pub mod senders;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use crate::measure::Outcome;
use formats::Format;
use senders::Senders;

pub struct Workloads {
    folder: PathBuf,
}

impl Workloads {
    pub fn new(root: &Path) -> Outcome<Self> {
        // Named after the code that fills it, so that a changed generator never meets old files.
        let source = concat!(
            include_str!("senders.rs"),
            include_str!("formats.rs"),
            include_str!("mailboxes.rs")
        );
        let all = root.join("workloads");
        let folder = all.join(format!("{:08x}", xxh3_64(source.as_bytes()) as u32));
        if all.exists() && !folder.exists() {
            fs::remove_dir_all(all)?;
        }
        fs::create_dir_all(&folder)?;
        Ok(Self { folder })
    }

    /// One address a line.
    pub fn plain(&self, entries: u64) -> Outcome<PathBuf> {
        self.list(Format::Plain, 0..entries)
    }

    pub fn list(&self, format: Format, entries: Range<u64>) -> Outcome<PathBuf> {
        let name = format!("{format:?}-{}-{}.{}", entries.start, entries.end, format.extension());
        self.file(&name.to_lowercase(), |file| Ok(format.write(entries, file)?))
    }

    /// The first `count` senders, one a line.
    pub fn queries(&self, senders: Senders, count: u64) -> Outcome<PathBuf> {
        let name = format!("queries-{count}-{}-{}.txt", senders.entries, senders.listed_in_ten);
        self.file(&name, |file| {
            (0..count).try_for_each(|number| Ok(writeln!(file, "{}", senders.nth(number).address)?))
        })
    }

    /// Where a file derived from the workloads is kept.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    fn file(
        &self,
        name: &str,
        fill: impl FnOnce(&mut BufWriter<File>) -> Outcome<()>,
    ) -> Outcome<PathBuf> {
        let path = self.path(name);
        if !path.exists() {
            let unfinished = self.path("unfinished");
            let mut file = BufWriter::with_capacity(1 << 20, File::create(&unfinished)?);
            fill(&mut file)?;
            // Otherwise the kernel would write it back in the middle of a measurement.
            file.into_inner()?.sync_all()?;
            fs::rename(unfinished, &path)?;
        }
        warm(&path)?;
        Ok(path)
    }
}

/// Reads a file into the page cache: whoever is measured first must not pay for the disk alone.
pub fn warm(path: &Path) -> Outcome<()> {
    std::io::copy(&mut File::open(path)?, &mut std::io::sink())?;
    Ok(())
}
