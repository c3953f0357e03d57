//! Every finished edit goes live and no partial file does, whoever else has the file open.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread::{scope, sleep};
use std::time::Duration;

use crate::support::{Daemon, Site, User, finish, numbered_list, wait_until};

/// Longer than any file has to stay unchanged when no writer is known.
const PAUSE: Duration = Duration::from_secs(3);

/// Runs the trial while `append` is given `log0@list.test` and onwards, ten lines a second.
fn while_logging(mut append: impl FnMut(&str) + Send, trial: impl FnOnce()) {
    let (running, ended) = channel::<()>();
    scope(|scope| {
        scope.spawn(move || {
            for number in 0.. {
                append(&format!("log{number}@list.test\n"));
                if ended.recv_timeout(Duration::from_millis(100)) != Err(RecvTimeoutError::Timeout)
                {
                    break;
                }
            }
        });
        let _running = running;
        trial();
    });
}

/// Appends through one descriptor, which stays open.
fn logger(site: &Site) -> impl FnMut(&str) + Send + use<> {
    let mut file = site.open_to_append("list.txt");
    move |line| file.write_all(line.as_bytes()).unwrap()
}

fn wait_for_refusal(daemon: &Daemon<'_>, sender: &str) {
    let mut milter = daemon.milter();
    wait_until(sender, || milter.refuses(sender));
}

/// Waits for a line that the logger has yet to write.
fn wait_for_more_lines(daemon: &Daemon<'_>) {
    let text = daemon.site.read("list.txt");
    let numbers = text.lines().filter_map(|line| line.strip_prefix("log")?.split('@').next());
    let last: u64 = numbers.filter_map(|number| number.parse().ok()).max().unwrap_or(0);
    let mut milter = daemon.milter();
    wait_until("a later line", || {
        (last + 1..last + 20).any(|number| milter.refuses(&format!("log{number}@list.test")))
    });
}

fn shell(site: &Site, script: &str) {
    let mut command = Command::new("sh");
    command.current_dir(site.root()).args(["-c", script]);
    finish(command, b"").assert(0, &[]);
}

#[test]
fn a_list_that_a_logger_holds_open_starts_follows_it_and_restarts() {
    User::each(|user| {
        let site = Site::with_list("old.test\n");
        while_logging(logger(&site), || {
            for _ in ["a first start", "a restart"] {
                let daemon = site.start_as(user);
                assert!(daemon.milter().refuses("a@old.test"));
                wait_for_more_lines(&daemon);
                site.run(&["reload"]).assert(0, &["list local: serving"]);
            }
        });
    });
}

#[test]
fn a_reload_adds_a_list_that_a_logger_holds_open() {
    User::each(|user| {
        let site = Site::with_list("");
        site.write("first.txt", "first.test\n");
        site.configure("[[list]]\npath = 'first.txt'");
        let daemon = site.start_as(user);
        while_logging(logger(&site), || {
            site.configure("[[list]]\npath = 'first.txt'\n[[list]]\npath = 'list.txt'");
            site.run(&["reload"]).assert(0, &["list list: serving"]);
            wait_for_more_lines(&daemon);
        });
    });
}

#[test]
fn a_first_start_during_a_download_ends_with_the_cause() {
    User::each(|user| {
        let site = Site::with_list("");
        let mut append = logger(&site);
        // Each piece ends in the middle of a line.
        while_logging(
            move |line| append(&format!("\n{}", line.trim())),
            || {
                finish(site.run_command_of(user), b"")
                    .assert(1, &["list.txt: is still being written"]);
            },
        );
    });
}

#[test]
fn a_loggers_unfinished_line_waits() {
    User::each(|user| {
        let site = Site::with_list("old.test\n");
        let daemon = site.start_as(user);
        let mut append = logger(&site);
        daemon.after(|| append("new.test\nfirm.test"));
        let mut milter = daemon.milter();
        assert!(milter.refuses("a@new.test") && !milter.refuses("a@firm.test"));
        daemon.after(|| append(".example\n"));
        assert!(milter.refuses("a@firm.test.example") && !milter.refuses("a@firm.test"));
    });
}

#[test]
fn a_save_in_place_goes_live_under_a_logger() {
    User::each(|user| {
        let site = Site::with_list(numbered_list(0..1000));
        let daemon = site.start_as(user);
        while_logging(logger(&site), || {
            wait_for_more_lines(&daemon);
            site.write("list.txt", numbered_list(1..1001));
            wait_for_refusal(&daemon, "user1000@list.test");
            assert!(!daemon.milter().refuses("user0@list.test"));
            wait_for_more_lines(&daemon);
        });
    });
}

#[test]
fn a_pruned_list_goes_live_while_a_script_appends() {
    User::each(|user| {
        let site = Site::with_list(numbered_list(0..10_000));
        let daemon = site.start_as(user);
        while_logging(
            |line| site.append("list.txt", line),
            || {
                site.write("draft", numbered_list(0..10));
                fs::rename(site.path("draft"), site.path("list.txt")).unwrap();
                let mut milter = daemon.milter();
                wait_until("the pruning", || !milter.refuses("user500@list.test"));
                daemon.wait_for_stderr("lost over half its entries");
                wait_for_more_lines(&daemon);
            },
        );
    });
}

#[test]
fn a_change_with_no_close_goes_live() {
    User::each(|user| {
        let site = Site::with_list(numbered_list(0..200_000));
        let daemon = site.start_as(user);
        site.write("new", numbered_list(200_000..400_000));
        shell(&site, "cp new list.txt; touch -c -m list.txt");
        wait_for_refusal(&daemon, "user399999@list.test");
    });
}

#[test]
fn a_logger_that_writes_to_the_replaced_file_holds_up_nothing() {
    User::each(|user| {
        let site = Site::with_list(numbered_list(0..200_000));
        let daemon = site.start_as(user);
        while_logging(logger(&site), || {
            shell(&site, "sed -i s/^user5@/edited@/ list.txt");
            wait_for_refusal(&daemon, "edited@list.test");
            site.run(&["reload"]).assert(0, &[]);
        });
    });
}

#[test]
fn touch_and_readers_do_not_end_a_slow_write() {
    User::each(|user| {
        let site = Site::with_list("old.test\n");
        let daemon = site.start_as(user);
        let mut writer = File::create(site.path("list.txt")).unwrap();
        writer.write_all(b"firm.test\n").unwrap();
        shell(&site, "touch list.txt; cat list.txt; : >> list.txt");
        sleep(PAUSE);
        let mut milter = daemon.milter();
        assert!(milter.refuses("a@old.test") && !milter.refuses("pal@firm.test"));
        writer.write_all(b"pal@firm.test OK\n").unwrap();
        daemon.after(|| drop(writer));
        assert!(milter.refuses("a@firm.test") && !milter.refuses("pal@firm.test"));
    });
}

#[test]
fn a_rewrite_that_starts_right_after_a_rename_is_not_read_in_part() {
    User::each(|user| {
        let site = Site::with_list(numbered_list(0..100));
        let daemon = site.start_as(user);
        for round in 1..=50 {
            let end = format!("round{round}@list.test\n");
            site.write("draft", numbered_list(0..100));
            fs::rename(site.path("draft"), site.path("list.txt")).unwrap();
            let mut writer = File::create(site.path("list.txt")).unwrap();
            writer.write_all(numbered_list(0..80).as_bytes()).unwrap();
            sleep(Duration::from_millis(20));
            writer.write_all((numbered_list(80..99) + &end).as_bytes()).unwrap();
            drop(writer);
            wait_for_refusal(&daemon, end.trim());
        }
        assert!(!daemon.stderr().contains(", 80 entries"));
    });
}
