//! Saved state: kills, damage, full disks and old releases never give a wrong verdict.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use crate::support::{Daemon, Site, numbered_list, wait_until};

/// Large enough for edits to become overlays, and for a restart to trust the saved stamp.
const ENTRIES: usize = 30_000;

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

fn segments(site: &Site) -> Vec<PathBuf> {
    let mut files = files_in(&site.list_state());
    files.retain(|file| file.extension().is_some_and(|extension| extension == "segment"));
    files
}

fn copy_folder(from: &Path, to: &Path) {
    let _ = fs::remove_dir_all(to);
    fs::create_dir_all(to).unwrap();
    for file in files_in(from) {
        fs::copy(&file, to.join(file.file_name().unwrap())).unwrap();
    }
}

#[test]
fn an_unchanged_list_is_not_rebuilt_and_changed_settings_are_obeyed() {
    let site = Site::with_list(numbered_list(0..ENTRIES) + "firm.test\n");
    site.start().stop();
    let built = segments(&site);
    assert!(site.start().milter().refuses("a@x.firm.test"));
    assert_eq!(segments(&site), built);

    fs::remove_file(site.path("list.txt")).unwrap();
    site.configure("[[list]]\nname = 'local'\npath = 'list.txt'\nsubdomains = false");
    let daemon = site.start();
    assert!(!daemon.milter().refuses("a@x.firm.test") && daemon.milter().refuses("a@firm.test"));
}

/// Starts on state that release 0.1.0 saved, for lists whose files are gone.
fn start_on_fixture<'a>(site: &'a Site, fixture: &str) -> Daemon<'a> {
    let folders =
        files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(fixture));
    let own = |folder: &PathBuf| site.path("state/lists").join(folder.file_name().unwrap());
    folders.iter().for_each(|folder| copy_folder(folder, &own(folder)));
    let daemon = site.start();
    // Tables from other code are never used: the text is indexed again, into a new segment.
    for folder in &folders {
        wait_until("the old segments to go", || !own(folder).join("1.segment").exists());
    }
    daemon
}

#[test]
fn format_1_cells_open_whole() {
    let site = Site::empty();
    site.configure(
        "[[list]]\nname = 'csv'\npath = 'l.csv'\n[[list]]\nname = 'json'\npath = 'l.json'",
    );
    let daemon = start_on_fixture(&site, "format-1-cells");
    let mut milter = daemon.milter();
    for (sender, line) in [
        ("ann@junk.test", 2),
        ("bo@junk.test", 3),
        ("cy@junk.test", 3),
        ("a@x.firm.test", 7),
        ("a@json.test", 1),
        ("a@bücher.test", 2),
    ] {
        assert!(milter.refuses(sender), "{sender}");
        assert_eq!(site.verdict_where(|logged| logged["sender"] == sender)["line"], line);
    }
    for skipped in ["pal@ok.test", "short@junk.test", "b@json.test"] {
        assert!(!milter.refuses(skipped), "{skipped}");
    }
    for cause in ["may be an exception", "lacks the column", "is not a string"] {
        daemon.wait_for_stderr(cause);
    }
}

#[test]
fn format_1_opens_whole() {
    let site = Site::empty();
    site.configure("[[list]]\nname = 'local'\npath = 'l.txt'");
    let daemon = start_on_fixture(&site, "format-1");
    assert_eq!(daemon.status()["lists"][0]["entries"], 6);
    let mut milter = daemon.milter();
    for (sender, answer, line) in [
        ("first@old.test", "550 5.7.1 Mail", 1),
        ("a@x.firm.test", "550 5.7.1 over two lines", 2),
        ("pal@firm.test", "accept", 4),
        ("added@new.test", "450", 2006),
        ("a@bücher.test", "550", 4007),
        ("news7@x.test", "hold", 4008),
    ] {
        assert!(milter.sender(sender).starts_with(answer), "{sender}");
        assert_eq!(site.verdict_where(|logged| logged["sender"] == sender)["line"], line);
    }
    assert!(!milter.refuses("removed@old.test"));
}

/// Which of the two versions in the kill test is being served. Fails on any mixture.
fn served_side(daemon: &Daemon<'_>) -> bool {
    let mut milter = daemon.milter();
    let is_odd = milter.refuses("first@odd.test");
    for sender in ["first@even.test", "last@even.test", "last@odd.test"] {
        assert_eq!(milter.refuses(sender), sender.contains("odd") == is_odd);
    }
    assert!(milter.refuses("user20000@list.test") && !milter.refuses("user@list.test"));
    is_odd
}

#[test]
fn two_hundred_kills_during_loads_leave_the_old_version_or_the_new() {
    let site = Site::with_list("");
    let mut rng = fastrand::Rng::with_seed(5);
    let save = |round: usize| {
        let side = ["even", "odd"][round % 2];
        // Every third version differs so much that it needs a new base.
        let shift = round / 3 % 2 * ENTRIES / 2;
        site.write(
            "list.txt",
            format!(
                "first@{side}.test\n{}last@{side}.test\n",
                numbered_list(shift..shift + ENTRIES)
            ),
        );
    };
    save(0);
    drop(site.start());
    let mut survivors = [0, 0];
    for round in 1..=200 {
        let start = std::time::Instant::now();
        let daemon = site.start();
        let mut span = start.elapsed();
        let victim = if rng.bool() {
            save(round);
            daemon
        } else {
            drop(daemon);
            save(round);
            span *= 2;
            site.spawn(site.command(&["run"]))
        };
        sleep(span.mul_f64(rng.f64().powi(2)));
        drop(victim);
        // Without its file, the daemon shows what the kill has left.
        fs::rename(site.path("list.txt"), site.path("aside.txt")).unwrap();
        survivors[usize::from(served_side(&site.start()) == (round % 2 == 1))] += 1;
        fs::rename(site.path("aside.txt"), site.path("list.txt")).unwrap();
    }
    assert!(survivors[0] > 0 && survivors[1] > 0, "old and new survived {survivors:?} times");
    let daemon = site.start();
    assert!(!served_side(&daemon));
    daemon.stop();
    assert!(segments(&site).len() <= 2, "{:?}", segments(&site));
}

#[test]
fn damaged_state_defers_or_is_rebuilt() {
    let site = Site::with_list(numbered_list(0..ENTRIES));
    let daemon = site.start();
    daemon.save("list.txt", numbered_list(1..ENTRIES + 1));
    daemon.stop();
    let state = site.list_state();
    let backup = site.path("backup");
    copy_folder(&state, &backup);
    let mut rng = fastrand::Rng::with_seed(6);
    let mut deferred = 0;
    for round in 0..24 {
        copy_folder(&backup, &state);
        let mut targets = files_in(&state);
        targets.retain(|file| file.metadata().unwrap().len() > 0);
        let target = OpenOptions::new().write(true).open(&targets[round % targets.len()]).unwrap();
        let at = rng.u64(..target.metadata().unwrap().len());
        if round % 3 == 0 {
            target.set_len(at)
        } else {
            target.write_all_at(&[0xaa; 20_000][..rng.usize(1..20_000)], at)
        }
        .unwrap();

        let daemon = site.start();
        let mut milter = daemon.milter();
        for number in (0..ENTRIES + 500).step_by(97) {
            let expected = if (1..=ENTRIES).contains(&number) { "550" } else { "accept" };
            wait_until("a rebuild", || {
                let answer = milter.sender(&format!("user{number}@list.test"));
                assert!(
                    answer.starts_with(expected) || answer.starts_with("451 4.3.0"),
                    "{number}: {answer}"
                );
                deferred += usize::from(answer.starts_with("451"));
                answer.starts_with(expected)
            });
        }
    }
    assert!(deferred > 0, "no damage was ever met");
}

#[test]
fn a_filter_miss_never_touches_the_store() {
    let site = Site::with_list("junk.test\n");
    let daemon = site.start();
    fs::remove_file(site.path("list.txt")).unwrap();
    OpenOptions::new().write(true).open(&segments(&site)[0]).unwrap().set_len(0).unwrap();
    let mut milter = daemon.milter();
    assert!(!milter.refuses("a@else.test"));
    assert!(milter.sender("a@junk.test").starts_with("451 4.3.0"));
    drop(daemon);
    site.run(&["run"]).assert(78, &["the last good version cannot be used", "list.txt"]);
}

#[test]
fn what_a_killed_load_left_is_removed_even_if_no_load_succeeds() {
    let site = Site::with_list("junk.test\n");
    site.start().stop();
    let saved = segments(&site);
    fs::write(site.list_state().join("7.segment"), "half").unwrap();
    site.write("list.txt", "<html>");
    assert!(site.start().milter().refuses("a@junk.test"));
    assert_eq!(segments(&site), saved);
}

#[test]
fn deleted_state_is_saved_again() {
    let site = Site::with_list("junk.test\n");
    let daemon = site.start();
    wait_until("the commit", || site.list_state().join("manifest").exists());
    fs::remove_dir_all(site.path("state/lists")).unwrap();
    fs::remove_file(site.path("list.txt")).unwrap();
    wait_until("new state", || site.list_state().join("manifest").exists());
    drop(daemon);
    assert!(site.start().milter().refuses("a@junk.test"));
}

#[test]
fn check_is_right_during_reloads() {
    let site = Site::with_list(numbered_list(0..ENTRIES));
    let _daemon = site.start();
    for round in 0..30 {
        site.write("draft", numbered_list(round % 3 * 7000..ENTRIES + round));
        fs::rename(site.path("draft"), site.path("list.txt")).unwrap();
        sleep(Duration::from_millis(round as u64));
        let (last, next) = (
            format!("user{}@list.test", ENTRIES + round - 1),
            format!("user{}@list.test", ENTRIES + round),
        );
        site.run(&["check", &last, &next])
            .assert(1, &[&format!("{last}: reject"), &format!("{next}: accept")]);
    }
}

#[test]
#[ignore = "needs root, to mount a small file system"]
fn a_full_disk_leaves_the_old_version_serving_until_there_is_room() {
    let site = Site::with_list("old.test\n");
    fs::create_dir(site.path("state")).unwrap();
    site.configure("[log]\nfile = 'state/verdicts.log'\n[listen]\nmilter = 'unix:m.sock'\n[[list]]\npath = 'list.txt'");
    let mut command = Command::new("unshare");
    let script = "mount -t tmpfs -o size=2m disk state && exec \"$0\" run -c bloomgate.toml";
    command.current_dir(site.root()).args(["--mount", "sh", "-c", script, crate::support::BINARY]);
    let daemon = site.spawn(command).ready();
    let filler = format!("/proc/{}/cwd/state/filler", daemon.pid());
    assert!(fs::write(&filler, vec![0; 2 << 20]).is_err());

    let mut milter =
        crate::support::milter::Milter::open(&format!("unix:{}", site.path("m.sock").display()));
    site.write("list.txt", "new.test\n");
    daemon.wait_for_stderr("cannot be indexed: No space left");
    assert!(milter.refuses("a@old.test") && !milter.refuses("a@new.test"));
    daemon.wait_for_stderr("in all): No space left");
    fs::remove_file(&filler).unwrap();
    wait_until("the retry", || milter.refuses("a@new.test"));
    let log = filler.replace("filler", "verdicts.log");
    wait_until("the log", || {
        fs::read_to_string(&log).unwrap().contains("verdict=reject sender=a@new.test")
    });
}
