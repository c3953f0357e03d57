//! `show`, and the hit counts behind it.

use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::milter::{CLEAN, RECIPIENT};
use crate::support::{Site, numbered_list, wait_until};

fn rows(site: &Site, args: &[&str]) -> Vec<Value> {
    let output = site.run(&[&["show", "--json"], args].concat());
    output.assert(0, &[]);
    output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// `rule:hits` for each entry.
fn hits(site: &Site, args: &[&str]) -> String {
    let pair = |row: &Value| format!("{}:{}", row["rule"].as_str().unwrap(), row["hits"]);
    rows(site, args).iter().map(pair).collect::<Vec<_>>().join(" ")
}

#[test]
fn entries_are_found_by_text_spelling_and_recipient() {
    let site = Site::with_list(
        "# Heading\nAnn.Lee@GMail.com  # Ticket 7 \x1b[2J\n0.0.0.0 a.test b.test\n\
         news.test to=amy@our.test,@other.test until=2001-01-01 TAG\nnews.test to=our.test\n\
         bücher.test to=bob@our.test\n/^x[0-9]+@/ OK\nnonsense\n",
    );
    let lines = |args: &[&str]| -> Vec<_> {
        rows(&site, args).iter().map(|row| row["line"].as_u64().unwrap()).collect()
    };
    assert_eq!(lines(&[]), [2, 3, 3, 4, 5, 6, 7]);
    assert_eq!(lines(&["ticket"]), [2]);
    assert_eq!(lines(&["annlee@googlemail.com"]), [2]);
    assert_eq!(lines(&["xn--bcher-kva.test"]), [6]);
    assert_eq!(lines(&["--to", "Amy@our.test"]), [4, 5]);
    assert_eq!(lines(&["--to", "our.test"]), [4, 5, 6]);
    assert_eq!(lines(&["news", "--to", "x@other.test"]), [4]);
    assert_eq!(
        rows(&site, &["2001"]),
        [json!({
            "list": "local", "line": 4, "rule": "news.test", "action": "tag", "lapsed": true,
            "conditions": "to=amy@our.test,@other.test until=2001-01-01",
            "hits": 0, "last_hit": null, "note": null,
        })]
    );
    assert_eq!(
        site.run(&["show", "ticket"]).stdout,
        "local\t2\tannlee@gmail.com\t\treject\t0\t\tTicket 7 \\u001b[2J\n"
    );
    site.run(&["show", "--to", "not one"]).assert(2, &["--to"]);
    site.run(&["show", "--in", "other"]).assert(2, &["there are: local"]);
}

#[test]
fn every_entry_that_counted_gets_a_hit() {
    let site = Site::with_list(
        "junk.test\nann@junk.test OK\ntag.test TAG\n*@glob.test to=amy@our.test,bob@our.test\nidle.test\n",
    );
    site.write("trial.txt", "junk.test\n");
    site.configure(
        "[log]\naccepted = false\n[[list]]\npath = 'list.txt'\n\
         [[list]]\npath = 'trial.txt'\ndry_run = true",
    );
    let daemon = site.start();
    let mut milter = daemon.milter();
    milter.message("ann@junk.test", "ann@junk.test", &[RECIPIENT]);
    milter.message("a@tag.test", "eve@junk.test", &[RECIPIENT]);
    for recipient in ["amy@our.test", "bob@our.test", "carl@our.test", "amy"] {
        milter.message("a@glob.test", CLEAN, &[recipient]);
    }
    // A hit is counted after its answer is sent, and before the next.
    milter.sender(CLEAN);
    assert_eq!(
        hits(&site, &[]),
        "junk.test:1 ann@junk.test:1 tag.test:1 @glob.test:3 idle.test:0 junk.test:1"
    );
    assert!(rows(&site, &["tag"])[0]["last_hit"].is_string());
}

#[test]
fn hits_survive_edits_restarts_and_kills() {
    let site = Site::with_list("junk.test\n");
    let daemon = site.start();
    assert!(daemon.milter().refuses("a@junk.test"));
    daemon.save("list.txt", "other.test\nJUNK.test until=2999-01-01 DEFER\n");
    assert!(daemon.milter().sender("a@junk.test").starts_with("450"));
    daemon.stop();
    assert_eq!(hits(&site, &[]), "other.test:0 junk.test:2");

    let before = site.read("state/hits");
    let daemon = site.start();
    assert!(daemon.milter().refuses("a@other.test"));
    wait_until("a save", || site.read("state/hits") != before);
    daemon.signal(Signal::KILL);
    daemon.wait();
    let daemon = site.start();
    assert_eq!(hits(&site, &[]), "other.test:1 junk.test:2");

    daemon.stop();
    site.write("state/hits", "damaged");
    site.run(&["show"]).assert(0, &["hits are not shown", "junk.test"]);
    site.run(&["show", "--unused", "1s"]).assert(2, &["damaged"]);
    let daemon = site.start();
    daemon.wait_for_stderr("hits are counted anew");
    assert_eq!(hits(&site, &[]), "other.test:0 junk.test:0");
}

#[test]
fn only_an_entry_that_was_counted_for_the_whole_span_is_unused() {
    let site = Site::with_list("busy.test\nidle.test\n");
    let daemon = site.start();
    let output = site.run(&["show", "--unused", "90d"]);
    output.assert(0, &["counted for only"]);
    assert_eq!(output.stdout, "");

    // A stopped daemon's counts stand still, so the test does not race the clock.
    sleep(Duration::from_secs(7));
    assert!(daemon.milter().refuses("a@busy.test"));
    site.run(&["block", "new.test"]).assert(0, &[]);
    daemon.stop();
    site.append("list.txt", "unseen.test\n");
    assert_eq!(hits(&site, &["--unused", "5s"]), "idle.test:0");

    let is_left_out = || site.run(&["show", "--unused", "5s"]).stderr.contains("counted for only");
    site.append("list.txt", &numbered_list(0..50_000));
    assert!(is_left_out(), "too large a change to know what is new");
    site.write("list.txt", "busy.test\nidle.test\nnew.test\n");
    assert!(!is_left_out());
    site.configure("[[list]]\nname = 'local'\npath = 'list.txt'\nsubdomains = false");
    assert!(is_left_out(), "the entries are no longer those that were counted");
}
