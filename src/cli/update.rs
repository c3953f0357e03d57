//! `bloomgate update`

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use tempfile::NamedTempFile;

use super::{Failure, Outcome, file_error, lists, note, reload};
use crate::config::{Config, List, ListFile};
use crate::daemon::control;
use crate::limits::LIST_BYTES;
use crate::load::{Complaints, LoadError, Version, approval, shrinkage};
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
}

pub fn run(args: &Args, config: &Config) -> Outcome {
    let list = config.list(&args.list)?;
    let file = lists::file_of(list)?;
    let target = behind_link(&file.path)?;
    let source =
        if args.file == Path::new("-") { "standard input".as_ref() } else { args.file.as_path() };
    let mut draft = draft_beside(&target)?;
    let download: Box<dyn Read> = if args.file == Path::new("-") {
        Box::new(io::stdin().lock())
    } else {
        Box::new(File::open(source).map_err(|error| file_error(source, error))?)
    };
    copy_unpacked(download, draft.as_file_mut()).map_err(|cause| file_error(source, cause))?;

    let current = lists::on_disk(config, list).ok();
    let candidate = ListFile { path: draft.path().into(), ..file.clone() };
    let loaded = lists::loading(&candidate, |loader| loader.load(current.as_ref()));
    let objection = match &loaded {
        Ok(version) => objection(config, list, current.as_ref(), version),
        Err(LoadError::Refused(cause)) => Some(cause.clone()),
        Err(error) => return Err(Failure::Message(error.describe(source))),
    };
    if let Some(objection) = objection.filter(|_| !args.force) {
        note(format!(
            "{}: refused: {objection}. List {} is unchanged; --force overrides this",
            source.display(),
            list.name
        ));
        return Ok(false);
    }
    let loaded = loaded.ok();
    match &loaded {
        Some(version) if args.force => {
            let mut mark = draft_beside(&file.path)?;
            writeln!(mark, "{}", version.id())?;
            replace(mark, &approval::path_for(&file.path))?;
        }
        Some(version) if approval::is_given(&file.path, version.id()) => {}
        _ => drop(fs::remove_file(approval::path_for(&file.path))),
    }
    replace(draft, &target)?;

    // If the daemon is out of reach, it still notices the file by itself.
    if let Ok(Some(report)) = control::reload(&config.state_dir, Some(&list.name)) {
        return reload::show(&report);
    }
    let mut out = io::stdout().lock();
    let entries = counted(loaded.as_ref().map_or(0, Version::entries), "entry", "entries");
    writeln!(
        out,
        "list {}: {} now has {entries}",
        list.name,
        Printable(&file.path.to_string_lossy())
    )?;
    if let Some(version) = &loaded {
        for warning in Complaints::of(version, Complaints::USUALLY_SHOWN)?.summed_up(&file.path) {
            writeln!(out, "  {}", Printable(&warning))?;
        }
    }
    Ok(true)
}

/// A download that is past the size limit is cut there, and then refused as too large.
fn copy_unpacked(mut download: impl Read, draft: &mut File) -> Result<(), String> {
    let mut head = Vec::new();
    let peeked = download.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut head);
    peeked.map_err(|error| format!("cannot be read: {error}"))?;
    let whole = head.as_slice().chain(download);
    let copied = if head == GZIP_MAGIC {
        io::copy(&mut MultiGzDecoder::new(whole).take(LIST_BYTES), draft)
            .map_err(|error| format!("cannot be unpacked as gzip: {error}"))
    } else {
        io::copy(&mut whole.take(LIST_BYTES), draft)
            .map_err(|error| format!("cannot be copied: {error}"))
    };
    copied.map(|_| ())
}

fn objection(
    config: &Config,
    list: &List,
    current: Option<&Version>,
    new: &Version,
) -> Option<String> {
    let before = current
        .map(Version::entries)
        .or_else(|| Some(lists::saved(config, list)?.entries()))
        .unwrap_or(0);
    if let Some(LoadError::Refused(loss)) = lists::feed_refusal(config, list, new) {
        return Some(loss);
    }
    shrinkage(before, new.entries()).or((new.entries() == 0).then(|| "it holds no entries".into()))
}

/// The file to replace, so that a link stays a link.
fn behind_link(path: &Path) -> Result<PathBuf, Failure> {
    let (Ok(link), Ok(target)) = (path.symlink_metadata(), path.canonicalize()) else {
        return Ok(path.into());
    };
    // Otherwise the daemon's user could have root write to any file.
    if link.is_symlink() && ![0, target.metadata()?.uid()].contains(&link.uid()) {
        return Err(file_error(
            path,
            "it is a link to a file of another owner, which is not followed",
        ));
    }
    Ok(target)
}

/// A new file in the folder of `target`, with the owner and mode of the file that is there.
pub fn draft_beside(target: &Path) -> Result<NamedTempFile, Failure> {
    let create = || {
        let folder = std::path::absolute(target)?.with_file_name("");
        let draft = tempfile::Builder::new().prefix(".bloomgate-").tempfile_in(&folder)?;
        let existing = target.metadata().ok();
        let model = existing.clone().map_or_else(|| folder.metadata(), Ok)?;
        // Only root can give a file away; others can at least keep its group.
        let has_group = fchown(&draft, Some(model.uid()), Some(model.gid()))
            .or_else(|_| fchown(&draft, None, Some(model.gid())));
        let mode = existing.map_or(0o644, |existing| existing.mode() & 0o777);
        if mode & 0o044 == 0o040 {
            has_group?;
        }
        draft.as_file().set_permissions(Permissions::from_mode(mode))?;
        io::Result::Ok(draft)
    };
    create().map_err(|error| file_error(target, format!("cannot write beside it: {error}")))
}

pub fn replace(draft: NamedTempFile, target: &Path) -> Result<(), Failure> {
    // Closed first, so that the daemon sees no writer.
    let replaced =
        draft.as_file().sync_all().and_then(|()| Ok(draft.into_temp_path().persist(target)?));
    replaced.map_err(|error| file_error(target, format!("cannot be replaced: {error}")))
}
