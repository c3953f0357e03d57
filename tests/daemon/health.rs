//! What monitoring and a deployment ask: `/healthz`, `status`, the metrics and `lint --errors`.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::process::Command;

use serde_json::json;

use crate::support::{Site, finish, http_get, numbered_list, wait_until};

const FEED: &str = "[[list]]\npath = 'list.txt'\n\
                    [[list]]\npath = 'feed.txt'\nfeed = true\ndry_run = true\naction = 'tag'";

#[test]
fn the_daemon_is_healthy_once_every_list_has_a_version() {
    let site = Site::with_list("");
    site.configure(
        "[listen]\nmilter = 'off'\nmetrics = 'unix:m.sock'\n[[list]]\npath = 'list.txt'",
    );
    let health = || http_get(&format!("unix:{}", site.path("m.sock").display()), "/healthz", "*/*");
    // A first load waits for a writer that has not finished its line.
    let mut writer = site.open_to_append("list.txt");
    writer.write_all(b"junk.te").unwrap();
    let daemon = site.spawn(site.command(&["run"]));
    wait_until("the socket", || site.path("state/control.sock").exists());
    assert!(health().starts_with("HTTP/1.1 503"));
    writer.write_all(b"st\n").unwrap();
    drop(writer);
    let daemon = daemon.ready();
    assert!(health().starts_with("HTTP/1.1 200"));

    fs::remove_file(site.path("list.txt")).unwrap();
    wait_until("the failure", || daemon.status()["lists"][0]["last_failure"].is_string());
    assert!(health().starts_with("HTTP/1.1 200"));
}

#[test]
fn a_refused_update_shows_until_a_newer_version_comes() {
    let site = Site::with_list("");
    site.configure(FEED);
    let daemon = site.start();
    let feed = daemon.status()["lists"][1].clone();
    assert_eq!(
        json!([feed["action"], feed["feed"], feed["dry_run"], feed["last_update"]]),
        json!(["tag", true, true, null])
    );
    let update = |text: &[u8]| site.run_with_input(&["update", "feed", "-"], text).code;
    let is_refused = || daemon.get("/metrics", "").contains("update_refused{list=\"feed\"} 1");
    assert_eq!(update(b"<html>Not found</html>"), 1);
    assert!(is_refused());
    assert_eq!(update(numbered_list(0..100).as_bytes()), 0);
    site.run(&["status", "--check"]).assert(0, &["tag, feed, dry run", "updated   "]);
    let last_good = daemon.status()["lists"][1]["last_update"].clone();
    assert!(daemon.get("/metrics", "").contains("last_update_timestamp_seconds{list=\"feed\"} "));

    site.run_with_input(&["update", "feed", "-", "--dry-run"], b"a.test").assert(1, &[]);
    assert!(!is_refused());
    assert_eq!(update(b"\x1f\x8b broken"), 2);
    site.run(&["status", "--check"]).assert(1, &["was refused: cannot be unpacked"]);
    assert_eq!(update(b"a.test"), 1);
    daemon.stop();
    let daemon = site.start();
    site.run(&["status", "--check"]).assert(1, &["the last update was refused"]);
    assert_eq!(daemon.status()["lists"][1]["last_update"], last_good);
    daemon.save("feed.txt", numbered_list(0..101));
    site.run(&["status", "--check"]).assert(0, &[]);
}

#[test]
#[ignore = "needs promtool, which scripts/fetch-servers unpacks"]
fn promtool_accepts_the_metrics_and_the_example_alerts() {
    let promtool = |args: &[&str], input: &str| {
        let path =
            concat!(env!("CARGO_MANIFEST_DIR"), "/target/servers/prometheus/usr/bin/promtool");
        let mut command = Command::new(path);
        command.args(args);
        finish(command, input.as_bytes())
    };
    let site = Site::with_list("junk.test\n");
    site.configure(FEED);
    let daemon = site.start();
    assert!(daemon.milter().refuses("a@junk.test"));
    site.run_with_input(&["update", "feed", "-"], b"a.test").assert(0, &[]);
    let answer = daemon.get("/metrics", "*/*");
    let metrics = answer.split_once("\r\n\r\n").unwrap().1;
    promtool(&["check", "metrics"], metrics).assert(0, &[]);

    let [alerts] = crate::support::manual::snippets("monitoring", "Example alerts");
    promtool(&["check", "rules", "/dev/stdin"], &alerts).assert(0, &["SUCCESS"]);
    let words = alerts.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    for name in words.filter(|word| word.starts_with("bloomgate_")) {
        assert!(metrics.contains(&format!("\n{name}")), "there is no {name}");
    }
}

#[test]
fn lint_errors_agrees_with_run() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let list = "[[list]]\npath = 'list.txt'";
    let listen = |lines: &str| format!("[listen]\n{lines}\n{list}");
    for (settings, cause) in [
        (format!("{list}\nacton = 'tag'"), "acton"),
        ("[[list]]\npath = 'missing.txt'".into(), "missing.txt"),
        ("[[list]]\npath = 'page.html'".into(), "page.html"),
        (format!("[log]\nfile = 'nowhere/log'\n{list}"), "log.file"),
        (format!("[log]\nfile = '.'\n{list}"), "log.file"),
        (listen("milter = 'unix:nowhere/m.sock'"), "listen.milter"),
        (listen("milter = 'unix:list.txt'"), "not a socket"),
        (listen(&format!("milter = 'unix:{}'", "m".repeat(200))), "listen.milter"),
        (listen("milter = 'unix:m.sock'\npolicy = 'unix:m.sock'"), "listen.policy"),
        (listen("milter = 'inet:192.0.2.1:8895'"), "listen.milter"),
        (format!("[redis]\npassword_file = 'lost'\n{list}\npublish = true"), "lost"),
        (
            "[redis]\nurl = 'unix:///dev/null'\n[[list]]\nname = 'a'\nsource = 'redis'".into(),
            "list a",
        ),
    ] {
        let site = Site::with_list("junk.test\n");
        site.write("page.html", "<html>\n<body>Not found</body>\n</html>\n");
        site.configure(&settings);
        site.run(&["lint", "--errors"]).assert(1, &[cause, "1 error"]);
        assert!(!site.path("state").exists());
        let run = site.run(&["run"]);
        assert!(run.code != 0 && run.stderr.contains(cause), "{run:?}");
    }

    let site = Site::with_list("junk.test\n.sub.test REJECT\nnonsense\nother.test\n");
    site.configure(&format!("[listen]\nmilter = 'inet:127.0.0.1:{port}'\n{FEED}"));
    site.run(&["lint"]).assert(1, &[]);
    site.run(&["lint", "--errors"]).assert(0, &["no errors"]);
    drop(taken);
    site.configure(FEED);
    site.write("feed.txt", numbered_list(0..100));
    let daemon = site.start();
    site.run(&["lint", "--errors"]).assert(0, &[]);
    site.write("feed.txt", "a.test\n");
    site.run(&["lint", "--errors"]).assert(1, &["feed.txt"]);
    daemon.stop();
    fs::remove_dir_all(site.path("state")).unwrap();
    site.write("state", "");
    site.run(&["lint", "--errors"]).assert(1, &["state_dir"]);
}
