//! An incremental load must be indistinguishable from a fresh one.

use std::collections::HashMap;
use std::fs;
use std::sync::Arc;

use super::*;
use crate::address::Address;
use crate::blocklist::{Depth, Query};
use crate::config::ListFile;
use crate::parse::{Context, Dialect, Format, Lines, Options, Parser};
use crate::rule::{Kinds, Rule, Sender, for_each_key};
use crate::store::disk::{StateFolder, Workspace};

fn random_line(rng: &mut fastrand::Rng) -> String {
    let key = match rng.u32(..100) {
        0..3 => format!("d{}.test", rng.u32(..300)),
        3..6 => format!("common{}@x.test", rng.u32(..20)),
        _ => format!("u{}@d{}.test", rng.u32(..60), rng.u32(..300)),
    };
    match rng.u32(..4000) {
        0 => "if /x/\n/u1@d1/ REJECT\nu2@d2.test\nendif".into(),
        1 => format!("/^u{}@d1/ DEFER", rng.u32(..60)),
        2 => format!("u{}?@*7.test", rng.u32(..6)),
        3 if rng.u32(..4) == 0 => "x".repeat(rng.usize(60_000..140_000)),
        4 => "# commented out\n".repeat(rng.usize(..600)),
        5..8 => {
            let others = (0..rng.u32(60..1500))
                .map(|_| format!("u{}@d{}.test", rng.u32(..900), rng.u32(..300)));
            others.collect::<Vec<_>>().join(", ")
                + ["", " OK", " 451 wait", " to=amy@our.test,our.test"][rng.usize(..4)]
        }
        8..200 => format!("  {key}"),
        200..400 => format!("\t550 continued {}", rng.u32(..)),
        400..600 => format!("{key} OK"),
        600..700 => format!("{key} DEFER later"),
        700..800 => format!("{key}, u{}@d5.test", rng.u32(..60)),
        800..1000 => ["", "# note", "   ", "nonsense"][rng.usize(..4)].into(),
        1000..1200 => format!("{key} until=2027-01-{:02} TAG", rng.u32(1..29)),
        1200..1400 => format!("{key} to=amy@our.test"),
        1400..1450 => "  client=192.0.2.0/24,".into(),
        1450 => format!("{key} signed=pal.test OK"),
        _ => key,
    }
}

fn edit(lines: &mut Vec<String>, rng: &mut fastrand::Rng) {
    let at =
        [0, lines.len() - 1, rng.usize(..lines.len()), rng.usize(..lines.len())][rng.usize(..4)];
    let span = at..lines.len().min(at + rng.usize(1..700));
    match rng.u32(..8) {
        0 | 1 => lines.insert(at, random_line(rng)),
        2 => lines[at] = random_line(rng),
        3 => drop(lines.remove(at)),
        4 => lines[at].insert(0, ' '),
        5 => drop(lines.drain(span)),
        kind => {
            let block: Vec<_> =
                if kind == 6 { lines.drain(span).collect() } else { lines[span].to_vec() };
            let to = rng.usize(..=lines.len());
            lines.splice(to..to, block);
        }
    }
}

/// The first rule without conditions for each key, from one pass over the whole text.
fn naive(text: &str, options: &Options) -> HashMap<String, Rule> {
    let mut parser = Parser::new(options, Dialect::Lines);
    let mut rules = HashMap::new();
    let mut number = 1;
    let mut counted = 0;
    for line in Lines::new(text.as_bytes(), Dialect::Lines, Context::default()) {
        number += text[counted..line.start].matches('\n').count() as u64;
        counted = line.start;
        let parsed = parser.parse(&line);
        for entry in parsed.keys_where(|_| parsed.always_counts()) {
            rules
                .entry(entry.key.to_string())
                .or_insert_with(|| parsed.rule(entry, number, options));
        }
    }
    rules
}

fn rules(version: &Version, address: &Address, scope: Option<&str>) -> Vec<Rule> {
    let protected = &version.store.options().protected;
    let sender = Sender::Address(address);
    let query = Query { sender, scope, protected, depth: Depth::Verdict };
    version.blocklist.look_up(query).unwrap().rules.unwrap()
}

fn assert_same(
    edited: &Version,
    fresh: &Version,
    rng: &mut fastrand::Rng,
) -> Vec<(Address, Option<Rule>)> {
    assert_eq!((edited.id(), edited.entries()), (fresh.id(), fresh.entries()));
    assert_eq!(edited.blocklist.summary.has_signed, fresh.blocklist.summary.has_signed);
    assert_eq!(edited.blocklist.patterns.rules(), fresh.blocklist.patterns.rules());
    let complaints = |version| Complaints::of(version, usize::MAX).unwrap().shown;
    let mut both = [complaints(edited), complaints(fresh)];
    both.iter_mut().for_each(|shown| {
        shown.sort_by(|a, b| (a.line, &a.problem.cause).cmp(&(b.line, &b.problem.cause)))
    });
    assert!(both[0] == both[1], "the complaints differ");
    let common = (0..20).map(|n| Address::new(&format!("common{n}"), "x.test"));
    let others = (0..1500).map(|_| {
        Address::new(&format!("u{}", rng.u32(..62)), &format!("d{}.test", rng.u32(..310)))
    });
    let compare = |address| {
        for scope in [None, Some("amy@our.test"), Some("amy@")] {
            assert_eq!(rules(edited, &address, scope), rules(fresh, &address, scope));
        }
        let winner = rules(edited, &address, None).into_iter().find(|it| it.conditions.is_none());
        (address, winner)
    };
    common.chain(others).map(compare).collect()
}

fn run_edits(format: Format, seed: u64, render: impl Fn(&[String]) -> String) {
    let folder = tempfile::tempdir().unwrap();
    let progress = LoadProgress::default();
    let list = ListFile {
        path: folder.path().join("list"),
        written_path: "list".into(),
        options: Arc::new(Options { format, ..Options::default() }),
        false_positive_rate: 0.01,
    };
    let state = StateFolder::open(folder.path().join("state")).unwrap();
    let loader = |workspace| Loader { list: &list, workspace, progress: &progress };
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut lines: Vec<_> = (0..25_000).map(|_| random_line(&mut rng)).collect();
    let mut live = None;
    let mut overlays = 0;
    let mut bases = 0;
    for _ in 0..60 {
        for _ in 0..rng.u32(1..4) {
            edit(&mut lines, &mut rng);
        }
        let text = render(&lines) + ["\n", ""][rng.usize(..2)];
        fs::write(&list.path, &text).unwrap();
        let mut edited = loader(Workspace::State(&state)).load(live.as_ref()).unwrap();
        edited.stage(&state, &list).unwrap().run().unwrap();
        if edited.store.has_overlay() {
            overlays += 1;
        } else {
            bases += 1;
        }
        let saved = Saved::read(state.path()).unwrap().unwrap();
        match rng.u32(..20) {
            0..5 => edited = loader(Workspace::State(&state)).reopen(&saved).unwrap(),
            5 => {
                edited =
                    loader(Workspace::State(&state)).rebuild(saved.text(), saved.loaded()).unwrap()
            }
            _ => {}
        }
        let verdicts =
            assert_same(&edited, &loader(Workspace::Scratch).load(None).unwrap(), &mut rng);
        if format == Format::Lines {
            let rules = naive(&text, &list.options);
            for (address, rule) in verdicts {
                let mut expected = None;
                for_each_key(&address, Kinds::ALL, &mut String::new(), |_, key| {
                    expected = expected.or(rules.get(key))
                });
                assert_eq!(rule.as_ref().filter(|rule| !rule.kind.is_pattern()), expected);
            }
        }
        live = Some(edited);
    }
    assert!(overlays > 30 && bases > 1, "{overlays} overlays and {bases} bases");
}

#[test]
fn edits_to_lines_give_what_a_fresh_load_and_a_plain_map_give() {
    run_edits(Format::Lines, 7, |lines| lines.join("\n"));
}

#[test]
fn edits_to_json_give_what_a_fresh_load_gives() {
    run_edits(Format::Json, 8, |lines| {
        serde_json::to_string(lines).unwrap().replace("OK\",", "OK\",\n")
    });
}

#[test]
fn an_edit_at_any_chunk_boundary_can_continue_the_line_before() {
    let folder = tempfile::tempdir().unwrap();
    let progress = LoadProgress::default();
    let list = ListFile {
        path: folder.path().join("list"),
        written_path: "list".into(),
        options: Arc::default(),
        false_positive_rate: 0.01,
    };
    let loader = Loader { list: &list, workspace: Workspace::Scratch, progress: &progress };
    let text: String = (0..20_000).map(|n| format!("u{n}@list.test\n")).collect();
    fs::write(&list.path, &text).unwrap();
    let base = loader.load(None).unwrap();
    for placed in base.store.text().chunks().skip(1).take(20) {
        let (before, after) = text.split_at(placed.position() as usize);
        fs::write(&list.path, [before, "# why\n  OK\n", after].concat()).unwrap();
        let edited = loader.load(Some(&base)).unwrap();
        let address = Address::from_envelope(before.lines().last().unwrap());
        let rule = &rules(&edited, &address, None)[0];
        assert_eq!(
            (rule.action.name(), rule.line, edited.store.has_overlay()),
            ("allow", placed.lines_before(), true)
        );
    }
}
