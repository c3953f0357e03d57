//! Saving the file is enough, and a bad save does no harm.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::Duration;

use rustix::process::Signal;

use crate::support::{Site, User, numbered_list, wait_until};

/// Longer than the poll and the quiet time together.
const LONG_PAUSE: Duration = Duration::from_millis(4500);

#[test]
fn every_way_of_saving_takes_effect_on_an_open_connection() {
    User::each(every_way_of_saving);
}

fn every_way_of_saving(user: User) {
    let site = Site::with_list("start.test\n");
    let daemon = site.start_as(user);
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
    daemon.after(|| site.append("list.txt", "more.test\n"));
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
    let site = Site::empty();
    for (folder, text) in [("outer", "one.test"), ("next", "two.test")] {
        fs::create_dir_all(site.path(folder).join("inner")).unwrap();
        site.write(&format!("{folder}/inner/list.txt"), text);
    }
    site.configure("[[list]]\npath = 'outer/inner/list.txt'");
    let daemon = site.start_as(User::Stranger);
    // Only the folder that holds the file is watched, not the one above it.
    daemon.after(|| {
        fs::rename(site.path("outer"), site.path("old")).unwrap();
        fs::rename(site.path("next"), site.path("outer")).unwrap();
    });
    assert!(daemon.milter().refuses("a@two.test"));
}

#[test]
fn a_file_does_not_go_live_until_its_writer_closes_it() {
    User::each(|user| {
        let site = Site::with_list("old.test\n");
        let daemon = site.start_as(user);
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
    });
}

#[test]
fn a_file_that_is_created_empty_waits_for_its_writer() {
    User::each(|user| {
        let site = Site::with_list("old.test\n");
        let daemon = site.start_as(user);
        fs::remove_file(site.path("list.txt")).unwrap();
        let mut writer = File::create(site.path("list.txt")).unwrap();
        sleep(LONG_PAUSE);
        assert!(daemon.milter().refuses("a@old.test"));
        writer.write_all(b"new.test\n").unwrap();
        daemon.after(|| drop(writer));
    });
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
                site.append("list.txt", &format!("more{number}@list.test\n"));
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

#[test]
fn a_refused_configuration_leaves_the_old_list_following_its_file_and_saved() {
    let site = Site::with_list("junk.test\n");
    let daemon = site.start();
    let good = site.read("bloomgate.toml");
    site.configure(
        "[[list]]\nname = 'local'\npath = 'list.txt'\naction = 'defer'\n[[list]]\npath = 'absent.txt'",
    );
    site.run(&["reload"]).assert(1, &["kept the old settings", "list local: serving"]);
    assert!(daemon.milter().sender("a@junk.test").starts_with("550"));
    site.write("bloomgate.toml", good);
    daemon.save("list.txt", "more.test\n");
    daemon.stop();
    fs::remove_file(site.path("list.txt")).unwrap();
    assert!(site.start().milter().sender("a@more.test").starts_with("550"));
}

#[test]
fn a_commit_that_fails_is_shown_and_tried_again() {
    let site = Site::with_list("old.test\n");
    let daemon = site.start();
    let manifest = site.list_state().join("manifest");
    wait_until("the commit", || manifest.exists());
    let obstacle = site.list_state().join("manifest.new");
    fs::create_dir(&obstacle).unwrap();
    daemon.save("list.txt", "new.test\n");
    wait_until("the failure", || daemon.status()["lists"][0]["save_failure"].is_string());
    site.run(&["status"]).assert(0, &["FAILING", "cannot be saved to disk", "Is a directory"]);
    assert!(daemon.milter().refuses("a@new.test"));

    let before = fs::read(&manifest).unwrap();
    fs::remove_dir(obstacle).unwrap();
    wait_until("the retry", || daemon.status()["lists"][0]["save_failure"].is_null());
    assert_ne!(fs::read(&manifest).unwrap(), before);
}

#[test]
fn a_deleted_state_folder_or_control_socket_is_made_again() {
    let site = Site::with_list("junk.test\n");
    let daemon = site.start();
    let is_reachable = || site.run(&["status"]).code == 0;
    fs::remove_file(site.path("state/control.sock")).unwrap();
    wait_until("a new socket", is_reachable);
    fs::rename(site.path("state"), site.path("doomed")).unwrap();
    wait_until("the deletion", || fs::remove_dir_all(site.path("doomed")).is_ok());
    wait_until("a new folder", is_reachable);
    site.run(&["run"]).assert(78, &["already running"]);
    wait_until("the list to be saved", || site.list_state().join("manifest").exists());
    daemon.stop();
    assert!(!site.path("state/control.sock").exists());
}
