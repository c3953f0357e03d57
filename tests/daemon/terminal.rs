//! What a person sees on a terminal, and a script does not.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;

use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};
use unicode_width::UnicodeWidthStr;

use crate::support::Site;
use crate::support::milter::RECIPIENT;

const ESCAPE: char = '\x1b';

fn on_terminal(site: &Site, args: &[&str], columns: u16, variables: &[(&str, &str)]) -> String {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let terminal = pty::openpt(flags).unwrap();
    pty::unlockpt(&terminal).unwrap();
    tcsetwinsize(&terminal, Winsize { ws_row: 24, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })
        .unwrap();
    let mut child = site
        .command(args)
        .env_clear()
        .envs([("TERM", "xterm"), ("TZ", "XST-9")])
        .envs(variables.iter().copied())
        .stdin(Stdio::null())
        .stdout(pty::ioctl_tiocgptpeer(&terminal, flags).unwrap())
        .spawn()
        .unwrap();
    let mut output = Vec::new();
    // A terminal ends with an error once nobody has it open.
    let _ = File::from(terminal).read_to_end(&mut output);
    child.wait().unwrap();
    String::from_utf8(output).unwrap()
}

#[test]
fn output_has_colour_and_fits_only_on_a_terminal() {
    let long = format!("{}@junk.test", "長".repeat(60));
    let site =
        Site::with_list(format!("{long}  # {}\x1b[2J\nnonsense\n", "a long note ".repeat(20)));
    let daemon = site.start();
    assert!(daemon.milter().refuses(&long));
    site.verdict_where(|line| line["recipient"] == RECIPIENT);

    let tables = [&["show"][..], &["status"], &["report", "--since", "1h"]];
    for args in tables.into_iter().chain([&["check", "a@b.test"][..], &["lint"]]) {
        let coloured = on_terminal(&site, args, 80, &[]);
        assert!(coloured.contains(ESCAPE) && !coloured.contains("\x1b[2J"), "{coloured}");
        for plain in [("NO_COLOR", "1"), ("TERM", "dumb")] {
            assert!(!on_terminal(&site, args, 80, &[plain]).contains(ESCAPE), "{args:?}");
        }
        assert!(!site.run(args).stdout.contains(ESCAPE), "{args:?}");
    }
    for columns in [40, 72, 80, 200] {
        for args in tables {
            let text = on_terminal(&site, args, columns, &[("NO_COLOR", "1")]);
            assert!(text.lines().all(|line| line.width() <= columns.into()), "{columns}:\n{text}");
        }
    }
    let wrapped = on_terminal(&site, &["show"], 40, &[]);
    assert_eq!(wrapped.matches('長').count(), 60, "{wrapped}");
}

#[test]
fn report_shows_local_times_and_each_verdict_by_name() {
    let site = Site::with_list("");
    let line = "time=2027-01-02T20:15:04.211Z verdict=reject sender=a@b.test ref=7K3F9Q2M";
    site.write("log", format!("{line}\ntime=2027-01-02T20:16:00.000Z verdict=hold\n"));
    let args = ["report", "log", "--verdict", "reject,hold"];
    let text = on_terminal(&site, &args, 80, &[("NO_COLOR", "1")]);
    for expected in
        ["2027-01-03 05:15:04  reject", "ref 7K3F9Q2M", "Time (XST)          reject  hold"]
    {
        assert!(text.contains(expected), "{expected} is not in {text}");
    }
    assert!(site.run(&args).stdout.starts_with(line));
}
