//! A private copy of a plain list, edited one line at a time.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use tempfile::TempDir;

use super::senders::{FIRST_ADDED, Sender, address};
use crate::measure::{Failure, Outcome};

#[derive(Clone, Copy, PartialEq)]
pub enum Edit {
    Add,
    Change,
    Remove,
}

/// An edit that has just been saved.
pub struct Saved {
    pub at: Instant,
    /// The senders whose verdict it changes, as they should now be judged.
    pub changed: Vec<Sender>,
    /// Held open, or freeing the old file's pages would count as part of the reload.
    _replaced: Option<File>,
}

/// The edited list, written beside the real one.
pub struct Draft {
    pub file: PathBuf,
    list: PathBuf,
    pub changed: Vec<Sender>,
}

impl Draft {
    /// Saves as editors do, by renaming the new file over the old.
    pub fn save(self) -> Outcome<Saved> {
        let replaced = File::open(&self.list)?;
        let at = Instant::now();
        fs::rename(self.file, self.list)?;
        Ok(Saved { at, changed: self.changed, _replaced: Some(replaced) })
    }
}

pub struct EditedList {
    pub path: PathBuf,
    pub entries: u64,
    text: Vec<u8>,
    edited: Vec<u64>,
    added: u64,
    _folder: TempDir,
}

impl EditedList {
    pub fn copy(original: &Path, entries: u64, folder: TempDir) -> Outcome<Self> {
        let (path, text) = (folder.path().join("list.txt"), fs::read(original)?);
        write_durably(&path, &text)?;
        Ok(Self { path, entries, text, edited: Vec::new(), added: 0, _folder: folder })
    }

    /// `place` runs from 0, the first line, to 1, the last.
    pub fn draft(&mut self, edit: Edit, place: f64) -> Outcome<Draft> {
        let (old, mut line) = self.unedited_line(place)?;
        let mut changed = Vec::new();
        let mut replacement = String::new();
        if edit != Edit::Remove {
            let new = self.new_sender();
            replacement = format!("{}\n", new.address);
            changed.push(new);
        }
        match edit {
            Edit::Add => line.end = line.start,
            Edit::Change | Edit::Remove => changed.push(old),
        }
        self.draft_replacing(line, replacement, changed)
    }

    /// Adds an entry for one recipient.
    pub fn draft_for(&mut self, recipient: String, place: f64) -> Outcome<Draft> {
        let new = Sender { recipient, ..self.new_sender() };
        let before = &self.text[..(self.text.len() as f64 * place) as usize];
        let start = memchr::memrchr(b'\n', before).map_or(0, |end| end + 1);
        let line = format!("{} to={}\n", new.address, new.recipient);
        self.draft_replacing(start..start, line, vec![new])
    }

    fn draft_replacing(
        &mut self,
        span: Range<usize>,
        text: String,
        changed: Vec<Sender>,
    ) -> Outcome<Draft> {
        self.text.splice(span, text.into_bytes());
        let file = self.path.with_extension("new");
        write_durably(&file, &self.text)?;
        Ok(Draft { file, list: self.path.clone(), changed })
    }

    /// Saves as `echo ADDRESS >>FILE` does.
    pub fn append(&mut self) -> Outcome<Saved> {
        let new = self.new_sender();
        let end = self.text.len();
        writeln!(self.text, "{}", new.address)?;
        self.write_in_place(end..self.text.len(), vec![new])
    }

    /// Changes a line where it stands, which spares a long run of edits from copying the file.
    pub fn overwrite(&mut self, place: f64) -> Outcome<Saved> {
        let (old, line) = self.unedited_line(place)?;
        let mut new = self.new_sender();
        while new.address.len() != old.address.len() {
            new = self.new_sender();
        }
        let span = line.start..line.end - 1;
        self.text[span.clone()].copy_from_slice(new.address.as_bytes());
        self.write_in_place(span, vec![new, old])
    }

    fn write_in_place(&self, span: Range<usize>, changed: Vec<Sender>) -> Outcome<Saved> {
        let file = File::options().write(true).open(&self.path)?;
        let at = Instant::now();
        file.write_all_at(&self.text[span.clone()], span.start as u64)?;
        Ok(Saved { at, changed, _replaced: None })
    }

    fn new_sender(&mut self) -> Sender {
        self.added += 1;
        Sender::new(address(FIRST_ADDED + self.added), true)
    }

    /// The nearest line to `place` that mail does not use and no edit has touched.
    fn unedited_line(&mut self, place: f64) -> Outcome<(Sender, Range<usize>)> {
        let pairs = self.entries / 2;
        let wanted = ((pairs - 1) as f64 * place) as u64;
        let index = (0..pairs)
            .flat_map(|distance| [wanted + distance, wanted.wrapping_sub(distance)])
            .filter(|pair| *pair < pairs)
            .map(|pair| pair * 2)
            .find(|index| !self.edited.contains(index))
            .ok_or_else(|| Failure("every line has been edited".to_owned()))?;
        self.edited.push(index);

        let address = address(index);
        // Lines are much alike in length, so the search can nearly always start close by.
        let close_by = (self.text.len() as f64 * (place - 0.001)) as usize;
        let find =
            |from| Some(from + memchr::memmem::find(&self.text[from..], address.as_bytes())?);
        let start = find(close_by)
            .or_else(|| find(0))
            .ok_or_else(|| Failure(format!("{address} is not in the list")))?;
        let line = start..start + address.len() + 1;
        Ok((Sender::new(address, false), line))
    }
}

fn write_durably(path: &Path, text: &[u8]) -> Outcome<()> {
    let mut file = File::create(path)?;
    file.write_all(text)?;
    Ok(file.sync_all()?)
}
