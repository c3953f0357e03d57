//! Replaces a list's file safely, for every command that edits one.
//!
//! A reader sees the old file or the whole new one, with the same owner and mode. After any
//! error the old file is still in place. A draft has no name until it is whole, so a command that
//! is killed leaves none behind. The old file stays as `.NAME.previous`, for `rollback`.
//!
//! Commands take turns by an `flock` on the folder that holds the file. The file itself cannot
//! carry the lock, since it is replaced and may not exist yet, and a lock file that a killed
//! command left could shut another user out.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, linkat};
use tempfile::TempPath;

use super::approval;
use super::hidden::hidden_beside;
use super::stamp::Stamp;

#[derive(Debug, thiserror::Error)]
pub enum ReplaceError {
    #[error("{0}: it is a link to a file of another owner, which is not followed")]
    ForeignLink(PathBuf),
    #[error("{0}: cannot write beside it: {1}")]
    Draft(PathBuf, io::Error),
    #[error("{0}: cannot lock its folder: {1}")]
    Lock(PathBuf, io::Error),
    #[error("{0}: cannot be replaced: {1}")]
    Replace(PathBuf, io::Error),
    #[error("{0}: cannot be read: {1}")]
    Previous(PathBuf, io::Error),
    #[error("{0}: lines that were added meanwhile cannot be copied from its earlier file: {1}")]
    Append(PathBuf, io::Error),
}

/// A file without a name, which is to take another's place.
pub struct DraftFile(File);

impl DraftFile {
    /// An empty file in the folder of `target`, with the owner and mode of the file that is there.
    pub fn beside(target: &Path) -> Result<Self, ReplaceError> {
        let create = || {
            let draft = tempfile::tempfile_in(folder_of(target)?)?;
            copy_owner_and_mode(target, &draft)?;
            Ok(Self(draft))
        };
        create().map_err(|error| ReplaceError::Draft(target.into(), error))
    }

    pub fn file(&self) -> &File {
        &self.0
    }

    /// Waits for the disk, and names it. For a list's file, use [`LockedList::replace`].
    pub fn put_at(self, target: &Path) -> Result<(), ReplaceError> {
        let put = || {
            self.0.sync_all()?;
            let named = name_beside(&self.0, target)?;
            // Closed first, so that the daemon sees no writer.
            drop(self.0);
            Ok(named.persist(target)?)
        };
        put().map_err(|error| ReplaceError::Replace(target.into(), error))
    }
}

/// Leads to an open file, whether it has a name or not.
pub fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Gives the file a hidden name in the folder of `target`, or where it cannot be linked, as on
/// NFS, a copy.
fn name_beside(mut file: &File, target: &Path) -> io::Result<TempPath> {
    let folder = folder_of(target)?;
    let mut names = tempfile::Builder::new();
    names.prefix(".bloomgate-");
    let link = |name: &Path| Ok(linkat(CWD, path_of(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?);
    if let Ok(linked) = names.make_in(&folder, link) {
        return Ok(linked.into_temp_path());
    }
    let copy = names.tempfile_in(&folder)?;
    copy_owner_and_mode(target, copy.as_file())?;
    file.rewind()?;
    io::copy(&mut file, &mut copy.as_file())?;
    copy.as_file().sync_all()?;
    Ok(copy.into_temp_path())
}

/// If `model` does not exist, the owner is that of its folder.
fn copy_owner_and_mode(model: &Path, file: &File) -> io::Result<()> {
    let (model, mode) = match model.metadata() {
        Ok(existing) => (existing.clone(), existing.mode() & 0o777),
        Err(_) => (folder_of(model)?.metadata()?, 0o644),
    };
    // Only root can give a file away; others can at least keep its group.
    let group_kept = fchown(file, Some(model.uid()), Some(model.gid()))
        .or_else(|_| fchown(file, None, Some(model.gid())));
    let is_read_through_group = mode & 0o044 == 0o040;
    if is_read_through_group {
        group_kept?;
    }
    file.set_permissions(Permissions::from_mode(mode))
}

/// A list's file, as a command that edits it sees it.
pub struct EditableList {
    /// As the settings have it.
    path: PathBuf,
    /// The file to replace, so that a link stays a link.
    target: PathBuf,
}

impl EditableList {
    pub fn at(path: &Path) -> Result<Self, ReplaceError> {
        Ok(Self { path: path.into(), target: behind_link(path)? })
    }

    /// Needs no lock, so a slow download holds nobody up.
    pub fn draft(&self) -> Result<DraftFile, ReplaceError> {
        DraftFile::beside(&self.target)
    }

    /// Waits for any other command to finish, and calls `before_waiting` if there is one.
    pub fn lock(self, before_waiting: impl FnOnce()) -> Result<LockedList, ReplaceError> {
        match lock_folder_of(&self.target, before_waiting) {
            Ok(folder) => Ok(LockedList { list: self, folder }),
            Err(error) => Err(ReplaceError::Lock(self.target, error)),
        }
    }
}

/// What the daemon is to be told about a new file that has shrunk.
pub enum Approval<'a> {
    /// The version with this id is meant.
    Give(&'a str),
    /// An earlier approval stays only if it is of the version with this id.
    KeepFor(&'a str),
    Withdraw,
}

/// What becomes of the file that is replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OldFile {
    Keep,
    /// It says the same as the new one, so the one before it is worth more.
    Drop,
}

/// While this exists, no other command replaces the file. So read the current version after
/// taking it.
pub struct LockedList {
    list: EditableList,
    folder: File,
}

impl LockedList {
    pub fn draft(&self) -> Result<DraftFile, ReplaceError> {
        self.list.draft()
    }

    /// The file as it was before the last command that changed it.
    pub fn previous(&self) -> Result<Option<File>, ReplaceError> {
        let path = self.previous_path();
        open_plain_file(&path).map_err(|error| ReplaceError::Previous(path, error))
    }

    pub fn replace(
        &self,
        draft: DraftFile,
        approval: Approval<'_>,
        old_file: OldFile,
    ) -> Result<(), ReplaceError> {
        let target = &self.list.target;
        let failed = |error| ReplaceError::Replace(target.clone(), error);
        // One that cannot be read, such as a link to nothing, can still be replaced.
        let old = open_plain_file(target).ok().flatten().filter(|_| old_file == OldFile::Keep);
        let kept = old.map(|old| name_beside(&old, target)).transpose().map_err(failed)?;
        self.mark(approval)?;
        draft.put_at(target)?;
        if let Some(kept) = kept {
            let path = self.previous_path();
            kept.persist(&path).map_err(|unmoved| ReplaceError::Replace(path, unmoved.error))?;
        }
        // The change is made, also where a folder cannot be synced.
        let _ = self.folder.sync_all();
        Ok(())
    }

    /// Adds to the list's file whatever `old` holds after its first `known_len` bytes.
    pub fn append_rest(&self, mut old: &File, known_len: u64) -> Result<(), ReplaceError> {
        let target = &self.list.target;
        let mut append = || {
            if old.metadata()?.len() > known_len {
                old.seek(SeekFrom::Start(known_len))?;
                let mut options = File::options();
                let mut new = options.append(true).custom_flags(libc::O_NOFOLLOW).open(target)?;
                io::copy(&mut old, &mut new)?;
            }
            Ok(())
        };
        append().map_err(|error| ReplaceError::Append(target.clone(), error))
    }

    fn previous_path(&self) -> PathBuf {
        hidden_beside(&self.list.target, "previous")
    }

    fn mark(&self, approval: Approval<'_>) -> Result<(), ReplaceError> {
        let path = &self.list.path;
        let mark_path = approval::path_for(path);
        match approval {
            Approval::Give(id) => {
                let mark = DraftFile::beside(path)?;
                writeln!(mark.file(), "{id}")
                    .map_err(|error| ReplaceError::Draft(path.clone(), error))?;
                mark.put_at(&mark_path)?;
            }
            Approval::KeepFor(id) if approval::is_given(path, id) => {}
            Approval::KeepFor(_) | Approval::Withdraw => {
                // Usually there is none.
                let _ = fs::remove_file(mark_path);
            }
        }
        Ok(())
    }
}

/// Returns `None` if there is no such file. A link is not followed, since whoever can write to the
/// folder could otherwise have root copy any file.
pub(super) fn open_plain_file(path: &Path) -> io::Result<Option<File>> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    match File::options().read(true).custom_flags(flags).open(path) {
        Ok(file) => Stamp::from_metadata(&file.metadata()?).map(|_| Some(file)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

pub fn folder_of(file: &Path) -> io::Result<PathBuf> {
    Ok(std::path::absolute(file)?.with_file_name(""))
}

fn lock_folder_of(file: &Path, before_waiting: impl FnOnce()) -> io::Result<File> {
    let folder = File::open(folder_of(file)?)?;
    match folder.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            before_waiting();
            folder.lock()?;
        }
        Err(TryLockError::Error(error)) => return Err(error),
    }
    Ok(folder)
}

fn behind_link(path: &Path) -> Result<PathBuf, ReplaceError> {
    let Ok(link) = path.symlink_metadata() else { return Ok(path.into()) };
    let Ok(target) = path.canonicalize() else { return Ok(path.into()) };
    // Otherwise the daemon's user could have root write to any file.
    if link.is_symlink() && link.uid() != 0 {
        let file = target.metadata().map_err(|error| ReplaceError::Replace(path.into(), error))?;
        if file.uid() != link.uid() {
            return Err(ReplaceError::ForeignLink(path.into()));
        }
    }
    Ok(target)
}
