use super::*;
use crate::address::Address;
use crate::rule::{KeySet, Kind};

/// The line's entries and action, and how many problems it has.
fn read(line: &str) -> (String, usize) {
    let options = Options::default();
    let mut parser = Parser::new(&options, Dialect::Lines);
    let parsed = parser.parse_value(line.as_bytes());
    let keys = parsed.entries().map(|(_, key)| key).chain([parsed.wording.action.name()]);
    (keys.collect::<Vec<_>>().join(" "), parsed.problems.len())
}

#[test]
fn entries_come_out_in_canonical_form() {
    for (line, expected) in [
        ("Bob@Junk.Test.", "bob@junk.test reject"),
        ("a#b@junk.test\t# note", "a#b@junk.test reject"),
        ("\"bob@junk.test\"", "bob@junk.test reject"),
        ("<bob@junk.test> ok", "bob@junk.test allow"),
        ("bob@junk.test (Bob, of old) HOLD", "bob@junk.test hold"),
        ("b(c)@junk.test", "b@junk.test reject"),
        ("<@hop.test:bob@junk.test>", "bob@junk.test reject"),
        ("Lee, Kim <kim@junk.test>;", "kim@junk.test reject"),
        ("Top Deals <bob@junk.test>", "bob@junk.test reject"),
        ("J.R. van Dyke (Sales) <bob@junk.test>", "bob@junk.test reject"),
        ("24 Hour Deals <bob@junk.test>", "bob@junk.test reject"),
        ("Info <bob@junk.test>", "bob@junk.test reject"),
        ("info <info@junk.test>", "info@junk.test reject"),
        ("bob smith <bob@junk.test>", "bob@junk.test reject"),
        ("bob@junk.test <bob@junk.test>", "bob@junk.test reject"),
        ("top 500 deals <help@our.test>", "top reject"),
        ("Xyz 550 Please write to <help@our.test>", "xyz reject"),
        ("Shop.test Hold Team <help@our.test>", "shop.test hold"),
        ("junk.test Block", "junk.test reject"),
        ("junk.test accept, a partner", "junk.test allow"),
        ("^$", "<> reject"),
        ("^.*@x\\.test$: OK", "/^.*@x\\.test$/ allow"),
        ("/^(?:a|b)@/", "/^(?:a|b)@/ reject"),
        ("Junk.Test REJECT ask <help@our.test>", "junk.test reject"),
        ("junk.test 450 ask <help@our.test>", "junk.test defer"),
        ("\"a b\"@junk.test 450 ask <help@our.test>", "\"a b\"@junk.test defer"),
        ("0.0.0.0 *.junk.test", ".junk.test reject"),
        ("\"No #1\" <bob@junk.test>", "bob@junk.test reject"),
        ("a@x.test;b@x.test, @y.test OK", "a@x.test b@x.test @y.test allow"),
        ("From: bob@junk.test QUARANTINE:why", "bob@junk.test hold"),
        ("junk.test \"451 later\"", "junk.test defer"),
        ("prvs=0123abcdef=bob@junk.test", "bob@junk.test reject"),
        ("promo@*", "promo@ reject"),
        ("promo+x@", "promo+x@ reject"),
        ("\"a*\"@junk.test", "a*@junk.test reject"),
        ("*@*.Bücher.test", ".xn--bcher-kva.test reject"),
        ("a?@Bücher.test", "a?@xn--bcher-kva.test reject"),
        ("@junk*.test", "*@junk*.test reject"),
        ("\\N^a+@\\N", "/^a+@/ reject"),
        ("<> DEFER", "<> defer"),
        (":: junk.test", "junk.test reject"),
    ] {
        assert_eq!(read(line), (expected.into(), 0), "{line}");
    }
}

#[test]
fn doubtful_lines_are_reported_and_give_no_entry() {
    for line in [
        "Blocked senders",
        "Exported by amy@our.test",
        "- bob@junk.test",
        "* bob@junk.test",
        "; bob@junk.test",
        "1. bob@junk.test",
        "a@x.test b@x.test",
        "a@x.test,phishing",
        "a.test,b.test",
        "bob@@junk.test",
        "bob@junk.test#note",
        "bob at junk.test",
        "bob@junk .test",
        "user:secret@junk.test",
        "||junk.test^",
        "192.0.2",
        "2001:db8::/32 REJECT",
        "+named_list",
        "!<bob@junk.test>",
        "! Contact: Bob <bob@junk.test>",
        "To:<bob@junk.test> REJECT",
        "Connect: <bob@junk.test> REJECT",
        "whitelist_to <bob@junk.test>",
        "unblacklist_from bob@junk.test",
        "whitelist_from_rcvd bob@junk.test junk.test",
        "/a/!/b/ REJECT",
        "@",
        ".",
        "*.*",
        "Bob Hold <bob@junk.test>",
        "Top 500 Deals <bob@junk.test>",
        "Shop.test <bob@junk.test>",
        "xyz Go away <help@our.test>",
        "junk..test Go away <help@our.test>",
        "550 Write To <help@our.test>",
        "REJECT write to <help@our.test>",
        "eve@junk.test, reported by <kim@our.test>",
        "junk.test 550",
        "intranet Go away <help@our.test>",
        "Please write to <help@our.test>",
        "junk.test reject_spammers",
        "email: block",
        "bob@.*",
        ".+@junk.test",
        "news(letter)?@junk.test",
        "*@junk..*",
        "*casino$",
        "/^(From|Reply-To):.*@junk/",
        "/watches|^Subject:/",
    ] {
        let (entries, problems) = read(line);
        assert!(!entries.contains(' ') && problems > 0, "{line}: {entries}");
    }
}

#[test]
fn indented_lines_continue_only_what_can_be_continued() {
    for (text, expected) in [
        ("a.test\n  OK", "a.test"),
        ("a.test REJECT ask\n  help@our.test", "a.test"),
        ("a.test REJCT write to\n  help@our.test", ""),
        ("a.test REJCT\n  write to <help@our.test>", ""),
        ("xyz REJCT write to\n  <help@our.test>", ""),
        ("192.0.2.1 REJECT ask\n  help@our.test", ""),
        ("a.test\n  b.test", "a.test b.test"),
        ("a.test\n  550", "a.test"),
        ("  a.test OK\n  b.test", "a.test b.test"),
        ("a.test known spammer\n  b.test", "b.test"),
        ("a.test spammer\n  Bob <b@x.test>", "b@x.test"),
        ("192.0.2.1 REJECT\n  b.test", "b.test"),
        ("Blocked in May:\n  b.test", "b.test"),
        ("0.0.0.0 a.test\n  b.test", "a.test b.test"),
        ("a.test REJECT\n  blocklist_from b@x.test", "a.test b@x.test"),
    ] {
        let options = Options::default();
        let mut parser = Parser::new(&options, Dialect::Lines);
        let mut keys = Vec::new();
        for line in Lines::new(text.as_bytes(), Dialect::Lines, Context::default()) {
            keys.extend(parser.parse(&line).entries().map(|(_, key)| key.to_string()));
        }
        assert_eq!(keys.join(" "), expected, "{text}");
    }
}

#[test]
fn the_shortcut_for_plain_entries_agrees_with_the_general_rules() {
    let long = "x".repeat(31);
    let pieces =
        ["a", "Bo", "7", "-", "_", ".", ".uk", "@", "@x.test", "@GMail.com", "+", "=", &long];
    let (mut rng, mut taken) = (fastrand::Rng::with_seed(11), 0);
    for _ in 0..5000 {
        let entry: String = (0..rng.usize(1..6)).map(|_| rng.choice(pieces).unwrap()).collect();
        let line = entry + ["", " # c", "\tOK", " 550 a <b@c.d> # e", " what"][rng.usize(..5)];
        if plain::at_start(&line).is_some() {
            // Sendmail's tag changes nothing, but sends the line the long way.
            assert_eq!(read(&line), read(&format!("From:{line}")), "{line}");
            taken += 1;
        }
    }
    assert!(taken > 200);
}

#[test]
fn random_text_never_panics_and_its_addresses_match_themselves() {
    let pieces = [
        "a",
        "É",
        "x.test",
        "a@x.test",
        "gmail.com",
        "@",
        ".",
        "+",
        "*",
        "\"",
        "\\",
        "<",
        ">",
        "(",
        ")",
        "[",
        "]",
        " ",
        "\n",
        "\n ",
        "#",
        ",",
        ";",
        ":",
        "/",
        "OK",
        "550",
        "ERROR:",
        "if /",
        "endif",
        "\u{a0}",
        "\0",
        "=",
        "prvs=1=",
    ];
    let (mut rng, options, mut addresses) = (fastrand::Rng::with_seed(9), Options::default(), 0);
    let mut parser = Parser::new(&options, Dialect::Lines);
    for _ in 0..200_000 {
        let text: String = (0..rng.usize(..8)).map(|_| rng.choice(pieces).unwrap()).collect();
        for line in Lines::new(text.as_bytes(), Dialect::Lines, Context::default()) {
            let parsed = parser.parse(&line);
            let is_silent = parsed.entries().len() == 0 && parsed.problems.is_empty();
            let content = String::from_utf8_lossy(line.text);
            let is_blank = content.trim().is_empty() || content.trim().starts_with('#');
            assert!(is_blank || !is_silent, "{text:?}");
            for (kind, key) in parsed
                .entries()
                .filter(|(kind, _)| matches!(kind, Kind::Address | Kind::TaggedAddress))
            {
                let mut set = KeySet::default();
                set.insert(kind, key);
                assert!(set.matches(&Address::from_envelope(key)), "{text:?} gave {key}");
                addresses += 1;
            }
        }
    }
    assert!(addresses > 1000);
}
