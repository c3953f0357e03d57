//! What must hold for any data from Redis, or from a follower's saved copy.

use std::fs;

use bloomgate::address::Address;
use bloomgate::blocklist::{Depth, Query};
use bloomgate::config::Setup;
use bloomgate::fleet::{Channel, Following, SavedCopy};
use bloomgate::rule::Sender;
use bloomgate::store::disk::sealed::{self, Durability};
use bloomgate::store::redis::bucket::BucketLayout;
use bloomgate::store::redis::packed::{pack, unpack};
use serde_json::Value;

/// A follower's saved copy of a list with two patches, of which the first has a glob.
const BASE: &[u8] = include_bytes!("../../fixtures/redis-format-3/base");
const PUBLICATION: &[u8] = include_bytes!("../../fixtures/redis-format-3/publication");

fn after_first_line(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.iter().position(|&byte| byte == b'\n').unwrap() + 1..]
}

/// Nonsense under valid checksums causes no panic, and sound data opens and answers. The first byte
/// picks the part to change, and each three after it are a place and a value.
pub fn fleet(data: &[u8]) {
    let Some((&choice, edits)) = data.split_first() else { return };
    let mut base = after_first_line(BASE).to_vec();
    let description: Value =
        serde_json::Deserializer::from_slice(&base).into_iter().next().unwrap().unwrap();
    let layout: BucketLayout = serde_json::from_value(description["layout"].clone()).unwrap();
    search_bucket(&layout, edits);

    let (mut head, mut rest) = unpack::<Value>(after_first_line(PUBLICATION), 0).unwrap();
    let len = |value: &Value| value.as_u64().unwrap() as usize;
    let mut manifest = rest.split_off(..len(&head["manifest_bytes"])).unwrap().to_vec();
    let mut patch = rest.split_off(..len(&head["patch_bytes"][0])).unwrap().to_vec();
    let stretches = unpack::<Value>(&manifest, 0).unwrap().1.as_chunks::<16>().0;
    let patched = stretches.iter().find(|stretch| stretch[12] == 1).unwrap();
    let patch_seed = layout.salt[1] ^ u64::from_le_bytes(*patched.first_chunk().unwrap());
    match choice % 3 {
        0 => change(&mut base, edits),
        1 => change_packed(&mut manifest, edits, 0),
        _ => change_packed(&mut patch, edits, patch_seed),
    }
    head["manifest_bytes"] = manifest.len().into();
    head["patch_bytes"][0] = patch.len().into();
    let publication = pack(&head, &[&manifest, &patch, rest].concat(), 0);

    let folder = tempfile::tempdir().unwrap();
    let base_name = format!("{}.base", head["base"].as_str().unwrap());
    for (name, bytes) in [(&*base_name, &base), ("publication", &publication)] {
        sealed::write(&folder.path().join(name), &[bytes], Durability::ProcessDeath).unwrap();
    }
    let file = folder.path().join("bloomgate.toml");
    fs::write(&file, "[redis]\n[[list]]\nname = 'local'\nsource = 'redis'").unwrap();
    let config = Setup { file: Some(file), ..Setup::default() }.load().unwrap();
    // It never connects, so a key that needs Redis is a failure.
    let mut following = Following::new(Channel::open(&config, &config.lists[0]).unwrap());
    let _ = following.restore(&mut SavedCopy::new(folder.path().into()));

    let lines = ["ads1@x.test", "new1@x.test", "user1@list.test"].map(|sender| {
        let address = Address::from_envelope(sender);
        let (sender, protected) = (Sender::Address(&address), &config.matching.protected);
        let query = Query { sender, scope: None, protected, depth: Depth::Verdict };
        let rules = following.live()?.blocklist.look_up(query).ok()?.rules.ok()?;
        Some(rules.first()?.line)
    });
    if edits.len() < 3 {
        assert_eq!(lines, [Some(202), Some(1), None]);
    }
}

fn search_bucket(layout: &BucketLayout, records: &[u8]) {
    let digest = layout.digest(b"a@b.test");
    let mut bucket = [&digest.0, records].concat();
    layout.seal(layout.bucket_of(digest), &mut bucket);
    let _ = layout.search(&bucket, digest, |_| true);
}

fn change(bytes: &mut [u8], edits: &[u8]) {
    for &[high, low, value] in edits.as_chunks().0 {
        let byte = &mut bytes[usize::from(u16::from_be_bytes([high, low])) % bytes.len()];
        *byte = if byte.is_ascii_digit() { b'0' + value % 10 } else { value };
    }
}

fn change_packed(bytes: &mut Vec<u8>, edits: &[u8], seed: u64) {
    let checked = bytes.len() - 8;
    change(&mut bytes[..checked], edits);
    let mut parts = bytes[..checked].splitn(2, |&byte| byte == b'\n');
    if let (Some(Ok(head)), Some(body)) =
        (parts.next().map(serde_json::from_slice::<Value>), parts.next())
    {
        *bytes = pack(&head, body, seed);
    }
}
