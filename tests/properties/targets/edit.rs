//! What must hold for an editing command on any list file.

use std::fs::{self, File};
use std::path::Path;

use bloomgate::config::Setup;
use bloomgate::edit::{NewLine, Plan, Terms, keys_named, scopes_named};
use bloomgate::load::{LoadProgress, Loader, Version};
use bloomgate::rule::{Action, Rule};
use bloomgate::store::disk::Workspace;
use jiff::Timestamp;

const ENTRIES: [&str; 2] = ["a.test", "b@a.test"];
const RECIPIENT: &str = "amy@our.test";

/// The command refuses, or else it does its job and leaves every other entry as it was, in its
/// order. The first byte picks the command, and the rest is the file.
pub fn edit(data: &[u8]) {
    let Some((&choice, text)) = data.split_first() else { return };
    let folder = tempfile::tempdir().unwrap();
    let [old_path, new_path] = ["old.txt", "new.txt"].map(|name| folder.path().join(name));
    fs::write(&old_path, text).unwrap();
    let Some(old) = load(&old_path) else { return };

    let options = old.store.options();
    let entry = ENTRIES[usize::from(choice & 4 != 0)];
    let recipients = Vec::from_iter((choice & 8 != 0).then(|| RECIPIENT.to_owned()));
    let is_named = |rule: &Rule| {
        rule.key == entry && rule.scope.as_deref() == recipients.first().map(String::as_str)
    };
    let now: Timestamp = "2027-01-01T00:00:00Z".parse().unwrap();
    let has_lapsed = |rule: &Rule| rule.conditions.as_ref().is_some_and(|it| it.has_lapsed(now));
    let is_blocking = |rule: &Rule| is_named(rule) && rule.action.blocks();
    let action = if choice & 1 == 0 { Action::Reject } else { Action::Allow };
    let (plan, is_concerned): (_, &dyn Fn(&Rule) -> bool) = match choice & 3 {
        2 => {
            let keys = keys_named(entry, options).unwrap();
            let scopes = scopes_named(&recipients, options).unwrap();
            (Plan::unblocking(&old.store, &keys, &scopes), &is_blocking)
        }
        3 => (Plan::pruning(&old.store, now), &has_lapsed),
        _ => {
            let terms = Terms {
                action,
                until: None,
                recipients: &recipients,
                clients: &[],
                signers: &[],
                note: (choice & 16 != 0).then_some("a \"note\nb.test"),
                byline: "kim".into(),
            };
            (Plan::adding(&old.store, &[NewLine::new(entry, &terms, options).unwrap()]), &is_named)
        }
    };
    let Ok(plan) = plan else { return };
    if plan.write(&File::open(&old_path).unwrap(), &File::create(&new_path).unwrap()).is_err() {
        return;
    }
    let Some(new) = load(&new_path).filter(|new| plan.confirm(&new.store).is_ok()) else { return };

    // One word lists a forwarder's address and the sender inside it, so they go together.
    let is_other = |rule: &Rule| !is_concerned(rule) && !rule.key.starts_with("srs");
    let (before, after) = (rules(&old), rules(&new));
    let others =
        |rules: &[Rule]| Vec::from_iter(rules.iter().filter(|rule| is_other(rule)).cloned());
    assert_eq!(others(&after), others(&before));
    if choice & 2 == 0 {
        assert!(after.iter().any(|rule| is_named(rule) && rule.action == action));
    } else {
        assert!(!after.iter().any(is_concerned));
    }
}

fn load(path: &Path) -> Option<Version> {
    let config = Setup { lists: vec![path.into()], ..Setup::default() }.load().unwrap();
    let list = config.lists[0].file().unwrap();
    Loader { list, workspace: Workspace::Scratch, progress: &LoadProgress::default() }
        .load(None)
        .ok()
}

/// Without their lines. Those of one key are in file order.
fn rules(version: &Version) -> Vec<Rule> {
    let store = &version.store;
    let mut rules = Vec::new();
    for chunk in store.text().chunks() {
        let visited = chunk.visit_lines(&mut store.parser(), |_, _, parsed| {
            let keys = parsed.keys_where(|key| !key.is_stand_in());
            rules.extend(keys.into_iter().map(|key| parsed.rule(key, 0, store.options())));
            Ok(())
        });
        visited.unwrap();
    }
    let name = |rule: &Rule| (!rule.kind.is_pattern()).then(|| rule.key.clone());
    rules.sort_by_key(|rule| (rule.scope.clone(), name(rule)));
    rules
}
