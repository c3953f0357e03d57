use std::time::{Duration, Instant};

use super::matcher::Test;
use super::set::{ExpressionSet, Places};
use super::*;
use crate::rule::Action;

fn compile(keys: &[String]) -> Result<Patterns, PatternsError> {
    let rule = |(line, key): (u64, &String)| Rule {
        kind: if key.starts_with('/') { Kind::Expression } else { Kind::Glob },
        key: key.clone(),
        scope: None,
        conditions: None,
        action: Action::Reject,
        reply: None,
        line,
    };
    Patterns::compile((1..).zip(keys).map(rule).collect(), None)
}

fn joined(rng: &mut fastrand::Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(1..=most)).map(|_| *rng.choice(pieces).unwrap()).collect()
}

/// A budget whose clock never runs out, so that only the announced steps matter.
fn far_future() -> Instant {
    Instant::now() + Duration::from_secs(3600)
}

#[test]
fn the_prefilter_and_the_sets_miss_nothing_that_one_pattern_alone_finds() {
    let texts = ["a", "abc", "kas", "bca.test", "é", "ſ", "1", "@", "."];
    let of_globs = [&texts[..], &["*", "*", "?"]].concat();
    let syntax = [
        "ABC",
        "(abc|kas)",
        "(?:abc|)",
        "(abc){0,2}",
        "(bca)+",
        ".*",
        "[aA]",
        "[ab]",
        "[A1]",
        "^",
        "$",
        "|",
        "\\b",
        "(?-i:abc)",
        "(?u:kas)",
        "\\d?",
        "É",
    ];
    let of_expressions = [&texts[..], &syntax].concat();
    let mut rng = fastrand::Rng::with_seed(3);
    let mut matches = [0; 3];
    for _ in 0..20 {
        let key = |number| match number % 2 {
            0 => joined(&mut rng, &of_globs, 5),
            _ => format!("/{}/", joined(&mut rng, &of_expressions, 4)),
        };
        let keys: Vec<_> = (0..60).map(key).collect();
        let patterns = compile(&keys).unwrap();
        for _ in 0..30 {
            let local = joined(&mut rng, &["a", "abc", "kas", "kaſ", "é", "1"], 4);
            let address = Address::new(&local, &joined(&mut rng, &["bca.test", "abc"], 2));
            let alone = |&position: &usize| {
                let Rule { kind, key, .. } = &patterns.rules[position];
                pattern_matches(*kind, key, address.spellings().into_iter())
            };
            let expected: Vec<_> = (0..keys.len()).filter(alone).collect();
            let found =
                patterns.of_scope(None).matching(&address, &Budget::full(far_future())).unwrap();
            assert_eq!(found, expected, "{address} against {keys:?}");
            for position in found {
                matches[patterns.matchers[&0]
                    .tests
                    .iter()
                    .find_map(|test| match test {
                        Test::Glob { position: own, .. } if *own == position => Some(0),
                        Test::Expression { position: own, .. } if *own == position => Some(1),
                        _ => None,
                    })
                    .unwrap_or(2)] += 1;
            }
        }
    }
    assert!(matches.iter().all(|&count| count > 100), "{matches:?}");
}

#[test]
fn a_set_finds_what_each_of_its_members_finds_alone() {
    let pieces = [
        "a",
        "b",
        "[ab]",
        "[^a]",
        ".",
        "é",
        "[éb]",
        "@",
        "^",
        "$",
        "|",
        "\\b",
        "\\B",
        "(?m:^)",
        "a*",
        ".*",
        "b+",
        "a?",
        "[ab]{2,5}",
        "(ab|b)*",
        "(a|$)",
        "(^|b)",
        "(a?){3}",
        "(a*b?)+",
    ];
    let mut rng = fastrand::Rng::with_seed(5);
    let compiler = Compiler::new();
    let compile = |key: &String| compiler.compile(&expression::parse(key).unwrap()).unwrap();
    let mut matches = 0;
    for _ in 0..30 {
        let mut set = ExpressionSet::new();
        let mut alone = Vec::new();
        for key in (0..100).map(|_| format!("/{}/", joined(&mut rng, &pieces, 7))) {
            if let Some(places) = Places::of(compile(&key).nfa()) {
                set.add(alone.len(), Box::new(compile(&key)), places);
                alone.push((compile(&key), key));
            }
        }
        for _ in 0..40 {
            let text = joined(&mut rng, &["a", "b", "é", "@", "."], 9);
            let confirmed = set.matching(&text).filter(|member| {
                member.to_confirm.as_ref().is_none_or(|expression| expression.matches(&text))
            });
            let found: Vec<_> = confirmed.map(|member| member.position).collect();
            for (position, (expression, key)) in alone.iter().enumerate() {
                assert_eq!(found.contains(&position), expression.matches(&text), "{key} on {text}");
            }
            matches += found.len();
        }
    }
    assert!(matches > 5000);
}

#[test]
fn ordinary_mail_is_put_to_none_of_ten_thousand_expressions() {
    let keys: Vec<_> =
        (0..10_000).map(|n| format!("/[0-9][a-z0-9]{{12,20}}@word{n}\\./")).collect();
    let patterns = compile(&keys).unwrap();
    let candidates = |text| patterns.matchers[&0].prefilter.candidates(text).count();
    assert_eq!(candidates("0123456789abcdef@wordy.test"), 0);
    assert!((1..5).contains(&candidates("a@word1234.test")));
}

#[test]
fn a_long_match_is_left_to_the_full_budget() {
    let address = Address::new(&"ab".repeat(2000), "x.test");
    for key in
        ["/[ab]{200}[cx]/".into(), "/bab[ab]{200}@/".into(), format!("*{}@*", "?".repeat(200))]
    {
        let patterns = compile(std::slice::from_ref(&key)).unwrap();
        assert_eq!(
            patterns.of_scope(None).matching(&address, &Budget::brief(far_future())),
            Err(Exhausted)
        );
        let found =
            patterns.of_scope(None).matching(&address, &Budget::full(far_future())).unwrap();
        assert_eq!(found.is_empty(), key.contains("cx"), "{key}");
    }
}

#[test]
fn globs_count_towards_the_limit_on_memory() {
    let long = "x".repeat(2000);
    let keys: Vec<_> = (0..40_000).map(|number| format!("{long}{number}*@*")).collect();
    assert!(compile(&keys).is_err_and(|cause| cause.to_string().contains("limit of 64 MB")));
}
