//! Lists are cheap: in threads, in descriptors, in address space and in wake-ups.

use std::fs::{self, File};
use std::io::Write;
use std::thread::sleep;
use std::time::Duration;

use crate::support::{Daemon, Site, finish, numbered_list};

/// List `N` is `N.txt`, and holds `N.test`.
fn site_with(lists: usize) -> Site {
    let site = Site::empty();
    let mut sections = String::new();
    for number in 0..lists {
        site.write(&format!("{number}.txt"), format!("n{number}.test\n"));
        sections += &format!("[[list]]\npath = '{number}.txt'\n");
    }
    site.configure(&sections);
    site
}

#[test]
fn a_thousand_lists_share_a_few_threads_and_an_edit_reloads_only_its_own() {
    let site = site_with(1000);
    let daemon = site.start();
    site.run(&["reload"]).assert(0, &["list 999: serving"]);
    daemon.save("500.txt", "edited.test\n");
    assert!(daemon.milter().refuses("a@edited.test") && daemon.milter().refuses("a@n999.test"));
    assert!(daemon.threads().len() <= 16, "{} threads", daemon.threads().len());
    let status = daemon.status();
    let reloads = status["lists"].as_array().unwrap().iter().map(|list| &list["reloads"]);
    assert_eq!(reloads.map(|count| count.as_u64().unwrap()).sum::<u64>(), 1001);
}

#[test]
fn too_few_descriptors_are_named_as_the_cause_and_a_soft_limit_is_raised() {
    let site = site_with(200);
    let limited = |limit, subcommand| finish(site.limited_command(limit, subcommand), b"");
    limited("-n 100", "run").assert(78, &["need 240 open files, and the limit is 100"]);
    limited("-n 100", "lint").assert(2, &["Too many open files", "raise the limit"]);
    limited("-S -n 100", "lint").assert(0, &["200 lists"]);
}

/// How often the threads that read inotify have gone to sleep.
fn inotify_wake_ups(daemon: &Daemon<'_>) -> u64 {
    let switches = |status: String| {
        let (_, rest) = status.split_once("\nvoluntary_ctxt_switches:")?;
        let count = rest.split_whitespace().next()?.parse::<u64>().ok();
        count.filter(|_| status.contains("notify-rs"))
    };
    let statuses = daemon.threads().into_iter().map(|thread| thread.join("status"));
    let counts: Vec<_> =
        statuses.filter_map(|path| switches(fs::read_to_string(path).ok()?)).collect();
    assert!(!counts.is_empty(), "no thread reads inotify");
    counts.iter().sum()
}

#[test]
fn writes_to_another_file_in_the_folder_wake_nothing() {
    let site = site_with(1);
    let mut log = File::create(site.path("mail.log")).unwrap();
    let daemon = site.start();
    let before = inotify_wake_ups(&daemon);
    for _ in 0..300 {
        log.write_all(b"a line\n").unwrap();
        sleep(Duration::from_millis(1));
    }
    // The first load's own reads may still be on their way.
    assert!(inotify_wake_ups(&daemon) - before < 10);
}

#[test]
fn a_large_edit_fits_a_small_address_space() {
    let site = Site::with_list("old.test\n");
    let daemon = site.spawn(site.limited_command("-v 200000", "run")).ready();
    daemon.save("list.txt", numbered_list(0..2_000_000));
    assert!(daemon.milter().refuses("user1999999@list.test"));
}
