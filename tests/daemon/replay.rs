//! `report --replay` and `update --dry-run`.

use serde_json::Value;

use crate::support::milter::{CLEAN, RECIPIENT};
use crate::support::{Site, numbered_list};

const BOB: &str = "bob@our.test";
const LISTS: &str = "[[list]]\nname = 'local'\npath = 'list.txt'\n\
                     [[list]]\npath = 'feed.txt'\nfeed = true\ndry_run = true";

/// A site whose log has eight verdicts, counting each recipient.
fn site_with_mail() -> Site {
    let site = Site::with_list("old.test\nmixed.test to=bob@our.test TAG\n");
    site.write("feed.txt", "fed.test\n");
    site.configure(LISTS);
    let daemon = site.start();
    let mut milter = daemon.milter();
    milter.sender("a@old.test");
    milter.message("a@fed.test", CLEAN, &[RECIPIENT, BOB, "postmaster@our.test"]);
    milter.message(CLEAN, "a@news.test", &[RECIPIENT, BOB]);
    // These two are deferred, so that they can be separated.
    milter.message(CLEAN, "a@mixed.test", &[RECIPIENT, BOB]);
    daemon.stop();
    site
}

fn changes(site: &Site, args: &[&str]) -> Vec<String> {
    let output = site.run(&[&["report", "--replay", "--json"], args].concat());
    output.assert(0, &[]);
    let describe = |line: &str| {
        let change: Value = serde_json::from_str(line).unwrap();
        let fields = ["recipient", "was", "verdict", "list", "rule"];
        fields.map(|name| change[name].as_str().unwrap()).join(" ")
    };
    output.stdout.lines().map(describe).collect()
}

#[test]
fn a_replay_counts_dry_runs_and_edits_for_each_recipient() {
    let site = site_with_mail();
    let by_feed = [RECIPIENT, BOB].map(|to| format!("{to} accept reject feed fed.test"));
    assert_eq!(changes(&site, &[]), by_feed);
    site.run(&["report", "--replay"]).assert(
        0,
        &["2 of 6 logged", "2 more cannot", "2  accept to reject: fed.test (list feed)"],
    );

    site.write("list.txt", "news.test to=bob@our.test HOLD\nfed.test client=192.0.2.1 OK\n");
    let expected = [
        format!("{RECIPIENT} reject accept local old.test"),
        format!("{BOB} accept hold local news.test"),
    ];
    assert_eq!(changes(&site, &[]), expected);
    assert_eq!(changes(&site, &["--sender", "old.test"]), expected[..1]);
}

#[test]
fn an_entry_differs_by_its_recipient_conditions_and_action() {
    let site = Site::with_list("a.test\nb.test to=x.test,y.test\nc.test\nd.test REJECT no\n");
    let download = b"a.test OK\nb.test to=x.test\nc.test until=2999-01-01\nd.test\n";
    site.run_with_input(&["update", "local", "-", "--dry-run"], download).assert(
        0,
        &[
            "2 added\n  a.test OK\n  c.test until=2999-01-01 REJECT\n",
            "3 removed\n  a.test REJECT\n  b.test to=y.test REJECT\n  c.test REJECT\n",
            "no logged mail is judged",
        ],
    );
}

#[test]
fn mail_whose_signature_would_decide_is_not_guessed_at() {
    let site = site_with_mail();
    site.write("list.txt", "old.test\nfed.test signed=partner.test OK\n");
    site.run(&["report", "--replay"]).assert(0, &["0 of 4 logged", "4 more cannot"]);
}

#[test]
fn a_dry_run_of_an_update_shows_entries_and_mail_and_changes_nothing() {
    let site = site_with_mail();
    let before = format!("fed.test\n{}user1@list.test\n", numbered_list(0..2000));
    site.write("feed.txt", &before);
    let download = format!("# Today\nNews.test\nUSER1999@list.test\n{}", numbered_list(0..1999));
    site.run_with_input(&["update", "feed", "-", "--dry-run"], download.as_bytes()).assert(
        0,
        &[
            "1 added\n  news.test REJECT\n",
            "1 removed\n  fed.test REJECT\n",
            "4 of 8 logged",
            "2  accept to reject: news.test (list feed)",
            "2  reject to accept: fed.test (list feed)",
            "2  accept to reject: a@news.test",
            "2  reject to accept: a@fed.test",
        ],
    );
    site.run_with_input(&["update", "feed", "-", "--dry-run", "--since=2999-01-01"], b"a.test")
        .assert(1, &["2,001 removed", "and 1,981 more", "0 of 0 logged", "would be refused"]);
    assert!(site.read("feed.txt") == before && !site.path(".feed.txt.previous").exists());
}
