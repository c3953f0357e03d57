//! The names on which it depends which file a path leads to.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

const MAX_LINKS: usize = 40;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Route {
    /// Each symbolic link on the way.
    pub links: Vec<PathBuf>,
    /// The file itself, or the first name that is missing.
    pub file: PathBuf,
    /// The inode of the file's folder, which changes if that is swapped.
    folder: Option<u64>,
}

impl Route {
    pub fn to(path: &Path) -> Self {
        let mut rest = std::path::absolute(path).unwrap_or_default();
        let mut links = Vec::new();
        let mut reached = PathBuf::new();
        while links.len() < MAX_LINKS {
            let mut components = rest.components();
            let Some(next) = components.next() else { break };
            let remainder = components.as_path().to_path_buf();
            match next {
                Component::ParentDir => drop(reached.pop()),
                Component::CurDir => {}
                name => reached.push(name),
            }
            rest = match fs::read_link(&reached) {
                Ok(target) => {
                    links.push(reached.clone());
                    reached.pop();
                    target.join(remainder)
                }
                // It exists, and is no link.
                Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => remainder,
                Err(_) => break,
            };
        }
        let folder = reached.parent().and_then(|folder| folder.metadata().ok());
        Self { links, file: reached, folder: folder.map(|folder| folder.ino()) }
    }

    /// The folders that hold the links and the file.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.links.iter().chain([&self.file]).filter_map(|name| name.parent())
    }

    /// The links and the folders.
    pub fn waypoints(&self) -> impl Iterator<Item = &Path> {
        self.links.iter().map(PathBuf::as_path).chain(self.folders())
    }
}
