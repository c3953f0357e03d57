//! Which mail gets which verdict.

use std::collections::HashSet;

use crate::support::Site;
use crate::support::cases::CASES;
use crate::support::milter::{CLEAN, Milter, RECIPIENT};

#[test]
fn each_case_gives_its_verdicts() {
    for case in CASES {
        let site = Site::with_list(case.list);
        site.configure(&format!("[[list]]\nname = 'local'\npath = 'list.txt'\n{}", case.options));
        case.verify(&mut site.start().milter());
    }
}

#[test]
fn verdicts_agree_with_a_plain_set_even_when_the_filter_passes_nearly_everything() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut address = move || format!("u{}@d{}.test", rng.u32(..200), rng.u32(..100));
    let listed: HashSet<_> = (0..5000).map(|_| address()).collect();
    let site = Site::with_list(listed.iter().map(|entry| format!("{entry}\n")).collect::<String>());
    for (rate, false_positives) in [(0.001, 0..20), (0.99, 2000..3000)] {
        site.configure(&format!(
            "[filter]\nfalse_positive_rate = {rate}\n[[list]]\npath = 'list.txt'"
        ));
        site.write("verdicts.log", "");
        let daemon = site.start();
        let mut milter = daemon.milter();
        for sender in (0..3000).map(|_| address()) {
            let answer = milter.message(&sender, &sender, &[RECIPIENT]);
            assert_eq!(answer != "accept", listed.contains(&sender), "{sender}: {answer}");
        }
        daemon.stop();
        let seen = site.verdicts().iter().filter(|line| line["filter"] == "false-positive").count();
        assert!(false_positives.contains(&seen), "{seen} false positives at {rate}");
    }
}

#[test]
fn long_lines_give_each_entry_with_its_line_and_reply() {
    let addresses: Vec<_> = (0..3000).map(|number| format!("u{number}@long.test")).collect();
    let domains: Vec<_> =
        (0..2500).map(|number| format!(r"shop-{number:x}-outlet\.test")).collect();
    let site = Site::with_list(format!(
        "before@x.test\n{} 451 wait\nu7@long.test OK\n/@({})$/\n",
        addresses.join(","),
        domains.join("|")
    ));
    site.run(&["lint"]).assert(1, &["list.txt:3:", "line 2 has the same entry", "1 problem"]);
    site.start().stop();
    let daemon = site.start();
    let mut milter = daemon.milter();
    for sender in addresses.iter().step_by(31) {
        assert_eq!(milter.sender(sender), "451 4.7.1 wait");
    }
    assert!(milter.refuses("before@x.test") && milter.refuses("a@shop-9c3-outlet.test"));
    assert!(!milter.refuses("u3000@long.test") && !milter.refuses("a@shop-9c4-outlet.test"));
    for (sender, line) in [("before@x.test", 1), ("u2976@long.test", 2)] {
        assert_eq!(site.verdict_where(|logged| logged["sender"] == sender)["line"], line);
    }
}

fn site_with(lists: &[(&str, &str, &str)]) -> Site {
    let (site, mut config) = (Site::empty(), String::new());
    for (name, options, text) in lists {
        site.write(name, text);
        config += &format!("[[list]]\npath = '{name}'\n{options}\n");
    }
    site.configure(&config);
    site
}

#[test]
fn the_first_list_that_decides_wins() {
    let site = site_with(&[
        (
            "first",
            "",
            "pal@junk.test OK\nwatched@junk.test WARN\nskip@junk.test SKIP\nslow.test DEFER",
        ),
        ("trial", "dry_run = true", "junk.test OK\nnew.test"),
        ("feed", "feed = true", "let-me-in@junk.test OK"),
        ("last", "", "junk.test\nann@slow.test"),
    ]);
    let daemon = site.start();
    let mut milter = daemon.milter();
    assert!(!milter.refuses("pal@junk.test") && !milter.refuses("a@new.test"));
    for sender in ["watched@junk.test", "skip@junk.test", "let-me-in@junk.test"] {
        assert!(milter.refuses(sender), "{sender}");
    }
    assert!(milter.sender("ann@slow.test").starts_with("450"));

    let dry = site.verdict_where(|line| line["sender"] == "a@new.test");
    assert_eq!(
        (&dry["dry_run"], &dry["list"], &dry["action"]),
        (&true.into(), &"trial".into(), &"reject".into())
    );
    let both = site.verdict_where(|line| line["sender"] == "watched@junk.test");
    assert_eq!((&both["list"], &both["dry_run_list"]), (&"last".into(), &"first".into()));
}

#[test]
fn the_most_severe_verdict_of_envelope_and_headers_wins() {
    let site = site_with(&[(
        "own",
        "headers = ['from', 'Reply-To']",
        "tag.test TAG\nhold.test HOLD\njunk.test",
    )]);
    let daemon = site.start();
    let mut milter = daemon.milter();
    assert!(milter.message("a@tag.test", "a@hold.test", &[RECIPIENT]).starts_with("hold"));
    assert!(milter.message("a@hold.test", "a@tag.test", &[RECIPIENT]).starts_with("hold"));
    for (name, is_checked) in
        [("FROM ", true), ("Reply-To", true), ("Sender", false), ("To", false)]
    {
        milter.mail("<a@tag.test>");
        milter.rcpt(RECIPIENT);
        milter.header("From", CLEAN);
        milter.header(name, b"\xff <a@junk.test>");
        assert_eq!(milter.end().starts_with("550"), is_checked, "{name}");
    }
}

#[test]
fn recipients_who_differ_are_refused_removed_or_asked_for_again() {
    let site = site_with(&[
        ("theirs", "recipients = ['@customer.test']", "only.test\nquiet.test DISCARD\nboth.test"),
        ("all", "", "junk.test\nvoid.test DISCARD\nboth.test HOLD"),
    ]);
    let daemon = site.start();
    let mut milter = daemon.milter();
    let (mixed, with_postmaster) = (["bo@customer.test", RECIPIENT], [RECIPIENT, "Postmaster"]);
    assert!(milter.message("a@only.test", CLEAN, &mixed[..1]).starts_with("550"));
    assert_eq!(milter.message("a@only.test", CLEAN, &mixed), "accept");
    assert_eq!(milter.message(CLEAN, "a@quiet.test", &mixed), "remove <bo@customer.test> | accept");
    assert!(milter.message(CLEAN, "a@junk.test", &mixed).starts_with("550"));
    for (sender, from, recipients) in [
        ("one@ok.test", "a@only.test", mixed),
        ("two@ok.test", "a@both.test", mixed),
        ("three@ok.test", "a@junk.test", with_postmaster),
    ] {
        assert!(milter.message(sender, from, &recipients).starts_with("451 4.5.3"), "{from}");
    }
    assert_eq!(
        milter.message("a@void.test", CLEAN, &with_postmaster),
        "remove <amy@our.example> | accept"
    );
    assert_eq!(milter.message("a@void.test", CLEAN, &mixed), "discard");
}

#[test]
fn exempt_recipients_clients_and_users_are_not_judged() {
    let site = Site::with_list("junk.test");
    site.configure(
        "[match]\nexempt_clients = ['198.51.100.0/24', '2001:db8::1']\n[[list]]\npath = 'list.txt'",
    );
    let daemon = site.start();
    let mut milter = daemon.milter();
    for recipient in ["Postmaster", "POSTMASTER@our.example", "abuse+x@our.example"] {
        assert_eq!(milter.message("a@junk.test", "a@junk.test", &[recipient]), "accept");
    }
    milter.macros('M', "{auth_authen}", "amy");
    assert!(!milter.refuses("a@junk.test"));
    assert!(milter.refuses("a@junk.test"));
    for (client, is_exempt) in [
        ("198.51.100.7", true),
        ("IPv6:2001:db8::1", true),
        ("::ffff:198.51.100.7", true),
        ("198.51.101.7", false),
    ] {
        let mut milter =
            Milter::offering(&daemon.listener("milter"), 6, 0x1f_ffff).with_client(client);
        assert_eq!(milter.refuses("a@junk.test"), !is_exempt, "{client}");
    }
}
