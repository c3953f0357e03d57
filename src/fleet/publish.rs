//! Publishes a version: as changes to the base that Redis has, or else with a new base.
//!
//! Redis says what is there, so any publisher can carry on from another, or from a restore.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::changes::Changes;
use super::channel::{Channel, Pointer, new_id, number_of};
use super::description::FORMAT;
use super::failure::FleetError;
use super::ledger::{Ledger, LedgerPlace};
use super::manifest::{self, Manifest};
use super::outline::Outline;
use super::switch::Switch;
use super::upload::upload_base;
use crate::blocklist::Blocklist;
use crate::config::ListFile;
use crate::load::release_fingerprint;
use crate::store::disk::DiskStore;
use crate::store::redis::Stretch;

/// With the current one, Redis holds three bases at most.
const MAX_RETIRED_BASES: usize = 2;
/// Once this much of the patches in Redis is out of use, and more than is in use, the rest moves.
const STALE_PATCH_BYTES: u64 = 1 << 20;
/// What `TTL` says of a key that does not exist.
const NO_KEY: i64 = -2;

/// A version that is to be published.
pub struct Edition<'a> {
    pub(super) blocklist: &'a Blocklist,
    pub(super) store: &'a DiskStore,
    pub(super) fingerprint: u64,
    pub(super) loaded: Timestamp,
    /// A folder for nameless files.
    pub(super) scratch: &'a Path,
}

impl<'a> Edition<'a> {
    pub fn new(
        blocklist: &'a Blocklist,
        list: &ListFile,
        loaded: Timestamp,
        scratch: &'a Path,
    ) -> Result<Self, FleetError> {
        let store = blocklist.store.on_disk().ok_or(FleetError::NoFile)?;
        Ok(Self { blocklist, store, fingerprint: release_fingerprint(list), loaded, scratch })
    }

    fn content(&self) -> String {
        format!("{}-{:016x}", self.blocklist.summary.version, self.fingerprint)
    }
}

/// Whether to build on what Redis has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    WhatIsThere,
    Nothing,
}

/// What Redis holds.
struct Survey {
    pointer: Pointer,
    /// The pointer's number is not below any that was seen or used before.
    is_newest: bool,
    has_base: bool,
    has_patches: bool,
    /// A follower can take the publication that the pointer names.
    is_whole: bool,
}

pub struct Publishing {
    channel: Channel,
    place: LedgerPlace,
    ledger: Ledger,
    /// The last that was read or written, and the outline of its base.
    manifest: Option<Manifest>,
    outline: Option<Arc<Outline>>,
    /// The content that Redis last took from this publisher.
    published: Option<String>,
}

impl Publishing {
    pub fn new(channel: Channel, place: LedgerPlace) -> Self {
        let ledger = Ledger::default();
        Self { channel, place, ledger, manifest: None, outline: None, published: None }
    }

    /// Publishes the edition unless that is done, and Redis still has it. Returns true if it did.
    pub fn keep_current(&mut self, edition: &Edition<'_>) -> Result<bool, FleetError> {
        let content = edition.content();
        let survey = self.survey()?;
        if self.published.as_ref() == Some(&content) && survey.is_newest && survey.is_whole {
            // The last to publish wins, so two publishers do not take turns for ever.
            let is_ours = survey.pointer.content == content;
            return if is_ours { Ok(false) } else { Err(FleetError::Superseded) };
        }
        self.publish_over(survey, edition, Reuse::WhatIsThere).map(|()| true)
    }

    pub fn publish(&mut self, edition: &Edition<'_>, reuse: Reuse) -> Result<(), FleetError> {
        let survey = self.survey()?;
        self.publish_over(survey, edition, reuse)
    }

    fn publish_over(
        &mut self,
        mut survey: Survey,
        edition: &Edition<'_>,
        reuse: Reuse,
    ) -> Result<(), FleetError> {
        // The pointer may move even if the answer is lost.
        self.published = None;
        let mut uploaded = None;
        loop {
            let mut plan = None;
            if uploaded.is_none() && reuse == Reuse::WhatIsThere && survey.has_base {
                plan = self.plan_changes(&survey, edition)?;
            }
            let plan = match plan {
                Some(plan) => plan,
                None => self.plan_new_base(&survey, edition, &mut uploaded)?,
            };
            if self.switch(&survey.pointer, edition, plan)? {
                return Ok(());
            }
            survey = self.survey()?;
        }
    }

    fn survey(&mut self) -> Result<Survey, FleetError> {
        if self.published.is_none() {
            self.place.read_into(&mut self.ledger);
        }
        let channel = &self.channel;
        let pointer = channel.pointer()?;
        let number = number_of(pointer.id());
        let is_newest = number >= self.ledger.highest;
        self.ledger.highest = self.ledger.highest.max(number);
        let is_named = |manifest: &Manifest| Some(&manifest.id) == pointer.manifest.as_ref();
        let mut is_from_redis = self.manifest.as_ref().is_some_and(is_named);
        if !is_from_redis
            && let Some(bytes) = self.get(channel.manifest_key(), manifest::MAX_BYTES)?
            && let Ok(manifest) = Manifest::read(&bytes)
        {
            self.ledger.highest = self.ledger.highest.max(number_of(&manifest.id));
            self.manifest = Some(manifest);
            is_from_redis = true;
        }
        let (mut has_base, mut has_patches, mut is_whole) = (false, false, false);
        if let Some(manifest) = &self.manifest {
            let mut commands = redis::pipe();
            commands.hlen(channel.base_key(&manifest.base));
            commands.hlen(channel.patches_key(&manifest.patches)).ttl(channel.manifest_key());
            let (fields, patches, manifest_ttl): (u64, usize, i64) = channel.ask(&commands)?;
            has_base = fields == manifest.base_fields;
            has_patches = is_from_redis && patches >= manifest.patch_sizes().len();
            is_whole = is_named(manifest) && has_base && has_patches && manifest_ttl != NO_KEY;
        }
        Ok(Survey { pointer, is_newest, has_base, has_patches, is_whole })
    }

    fn get(&self, key: String, bytes: usize) -> Result<Option<Vec<u8>>, FleetError> {
        let (value,) = self.channel.transfer(redis::pipe().get(key).to_owned(), bytes)?;
        Ok(value)
    }

    /// Gives `None` if the base that Redis has is of no use.
    fn plan_changes(
        &mut self,
        survey: &Survey,
        edition: &Edition<'_>,
    ) -> Result<Option<Plan>, FleetError> {
        let Some(manifest) = &self.manifest else { return Ok(None) };
        if self.outline.as_ref().is_none_or(|outline| outline.id != manifest.base) {
            let about_as_large = edition.store.text().stored_bytes() as usize / 128;
            let bytes = self.get(self.channel.outline_key(&manifest.base), about_as_large)?;
            self.outline = bytes.and_then(|bytes| Outline::read(&bytes).ok()).map(Arc::new);
        }
        let Some(base) = self.outline.clone() else { return Ok(None) };
        if base.fingerprint != edition.fingerprint {
            return Ok(None);
        }
        let sizes: HashMap<_, _> = manifest.patch_sizes().into_iter().collect();
        let in_use: u64 = sizes.values().copied().map(u64::from).sum();
        let stale = manifest.patches_written.saturating_sub(in_use);
        let (sizes, patches) = if survey.has_patches && stale <= in_use.max(STALE_PATCH_BYTES) {
            (sizes, Some((manifest.patches.clone(), manifest.patches_written)))
        } else {
            (HashMap::new(), None)
        };
        let retired = manifest.retired.clone();
        let changes = Changes::between(&base, edition, sizes)?;
        Ok(changes.map(|changes| Plan { grace: base.grace(), base, changes, patches, retired }))
    }

    /// `uploaded` keeps the base for another attempt.
    fn plan_new_base(
        &self,
        survey: &Survey,
        edition: &Edition<'_>,
        uploaded: &mut Option<Arc<Outline>>,
    ) -> Result<Plan, FleetError> {
        let mut retired = Vec::new();
        // While an earlier base lasts, a slow follower may still be fetching the current one.
        let mut time_to_current = Duration::ZERO;
        for id in self.manifest.iter().flat_map(|manifest| &manifest.retired) {
            let (ttl,): (i64,) = self.channel.ask(redis::pipe().ttl(self.channel.base_key(id)))?;
            if let Ok(seconds) = ttl.try_into() {
                retired.push(id.clone());
                time_to_current = time_to_current.max(Duration::from_secs(seconds));
            }
        }
        let base = match uploaded {
            Some(base) => base.clone(),
            None if retired.len() >= MAX_RETIRED_BASES && survey.is_whole => {
                return Err(FleetError::TooManyBases);
            }
            None => {
                let base = upload_base(&self.channel, edition, new_id(self.ledger.next_number()))?;
                uploaded.insert(Arc::new(base)).clone()
            }
        };
        retired.extend(survey.pointer.is_set().then(|| survey.pointer.base.clone()));
        let count = base.hashes.len() as u32;
        let stretches = vec![Stretch::Kept { first: 0, count }];
        let changes = Changes { stretches, new_patches: Vec::new() };
        Ok(Plan { grace: time_to_current + base.grace(), base, changes, patches: None, retired })
    }

    /// Returns false if another publisher came first.
    fn switch(
        &mut self,
        from: &Pointer,
        edition: &Edition<'_>,
        Plan { base, changes, patches, retired, grace }: Plan,
    ) -> Result<bool, FleetError> {
        let ledger = &mut self.ledger;
        ledger.highest = ledger.next_number();
        let id = new_id(ledger.highest);
        let (patches, written) = patches.unwrap_or_else(|| (id.clone(), 0));
        let manifest = Manifest {
            format: FORMAT,
            id,
            summary: edition.blocklist.summary.clone(),
            loaded: edition.loaded,
            base: base.id.clone(),
            base_fields: base.fields,
            patches,
            patches_written: written + changes.new_bytes() as u64,
            retired,
            stretches: changes.stretches.clone(),
        };
        ledger.bases.extend(from.is_set().then(|| from.base.clone()));
        for known in self.manifest.iter().chain([&manifest]) {
            ledger.bases.insert(known.base.clone());
            ledger.patches.insert(known.patches.clone());
        }
        // Before Redis has it, so that no kill can make the number be used twice.
        self.place.write(ledger);

        let content = edition.content();
        let switch = Switch {
            from,
            content: &content,
            manifest: &manifest,
            grace,
            changes: &changes,
            ledger,
        };
        if !switch.run(&self.channel)? {
            return Ok(false);
        }
        if ledger.bases.len() > 1 || ledger.patches.len() > 1 {
            ledger.bases = [manifest.base.clone()].into();
            ledger.patches = [manifest.patches.clone()].into();
            self.place.write(ledger);
        }
        self.manifest = Some(manifest);
        self.outline = Some(base);
        self.published = Some(content);
        Ok(true)
    }
}

/// What the next publication is made of.
struct Plan {
    base: Arc<Outline>,
    changes: Changes,
    /// The hash of patches to add to, and how much was written there.
    patches: Option<(String, u64)>,
    retired: Vec<String>,
    /// How long what it replaces stays.
    grace: Duration,
}
