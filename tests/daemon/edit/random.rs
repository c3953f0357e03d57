//! Random commands on random files, against a model that knows only a set of entries.

use std::fs;

use bloomgate::parse::{Context, Dialect, Lines, Options, Parser};
use bloomgate::rule::Action;
use fastrand::Rng;

use crate::support::{Site, numbered_list};

/// Each key, and another spelling of it.
const KEYS: [(&str, &str); 6] = [
    ("a@x.test", "A@X.test"),
    ("b@x.test", "Bob <b@x.test>"),
    ("c@x.test", "\"Doe, Cy\" <C@x.test>"),
    ("jodoe@gmail.com", "jo.doe@googlemail.com"),
    ("xn--bcher-kva.test", "Bücher.test"),
    ("ad-*@x.test", "AD-*@x.test"),
];
/// Only these can share a line.
const ADDRESSES: usize = 4;
const SCOPES: [&str; 3] = ["amy@our.test", "bob@our.test", "other.test"];
const LAPSED: &str = "until=2001-01-01";
const LASTING: &str = "until=2999-01-01";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    key: String,
    scope: Option<String>,
    until: String,
    blocks: bool,
}

fn entries_of(text: &[u8]) -> Vec<Entry> {
    let options = Options::default();
    let mut parser = Parser::new(&options, Dialect::Lines);
    let mut entries = Vec::new();
    for line in Lines::new(text, Dialect::Lines, Context::default()) {
        let parsed = parser.parse(&line);
        for key in parsed.keys_where(|key| !key.is_stand_in()) {
            entries.push(Entry {
                key: key.key.into(),
                scope: key.scope.map(String::from),
                until: parsed.conditions.as_ref().map(|it| it.to_string()).unwrap_or_default(),
                blocks: parsed.wording.action != Action::Allow,
            });
        }
    }
    entries.sort();
    entries
}

fn some_of<T: Copy>(rng: &mut Rng, items: &[T], count: usize) -> Vec<T> {
    let mut items = items.to_vec();
    rng.shuffle(&mut items);
    items.truncate(count);
    items
}

fn random_keys(rng: &mut Rng, among: usize, most: usize) -> Vec<(&'static str, &'static str)> {
    let count = rng.usize(1..=most);
    let keys = some_of(rng, &KEYS[..among], count).into_iter();
    keys.map(|(key, other)| (key, if rng.bool() { key } else { other })).collect()
}

fn random_scopes(rng: &mut Rng) -> Vec<&'static str> {
    let count = rng.usize(..5).saturating_sub(2);
    some_of(rng, &SCOPES, count)
}

fn random_line(rng: &mut Rng) -> Vec<u8> {
    let others: [&[u8]; 5] = [b"", b"# a@x.test", b"# caf\xe9", b"192.0.2.1", b"stays.test OK"];
    if rng.usize(..4) == 0 {
        return others[rng.usize(..others.len())].to_vec();
    }
    let (among, most) = if rng.bool() { (ADDRESSES, ADDRESSES) } else { (KEYS.len(), 1) };
    let keys: Vec<_> = random_keys(rng, among, most).into_iter().map(|(_, text)| text).collect();
    let mut line = keys.join([", ", ";", " , "][rng.usize(..3)]);
    let scopes = random_scopes(rng);
    if !scopes.is_empty() {
        line += &format!(" to={}", scopes.join([",", ", "][rng.usize(..2)]));
    }
    for choices in [
        ["", "", LAPSED, LASTING],
        ["", "", "OK", "REJECT no, thanks"],
        ["", "", "# b@x.test, (why)", "#"],
    ] {
        line += &format!(" {}", choices[rng.usize(..choices.len())]);
    }
    line.trim_end().into()
}

fn random_file(rng: &mut Rng, filler_lines: usize) -> Vec<u8> {
    let mut lines: Vec<_> = numbered_list(0..filler_lines).lines().map(Vec::from).collect();
    for _ in 0..rng.usize(..12) {
        lines.insert(rng.usize(..=lines.len()), random_line(rng));
    }
    if rng.bool() {
        lines.push(Vec::new());
    }
    lines.join([&b"\n"[..], b"\r\n"][rng.usize(..2)])
}

struct Step {
    args: Vec<String>,
    is_removed: Box<dyn Fn(&Entry) -> bool>,
    added: Vec<Entry>,
}

fn random_step(rng: &mut Rng) -> Step {
    let command = ["block", "block", "allow", "unblock", "unblock", "prune"][rng.usize(..6)];
    let mut args = vec![command.to_string()];
    if command == "prune" {
        return Step { args, is_removed: Box::new(|it| it.until == LAPSED), added: Vec::new() };
    }
    let keys = random_keys(rng, KEYS.len(), 3);
    let scopes = random_scopes(rng);
    args.extend(keys.iter().map(|(_, text)| text.to_string()));
    args.extend(scopes.iter().map(|scope| format!("--to={scope}")));
    let until = if command != "unblock" && rng.bool() { LASTING } else { "" };
    if !until.is_empty() {
        args.push(format!("--{until}"));
    }
    let mut scopes: Vec<_> = scopes.into_iter().map(|scope| Some(scope.to_string())).collect();
    scopes.resize(scopes.len().max(1), None);
    let blocks = command != "allow";
    let mut named = Vec::new();
    for (key, _) in keys {
        let entry = |scope| Entry { key: key.into(), scope, until: until.into(), blocks };
        named.extend(scopes.iter().cloned().map(entry));
    }
    let added = if command == "unblock" { Vec::new() } else { named.clone() };
    let is_removed = move |old: &Entry| {
        let is_named = named.iter().any(|new| new.key == old.key && new.scope == old.scope);
        let is_suspended = !until.is_empty() && old.until.is_empty() && old.blocks != blocks;
        is_named && if command == "unblock" { old.blocks } else { !is_suspended }
    };
    Step { args, is_removed: Box::new(is_removed), added }
}

/// The lines that the step has no business with. The last line may gain a line end.
fn other_lines<'a>(text: &'a [u8], step: &Step, line_end: &'a [u8]) -> Vec<Vec<u8>> {
    let is_concerned = |it: &Entry| (step.is_removed)(it) || step.added.contains(it);
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    let others = lines.filter(|line| !entries_of(line).iter().any(is_concerned));
    others.map(|line| [line, if line.ends_with(b"\n") { b"" } else { line_end }].concat()).collect()
}

fn trial(seed: u64, filler_lines: usize, has_daemon: bool) {
    let mut rng = Rng::with_seed(seed);
    let site = Site::with_list(random_file(&mut rng, filler_lines));
    let read = || fs::read(site.path("list.txt")).unwrap();
    let line_end: &[u8] = if read().contains(&b'\r') { b"\r\n" } else { b"\n" };
    let _daemon = has_daemon.then(|| site.start());
    for _ in 0..8 {
        let before = read();
        let step = random_step(&mut rng);
        let output = site.run(&step.args.iter().map(String::as_str).collect::<Vec<_>>());
        let after = read();
        let context = format!("seed {seed}, {:?}: {output:?}", step.args);
        assert!(output.code == 0 || output.stderr.contains("still blocked"), "{context}");

        let mut expected = entries_of(&before);
        expected.retain(|entry| !(step.is_removed)(entry));
        expected.extend(step.added.iter().cloned());
        expected.sort();
        assert!(entries_of(&after) == expected, "other entries than the model's; {context}");
        let mut left = other_lines(&after, &step, line_end).into_iter();
        for line in other_lines(&before, &step, line_end) {
            assert!(left.any(|own| own == line), "lost {}; {context}", line.escape_ascii());
        }
        if after != before && rng.usize(..5) == 0 {
            site.run(&["rollback", "local"]).assert(0, &[]);
            assert!(read() == before, "rollback gave another file; {context}");
        }
    }
}

#[test]
fn random_commands_agree_with_the_model_and_keep_every_other_line() {
    for seed in 0..60 {
        trial(seed, 6 + seed as usize % 3 * 100, seed % 4 == 0);
    }
    // Files that are large enough for the daemon to index only what has changed.
    for seed in 60..62 {
        trial(seed, 20_000, true);
    }
}
