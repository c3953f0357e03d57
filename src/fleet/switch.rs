//! The one step in which a publication becomes current, and what it replaces gets its expiry.

use std::time::Duration;

use super::changes::Changes;
use super::channel::{Channel, Pointer};
use super::failure::FleetError;
use super::ledger::Ledger;
use super::manifest::{Manifest, patch_field};

/// Keys: pointer, manifest, base, outline, patches, and then all that is retired. Arguments: the old
/// and the new pointer, the manifest, the base's fields, the patches that must be there, the seconds
/// of grace, and then each new patch behind its field.
const SWITCH: &str = "
    if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 'raced' end
    if redis.call('HLEN', KEYS[3]) ~= tonumber(ARGV[4]) then return 'incomplete' end
    if redis.call('HLEN', KEYS[5]) < tonumber(ARGV[5]) then return 'incomplete' end
    redis.call('SET', KEYS[2], ARGV[3])
    for at = 7, #ARGV, 2 do redis.call('HSET', KEYS[5], ARGV[at], ARGV[at + 1]) end
    redis.call('SET', KEYS[1], ARGV[2])
    for at = 3, 5 do redis.call('PERSIST', KEYS[at]) end
    for at = 6, #KEYS do
        if redis.call('TTL', KEYS[at]) == -1 then redis.call('EXPIRE', KEYS[at], ARGV[6]) end
    end
    return 'done'";

pub struct Switch<'a> {
    pub from: &'a Pointer,
    pub content: &'a str,
    pub manifest: &'a Manifest,
    pub grace: Duration,
    pub changes: &'a Changes,
    /// All of its keys that the manifest does not name are retired.
    pub ledger: &'a Ledger,
}

impl Switch<'_> {
    /// Returns false, and has changed nothing, if the pointer has moved meanwhile.
    pub fn run(&self, channel: &Channel) -> Result<bool, FleetError> {
        let Self { from, content, manifest, grace, changes, ledger } = *self;
        let Manifest { base, base_fields, .. } = manifest;
        let mut keys = vec![
            channel.pointer_key(),
            channel.manifest_key(),
            channel.base_key(base),
            channel.outline_key(base),
            channel.patches_key(&manifest.patches),
        ];
        for retired in ledger.bases.iter().filter(|&id| id != base) {
            keys.extend([channel.base_key(retired), channel.outline_key(retired)]);
        }
        let retired = ledger.patches.iter().filter(|&id| *id != manifest.patches);
        keys.extend(retired.map(|id| channel.patches_key(id)));

        let pointer = format!("{base} {content} {base_fields}  {}", manifest.id);
        let old_patches = manifest.patch_sizes().len() - changes.new_patches.len();
        let bytes = manifest.to_bytes();
        let mut commands = redis::pipe();
        commands.cmd("EVAL").arg(SWITCH).arg(keys.len()).arg(keys);
        commands.arg(&from.text).arg(pointer).arg(&bytes);
        commands.arg(base_fields).arg(old_patches).arg(grace.as_secs());
        for (hash, patch) in &changes.new_patches {
            commands.arg(patch_field(*hash)).arg(patch);
        }
        let (answer,): (String,) = channel.transfer(commands, bytes.len() + changes.new_bytes())?;
        match answer.as_str() {
            "done" => Ok(true),
            "raced" => Ok(false),
            _ => Err(FleetError::DraftLost),
        }
    }
}
