//! Takes each newer publication from Redis, fetching only what the last one does not have.

use std::collections::HashMap;
use std::sync::Arc;

use super::base::Base;
use super::channel::{Channel, Pointer, number_of};
use super::download::Download;
use super::failure::FleetError;
use super::manifest::{self, Manifest, patch_field};
use super::publication::Publication;
use super::saved::SavedCopy;
use crate::store::redis::{Patch, Patches, RedisFailure};

pub struct Following {
    channel: Channel,
    live: Option<Publication>,
}

impl Following {
    pub fn new(channel: Channel) -> Self {
        Self { channel, live: None }
    }

    /// Starts from what this host has served last.
    pub fn restore(&mut self, saved: &mut SavedCopy) -> Result<(), FleetError> {
        self.live = saved.restore(&self.channel)?;
        Ok(())
    }

    pub fn live(&self) -> Option<&Publication> {
        self.live.as_ref()
    }

    /// Returns true if there is a new live publication. After an error the old one stays.
    pub fn catch_up(&mut self) -> Result<bool, FleetError> {
        let pointer = self.channel.pointer()?;
        if !pointer.is_set() {
            return Err(FleetError::NotPublished { pointer_key: self.channel.pointer_key() });
        }
        if let Some(live) = &self.live {
            // Release 0.1.0 numbers by its clock alone, but says which publication it replaced.
            let is_newer = number_of(pointer.id()) > live.highest || pointer.previous == live.id();
            let is_older = !is_newer && pointer.id() != live.id();
            live.base.remote.set_stepped_back(is_older);
            if is_older {
                return Err(RedisFailure::SteppedBack.into());
            } else if !is_newer {
                return Ok(false);
            }
        }
        self.live = Some(self.fetch(&pointer)?);
        Ok(true)
    }

    /// Fails if Redis has lost some of what the pointer names.
    pub fn check_is_whole(&self) -> Result<(), FleetError> {
        let pointer = self.channel.pointer()?;
        let key = self.channel.base_key(&pointer.base);
        let (fields,): (u64,) = self.channel.ask(redis::pipe().hlen(key))?;
        if fields == pointer.fields { Ok(()) } else { Err(RedisFailure::DataLost.into()) }
    }

    fn fetch(&self, pointer: &Pointer) -> Result<Publication, FleetError> {
        let live = self.live.as_ref();
        let highest = live.map_or(0, |live| live.highest);
        let mut download = Download::start(&self.channel)?;
        if pointer.manifest.is_none() {
            let base = Arc::new(Base::fetch(&mut download, &pointer.base)?);
            let highest = highest.max(number_of(base.id()));
            return Publication::assemble(base, None, Patches::new(), highest, live);
        }

        // It may be newer than the pointer, and is older only if a failover came between them.
        let bytes = download.value(&self.channel.manifest_key(), manifest::MAX_BYTES)?;
        let manifest = Manifest::read(&bytes)?;
        let number = number_of(&manifest.id);
        if number <= highest {
            return Err(RedisFailure::SteppedBack.into());
        }
        let on_same_base = live.filter(|live| live.base.id() == manifest.base);
        let held = |hash| on_same_base?.patches.get(&hash).cloned();
        // Before the base, which may take so long that they have expired by then.
        let mut fetched =
            self.fetch_patches(&mut download, &manifest, |hash| held(hash).is_none())?;
        let base = match on_same_base {
            Some(live) => live.base.clone(),
            None => Arc::new(Base::fetch(&mut download, &manifest.base)?),
        };
        let mut patches = Patches::new();
        for (hash, _) in manifest.patch_sizes() {
            let patch = match fetched.remove(&hash) {
                Some(bytes) => Some(Arc::new(Patch::read(&bytes, &base.description.layout, hash)?)),
                None => held(hash),
            };
            patches.extend(patch.map(|patch| (hash, patch)));
        }
        Publication::assemble(base, Some(manifest), patches, number, live)
    }

    fn fetch_patches(
        &self,
        download: &mut Download<'_>,
        manifest: &Manifest,
        is_wanted: impl Fn(u64) -> bool,
    ) -> Result<HashMap<u64, Vec<u8>>, FleetError> {
        let mut wanted = manifest.patch_sizes();
        wanted.retain(|&(hash, _)| is_wanted(hash));
        let fields: Vec<_> =
            wanted.iter().map(|&(hash, bytes)| (patch_field(hash), bytes as usize)).collect();
        let mut fetched = HashMap::new();
        download.fields(
            &self.channel.patches_key(&manifest.patches),
            &fields,
            |index, bytes| {
                fetched.insert(wanted[index].0, bytes.to_vec());
                Ok(())
            },
        )?;
        Ok(fetched)
    }
}
