//! The milter protocol's rules.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::support::Site;
use crate::support::milter::{CLEAN, Milter, RECIPIENT, connect, packet};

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
fn a_local_submission_is_refused_at_its_end() {
    let site = Site::with_list("junk.test");
    let daemon = site.start();
    let mut milter = daemon.milter();
    milter.macros('M', "{daemon_port}", "0");
    milter.mail("a@junk.test");
    assert_eq!(milter.rcpt(RECIPIENT), "accept");
    assert!(milter.end().starts_with("550"));

    // A client that leaves out the brackets is not local.
    milter.macros('M', "{daemon_port}", "25");
    milter.mail("a@junk.test");
    assert!(milter.rcpt(RECIPIENT).starts_with("550"));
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
