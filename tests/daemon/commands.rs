//! `status`, `update`, `report`, `export` and `generate`.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::support::milter::{CLEAN, RECIPIENT};
use crate::support::{BINARY, Site, finish, numbered_list, wait_until};

#[test]
fn status_shows_lists_and_counts() {
    let site = Site::with_list(numbered_list(0..5000));
    site.run(&["status"]).assert(2, &["not running"]);
    let daemon = site.start();
    assert!(daemon.milter().refuses("user1@list.test"));
    site.run(&["status", "--check"]).assert(
        0,
        &["list local (list.txt)", "5,000", "0 accept", "1 reject", "9.0 KB, 1 false positive in"],
    );
    let list = &daemon.status()["lists"][0];
    assert!((0.0008..0.0012).contains(&list["false_positive_rate"].as_f64().unwrap()), "{list}");
}

#[test]
fn only_run_offers_listen_and_it_may_stand_on_either_side() {
    let site = Site::with_list("");
    site.run(&["run", "--help"]).assert(0, &["--listen"]);
    assert!(!site.run(&["block", "--help"]).stdout.contains("--listen"));
    for args in [["run", "--listen=unix:own.sock"], ["--listen=unix:own.sock", "run"]] {
        let daemon = site.spawn(site.command(&args)).ready();
        assert!(daemon.listener("milter").ends_with("own.sock"));
    }
}

#[test]
fn update_puts_only_a_sound_download_in_place() {
    let site = Site::empty();
    site.configure("[[list]]\npath = 'feed.txt'\nfeed = true");
    let update = |args: &[&str], text: &str| {
        site.run_with_input(&[&["update", "feed", "-"], args].concat(), text.as_bytes())
    };
    let daemon = site.start();
    daemon.wait_for_stderr("feed.txt: cannot be read");
    let mut milter = daemon.milter();
    assert!(!milter.refuses("user9@list.test"));
    update(&[], "404: Not Found").assert(1, &["no entries"]);
    update(&[], &numbered_list(0..10)).assert(0, &["10 entries"]);
    assert!(milter.refuses("user9@list.test"));

    fs::set_permissions(site.path("feed.txt"), Permissions::from_mode(0o640)).unwrap();
    update(&[], &numbered_list(0..10).replace('\n', " OK\n")).assert(1, &["from 10 to 0"]);
    update(&[], "<html>").assert(1, &["HTML page", "unchanged"]);
    update(&[], &numbered_list(0..4)).assert(1, &["from 10 to 4", "--force"]);
    assert_eq!(site.read("feed.txt"), numbered_list(0..10));
    update(&["--force"], &numbered_list(0..4)).assert(0, &["4 entries"]);
    assert!(!milter.refuses("user9@list.test"));
    assert_eq!(site.path("feed.txt").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    site.run(&["update", "other", "feed.txt"]).assert(2, &["there are: feed"]);
    assert!(
        !fs::read_dir(site.root()).unwrap().any(|entry| entry
            .unwrap()
            .file_name()
            .to_string_lossy()
            .starts_with(".bloomgate"))
    );
}

#[test]
fn update_replaces_a_link_to_nothing() {
    let site = Site::empty();
    site.configure("[[list]]\npath = 'feed.txt'\nfeed = true");
    symlink("gone.txt", site.path("feed.txt")).unwrap();
    site.run_with_input(&["update", "feed", "-"], b"fed.test\n").assert(0, &["1 entry"]);
    assert_eq!(site.read("feed.txt"), "fed.test\n");
}

#[test]
fn a_new_feed_is_fetched_first_and_served_after_a_reload() {
    let site = Site::with_list("");
    let daemon = site.start();
    site.configure("[[list]]\npath = 'list.txt'\n[[list]]\npath = 'feed.txt'\nfeed = true");
    site.run_with_input(&["update", "feed", "-"], b"fed.test\n").assert(0, &["now has 1 entry"]);
    site.run(&["block", "b.test"]).assert(1, &["does not know the list yet"]);
    site.run(&["reload"]).assert(0, &[]);
    assert!(daemon.milter().refuses("a@fed.test"));
}

#[test]
#[ignore = "needs root"]
fn update_follows_a_link_unless_another_user_could_abuse_it() {
    let site = Site::with_list("old.test");
    fs::rename(site.path("list.txt"), site.path("real.txt")).unwrap();
    symlink("real.txt", site.path("list.txt")).unwrap();
    site.run_with_input(&["update", "local", "-"], b"new.test").assert(0, &["1 entry"]);
    lchown(site.path("list.txt"), Some(65534), None).unwrap();
    site.run_with_input(&["update", "local", "-"], b"newer.test").assert(2, &["not followed"]);
    assert_eq!(site.read("real.txt"), "new.test");
}

/// Starts `update` while the folder is locked, and returns once it says that it is waiting.
fn waiting_update(site: &Site, download: &str) -> Child {
    let mut command = site.command(&["update", "local", download]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = String::new();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
    assert!(said.contains("waiting for another command"), "{said:?}");
    child
}

#[test]
fn update_waits_its_turn_and_checks_against_the_file_that_is_there_by_then() {
    let site = Site::with_list(numbered_list(0..10));
    site.write("download", numbered_list(0..12));
    let folder = File::open(site.root()).unwrap();
    folder.lock().unwrap();
    let update = waiting_update(&site, "download");
    site.write("list.txt", numbered_list(0..100));
    folder.unlock().unwrap();
    let output = update.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("from 100 to 12"));
    assert_eq!(site.read("list.txt"), numbered_list(0..100));
}

#[test]
fn concurrent_updates_end_as_if_they_had_run_one_after_another() {
    let site = Site::with_list("");
    // Each may follow the first file or a smaller one, but none may follow a larger one.
    let downloads = [("large", 18_000), ("medium", 6000), ("small", 2000)];
    for (name, entries) in downloads {
        site.write(name, numbered_list(0..entries));
    }
    for _ in 0..10 {
        site.write("list.txt", numbered_list(0..2000));
        let folder = File::open(site.root()).unwrap();
        folder.lock().unwrap();
        let updates = downloads.map(|(name, _)| waiting_update(&site, name));
        folder.unlock().unwrap();
        let codes = updates.map(|update| update.wait_with_output().unwrap().status.code());
        assert!(matches!(codes, [Some(0), Some(0 | 1), Some(0 | 1)]), "{codes:?}");
        assert!(site.read("list.txt") == site.read("large"), "a smaller download came last");
    }
}

#[test]
#[ignore = "needs root"]
fn a_killed_update_does_not_stop_a_user_who_can_write_only_to_the_folder() {
    const NOBODY: u32 = 65534;
    let site = Site::empty();
    site.configure("[[list]]\nname = 'local'\npath = 'lists/list.txt'");
    fs::create_dir(site.path("lists")).unwrap();
    lchown(site.path("lists"), Some(NOBODY), None).unwrap();
    site.write("download", "old.test\n");
    // It holds the lock while it waits for this stand-in for the daemon, which never answers.
    fs::create_dir(site.path("state")).unwrap();
    let silent = UnixListener::bind(site.path("state/control.sock")).unwrap();
    let mut killed = site.command(&["update", "local", "download"]).spawn().unwrap();
    wait_until("the first update", || site.path("lists/.list.txt.updated").exists());
    assert!(File::open(site.path("lists")).unwrap().try_lock().is_err());
    killed.kill().unwrap();
    killed.wait().unwrap();
    drop(silent);
    assert_eq!(fs::read_dir(site.path("lists")).unwrap().count(), 2);

    // The build folder may be closed to other users.
    let binary = site.path("bloomgate");
    fs::copy(BINARY, &binary).unwrap();
    // Another test's fork may still hold the fresh copy open for writing.
    wait_until("the copy to be runnable", || Command::new(&binary).arg("-V").output().is_ok());
    let mut command = Command::new(&binary);
    command.current_dir(site.root()).uid(NOBODY).gid(NOBODY);
    command.args(["-c", "bloomgate.toml", "update", "local", "-"]);
    finish(command, b"a.test\nb.test\n").assert(0, &["2 entries"]);
    assert_eq!(site.read("lists/list.txt"), "a.test\nb.test\n");
}

#[test]
fn a_shrunken_feed_stays_refused_across_restarts_until_it_is_forced() {
    let site = Site::with_list(numbered_list(0..10));
    site.configure("[[list]]\npath = 'list.txt'\nfeed = true");
    site.start().stop();
    site.write("list.txt", numbered_list(0..2));
    site.configure("[[list]]\npath = 'list.txt'\nfeed = true\nsubdomains = false");
    assert!(site.start().milter().refuses("user9@list.test"));
    site.run(&["lint"]).assert(1, &["from 10 to 2"]);
    site.run_with_input(&["update", "list", "-"], numbered_list(0..3).as_bytes())
        .assert(1, &["from 10 to 3"]);
    site.run(&["update", "list", "list.txt", "--force"]).assert(0, &["2 entries"]);
    assert!(!site.start().milter().refuses("user9@list.test"));
}

#[test]
fn report_sums_up_either_format_and_finds_a_complaint() {
    let site = Site::with_list("junk.test\nwatched.test WARN\n");
    for format in ["text", "json"] {
        site.configure(&format!(
            "[log]\nformat = '{format}'\nfile = 'all.log'\n[[list]]\npath = 'list.txt'"
        ));
        let daemon = site.start();
        let mut milter = daemon.milter();
        milter.sender("prvs=0123abcdef=Ann@junk.test");
        milter.message(CLEAN, "ann@junk.test", &["bo@our.test", RECIPIENT]);
        milter.sender("a@watched.test");
        daemon.stop();
    }
    let log = site.read("all.log");
    let journal: String =
        log.lines().map(|line| format!("Jan 02 10:00:00 mx bloomgate[7]: {line}\n")).collect();
    let exported: String =
        log.lines().map(|line| format!("{}\n", serde_json::json!({ "MESSAGE": line }))).collect();
    for input in [&log, &journal, &exported] {
        let summary = [
            "6 verdicts: 2 accept, 4 reject",
            "█",
            "4  junk.test (list list)",
            "2  ann@junk.test",
            "2  watched.test",
        ];
        site.run_with_input(&["report"], input.as_bytes()).assert(0, &summary);
    }
    site.run(&["report", "all.log", "--sender", "ann@junk.test"])
        .assert(0, &["4 verdicts", "rule=junk.test"]);
    site.run(&["report", "all.log", "--recipient", "Bo@our.test", "--since", "1h"])
        .assert(0, &["2 verdicts"]);
    site.run(&["report", "all.log", "--sender", "*@Watched.*"]).assert(0, &["2 verdicts"]);
    site.run(&["report", "all.log", "--since", "2999-01-01 09:30"]).assert(0, &["None of 6"]);
    site.run(&["report", "all.log", "--since", "soon"]).assert(2, &["such as 90m"]);
}

#[test]
#[ignore = "needs a JDK and libguava-java"]
fn guava_reads_an_exported_filter() {
    const PROGRAM: &str = r#"
        import com.google.common.hash.*;
        import java.io.*;
        import static java.nio.charset.StandardCharsets.UTF_8;
        class Screen {
            public static void main(String[] args) throws IOException {
                var filter = BloomFilter.readFrom(new FileInputStream("filter.bin"), Funnels.stringFunnel(UTF_8));
                new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines()
                    .forEach(key -> System.out.println(filter.mightContain(key)));
            }
        }"#;
    let site = Site::with_list(numbered_list(0..50_000) + "Rémi@Bücher.test\n");
    site.write("Screen.java", PROGRAM);
    site.run(&["export", "--guava", "local", "filter.bin"]).assert(0, &[]);
    let keys = numbered_list(0..150_000) + "rémi@xn--bcher-kva.test\n";
    let mut java = Command::new("java");
    java.current_dir(site.root()).args(["-cp", "/usr/share/java/guava.jar", "Screen.java"]);
    let theirs: Vec<_> =
        finish(java, keys.as_bytes()).stdout.lines().map(|line| line == "true").collect();
    let ours = site.run_with_input(&["check", "--json", "-"], keys.as_bytes()).stdout;
    let ours: Vec<_> = ours.lines().map(|line| !line.contains("\"filter\":\"miss\"")).collect();
    assert!(theirs == ours, "Guava and bloomgate disagree");
    assert!((50_050..50_200).contains(&ours.iter().filter(|&&hit| hit).count()));
}

#[test]
fn the_packaged_manual_pages_and_completions_are_current() {
    let site = Site::empty();
    site.run(&["generate", "."]).assert(0, &[]);
    let packaged = Path::new(env!("CARGO_MANIFEST_DIR")).join("packaging/generated");
    assert_eq!(
        fs::read_dir(&packaged).unwrap().count(),
        fs::read_dir(site.root()).unwrap().count()
    );
    for file in fs::read_dir(site.root()).unwrap().map(Result::unwrap) {
        let is_current =
            fs::read(packaged.join(file.file_name())).ok() == fs::read(file.path()).ok();
        assert!(is_current, "run `cargo run -- generate packaging/generated`");
    }
}
