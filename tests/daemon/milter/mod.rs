//! The milter protocol's rules.

mod recipients;

use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::process::Command;

use rustix::process::Signal;

use crate::support::milter::{CLEAN, Milter, RECIPIENT, connect, packet};
use crate::support::{BINARY, Site};

#[test]
fn each_version_is_answered_within_its_offer() {
    let site = Site::with_list("junk.test");
    let daemon = site.start();
    for (version, flags) in
        [(2, 0x7f), (3, 0x17f), (4, 0x37f), (6, 0x1f_ffff), (6, 0), (7, 0x1f_ffff)]
    {
        let mut milter =
            Milter::offering(&daemon.listener("milter"), version, flags).with_client("192.0.2.1");
        assert_eq!((milter.version, milter.flags & !flags), (version.min(6), 0));
        // One stray or missing answer would shift all that follow.
        for _ in 0..2 {
            assert!(milter.message(CLEAN, "a@junk.test", &[RECIPIENT]).starts_with("550"));
            assert!(!milter.refuses(CLEAN) && milter.refuses("a@junk.test"));
        }
    }
}

#[test]
fn a_unix_socket_is_private_and_survives_a_kill() {
    let site = Site::with_list("junk.test");
    site.configure("[listen]\nmilter = 'unix:milter.sock'\n[[list]]\npath = 'list.txt'");
    let socket = site.path("milter.sock");
    for _ in 0..2 {
        let _daemon = site.start();
        assert_eq!(socket.metadata().unwrap().permissions().mode() & 0o777, 0o660);
        assert!(Milter::open(&format!("unix:{}", socket.display())).refuses("a@junk.test"));
    }
    assert!(site.start().stop().success());
    assert!(!socket.exists());
}

#[test]
fn nothing_carries_over_between_messages() {
    let site = Site::with_list("junk.test");
    let daemon = site.start();
    let mut milter = daemon.milter();
    for reset in [None, Some(b'A'), Some(b'K')] {
        milter.macros('M', "i", "OLD");
        milter.mail("<a@junk.test>");
        assert_eq!(milter.rcpt("postmaster"), "accept");
        milter.header("From", "a@junk.test");
        reset.inspect(|&command| milter.send(command, &[]));
        assert!(!milter.refuses(CLEAN));
    }
    daemon.stop();
    assert!(
        site.verdicts()
            .iter()
            .all(|line| line["recipient"] == RECIPIENT && line["queue_id"].is_null())
    );
}

#[test]
fn a_local_submission_is_not_judged_unless_that_is_asked_for() {
    let site = Site::with_list("junk.test");
    let daemon = site.start();
    let submit = |client: &str, port: &str| {
        let mut milter = Milter::open(&daemon.listener("milter")).with_client(client);
        milter.macros('M', "{daemon_port}", port);
        milter.mail("a@junk.test");
        let at_rcpt = milter.rcpt(RECIPIENT);
        milter.header("X-Bloomgate", "listed; list=earlier");
        if at_rcpt == "accept" { format!("at the end: {}", milter.end()) } else { at_rcpt }
    };
    assert_eq!(submit("127.0.0.1", "0"), "at the end: accept");
    // A client that leaves out the brackets is not local, nor is mail that came by QMQP.
    assert!(submit("127.0.0.1", "25").starts_with("550"));
    assert!(submit("192.0.2.1", "0").starts_with("at the end: 550"));

    site.configure("[match]\nexempt_local = false\n[[list]]\nname = 'local'\npath = 'list.txt'");
    site.run(&["reload"]).assert(0, &[]);
    assert!(submit("127.0.0.1", "0").starts_with("at the end: 550"));
}

#[test]
fn an_action_that_was_not_offered_becomes_a_defer() {
    let site = Site::with_list("hold.test HOLD\ntag.test TAG\nvoid.test DISCARD\n");
    let daemon = site.start();
    let mut milter = Milter::offering_actions(&daemon.listener("milter"), 6, 0, 0x1f_ffff);
    for (sender, expected) in [
        ("a@hold.test", "451 4.3.0"),
        ("a@tag.test", "451 4.3.0"),
        ("a@void.test", "discard"),
        (CLEAN, "accept"),
    ] {
        assert!(milter.sender(sender).starts_with(expected), "{sender}");
    }
    milter.mail("<a@void.test>");
    assert_eq!(milter.rcpt("postmaster@our.example"), "accept");
    assert!(milter.rcpt(RECIPIENT).starts_with("452"));
    milter.header("X-Bloomgate", "clean");
    assert!(milter.end().starts_with("451"));
    let line = site.verdict_where(|line| line["action"] == "hold");
    assert_eq!(line["verdict"], "defer");
    assert_eq!(line["reason"], "the mail server does not offer to hold mail");
}

/// Does to the runtime folder what systemd does under the packaged unit.
#[test]
fn a_socket_that_systemd_holds_in_the_runtime_folder_outlives_a_restart() {
    let unit = include_str!("../../../systemd/bloomgate.service");
    let site = Site::with_list("junk.test");
    site.configure("[listen]\nmilter = 'unix:run/milter.sock'\n[[list]]\npath = 'list.txt'");
    std::fs::create_dir(site.path("run")).unwrap();
    let socket = UnixListener::bind(site.path("run/milter.sock")).unwrap();
    for _ in 0..2 {
        let mut command = Command::new("sh");
        let script = "LISTEN_PID=$$ LISTEN_FDS=1 exec \"$0\" run -c bloomgate.toml 3>&1 >/dev/null";
        command.current_dir(site.root()).args(["-c", script, BINARY]);
        command.stdout(OwnedFd::from(socket.try_clone().unwrap()));
        let daemon = site.spawn(command).ready();
        assert!(daemon.milter().refuses("a@junk.test"));
        assert!(daemon.stop().success());
        if !unit.lines().any(|line| line == "RuntimeDirectoryPreserve=yes") {
            std::fs::remove_dir_all(site.path("run")).unwrap();
        }
    }
}

#[test]
fn the_mtas_own_reading_of_the_sender_is_judged_too() {
    let site = Site::with_list("ann@mx.test");
    let daemon = site.start();
    let mut milter = daemon.milter();
    assert!(!milter.refuses("ann"));
    milter.macros('M', "{mail_addr}", "ann@mx.test");
    assert!(milter.refuses("ann"));
}

#[test]
fn packets_may_arrive_a_byte_at_a_time() {
    let site = Site::with_list("junk.test");
    let daemon = site.start();
    let mut milter = daemon.milter();
    for byte in [packet(b'M', &[b"<\xff@junk.test>"]), packet(b'R', &[b"<a@b>"])].concat() {
        milter.socket.write_all(&[byte]).unwrap();
    }
    assert!(milter.answer().starts_with("550"));
}

#[test]
fn another_protocol_is_named_and_turned_away() {
    let site = Site::with_list("junk.test");
    let daemon = site.start();
    let mut socket = connect(&daemon.listener("milter"));
    socket.write_all(b"request=smtpd_access_policy\n\n").unwrap();
    socket.read_to_end(&mut Vec::new()).unwrap();
    daemon.wait_for_stderr("does not start with a negotiation");
    assert!(daemon.milter().refuses("a@junk.test"));
}

#[test]
fn stopping_lets_a_message_in_flight_finish() {
    let site = Site::with_list("junk.test");
    let daemon = site.start();
    let (mut milter, _idle) = (daemon.milter(), daemon.milter());
    milter.mail(format!("<{CLEAN}>"));
    assert_eq!(milter.rcpt(RECIPIENT), "accept");
    daemon.signal(Signal::TERM);
    daemon.wait_for_stderr("stopping");
    std::thread::sleep(std::time::Duration::from_millis(1500));
    milter.header("From", "a@junk.test");
    assert!(milter.end().starts_with("550"));
    assert!(daemon.wait().success());
    assert_eq!(site.verdicts()[0]["matched"], "From");
}
