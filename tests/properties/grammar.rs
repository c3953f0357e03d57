//! What a line may and may not do to a list, on seeded random lines.

use bloomgate::address::Address;
use bloomgate::parse::{Context, Dialect, Lines, Options, Parser};
use bloomgate::rule::{Action, KeySet, Kind, pattern_matches, sample_senders};
use fastrand::Rng;
use regex_automata::nfa::thompson::pikevm::PikeVM;

const KEYS: &str = r#"eve@bad.test Eve+x@Bad.Test bad.test Bad.Test bad.test. bücher.test xyz TOP
    co.uk .bad.test @bad.test *@bad.test *.bad.test promo@ <> <eve@bad.test> "a"@bad.test
    order-*@bad.test *casino* /^eve@/ /bad\.test$/i ^eve.*@bad From:bad.test bad.test:"#;
const WORDS: &str = r#"REJECT reject OK Allow BLOCK Hold DUNNO REJCT FILTER my_class 550 450 10 -5
    5.7.1 30d ERROR: write to Please Help Desk Go away <help@our.test> help@our.test our.test
    "help@our.test" (help@our.test) mailto:help@our.test [our.test] " ( ) < > # : until=2027"#;

fn pick<'a>(rng: &mut Rng, words: &'a str) -> &'a str {
    rng.choice(words.split_whitespace().collect::<Vec<_>>()).unwrap()
}

fn random_text(rng: &mut Rng) -> String {
    let mut text = String::new();
    for _ in 0..rng.usize(..6) {
        text += [" ", " ", "\t", "  "][rng.usize(..4)];
        text += pick(rng, WORDS);
    }
    text
}

/// The entries of a whole text in file order, and whether anything is reported.
fn read(text: &str, dialect: Dialect) -> (Vec<(Kind, String, Action)>, bool) {
    let options = Options::default();
    let mut parser = Parser::new(&options, dialect);
    let mut entries = Vec::new();
    let mut is_reported = false;
    for line in Lines::new(text.as_bytes(), dialect, Context::default()) {
        let parsed = parser.parse(&line);
        entries
            .extend(parsed.entries().map(|(kind, key)| (kind, key.into(), parsed.wording.action)));
        is_reported |= !parsed.problems.is_empty();
    }
    (entries, is_reported)
}

#[test]
fn a_key_with_any_text_after_it_gives_that_key_or_is_reported() {
    let mut rng = Rng::with_seed(21);
    let mut outcomes = [0, 0];
    for _ in 0..30_000 {
        let dialect = [Dialect::Lines, Dialect::Cells, Dialect::Postfix][rng.usize(..3)];
        let key = pick(&mut rng, KEYS);
        let line = key.to_string() + &random_text(&mut rng);
        let (own, _) = read(&format!("{key} REJECT"), Dialect::Lines);
        let (entries, is_reported) = read(&line, dialect);
        // Without an action, a public suffix stands only for itself.
        let names = |key: &String| key.trim_start_matches('@') == own[0].1.trim_start_matches('@');
        assert!(
            entries.len() <= 1 && entries.iter().all(|entry| names(&entry.1)),
            "{line}: {entries:?}"
        );
        assert!(entries.len() == 1 || is_reported, "{line}");
        outcomes[entries.len()] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 5000), "{outcomes:?}");
}

#[test]
fn adding_a_line_that_is_skipped_changes_no_entry() {
    let mut rng = Rng::with_seed(22);
    let mut added = 0;
    for _ in 0..5000 {
        let mut lines = Vec::new();
        for _ in 0..5 {
            let value = ["", "", " OK", " 550 ask <help@our.test>", "\n    DEFER\n    later"];
            lines.push(pick(&mut rng, KEYS).to_string() + value[rng.usize(..value.len())]);
        }
        let (before, _) = read(&lines.join("\n"), Dialect::Lines);
        let others = "192.0.2.1 nonsense required_score To:bad.test !bad.test bad..test /(/";
        let starts = if rng.bool() { KEYS } else { others };
        let line = pick(&mut rng, starts).to_string() + &random_text(&mut rng);
        if read(&line, Dialect::Lines).0.is_empty() {
            lines.insert(rng.usize(..=lines.len()), line);
            assert_eq!(read(&lines.join("\n"), Dialect::Lines).0, before, "{lines:#?}");
            added += 1;
        }
    }
    assert!(added > 2000, "{added}");
}

#[test]
fn every_key_or_glob_without_a_finding_matches_some_address() {
    let pieces = r#"a Bo 7 é Ａ x.test a@x.test @gmail.com @ @ . . .. * * ? + - _ $ ^ = ! % | \ \. " ( )
        [ ] [192.0.2.1] < > : .* [a-z]+ (a|b) prvs=0123abcdef="#;
    let mut rng = Rng::with_seed(23);
    let mut checked = [0; 2];
    let mut dead = Vec::new();
    for _ in 0..60_000 {
        let line: String = (0..rng.usize(1..6)).map(|_| pick(&mut rng, pieces)).collect();
        if line.starts_with('^') {
            continue;
        }
        let (entries, is_reported) = read(&line, Dialect::Lines);
        for (kind, key, _) in entries.into_iter().filter(|_| !is_reported) {
            let matches = |sender: &String| {
                let address = Address::from_envelope(sender);
                if kind.is_pattern() {
                    return pattern_matches(kind, &key, address.spellings().into_iter());
                }
                let mut set = KeySet::default();
                set.insert(kind, &key);
                set.matches(&address)
            };
            let mut senders = sample_senders(kind, &key);
            senders.extend(completions(&key));
            if !senders.iter().any(matches) {
                dead.push(line.clone());
            }
            checked[usize::from(kind.is_pattern())] += 1;
        }
    }
    assert!(dead.is_empty(), "{}", dead.join("  "));
    assert!(checked.iter().all(|&count| count > 500), "{checked:?}");
}

/// More senders to try on a glob: its own text, with wildcards filled in.
fn completions(glob: &str) -> [String; 2] {
    let text = glob.replace('?', "q");
    [text.replace('*', "q"), text.replacen('*', "q@q", 1).replace('*', "q")]
}

#[test]
fn an_expression_is_reported_exactly_if_it_matches_no_address() {
    // Each piece, with enough of the texts that it matches to fit any place in an address.
    let pieces: [(&str, &[&str]); 11] = [
        ("Bob", &["bob"]),
        (r"\.", &["."]),
        ("@", &["@"]),
        ("=", &["="]),
        (" ", &[" "]),
        ("^", &[""]),
        ("$", &[""]),
        ("[0-9]+", &["7"]),
        ("(x|@)", &["x", "@"]),
        ("-?", &["", "-"]),
        (".+", &["q", "@", "q@", "@q", "q@q"]),
    ];
    let is_address = PikeVM::new(r"^[^@ ]+@[a-z0-9-]+(\.[a-z0-9-]+)*$").unwrap();
    let extend = |texts: Vec<String>, endings: &[&str]| -> Vec<String> {
        texts
            .iter()
            .flat_map(|text| endings.iter().map(move |end| format!("{text}{end}")))
            .collect()
    };
    let mut rng = Rng::with_seed(24);
    let mut outcomes = [0, 0];
    for _ in 0..3000 {
        let mut source = String::new();
        let mut texts = ["", "q", "q@", "q@q"].map(String::from).to_vec();
        for _ in 0..rng.usize(1..5) {
            let (piece, matched) = rng.choice(pieces).unwrap();
            source += piece;
            texts = extend(texts, matched);
        }
        let key = format!("/{source}/");
        let addresses = extend(texts, &["", "q", "@q"])
            .into_iter()
            .filter(|text| is_address.is_match(&mut is_address.create_cache(), text));
        let can_match = pattern_matches(Kind::Expression, &key, addresses);
        assert_eq!(read(&key, Dialect::Lines).1, !can_match, "{key}");
        outcomes[usize::from(can_match)] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 500), "{outcomes:?}");
}
