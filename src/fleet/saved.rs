//! A follower's copy of what it serves, from which it can start while Redis is down or behind.
//!
//! As for a list's file, a publication is *staged* before it goes live, which survives the death of
//! the process, and *committed* afterwards, which survives a power cut.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::base::Base;
use super::channel::{Channel, number_of};
use super::failure::FleetError;
use super::manifest::Manifest;
use super::publication::Publication;
use crate::store::disk::StateFolder;
use crate::store::disk::sealed::{self, Durability};
use crate::store::redis::packed::{pack, unpack};
use crate::store::redis::{Patch, Patches, RedisFailure};
use crate::text::escaped_name;

const STAGED: &str = "publication.staged";
const COMMITTED: &str = "publication";
const BASE_EXTENSION: &str = "base";
/// Of release 0.1.0: a base that is a whole publication.
const FIRST_FORMAT_FILE: &str = "followed";

/// The manifest follows, and then its patches in its order.
#[derive(Serialize, Deserialize)]
struct Head {
    highest: u64,
    base: String,
    /// Zero if there is none.
    manifest_bytes: usize,
    /// Another release may have written them at other sizes than the manifest gives.
    patch_bytes: Vec<usize>,
}

pub struct SavedCopy {
    folder: PathBuf,
    /// The base whose file was last written or read, and so is known not to be damaged.
    sound_base: String,
}

impl SavedCopy {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, sound_base: String::new() }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Returns `None` if nothing was ever saved.
    pub(super) fn restore(&mut self, channel: &Channel) -> Result<Option<Publication>, FleetError> {
        let staged = self.read(channel, STAGED);
        if let Ok(Some(_)) = staged {
            return staged;
        }
        if let Some(committed) = self.read(channel, COMMITTED)? {
            return Ok(Some(committed));
        }
        let Some(bytes) = sealed::read(&self.folder.join(FIRST_FORMAT_FILE))? else {
            return staged;
        };
        let base = Arc::new(Base::read(channel, &bytes)?);
        let highest = number_of(base.id());
        Publication::assemble(base, None, Patches::new(), highest, None).map(Some)
    }

    fn read(&mut self, channel: &Channel, name: &str) -> Result<Option<Publication>, FleetError> {
        let Some(bytes) = sealed::read(&self.folder.join(name))? else { return Ok(None) };
        let (head, mut rest) = unpack::<Head>(&bytes, 0)?;
        let mut take = |len: usize| rest.split_off(..len).ok_or(RedisFailure::Damaged);
        let base = sealed::read(&self.base_path(&head.base))?;
        let base = Base::read(channel, &base.ok_or(io::Error::from(io::ErrorKind::NotFound))?)?;
        self.sound_base = head.base;
        let manifest = match take(head.manifest_bytes)? {
            [] => None,
            bytes => Some(Manifest::read(bytes)?),
        };
        let mut patches = Patches::new();
        let hashes = manifest.iter().flat_map(Manifest::patch_sizes).map(|(hash, _)| hash);
        for (hash, len) in hashes.zip(head.patch_bytes) {
            let patch = Patch::read(take(len)?, &base.description.layout, hash)?;
            patches.insert(hash, Arc::new(patch));
        }
        Publication::assemble(Arc::new(base), manifest, patches, head.highest, None).map(Some)
    }

    pub fn stage(&mut self, publication: &Publication) -> io::Result<()> {
        let Publication { base, manifest, patches, highest, .. } = publication;
        StateFolder::create(&self.folder)?;
        let path = self.base_path(base.id());
        if self.sound_base != base.id() || !path.exists() {
            base.write(|parts| sealed::write(&path, parts, Durability::ProcessDeath))?;
            self.sound_base = base.id().into();
        }
        let mut body = manifest.as_ref().map(Manifest::to_bytes).unwrap_or_default();
        let mut head = Head {
            highest: *highest,
            base: base.id().into(),
            manifest_bytes: body.len(),
            patch_bytes: Vec::new(),
        };
        for (hash, _) in manifest.iter().flat_map(Manifest::patch_sizes) {
            let patch = patches[&hash].to_bytes(&base.description.layout, hash);
            head.patch_bytes.push(patch.len());
            body.extend(patch);
        }
        sealed::write(
            &self.folder.join(STAGED),
            &[&pack(&head, &body, 0)],
            Durability::ProcessDeath,
        )
    }

    /// Waits for the disk, and removes what the staged publication does not need.
    pub fn commit(&self, staged: &Publication) -> io::Result<()> {
        let base = self.base_path(staged.base.id());
        File::open(&base)?.sync_all()?;
        File::open(self.folder.join(STAGED))?.sync_all()?;
        fs::rename(self.folder.join(STAGED), self.folder.join(COMMITTED))?;
        File::open(&self.folder)?.sync_all()?;
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            if path != base && !path.ends_with(COMMITTED) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    fn base_path(&self, id: &str) -> PathBuf {
        self.folder.join(escaped_name(id)).with_extension(BASE_EXTENSION)
    }
}
