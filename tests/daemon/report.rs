//! From a bounce to its line in the log.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::{Duration, SystemTime};

use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::milter::{CLEAN, RECIPIENT};
use crate::support::{Site, finish, policy, wait_for};

fn line(time: &str, rest: &str) -> String {
    format!("time={time}T10:00:00.000Z {rest}\n")
}

/// The sender of each line that `report --json` selects.
fn senders(site: &Site, args: &[&str]) -> Vec<String> {
    let output = site.run(&[&["report", "--json"], args].concat());
    output.assert(0, &[]);
    let records = output.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    records.map(|record| record["sender"].as_str().unwrap().into()).collect()
}

#[test]
fn each_refusal_has_a_reference_of_its_own_that_report_finds() {
    let site = Site::with_list("junk.test\nslow.test DEFER 100% later\n");
    let daemon = site.start();
    let mut milter = daemon.milter();
    let mut references = Vec::new();
    for (sender, from) in [("a@junk.test", CLEAN), ("b@slow.test", CLEAN), (CLEAN, "c@junk.test")] {
        milter.message(sender, from, &[RECIPIENT]);
        references.push((sender, milter.last_reference.clone()));
    }
    let whole_reply = policy::ask_raw(&daemon.listener("policy"), "sender=d@junk.test");
    references.push(("d@junk.test", whole_reply));
    milter.sender(CLEAN);
    daemon.stop();

    assert_eq!(references.iter().map(|(_, text)| text).collect::<HashSet<_>>().len(), 4);
    for (sender, reference) in references {
        assert_eq!(senders(&site, &["--ref", &reference.to_lowercase()]), [sender]);
    }
    assert!(site.verdicts().last().unwrap().get("ref").is_none());
    site.run(&["report", "--ref", "00000000"]).assert(1, &["None of 5"]);
    site.run(&["report", "--ref", "short"]).assert(2, &["eight letters"]);
}

#[test]
fn a_refusal_that_is_no_verdict_is_found_too() {
    let site = Site::with_list("");
    let daemon = site.start();
    let mut milter = daemon.milter();
    milter.send(b'R', &[b"<amy@our.test>"]);
    assert!(milter.answer().starts_with("451 4.3.0"));
    daemon.stop();
    site.run(&["report", "daemon.err", "--ref", &milter.last_reference])
        .assert(0, &["does not start with its sender"]);
}

#[test]
fn the_usual_reply_names_the_address_that_matched() {
    let site = Site::with_list("junk.test\nslow.test DEFER\nown.test REJECT No\n<>\n");
    let daemon = site.start();
    let long = format!("{}@junk.test", "x".repeat(400));
    for (sender, from, expected) in [
        ("Ann+1@junk.test", CLEAN, "550 5.7.1 Mail from ann+1@junk.test is not accepted"),
        (CLEAN, "Bo <bo@junk.test>", "550 5.7.1 Mail from bo@junk.test is not accepted"),
        (
            "a@slow.test",
            CLEAN,
            "450 4.7.1 Mail from a@slow.test is not accepted now; try again later",
        ),
        ("a@own.test", CLEAN, "550 5.7.1 No"),
        ("", CLEAN, "550 5.7.1 Mail from this sender is not accepted"),
        ("é@junk.test", CLEAN, "550 5.7.1 Mail from this sender is not accepted"),
        (&long, CLEAN, "550 5.7.1 Mail from this sender is not accepted"),
    ] {
        assert_eq!(daemon.milter().message(sender, from, &[RECIPIENT]), expected);
    }
}

#[test]
fn rotated_and_compressed_logs_are_read_oldest_first() {
    let site = Site::with_list("");
    let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(line("2020-01-01", "verdict=reject sender=old").as_bytes()).unwrap();
    site.write("verdicts.log.2.gz", packed.finish().unwrap());
    let yesterday = SystemTime::now() - Duration::from_secs(86_400);
    File::open(site.path("verdicts.log.2.gz")).unwrap().set_modified(yesterday).unwrap();
    site.write("verdicts.log-20200102", line("2020-01-02", "verdict=reject sender=middle"));
    site.write("verdicts.log", line("2020-01-03", "verdict=reject sender=new"));
    site.write("verdicts.log.bak", line("2020-01-03", "verdict=reject sender=copy"));
    assert_eq!(senders(&site, &[]), ["old", "middle", "new"]);
    assert_eq!(senders(&site, &["--since", "2020-01-02T00:00:00Z"]), ["middle", "new"]);
    site.run(&["report", "-"]).assert(0, &["No verdicts in 0 lines"]);

    fs::remove_file(site.path("verdicts.log")).unwrap();
    assert_eq!(senders(&site, &[]), ["old", "middle"]);
    site.write("verdicts.log.3.xz", "");
    site.run(&["report"]).assert(2, &["verdicts.log.3.xz: only gzip"]);
    Site::with_list("").run(&["report"]).assert(2, &["verdicts.log: No such file"]);
}

#[test]
fn lines_are_selected_by_queue_id_client_and_verdict() {
    let site = Site::with_list("");
    let lines = [
        "verdict=reject sender=a client=192.0.2.1 queue_id=4AB7",
        "verdict=accept sender=b client=2001:db8::1 queue_id=4AB71",
        "verdict=defer sender=c client=192.0.2.10",
    ];
    site.write("verdicts.log", lines.map(|rest| line("2020-01-01", rest)).concat());
    assert_eq!(senders(&site, &["--queue-id", "4AB7"]), ["a"]);
    assert_eq!(senders(&site, &["--client", "192.0.2.1"]), ["a"]);
    assert_eq!(senders(&site, &["--client", "2001:DB8:0::/32"]), ["b"]);
    assert_eq!(senders(&site, &["--verdict", "accept,defer"]), ["b", "c"]);
    assert_eq!(senders(&site, &["--client", "192.0.2.0/24", "--verdict", "defer"]), ["c"]);
}

#[test]
fn without_a_log_file_the_journal_is_asked_and_its_failure_is_an_error() {
    let site = Site::with_list("");
    site.configure("[log]\n[[list]]\npath = 'list.txt'");
    let report = || {
        let mut command = site.command(&["report", "--since", "2020-01-01T00:00:00Z"]);
        command.env("PATH", site.root());
        finish(command, b"")
    };
    report().assert(2, &["cannot run journalctl"]);
    symlink("/bin/false", site.path("journalctl")).unwrap();
    report().assert(2, &["journalctl has failed"]);
    fs::remove_file(site.path("journalctl")).unwrap();
    let verdict = line("2020-01-02", "verdict=reject sender=a");
    site.write("journalctl", format!("#!/bin/sh\necho \"$@\" >&2\necho {verdict}"));
    fs::set_permissions(site.path("journalctl"), Permissions::from_mode(0o755)).unwrap();
    // Another test's fork may still hold the fresh script open for writing.
    let output = wait_for("the script to run", || Some(report()).filter(|it| it.code == 0));
    output.assert(0, &["--unit bloomgate.service", "--since=@1577836800", "1 verdict: 1 reject"]);
}

#[test]
fn a_recipient_is_not_said_to_share_anothers_discard() {
    let site = Site::with_list("junk.test to=amy@our.test DISCARD\n");
    let daemon = site.start();
    daemon.milter().message(CLEAN, "a@junk.test", &["amy@our.test", "bob@our.test"]);
    daemon.stop();
    site.run(&["report", "--recipient", "amy"]).assert(0, &["1 verdict: 1 discard"]);
    site.run(&["report", "--recipient", "bob"]).assert(0, &["1 verdict: 1 accept"]);
}

#[test]
fn every_dry_run_is_credited_unless_an_earlier_list_allows() {
    let site = Site::with_list("caught.test\npal.test OK\n");
    let mut settings = String::from("[[list]]\npath = 'list.txt'\n");
    for name in ["one", "two", "three"] {
        site.write(name, "caught.test\nnew.test\npal.test\n");
        settings += &format!("[[list]]\npath = '{name}'\nfeed = true\ndry_run = true\n");
    }
    site.configure(&settings);
    let daemon = site.start();
    for sender in ["a@caught.test", "a@new.test", "a@pal.test"] {
        daemon.milter().sender(sender);
    }
    daemon.stop();
    let field =
        |name: &str| Value::from_iter(site.verdicts().iter().map(|line| line[name].clone()));
    assert_eq!(field("list"), json!(["list", "one", "list"]));
    assert_eq!(field("dry_run_lists"), json!(["one,three,two", "one,three,two", null]));
    site.run(&["report"]).assert(0, &["Top dry-run lists\n  2  one\n  2  three\n  2  two\n"]);
}
