//! `check`

mod agreement;

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::Value;

use crate::support::{Site, numbered_list};

#[test]
fn the_explanation_shows_forms_tried_and_rules_that_lost() {
    let site = Site::with_list("firm.test\npal@firm.test OK\n*@firm.*\n");
    site.write("feed.txt", "outlook.com\npal@firm.test\n");
    site.configure("[[list]]\npath = 'list.txt'\n[[list]]\npath = 'feed.txt'\nfeed = true");
    let output = site.run(&["check", "Pal+x@Firm.Test"]);
    let expected = "\
Pal+x@Firm.Test: accept (allow by list list, list.txt:2, rule pal@firm.test)
  envelope: pal+x@firm.test
    list list: tried pal@firm.test, firm.test, test, 1 pattern
      list.txt:2: pal@firm.test allow: wins
      list.txt:1: firm.test reject: loses to line 2, which is more specific
      list.txt:3: *@firm.* reject: loses to line 2, which is more specific
    list feed: tried pal@firm.test, firm.test, test
      feed.txt:2: pal@firm.test reject: does not count, since list list decided first
";
    assert_eq!((output.code, output.stdout.as_str()), (0, expected));
    site.run(&["check", "made-up-q7@outlook.com"])
        .assert(0, &["a feed cannot block a protected domain"]);
    site.run(&["check", "a@firm.test", "a@else.test"]).assert(1, &["reply: 550", "no match"]);
    site.run(&["check", "a@firm.test", "--recipient", "postmaster@our.test"])
        .assert(0, &["exempt"]);
    assert!(!site.run(&["check", "\u{1b}[2J@firm.test"]).stdout.contains('\u{1b}'));
    assert!(!site.path("state").exists());
}

#[test]
fn standard_input_gives_one_object_a_line_in_order() {
    let site = Site::with_list(numbered_list(0..20_000) + "/^re[0-9]@/\n");
    let input = format!(
        "\u{feff}{}\n  \r\nre1@x.test\r\nSRS0=a=b=list.test=user7@x.test\n<>",
        numbered_list(10_000..90_000)
    );
    let output = site.run_with_input(&["check", "--json", "-"], input.as_bytes());
    let lines: Vec<Value> =
        output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((output.code, lines.len()), (1, 80_003));
    for (number, line) in (10_000..90_000).zip(&lines) {
        assert_eq!(line["address"], format!("user{number}@list.test"));
        assert_eq!(line["line"].as_u64(), (number < 20_000).then_some(number + 1));
        assert_eq!(line["verdict"] == "reject", line["filter"] == "hit");
    }
    let rules: Vec<_> = lines[80_000..].iter().map(|line| line["rule"].as_str()).collect();
    assert_eq!(rules, [Some("/^re[0-9]@/"), Some("user7@list.test"), None]);
}

#[test]
fn a_script_can_ask_line_by_line() {
    let site = Site::with_list("junk.test");
    let mut child =
        site.command(&["check", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for (sender, verdict) in [("a@junk.test", "reject"), ("a@else.test", "accept")] {
        writeln!(child.stdin.as_ref().unwrap(), "{sender}").unwrap();
        assert!(answers.next().unwrap().unwrap().starts_with(&format!("{sender}: {verdict}")));
    }
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn a_saved_mail_is_judged_by_its_envelope_and_headers() {
    let site = Site::with_list("junk.test");
    for (mail, code, text) in [
        ("Return-Path: <a@junk.test>\r\nFrom: a@ok.test\r\n\r\nHello", 1, "a@junk.test: reject"),
        (
            "From a@junk.test Sat Jan  2 10:00:00 2027\nFrom: a@ok.test\n\n",
            1,
            "a@junk.test: reject",
        ),
        ("\u{feff}Subject: x\nfrom: Ann\n <a@junk.test>", 1, "From header"),
        ("From: a@ok.test\n\nFrom: a@junk.test\n", 0, "mail.eml: accept"),
        ("Date: 20 Jun 2002 05:53:48 UT\nFrom: a@junk.test\n\n", 1, "From header"),
        ("Subject: x\rFrom: a@junk.test\r\rHello\r", 1, "From header"),
        ("", 2, "no mail headers"),
        ("Dear Amy,\nFrom: a@junk.test\n", 2, "no mail headers"),
        ("Note: this is from a@junk.test\n", 2, "no mail headers"),
    ] {
        site.write("mail.eml", mail);
        site.run(&["check", "--message", "mail.eml"]).assert(code, &[text]);
    }
}

#[test]
fn a_domain_means_any_sender_there_and_a_file_is_no_sender() {
    let site = Site::with_list("junk.test\n@one.test\namy@ok.test\n");
    for domain in ["junk.test", "Sub.Junk.Test", "@one.test", ".junk.test"] {
        site.run(&["check", domain]).assert(1, &[&format!("{domain}: reject"), "any sender"]);
    }
    site.run(&["check", "ok.test", ".one.test"]).assert(0, &[]);
    site.run_with_input(&["check", "-"], b"junk.test\nok.test\n")
        .assert(1, &["junk.test: reject", "ok.test: accept"]);
    site.write("saved", "From: a@junk.test\n");
    for file in ["saved", "spam.eml", "mail/cur/1"] {
        site.run(&["check", file]).assert(2, &[&format!("--message {file}")]);
    }
}

#[test]
fn an_address_is_explained_for_each_place_in_which_it_fares_differently() {
    let site = Site::with_list("junk.test");
    site.write("pals.txt", "eve@junk.test OK");
    site.configure("[[list]]\npath = 'pals.txt'\nheaders = []\n[[list]]\npath = 'list.txt'");
    site.write("mail.eml", "Return-Path: <eve@junk.test>\nFrom: eve@junk.test\n");
    let expected = "\
eve@junk.test: reject (From header, list list, list.txt:1, rule junk.test)
  reply: 550 5.7.1 Mail from eve@junk.test is not accepted
  envelope: eve@junk.test
    list pals: tried eve@junk.test
      pals.txt:1: eve@junk.test allow: wins
    list list: tried junk.test, test
      list.txt:1: junk.test reject: does not count, since list pals decided first
  From: eve@junk.test
    list pals: tried eve@junk.test
      pals.txt:1: eve@junk.test allow: does not count, since the list does not check this header
    list list: tried junk.test, test
      list.txt:1: junk.test reject: wins
";
    assert_eq!(site.run(&["check", "--message", "mail.eml"]).stdout, expected);
}

#[test]
fn it_says_when_the_daemon_serves_something_else() {
    let site = Site::with_list(numbered_list(0..10));
    site.configure("[[list]]\npath = 'list.txt'\nfeed = true");
    let daemon = site.start();
    assert_eq!(site.run(&["check", "user1@list.test"]).stderr, "");
    site.write("list.txt", "new.test");
    daemon.wait_for_stderr("lost over half");
    site.run(&["check", "a@new.test"])
        .assert(1, &["the daemon serves another version", "lost over half"]);
    site.write("list.txt", "<html>");
    site.run(&["check", "user1@list.test"]).assert(1, &["using the last good version"]);
    site.run(&["check", "a@new.test", "--state-dir", "none"]).assert(2, &["HTML page"]);
}

#[test]
fn each_recipient_gets_a_verdict() {
    let site = Site::with_list("junk.test to=amy@our.test\n");
    let both = ["check", "--recipient", "amy@our.test", "--recipient", "bob@our.test"];
    let verdicts = ["a@junk.test to amy@our.test: reject", "a@junk.test to bob@our.test: accept"];
    site.run(&[&both[..], &["a@junk.test"]].concat()).assert(1, &verdicts);
    let bulk =
        |args: &[&str]| site.run_with_input(&[&both, args].concat(), b"a@junk.test\nb@ok.test\n");
    bulk(&["-"]).assert(1, &verdicts);
    let json = bulk(&["-", "--json"]).stdout;
    let lines = json.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let pairs: Vec<_> =
        lines.map(|line| format!("{} {}", line["recipient"], line["verdict"])).collect();
    assert_eq!(
        pairs.join(" ").replace('"', "").replace("@our.test", ""),
        "amy reject bob accept amy accept bob accept"
    );
}

#[test]
fn check_says_when_the_daemon_runs_other_settings() {
    let site = Site::with_list("junk.test\n");
    let _daemon = site.start();
    let differs = || site.run(&["check", "a@junk.test"]).stderr.contains("other settings");
    site.append("bloomgate.toml", "# Only a comment\n");
    assert!(!differs());
    for settings in ["dry_run = true", "[match]\nexempt_clients = ['192.0.2.1']"] {
        site.configure(&format!("[[list]]\nname = 'local'\npath = 'list.txt'\n{settings}"));
        assert!(differs());
        site.run(&["reload"]).assert(0, &[]);
        assert!(!differs());
    }
}
