//! Nothing is lost, whatever else happens to the file or to the command.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::assert_refused;
use crate::support::{BINARY, Site, finish, numbered_list, wait_until};

fn drafts(site: &Site) -> usize {
    let names = fs::read_dir(site.root()).unwrap().map(|entry| entry.unwrap().file_name());
    names.filter(|name| name.to_string_lossy().starts_with(".bloomgate")).count()
}

#[test]
fn fifty_commands_at_once_and_a_script_that_appends_all_have_their_way() {
    let site = Site::with_list(numbered_list(0..25));
    let daemon = site.start();
    std::thread::scope(|scope| {
        for number in 0..25 {
            for (command, domain) in [("block", "new.test"), ("unblock", "list.test")] {
                let entry = format!("user{number}@{domain}");
                let site = &site;
                scope.spawn(move || site.run(&[command, &entry]).assert(0, &[]));
            }
        }
        for number in 0..8 {
            site.append("list.txt", &format!("user{number}@script.test\n"));
            std::thread::sleep(Duration::from_millis(100));
        }
    });
    let mut lines: Vec<_> = site.read("list.txt").lines().map(String::from).collect();
    let blocked = (0..25).map(|number| format!("user{number}@new.test"));
    let mut expected: Vec<_> =
        blocked.chain((0..8).map(|number| format!("user{number}@script.test"))).collect();
    lines.sort();
    expected.sort();
    assert_eq!(lines, expected);
    wait_until("every line", || daemon.status()["lists"][0]["entries"] == 33);
}

#[test]
fn a_kill_at_any_moment_leaves_the_old_file_or_the_new_one() {
    let before = numbered_list(0..30_000);
    let site = Site::with_list(&before);
    let start = Instant::now();
    site.run(&["block", "new.test"]).assert(0, &[]);
    let whole_time = start.elapsed();
    for step in 0..20 {
        site.write("list.txt", &before);
        let mut child = site.command(&["block", "new.test"]).stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole_time * step / 20);
        child.kill().unwrap();
        child.wait().unwrap();
        let after = site.read("list.txt");
        assert!(matches!(after.strip_prefix(&before), Some("" | "new.test\n")), "step {step}");
    }
    site.run(&["block", "last.test"]).assert(0, &[]);
}

#[test]
fn an_update_that_is_killed_while_it_downloads_leaves_no_draft() {
    let site = Site::with_list("a.test\n");
    let mut child = site.command(&["update", "local", "-"]).stdin(Stdio::piped()).spawn().unwrap();
    // This is more than a pipe holds, so the draft has been begun.
    child.stdin.as_ref().unwrap().write_all(numbered_list(0..100_000).as_bytes()).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!((drafts(&site), site.read("list.txt").as_str()), (0, "a.test\n"));
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_changes_nothing() {
    let site = Site::with_list(numbered_list(0..2000));
    site.configure("[[list]]\npath = 'small/list.txt'");
    fs::create_dir(site.path("small")).unwrap();
    let script = "mount -t tmpfs -o size=64k tmpfs small && cp list.txt small/ || exit 9
        \"$0\" -c bloomgate.toml block new.test
        echo \"exit $?, files:\" $(ls -A small) && cmp list.txt small/list.txt";
    let mut command = Command::new("unshare");
    command.current_dir(site.root()).args(["--mount", "sh", "-c", script, BINARY]);
    finish(command, b"").assert(0, &["left as it was: No space left", "exit 2, files: list.txt\n"]);
}

#[test]
#[ignore = "needs root"]
fn a_link_an_owner_and_a_mode_are_kept() {
    let site = Site::with_list("a.test\n");
    fs::rename(site.path("list.txt"), site.path("real.txt")).unwrap();
    symlink("real.txt", site.path("list.txt")).unwrap();
    chown(site.path("real.txt"), Some(65534), Some(65533)).unwrap();
    fs::set_permissions(site.path("real.txt"), Permissions::from_mode(0o640)).unwrap();
    for (args, text) in
        [(["block", "b.test"], "a.test\nb.test\n"), (["rollback", "local"], "a.test\n")]
    {
        site.run(&args).assert(0, &[]);
        assert!(site.path("list.txt").is_symlink() && site.read("real.txt") == text);
        for name in ["real.txt", ".real.txt.previous"] {
            let file = site.path(name).metadata().unwrap();
            assert_eq!((file.uid(), file.gid(), file.mode() & 0o777), (65534, 65533, 0o640));
        }
    }
}

#[test]
fn rollback_follows_no_link() {
    let site = Site::with_list("a.test\n");
    site.write("secret", "secret.test\n");
    symlink("secret", site.path(".list.txt.previous")).unwrap();
    assert_refused(&site, &["rollback", "local"], ".list.txt.previous: cannot be read");
}

#[test]
fn a_file_that_a_logger_holds_open_is_not_replaced_under_it() {
    let site = Site::with_list("a.test\n");
    let _logger = site.open_to_append("list.txt");
    assert_refused(&site, &["block", "b.test"], "has it open for writing");
}

#[test]
fn a_file_that_cannot_be_edited_byte_for_byte_is_refused() {
    for text in [&b"\xff\xfea\0.\0t\0e\0s\0t\0\n\0"[..], b"\xff\xfe", b"a.test\rc.test\r"] {
        assert_refused(&Site::with_list(text), &["block", "b.test"], "it is not UTF-8 with LF");
    }
    assert_refused(&Site::with_list("<html>\n"), &["block", "b.test"], "an HTML page");
}

#[test]
fn a_change_that_would_spoil_another_line_is_refused() {
    let indented = Site::with_list("a.test REJECT\nb.test\n  c.test\n");
    assert_refused(&indented, &["unblock", "b.test"], "another line read differently");
    let unclosed = Site::with_list("a.test\nb.test\nif /x/\n");
    assert_refused(&unclosed, &["block", "c.test"], "without its `endif`");
}
