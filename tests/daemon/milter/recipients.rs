//! Recipients whose verdicts differ, in the cases that no real mail server produces at will.

use crate::support::Site;
use crate::support::milter::{CLEAN, Milter};

const AMY: &str = "amy@our.test";
const BOB: &str = "bob@our.test";

fn site() -> Site {
    let site = Site::empty();
    site.write("amy.txt", "junk.test REJECT amy says no\nslow.test DEFER\ntag.test TAG\nvoid.test DISCARD\npal.test OK\n");
    site.write("bob.txt", "late.test DEFER\ntag.test TAG\nboth.test REJECT bob says no\n");
    site.write("all.txt", "pal.test\nboth.test\n");
    site.configure(&format!(
        "[[list]]\npath = 'amy.txt'\nrecipients = ['{AMY}']
[[list]]\npath = 'bob.txt'\nrecipients = ['{BOB}']
[[list]]\npath = 'all.txt'"
    ));
    site
}

/// One attempt. Returns the start of what each recipient is told.
fn attempt(milter: &mut Milter, sender: &str, size: u32, from: &str, to: &[&str]) -> Vec<String> {
    milter.send(b'M', &[format!("<{sender}>").as_bytes(), format!("SIZE={size}").as_bytes()]);
    let at_rcpt: Vec<_> = to.iter().map(|recipient| milter.rcpt(recipient)).collect();
    let mut end = String::new();
    if at_rcpt.iter().any(|answer| answer == "accept") {
        milter.header("From", from);
        milter.header("Message-ID", format!("<{from}>"));
        end = milter.end();
    }
    let told = at_rcpt.iter().map(|answer| if answer == "accept" { &end } else { answer });
    told.map(|answer| answer.split(' ').next().unwrap().into()).collect()
}

#[test]
fn other_mail_from_the_sender_is_not_delayed_and_does_not_undo_the_separation() {
    let site = site();
    let daemon = site.start();
    let milter = &mut daemon.milter();
    assert_eq!(attempt(milter, CLEAN, 100, "a@junk.test", &[AMY, BOB]), ["451", "451"]);
    assert_eq!(attempt(milter, CLEAN, 200, CLEAN, &[AMY, BOB]), ["accept", "accept"]);
    assert_eq!(attempt(milter, CLEAN, 100, CLEAN, &[AMY]), ["accept"]);
    assert_eq!(attempt(milter, CLEAN, 100, "a@junk.test", &[BOB, AMY]), ["accept", "452"]);
    assert_eq!(attempt(milter, CLEAN, 100, CLEAN, &[AMY, BOB]), ["accept", "accept"]);
}

#[test]
fn a_sender_whose_envelope_changes_between_attempts_is_separated_all_the_same() {
    let site = site();
    let daemon = site.start();
    let milter = &mut daemon.milter();
    type Envelope = fn(u32) -> (String, u32);
    let envelopes: [(Envelope, u32); 4] = [
        (|n| (format!("prvs=012345678{n}=a@one.test"), 100), 1),
        (|n| (format!("SRS0=h{n}=t{n}=far.test=a@two.test"), 100), 1),
        (|n| ("a@three.test".into(), 100 + n), 2),
        (|n| (format!("bounce-{n}@four.test"), 100 + n), 2),
    ];
    for (envelope, refusals) in envelopes {
        for number in 0..=refusals {
            let (sender, size) = envelope(number);
            let expected = if number < refusals { ["451", "451"] } else { ["550", "452"] };
            assert_eq!(attempt(milter, &sender, size, "a@junk.test", &[AMY, BOB]), expected);
        }
    }
}

#[test]
fn a_deferred_recipient_does_not_hold_up_the_others() {
    let site = site();
    let daemon = site.start();
    let milter = &mut daemon.milter();
    let mut send = |from, to: &[&str]| attempt(milter, CLEAN, 100, from, to);
    assert_eq!(send("a@slow.test", &[AMY, BOB]), ["451", "451"]);
    assert_eq!(send("a@slow.test", &[AMY, BOB]), ["452", "accept"]);
    assert_eq!(send("a@slow.test", &[AMY]), ["450"]);

    // Two messages with one envelope, each deferred for the other's recipient.
    let mut waiting = vec![("a@slow.test", 1), ("a@late.test", 0)];
    for _ in 0..40 {
        waiting.retain(|&(from, wanted_by)| send(from, &[AMY, BOB])[wanted_by] != "accept");
    }
    assert_eq!(waiting, []);
}

#[test]
fn nobody_sees_a_trace_of_anothers_list() {
    let site = site();
    let daemon = site.start();
    let mut milter = daemon.milter();
    let tagged = |list| format!("add X-Bloomgate: listed; list={list} | accept");
    assert_eq!(milter.message("a@tag.test", CLEAN, &[AMY]), tagged("amy"));
    assert_eq!(milter.message("a@tag.test", CLEAN, &[AMY, BOB]), tagged("*"));
    let refusal = milter.message(CLEAN, "a@both.test", &[BOB, AMY]);
    assert_eq!(refusal, "550 5.7.1 Mail from this sender is not accepted");
}

#[test]
fn a_colleagues_allow_does_not_let_a_sender_in() {
    let site = site();
    let daemon = site.start();
    let mut milter = daemon.milter();
    for (raw, resolved, expected) in [
        ("bob@our.test(amy@our.test", BOB, "550"),
        ("bob@our.test(amy@our.test", "", "550"),
        ("amy%our.test@our.test", AMY, "accept"),
        ("amy%our.test@else.test", "", "550"),
    ] {
        milter.mail("<a@pal.test>");
        milter.macros('R', "{rcpt_addr}", resolved);
        assert!(milter.rcpt(raw).starts_with(expected), "{raw} as {resolved}");
    }
}

#[test]
fn the_log_has_a_line_for_what_each_recipient_got() {
    let site = site();
    let daemon = site.start();
    let answer = daemon.milter().message(CLEAN, "a@void.test", &[AMY, BOB, "postmaster@our.test"]);
    assert_eq!(answer, format!("remove <{AMY}> | accept"));
    daemon.stop();
    let [removed, delivered] = &site.verdicts()[..] else { panic!("{:?}", site.verdicts()) };
    assert!(removed["verdict"] == "discard" && removed["recipient"] == AMY, "{removed}");
    assert_eq!(removed["discarded"], AMY);
    assert_eq!(delivered["verdict"], "accept");
    assert_eq!(delivered["recipient"], "bob@our.test,postmaster@our.test");
}
