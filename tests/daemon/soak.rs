//! Mail at full rate while the list alternates between two versions.
//!
//! It runs for a few seconds, or for `SOAK_SECONDS`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::thread::{scope, sleep, spawn};
use std::time::{Duration, Instant};

use rustix::fs::{CWD, Mode, mkfifoat};

use crate::support::milter::{CLEAN, Milter, RECIPIENT};
use crate::support::{Daemon, Site, numbered_list, wait_until};

const CLIENTS: usize = 8;

/// Each version holds one of two domains and tags the other. So mail from both is held, unless
/// its envelope and its header are judged by different versions.
fn version(number: usize) -> String {
    let [first, last] = if number.is_multiple_of(2) { ["HOLD", "TAG"] } else { ["TAG", "HOLD"] };
    // Every tenth version needs a new base.
    let shift = number / 10 % 2 * 50_000;
    format!("one.test {first}\n{}two.test {last}\n", numbered_list(shift..shift + 100_000))
}

/// Returns how many messages it sent.
fn send_until(endpoint: &str, end: Instant) -> u64 {
    let mut sent = 0;
    while Instant::now() < end {
        let mut milter = Milter::open(endpoint);
        let listed = format!("user{}@list.test", 50_000 + sent % 50_000);
        for (sender, from, expected) in [
            ("a@one.test", "a@two.test", "hold"),
            ("a@two.test", "a@one.test", "hold"),
            (&listed, CLEAN, "550"),
            (CLEAN, CLEAN, "accept"),
        ] {
            let answer = milter.message(sender, from, &[RECIPIENT]);
            assert!(answer.starts_with(expected), "{sender}: {answer}");
            sent += 1;
        }
    }
    sent
}

/// Private memory in KB, and open descriptors.
fn footprint(daemon: &Daemon<'_>) -> (u64, usize) {
    wait_until("connections to close", || daemon.status()["connections"] == 0);
    sleep(Duration::from_secs(1));
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.pid())).unwrap();
    let memory = status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap();
    (memory.parse().unwrap(), fs::read_dir(format!("/proc/{}/fd", daemon.pid())).unwrap().count())
}

#[test]
fn every_verdict_is_right_and_logged_and_nothing_grows() {
    let seconds = std::env::var("SOAK_SECONDS").map_or(5, |seconds| seconds.parse().unwrap());
    let site = Site::with_list(version(0));
    site.configure("[listen]\nmilter = 'unix:m.sock'\n[[list]]\npath = 'list.txt'");
    mkfifoat(CWD, site.path("verdicts.log"), Mode::RWXU).unwrap();
    let (daemon, endpoint) = (site.start(), format!("unix:{}", site.path("m.sock").display()));
    let log = BufReader::new(File::open(site.path("verdicts.log")).unwrap());
    let logged = spawn(|| log.split(b'\n').count() as u64);

    let (mut sent, mut versions) = (0, 0);
    let mut run_for = |span: Duration| {
        let (end, endpoint) = (Instant::now() + span, &endpoint);
        scope(|scope| {
            let clients: Vec<_> =
                (0..CLIENTS).map(|_| scope.spawn(move || send_until(endpoint, end))).collect();
            while Instant::now() < end || versions < 10 {
                versions += 1;
                daemon.save("list.txt", version(versions));
                sleep(Duration::from_millis(50));
            }
            sent += clients.into_iter().map(|client| client.join().unwrap()).sum::<u64>();
        });
        footprint(&daemon)
    };
    let early = run_for(Duration::from_secs(seconds) / 5);
    let late = run_for(Duration::from_secs(seconds) * 4 / 5);
    let dropped = daemon.status()["dropped_log_lines"].as_u64().unwrap();
    daemon.stop();
    println!(
        "{sent} messages, {versions} versions, {dropped} lines dropped; KB and descriptors: {early:?}, then {late:?}"
    );
    assert_eq!(logged.join().unwrap() + dropped, sent);
    // A version has one file or two.
    assert!(late.0 < early.0 + 4096 && late.1 <= early.1 + 1, "{early:?} grew to {late:?}");
}
