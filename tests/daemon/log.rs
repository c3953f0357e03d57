//! The verdict log and the metrics.

use std::fs::{self, OpenOptions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::{Value, json};

use crate::support::milter::{CLEAN, Milter, RECIPIENT};
use crate::support::{Site, wait_until};

#[test]
fn there_is_a_line_for_each_refused_recipient_and_each_finished_message() {
    let site = Site::with_list("# senders\nJunk.Test\n");
    let daemon = site.start();
    let (mut milter, version) = (daemon.milter(), daemon.versions().remove(0));
    milter.mail("<Ann@junk.test>");
    for recipient in ["a@our.test", "b@our.test", "postmaster", "abuse@our.test"] {
        milter.rcpt(recipient);
    }
    milter.end();
    milter.mail("<>");
    milter.rcpt(RECIPIENT);
    milter.header("From", "Ann <ann@junk.test>");
    milter.macros('E', "i", "4AB7");
    milter.end();
    daemon.stop();

    let mut lines = site.verdicts();
    for line in &mut lines {
        let time = line.as_object_mut().unwrap().remove("time").unwrap();
        time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        let reference = line.as_object_mut().unwrap().remove("ref");
        assert_eq!(reference.is_some(), line["verdict"] == "reject");
    }
    let refusal = |recipient| json!({"verdict": "reject", "sender": "Ann@junk.test", "recipient": recipient, "client": "192.0.2.1", "filter": "hit", "matched": "envelope", "list": "local", "version": version, "line": 2, "rule": "junk.test"});
    let exempt = json!({"verdict": "accept", "sender": "Ann@junk.test", "recipient": "postmaster,abuse@our.test", "client": "192.0.2.1", "filter": "miss", "reason": "exempt recipient"});
    let mut by_header = refusal(RECIPIENT);
    for (field, value) in
        [("sender", "<>"), ("from", "ann@junk.test"), ("queue_id", "4AB7"), ("matched", "From")]
    {
        by_header[field] = value.into();
    }
    assert_eq!(lines, [refusal("a@our.test"), refusal("b@our.test"), exempt, by_header]);
}

#[test]
fn text_from_mail_cannot_break_or_forge_a_line() {
    const SENDER: &str =
        "x\" verdict=reject\r\ntime=2027-01-01T00:00:00Z verdict=reject \u{1b}[2J\u{2028}@y.test";
    let site =
        Site::with_list("junk.test\n\u{1b}[31m]: time=2027-01-01T00:00:00Z verdict=reject\n");
    for format in ["text", "json"] {
        site.configure(&format!("[log]\nformat = '{format}'\n[[list]]\npath = 'list.txt'"));
        let daemon = site.start();
        assert_eq!(daemon.milter().sender(SENDER), "accept");
        daemon.stop();
        let log = site.read("daemon.err");
        assert!(!log.contains(['\r', '\u{1b}', '\u{2028}']), "{log}");
        let report = site.run(&["report", "daemon.err", "--sender", "verdict"]);
        report.assert(0, &["1 verdict: 1 accept"]);
        assert!(!report.stdout.contains('\u{1b}'));
    }
}

#[test]
fn a_rotated_log_is_followed_and_stays_private() {
    let site = Site::with_list("junk.test");
    let daemon = site.start();
    let mut milter = daemon.milter();
    milter.sender("before@x.test");
    site.verdict_where(|line| line["sender"] == "before@x.test");
    fs::rename(site.path("verdicts.log"), site.path("verdicts.log.1")).unwrap();
    milter.sender("after@x.test");
    site.verdict_where(|line| line["sender"] == "after@x.test");
    assert_eq!(site.read("verdicts.log.1").lines().count(), 1);
    let named = ["verdicts.log", "state", "state/control.sock"].map(|name| site.path(name));
    for path in named.into_iter().chain([site.list_state(), site.list_state().join("1.segment")]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_rotation_to_a_file_that_cannot_be_opened_loses_no_line_uncounted() {
    let site = Site::with_list("junk.test");
    let daemon = site.start();
    let mut milter = daemon.milter();
    fs::rename(site.path("verdicts.log"), site.path("verdicts.log.1")).unwrap();
    fs::create_dir(site.path("verdicts.log")).unwrap();
    milter.sender("kept@x.test");
    daemon.wait_for_stderr("verdicts still go to the rotated log");
    wait_until("the line", || site.read("verdicts.log.1").contains("kept@x.test"));

    fs::remove_file(site.path("verdicts.log.1")).unwrap();
    milter.sender("lost@x.test");
    daemon.wait_for_stderr("(1 in all): cannot open verdicts.log");
    fs::remove_dir(site.path("verdicts.log")).unwrap();
    milter.sender("after@x.test");
    site.verdict_where(|line| line["sender"] == "after@x.test");
    assert_eq!(daemon.status()["dropped_log_lines"], 1);
}

#[test]
fn a_stalled_log_stalls_no_mail_and_every_line_is_written_or_counted() {
    const MESSAGES: u64 = 4000;
    let site = Site::with_list("junk.test");
    mkfifoat(CWD, site.path("verdicts.log"), Mode::RWXU).unwrap();
    let daemon = site.start();
    let reader = OpenOptions::new().read(true).open(site.path("verdicts.log")).unwrap();
    let (mut milter, sender) = (daemon.milter(), format!("{}@junk.test", "x".repeat(3000)));
    (0..MESSAGES).for_each(|_| assert!(milter.refuses(&sender)));
    let dropped = daemon.status()["dropped_log_lines"].as_u64().unwrap();
    assert!(dropped > 0);
    daemon.wait_for_stderr(&format!("({dropped} in all)"));
    let counter = std::thread::spawn(|| BufReader::new(reader).lines().count() as u64);
    daemon.stop();
    assert_eq!(counter.join().unwrap() + dropped, MESSAGES);
}

#[test]
fn a_log_that_cannot_be_written_is_reported() {
    let site = Site::with_list("junk.test");
    site.configure("[log]\nfile = '/dev/full'\n[[list]]\npath = 'list.txt'");
    let daemon = site.start();
    assert!(daemon.milter().refuses("a@junk.test"));
    daemon.wait_for_stderr("dropped 1 log line (1 in all): No space left");
}

#[test]
fn metrics_count_verdicts_and_name_no_address() {
    let site = Site::with_list("junk.test\nnonsense\n");
    site.configure("[[list]]\nname = 'a\"b'\npath = 'list.txt'");
    let daemon = site.start();
    let mut milter = daemon.milter();
    assert!(
        milter.refuses("a@junk.test") && milter.refuses("b@junk.test") && !milter.refuses(CLEAN)
    );
    fs::remove_file(site.path("list.txt")).unwrap();
    wait_until("the failure", || daemon.status()["lists"][0]["last_failure"].is_string());
    site.run(&["status"]).assert(0, &["FAILING"]);
    site.run(&["status", "--check"]).assert(1, &["FAILING"]);
    let get = |path, types| daemon.get(path, types);
    let metrics = get("/metrics", "*/*");
    for expected in [
        "HTTP/1.1 200 OK",
        "Content-Type: text/plain; version=0.0.4; charset=utf-8",
        "# TYPE bloomgate_verdicts_total counter",
        "# HELP bloomgate_dropped_log_lines_total Log lines lost.",
        r#"bloomgate_verdicts_total{verdict="reject",list="a\"b"} 2"#,
        r#"bloomgate_verdicts_total{verdict="accept",list=""} 1"#,
        r#"bloomgate_filter_total{result="hit"} 2"#,
        r#"bloomgate_filter_total{result="miss"} 1"#,
        r#"bloomgate_list_entries{list="a\"b"} 1"#,
        r#"bloomgate_list_skipped_lines{list="a\"b"} 1"#,
        r#"bloomgate_list_failing{list="a\"b"} 1"#,
        r#"bloomgate_reloads_total{list="a\"b",result="failed"} 1"#,
        "bloomgate_verdict_seconds_count 3",
        "bloomgate_store_errors_total 0",
        "bloomgate_dropped_log_lines_total 0",
        "bloomgate_connections 2",
    ] {
        assert!(metrics.lines().any(|line| line == expected), "{expected} is not in {metrics}");
    }
    assert!(!metrics.contains("junk.test") && !metrics.contains("# EOF"));
    let open = get("/metrics", "application/openmetrics-text;version=1.0.0,text/plain;q=0.5");
    assert!(open.contains("Content-Type: application/openmetrics-text"), "{open}");
    assert!(open.contains("# TYPE bloomgate_verdicts counter\n") && open.ends_with("# EOF\n"));
    assert!(get("/", "*/*").starts_with("HTTP/1.1 404"));
}

#[test]
fn verdicts_can_go_to_standard_output_without_mail_that_matched_nothing() {
    let site = Site::with_list("junk.test\nfriend.test OK\ntrial.test WARN\n");
    site.configure("[log]\nfile = '-'\naccepted = false\n[[list]]\npath = 'list.txt'");
    let mut command = site.command(&["run"]);
    command.stdout(fs::File::create(site.path("out")).unwrap());
    let daemon = site.spawn(command).ready();
    for sender in ["a@junk.test", CLEAN, "a@friend.test", "a@trial.test"] {
        daemon.milter().sender(sender);
    }
    wait_until("all to be counted", || daemon.status()["verdicts"]["accept"] == 3);
    daemon.stop();
    let log = site.read("out");
    let rules: Vec<_> = log.lines().map(|line| line.split("rule=").nth(1).unwrap()).collect();
    let keys: Vec<_> = rules.iter().filter_map(|rule| rule.split(' ').next()).collect();
    assert_eq!(keys, ["junk.test", "friend.test", "trial.test"]);
    assert!(!site.read("daemon.err").contains("verdict="));
}

#[test]
fn the_logs_mode_holds_for_each_file_after_a_rotation() {
    let site = Site::with_list("junk.test\n");
    let configure = |mode| {
        site.configure(&format!(
            "[log]\nfile = 'v.log'\nfile_mode = '{mode}'\n[[list]]\npath = 'list.txt'"
        ));
    };
    configure("rw");
    site.run(&["run"]).assert(78, &["log.file_mode", "is not a mode"]);
    configure("0664");
    let daemon = site.start();
    for _ in 0..2 {
        daemon.milter().sender("a@junk.test");
        wait_until("a line", || !site.read("v.log").is_empty());
        assert_eq!(site.path("v.log").metadata().unwrap().permissions().mode() & 0o777, 0o664);
        fs::rename(site.path("v.log"), site.path("v.log.1")).unwrap();
    }
}

#[test]
fn the_level_decides_which_of_the_daemons_own_messages_are_written() {
    let site = Site::with_list("junk.test\n192.0.2.1\n");
    let messages = |level: &str, variable: &str| {
        site.configure(&format!(
            "[listen]\nmilter = 'unix:m.sock'\n[log]\nformat = 'json'\nlevel = '{level}'\n\
             [[list]]\npath = 'list.txt'"
        ));
        let mut command = site.command(&["run"]);
        command.env("RUST_LOG", variable);
        let daemon = site.spawn(command);
        wait_until("the daemon to answer", || site.run(&["status"]).code == 0);
        assert!(
            Milter::open(&format!("unix:{}", site.path("m.sock").display())).refuses("a@junk.test")
        );
        daemon.stop();
        let log = site.read("daemon.err");
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>()
    };
    let has =
        |lines: &[Value], name: &str, value: &str| lines.iter().any(|line| line[name] == value);

    for lines in [messages("Debug", ""), messages("error", "bloomgate=debug")] {
        assert!(has(&lines, "request", "RCPT") && has(&lines, "level", "info"), "{lines:?}");
        assert!(lines.iter().any(|line| line["list"] == "list" && line["decision"].is_string()));
    }
    for lines in [messages("warn", "other=debug"), messages("debug", "warn")] {
        assert!(has(&lines, "level", "warning") && has(&lines, "verdict", "reject"), "{lines:?}");
        assert!(!has(&lines, "level", "info") && !has(&lines, "level", "debug"), "{lines:?}");
    }
}
