//! `bloomgate update`

mod preview;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use jiff::Timestamp;

use super::report::parse_since;
use super::{CommandResult, Failure, file_error, lists, note, reload};
use crate::blocklist::Blocklist;
use crate::config::{Config, ListFile, ListSettings};
use crate::daemon::control;
use crate::limits::LIST_BYTES;
use crate::load::replace::{Approval, EditableList, LockedList, OldFile};
use crate::load::{Complaints, LoadError, Refusal, UpdateHistory, UpdateRefusal, Version, admit};
use crate::text::{Printable, counted};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

#[derive(clap::Args)]
pub struct Args {
    /// The list's name in the configuration
    list: String,
    /// The download, or - for standard input
    file: PathBuf,
    /// Put it in place even if it is unusable or has lost over half its entries
    #[arg(long)]
    force: bool,
    /// Change nothing; show what would be added and removed, and which logged mail would fare differently
    #[arg(long)]
    dry_run: bool,
    /// How far back --dry-run reads the logs
    #[arg(long, value_name = "WHEN", value_parser = parse_since, default_value = "7d", requires = "dry_run")]
    since: Timestamp,
}

pub fn run(args: &Args, config: &Config) -> CommandResult {
    let list = config.list(&args.list)?;
    let file = lists::file_of(list)?;
    let draft = EditableList::at(&file.path)?.draft()?;
    let is_piped = args.file == Path::new("-");
    let source = if is_piped { Path::new("standard input") } else { &args.file };
    // Each has a call of its own, so that the kernel can do the copying.
    let copied = if is_piped {
        copy_unpacked(io::stdin().lock(), draft.file())
    } else {
        copy_unpacked(File::open(source).map_err(|error| file_error(source, error))?, draft.file())
    };

    let locked = lists::lock(file)?;
    let current = lists::on_disk(config, list).ok();
    let record_refusal = |cause: &dyn Display| {
        if !args.dry_run {
            record_refusal(config, list, file, current.as_ref(), cause);
        }
    };
    copied.inspect_err(|error| record_refusal(error)).map_err(|error| file_error(source, error))?;
    let loaded = lists::load_other(file, draft.file(), current.as_ref());
    let refusal = match &loaded {
        Ok(version) => {
            let saved = lists::saved(config, list);
            admit::download_refusal(file, saved.as_ref(), current.as_ref(), version)
        }
        Err(LoadError::Refused(refusal)) => Some(refusal.clone()),
        Err(error) => {
            record_refusal(error);
            return Err(Failure::Message(error.describe(source)));
        }
    };
    let is_meant = match (&refusal, &current, &loaded) {
        _ if args.force => true,
        (Some(Refusal::Shrunk(_)), Some(current), Ok(download)) => {
            undoes_sudden_growth(&locked, file, current, download)
        }
        _ => false,
    };
    let refusal = refusal.filter(|_| !is_meant);
    if args.dry_run {
        drop(locked);
        match &loaded {
            Ok(download) => preview::show(config, list, current.as_ref(), download, args.since)?,
            Err(error) if is_meant => {
                note(format!("{}; the daemon would not serve it", error.describe(source)))
            }
            Err(_) => {}
        }
        if let Some(refusal) = &refusal {
            note(format!("{}: would be refused: {refusal}", source.display()));
        }
        return Ok(refusal.is_none());
    }
    if let Some(refusal) = refusal {
        record_refusal(&refusal);
        note(format!(
            "{}: refused: {refusal}. List {} is unchanged; --force overrides this",
            source.display(),
            list.name
        ));
        return Ok(false);
    }
    let approval = match &loaded {
        Ok(version) if is_meant => Approval::Give(version.id()),
        Ok(version) => Approval::KeepFor(version.id()),
        Err(_) => Approval::Withdraw,
    };
    let is_unchanged = matches!((&current, &loaded), (Some(old), Ok(new)) if old.id() == new.id());
    locked.replace(draft, approval, if is_unchanged { OldFile::Drop } else { OldFile::Keep })?;
    record(file, &UpdateHistory { last_good: Some(Timestamp::now()), refusal: None });
    show_outcome(config, list, locked, loaded.as_ref().ok())
}

fn record_refusal(
    config: &Config,
    list: &ListSettings,
    file: &ListFile,
    current: Option<&Version>,
    cause: &dyn Display,
) {
    let version = current.map_or(Blocklist::NO_VERSION, Version::id).into();
    let refusal = Some(UpdateRefusal { version, cause: cause.to_string() });
    record(file, &UpdateHistory { refusal, ..UpdateHistory::read(&file.path) });
    // Only so that `status` shows it at once.
    let _ = control::reload(&config.state_dir, Some(&list.name));
}

fn record(list: &ListFile, history: &UpdateHistory) {
    if let Err(error) = history.write(&list.path) {
        note(format!("`status` will not show this update: {error}"));
    }
}

/// True if the feed's last update was the mistake, and this download repairs it.
fn undoes_sudden_growth(
    locked: &LockedList,
    list: &ListFile,
    current: &Version,
    download: &Version,
) -> bool {
    let Ok(Some(previous)) = locked.previous() else { return false };
    lists::load_other(list, &previous, Some(download))
        .is_ok_and(|previous| admit::is_repair(list, &previous, current, download))
}

/// Waits for a running daemon to serve the new file. `loaded` is `None` for an unusable one that
/// was forced into place.
pub fn show_outcome(
    config: &Config,
    list: &ListSettings,
    locked: LockedList,
    loaded: Option<&Version>,
) -> CommandResult {
    // Still under the lock, so that the next command is checked against what the daemon has saved.
    let answer = control::reload(&config.state_dir, Some(&list.name));
    drop(locked);
    match answer {
        Ok(report) if !report.lists.is_empty() => reload::show(&report),
        // A daemon that is out of reach, or has yet to read new settings, finds the file later.
        _ => show_new_file(list, lists::file_of(list)?, loaded),
    }
}

fn show_new_file(list: &ListSettings, file: &ListFile, loaded: Option<&Version>) -> CommandResult {
    let mut out = io::stdout().lock();
    let entries = counted(loaded.map_or(0, Version::entries), "entry", "entries");
    writeln!(
        out,
        "list {}: {} now has {entries}",
        list.name,
        Printable(&file.path.to_string_lossy())
    )?;
    if let Some(version) = loaded {
        for warning in Complaints::of(version, Complaints::USUALLY_SHOWN)?.summed_up(&file.path) {
            writeln!(out, "  {}", Printable(&warning))?;
        }
    }
    Ok(true)
}

#[derive(Debug, thiserror::Error)]
enum DownloadError {
    #[error("cannot be read: {0}")]
    Read(io::Error),
    #[error("cannot be unpacked as gzip: {0}")]
    Unpack(io::Error),
    #[error("cannot be copied: {0}")]
    Copy(io::Error),
}

/// A download that is past the size limit is cut there, and then refused as too large.
fn copy_unpacked(mut download: impl Read, mut draft: &File) -> Result<(), DownloadError> {
    let mut head = Vec::new();
    let mut start = download.by_ref().take(GZIP_MAGIC.len() as u64);
    start.read_to_end(&mut head).map_err(DownloadError::Read)?;
    if head == GZIP_MAGIC {
        let mut unpacked = MultiGzDecoder::new(head.as_slice().chain(download)).take(LIST_BYTES);
        io::copy(&mut unpacked, &mut draft).map_err(DownloadError::Unpack)?;
    } else {
        draft.write_all(&head).map_err(DownloadError::Copy)?;
        io::copy(&mut download.take(LIST_BYTES), &mut draft).map_err(DownloadError::Copy)?;
    }
    Ok(())
}
