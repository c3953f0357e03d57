//! `status`, `update`, `report`, `export` and `generate`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::Path;
use std::process::Command;

use crate::support::milter::{CLEAN, RECIPIENT};
use crate::support::{Site, finish, numbered_list};

#[test]
fn status_shows_lists_and_counts() {
    let site = Site::with_list(numbered_list(0..5000));
    site.run(&["status"]).assert(2, &["not running"]);
    let daemon = site.start();
    assert!(daemon.milter().refuses("user1@list.test"));
    site.run(&["status"]).assert(
        0,
        &["list local (list.txt)", "5,000", "0 accept", "1 reject", "9.0 KB, 1 false positive in"],
    );
    let list = &daemon.status()["lists"][0];
    assert!((0.0008..0.0012).contains(&list["false_positive_rate"].as_f64().unwrap()), "{list}");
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
