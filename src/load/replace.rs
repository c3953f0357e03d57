//! Replaces a list's file safely, for every command that edits one.
//!
//! A reader sees the old file or the whole new one, with the same owner and mode. After any
//! error the old file is still in place, and a draft that is dropped deletes itself.
//!
//! Commands take turns by an `flock` on the folder that holds the file. The file itself cannot
//! carry the lock, since it is replaced and may not exist yet, and a lock file that a killed
//! command left could shut another user out.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::approval;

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
}

/// A hidden file that is to take another's place.
pub struct DraftFile(NamedTempFile);

impl DraftFile {
    /// An empty file in the folder of `target`, with the owner and mode of the file that is there.
    pub fn beside(target: &Path) -> Result<Self, ReplaceError> {
        Self::create(target).map_err(|error| ReplaceError::Draft(target.into(), error))
    }

    fn create(target: &Path) -> io::Result<Self> {
        let folder = folder_of(target)?;
        let draft = tempfile::Builder::new().prefix(".bloomgate-").tempfile_in(&folder)?;
        let (model, mode) = match target.metadata() {
            Ok(existing) => (existing.clone(), existing.mode() & 0o777),
            Err(_) => (folder.metadata()?, 0o644),
        };
        // Only root can give a file away; others can at least keep its group.
        let group_kept = fchown(&draft, Some(model.uid()), Some(model.gid()))
            .or_else(|_| fchown(&draft, None, Some(model.gid())));
        let is_read_through_group = mode & 0o044 == 0o040;
        if is_read_through_group {
            group_kept?;
        }
        draft.as_file().set_permissions(Permissions::from_mode(mode))?;
        Ok(Self(draft))
    }

    pub fn file(&self) -> &File {
        self.0.as_file()
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Waits for the disk, and renames it. For a list's file, use [`LockedList::replace`].
    pub fn put_at(self, target: &Path) -> Result<(), ReplaceError> {
        let failed = |error| ReplaceError::Replace(target.into(), error);
        self.file().sync_all().map_err(failed)?;
        // Closed first, so that the daemon sees no writer.
        self.0.into_temp_path().persist(target).map_err(|unmoved| failed(unmoved.error))
    }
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
            Ok(folder) => Ok(LockedList { list: self, _folder: folder }),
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

/// While this exists, no other command replaces the file. So read the current version after
/// taking it.
pub struct LockedList {
    list: EditableList,
    _folder: File,
}

impl LockedList {
    pub fn replace(&self, draft: DraftFile, approval: Approval<'_>) -> Result<(), ReplaceError> {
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
        draft.put_at(&self.list.target)
    }
}

fn folder_of(file: &Path) -> io::Result<PathBuf> {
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
