//! What must hold for any bytes at all. The seeded tests and the fuzzers both call these.

mod edit;
mod fleet;
mod list;

use std::fs;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Instant;

use bloomgate::address::{Address, header_addresses};
use bloomgate::blocklist::{CurrentVersion, Depth, Query};
use bloomgate::budget::Budget;
use bloomgate::config::{Config, Setup};
use bloomgate::judge::{Judge, Retries};
use bloomgate::load::{LoadProgress, Loader, Saved, Version};
use bloomgate::protocol::milter::{Milter, Terms};
use bloomgate::protocol::policy::Policy;
use bloomgate::protocol::{Session, Step};
use bloomgate::rule::Sender;
use bloomgate::store::disk::sealed::{self, Durability};
use bloomgate::store::disk::{StateFolder, Workspace};
use pollster::block_on;

pub use edit::edit;
pub use fleet::fleet;
pub use list::list;

const LIST: &str = "junk.test REJECT 100%\npal@junk.test OK\nhold.test HOLD\nvoid.test DISCARD\n\
    /^tag/ TAG\nhold.test to=b@our.test client=192.0.2.0/24 DISCARD\nlogin:carl TAG\n";

/// A list, loaded and saved once.
struct Fixture {
    config: Config,
    version: Version,
    /// Without its seal.
    manifest: Vec<u8>,
    segment: Vec<u8>,
}

static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("list.txt"), LIST).unwrap();
    let config =
        Setup { lists: vec![folder.path().join("list.txt")], ..Setup::default() }.load().unwrap();
    let list = config.lists[0].file().unwrap();
    let state = StateFolder::open(folder.path().join("state")).unwrap();
    let version =
        Loader { list, workspace: Workspace::State(&state), progress: &LoadProgress::default() }
            .load(None)
            .unwrap();
    version.stage(&state, list).unwrap().run().unwrap();
    let manifest = sealed::read(&state.path().join("manifest")).unwrap().unwrap();
    let segment = fs::read(state.path().join("1.segment")).unwrap();
    Fixture { config, version, manifest, segment }
});

/// What the session answers when the input arrives `piece` bytes at a time.
fn converse(mut session: impl Session, input: &[u8], piece: usize) -> Vec<u8> {
    let Fixture { config, version, .. } = &*FIXTURE;
    let lists = vec![(config.lists[0].clone(), CurrentVersion::new(version.blocklist.clone()))];
    let judge = Judge::new(config, lists);
    let retries = Retries::default();
    let mut output = Vec::new();
    let mut handled = 0;
    let mut arrived = 0;
    loop {
        match session.advance(&input[handled..arrived], &mut output) {
            Step::Handled(len) => handled += len,
            Step::Ask(len, question) => {
                handled += len;
                let budget = Budget::full(Instant::now());
                let abilities = session.abilities();
                let answer =
                    judge.answer(question, session.message(), abilities, &retries, &budget);
                let answer = block_on(answer).unwrap();
                session.answer(question, &answer, &mut output);
                session.finish(question, &answer);
            }
            Step::NeedMore if arrived < input.len() => arrived = input.len().min(arrived + piece),
            Step::NeedMore | Step::Quit | Step::Broken(_) => return output,
        }
    }
}

fn is_printable(text: &[u8]) -> bool {
    text.iter().all(|byte| (b' '..=b'~').contains(byte))
}

/// Answers are whole packets with clean replies, however the input is cut up.
pub fn milter(data: &[u8]) {
    let input = [b"\0\0\0\x0dO\0\0\0\x06\0\0\x01\xff\0\x1f\xff\xff", data].concat();
    let terms = Terms { is_tcp: true, may_need_bodies: data.len().is_multiple_of(2) };
    let output = converse(Milter::new(terms), &input, input.len());
    assert_eq!(output, converse(Milter::new(terms), &input, 3));
    let mut rest = &output[..];
    while let Some((len, after)) = rest.split_first_chunk() {
        let packet;
        (packet, rest) = after.split_at(u32::from_be_bytes(*len) as usize);
        if let [b'y', text @ .., last] = packet {
            assert!(
                *last == 0
                    && is_printable(text)
                    && !String::from_utf8_lossy(text).replace("%%", "").contains('%')
            );
        }
    }
    assert!(rest.is_empty());
}

/// Answers are single clean lines and never OK, however the input is cut up.
pub fn policy(data: &[u8]) {
    let output = converse(Policy::new(Default::default()), data, data.len());
    assert_eq!(output, converse(Policy::new(Default::default()), data, 1));
    for answer in String::from_utf8(output).unwrap().split_terminator("\n\n") {
        assert!(
            answer.starts_with("action=")
                && !answer.starts_with("action=OK")
                && is_printable(answer.as_bytes())
        );
    }
}

/// The canonical form is stable, and nothing before a mailbox can hide it.
pub fn address(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let address = Address::from_envelope(&text);
    assert_eq!(Address::new(address.local(), address.domain()), address);
    assert!(address.originals().count() <= 8 && !address.spellings().is_empty());
    if let Ok(found) = header_addresses(&format!("{text} , <kim@post.test>"), 50) {
        assert!(found.contains(&Address::new("kim", "post.test")));
    }
}

/// Damaged state gives an error or the right rule. Each three bytes are a place and a value.
/// If the first byte is odd, the manifest is damaged under a valid seal instead, which only
/// must not cause a panic. State that the edits leave as it was must open and answer.
pub fn state(data: &[u8]) {
    let Some((&choice, edits)) = data.split_first() else { return };
    let is_forged = choice % 2 == 1;
    let mut manifest = FIXTURE.manifest.clone();
    let mut segment = FIXTURE.segment.clone();
    let target = if is_forged { &mut manifest } else { &mut segment };
    for &[high, low, value] in edits.as_chunks().0 {
        let at = usize::from(u16::from_be_bytes([high, low])) % target.len();
        match choice {
            0 => target.truncate(at.max(1)),
            _ if is_forged && target[at].is_ascii_digit() => target[at] = b'0' + value % 10,
            _ => target[at] = value,
        }
    }
    let folder = tempfile::tempdir().unwrap();
    sealed::write(&folder.path().join("manifest"), &[&manifest], Durability::ProcessDeath).unwrap();
    fs::write(folder.path().join("1.segment"), &segment).unwrap();
    let is_undamaged = manifest == FIXTURE.manifest && segment == FIXTURE.segment;
    let versions = reopened(folder.path());
    if is_undamaged {
        assert_eq!(versions.len(), 2, "undamaged state must both reopen and rebuild");
    }
    for version in versions {
        for sender in ["a@junk.test", "pal@junk.test", "a@void.test", "tag@x.test", "a@else.test"] {
            let [found, right] = [&version, &FIXTURE.version].map(|version| {
                let protected = &FIXTURE.config.matching.protected;
                let address = Address::from_envelope(sender);
                let sender = Sender::Address(&address);
                let query = Query { sender, scope: None, protected, depth: Depth::Verdict };
                version.blocklist.look_up(query).unwrap().rules
            });
            match found {
                Ok(_) if is_forged && !is_undamaged => {}
                Ok(found) => assert_eq!(found, right.unwrap()),
                Err(error) => assert!(!is_undamaged, "undamaged state gave an error: {error}"),
            }
        }
    }
}

/// The saved version as it is, and rebuilt from its text, as far as each succeeds.
fn reopened(folder: &Path) -> Vec<Version> {
    let Ok(Some(saved)) = Saved::read(folder) else { return Vec::new() };
    let list = FIXTURE.config.lists[0].file().unwrap();
    let loader = Loader { list, workspace: Workspace::Scratch, progress: &LoadProgress::default() };
    [loader.reopen(&saved), loader.rebuild(saved.text(), saved.loaded())]
        .into_iter()
        .flatten()
        .collect()
}
