//! Saving the file is enough, and a bad save does no harm.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{chown, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::Duration;

use rustix::process::{Signal, geteuid};

use crate::support::{BINARY, Daemon, Site, numbered_list, wait_until};

/// Longer than the poll and the quiet time together.
const LONG_PAUSE: Duration = Duration::from_millis(4500);

/// Under root, runs as a user that does not own the list, and so cannot ask who has it open.
fn start_unprivileged(site: &Site) -> Daemon<'_> {
    if !geteuid().is_root() {
        return site.start();
    }
    const NOBODY: u32 = 65534;
    fs::copy(BINARY, site.path("bloomgate")).unwrap();
    fs::create_dir(site.path("state")).unwrap();
    site.write("verdicts.log", "");
    ["state", "verdicts.log"]
        .iter()
        .for_each(|name| chown(site.path(name), Some(NOBODY), None).unwrap());
    let mut command = Command::new(site.path("bloomgate"));
    command.current_dir(site.root()).args(["run", "-c", "bloomgate.toml"]).uid(NOBODY).gid(NOBODY);
    // Another test's fork may still hold the fresh copy open for writing.
    wait_until("the copy to be runnable", || {
        Command::new(site.path("bloomgate")).arg("-V").output().is_ok()
    });
    site.spawn(command).ready()
}

fn append(site: &Site, text: &str) {
    OpenOptions::new()
        .append(true)
        .open(site.path("list.txt"))
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
}

#[test]
fn every_way_of_saving_takes_effect_on_an_open_connection() {
    let site = Site::with_list("start.test\n");
    let daemon = start_unprivileged(&site);
    let mut milter = daemon.milter();
    let (list, draft) = (site.path("list.txt"), site.path("draft"));
    type Save<'a> = &'a dyn Fn(&str);
    let ways: [(&str, Save<'_>); 5] = [
        ("in-place", &|text| site.write("list.txt", text)),
        ("rename", &|text| {
            site.write("draft", text);
            fs::rename(&draft, &list).unwrap();
        }),
        ("backup", &|text| {
            fs::rename(&list, &draft).unwrap();
            site.write("list.txt", text);
        }),
        ("link", &|text| {
            fs::create_dir(site.path("elsewhere")).unwrap();
            site.write("elsewhere/target", text);
            symlink("elsewhere/target", site.path("link")).unwrap();
            fs::rename(site.path("link"), &list).unwrap();
        }),
        ("target", &|text| site.write("elsewhere/target", text)),
    ];
    let mut previous = "start";
    for (name, save) in ways {
        daemon.after(|| save(&format!("{name}.test\n")));
        assert!(
            milter.refuses(&format!("a@{name}.test"))
                && !milter.refuses(&format!("a@{previous}.test")),
            "{name}"
        );
        previous = name;
    }
    daemon.after(|| append(&site, "more.test\n"));
    assert!(milter.refuses("a@more.test"));
    assert!(!daemon.stderr().contains("error"), "{}", daemon.stderr());
}

#[test]
fn a_swapped_folder_is_followed() {
    let site = Site::empty();
    let fill = |folder: &str, text: &str| {
        fs::create_dir(site.path(folder)).unwrap();
        site.write(&format!("{folder}/list.txt"), text);
    };
    fill("v1", "one.test");
    symlink("v1", site.path("current")).unwrap();
    site.configure("[[list]]\npath = 'current/list.txt'");
    let daemon = site.start();
    daemon.after(|| {
        fill("v2", "two.test");
        symlink("v2", site.path("next")).unwrap();
        fs::rename(site.path("next"), site.path("current")).unwrap();
    });
    assert!(daemon.milter().refuses("a@two.test"));
    daemon.after(|| {
        fill("v3", "three.test");
        fs::rename(site.path("v2"), site.path("old")).unwrap();
        fs::rename(site.path("v3"), site.path("v2")).unwrap();
    });
    daemon.save("v2/list.txt", "four.test");
    assert!(daemon.milter().refuses("a@four.test"));
}

#[test]
fn a_change_that_inotify_misses_is_polled_for() {
    let site = Site::with_list("one.test");
    fs::create_dir(site.path("unwatched")).unwrap();
    fs::hard_link(site.path("list.txt"), site.path("unwatched/twin")).unwrap();
    let daemon = start_unprivileged(&site);
    daemon.save("unwatched/twin", "two.test");
    assert!(daemon.milter().refuses("a@two.test"));
}

#[test]
fn a_file_does_not_go_live_until_its_writer_closes_it() {
    let site = Site::with_list("old.test\n");
    let daemon = start_unprivileged(&site);
    let mut milter = daemon.milter();
    let mut writer = File::create(site.path("list.txt")).unwrap();
    writer.write_all(b"firm.test\n").unwrap();
    site.configure("[[list]]\nname = 'local'\npath = 'list.txt'\nsubdomains = false");
    site.run(&["reload"]).assert(1, &["still being written"]);
    daemon.wait_for_stderr("still being written");
    assert!(milter.refuses("a@old.test") && !milter.refuses("pal@firm.test"));
    writer.write_all(b"pal@firm.test OK\n").unwrap();
    daemon.after(|| drop(writer));
    assert!(milter.refuses("a@firm.test") && !milter.refuses("pal@firm.test"));
}

#[test]
fn a_file_that_is_created_empty_waits_for_its_writer() {
    let site = Site::with_list("old.test\n");
    let daemon = start_unprivileged(&site);
    fs::remove_file(site.path("list.txt")).unwrap();
    let mut writer = File::create(site.path("list.txt")).unwrap();
    sleep(LONG_PAUSE);
    assert!(daemon.milter().refuses("a@old.test"));
    writer.write_all(b"new.test\n").unwrap();
    daemon.after(|| drop(writer));
}

#[test]
fn a_shrunken_list_goes_live_only_once_it_has_stayed() {
    let site = Site::with_list(numbered_list(0..10));
    let daemon = site.start();
    site.write("list.txt", "");
    sleep(Duration::from_millis(200));
    daemon.save("list.txt", numbered_list(0..11));
    assert!(!daemon.stderr().contains(", 0 entries"));
    daemon.save("list.txt", numbered_list(0..2));
    daemon.wait_for_stderr("lost over half its entries, from 11 to 2");
    assert!(!daemon.milter().refuses("user5@list.test"));
}

#[test]
fn a_bad_or_missing_file_leaves_the_last_good_version_serving() {
    let site = Site::with_list("good.test\n");
    let spoilers: [(&dyn Fn(), &str); 4] = [
        (&|| site.write("list.txt", "<!DOCTYPE html>\n<p>Not found"), "HTML page"),
        (&|| site.write("list.txt", "a@x.test,1\n".repeat(6)), "needs `format = \"csv\"`"),
        (&|| fs::remove_file(site.path("list.txt")).unwrap(), "No such file"),
        (&|| fs::create_dir(site.path("list.txt")).unwrap(), "a folder"),
    ];
    let mut daemon = site.start();
    for (spoil, cause) in spoilers {
        spoil();
        for _ in ["while running", "after a kill"] {
            wait_until(cause, || {
                daemon.status()["lists"][0]["last_failure"]
                    .as_str()
                    .is_some_and(|f| f.contains(cause))
            });
            daemon.wait_for_stderr("still serving");
            assert!(daemon.milter().refuses("a@good.test"));
            drop(daemon);
            daemon = site.start();
        }
    }
    fs::remove_dir(site.path("list.txt")).unwrap();
    daemon.save("list.txt", "new.test");
    wait_until("the failure to clear", || daemon.status()["lists"][0]["last_failure"].is_null());
}

#[test]
fn a_list_that_is_appended_to_all_the_time_still_goes_live() {
    let site = Site::with_list(numbered_list(0..300_000));
    let (daemon, is_done) = (site.start(), AtomicBool::new(false));
    let mut milter = daemon.milter();
    scope(|scope| {
        scope.spawn(|| {
            for number in (0..60_000).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                append(&site, &format!("more{number}@list.test\n"));
                sleep(Duration::from_millis(2));
            }
        });
        wait_until("an appended line", || milter.refuses("more200@list.test"));
        is_done.store(true, Ordering::Relaxed);
    });
}

#[test]
fn one_files_text_is_never_served_in_the_name_of_another() {
    let site = Site::with_list("pal.test\n");
    site.write("long.txt", numbered_list(0..10));
    site.configure("[[list]]\nname = 'local'\npath = 'list.txt'\naction = 'tag'\nfeed = true");
    let daemon = site.start();
    for refused in
        ["path = 'typo.txt'", "path = 'long.txt'\nfeed = true\n[[list]]\npath = 'absent.txt'"]
    {
        site.configure(&format!("[[list]]\nname = 'local'\n{refused}"));
        site.run(&["reload"]).assert(1, &["kept the old settings"]);
        assert!(daemon.milter().sender("a@pal.test").starts_with("add X-Bloomgate"));
        assert!(!daemon.milter().refuses("user1@list.test"));
    }
}

#[test]
fn new_settings_apply_and_bad_ones_do_not() {
    let site = Site::with_list("junk.test\n");
    let daemon = site.start();
    let mut milter = daemon.milter();
    site.write("more.txt", "more.test\nnot an entry\n");
    site.configure("[log]\n[[list]]\nname = 'local'\npath = 'list.txt'\naction = 'defer'\n[[list]]\npath = 'more.txt'");
    site.run(&["reload"]).assert(
        0,
        &["list more: serving", "more.txt:2: skipped", "`log` takes effect only after a restart"],
    );
    assert!(milter.sender("a@junk.test").starts_with("450") && milter.refuses("a@more.test"));

    site.configure("[[list]]\nname = 'local'\npath = 'list.txt'\n[[list]]\npath = 'absent.txt'");
    site.run(&["reload"]).assert(1, &["kept the old settings", "absent.txt"]);
    site.configure("[[list]\n");
    site.run(&["reload"]).assert(1, &["kept the old settings", "bloomgate.toml:2"]);
    daemon.save("list.txt", "other.test\n");
    assert!(milter.sender("a@other.test").starts_with("450") && milter.refuses("a@more.test"));

    site.configure("[[list]]\npath = 'more.txt'");
    daemon.after(|| daemon.signal(Signal::HUP));
    assert!(!milter.refuses("a@other.test"));
}
