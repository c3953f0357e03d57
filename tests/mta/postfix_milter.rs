//! Postfix with bloomgate as a milter.

use crate::host::ADDRESS;
use crate::mail::Fate::*;
use crate::mail::{AMY, BOB, FRIEND, Mail, POSTMASTER, Queued};
use crate::scenarios::{self, REJECTED, listed};
use crate::servers::{Server, postfix};
use crate::support::manual::snippets;
use crate::support::{Site, wait_for, wait_until};

/// The manual's lines for `main.cf`, for the default listener.
pub fn main_cf() -> String {
    let [main_cf, _trial] = snippets("postfix", "Milter over TCP");
    main_cf
}

fn site() -> Site {
    scenarios::site("[listen]")
}

fn carries_out_every_action_with(settings: &str) {
    let (host, site) = (postfix::host(), site());
    let daemon = site.start();
    let server = postfix::start(&host, &(main_cf() + settings));
    scenarios::milter(&server, &daemon);
}

#[test]
#[ignore = "needs root and Postfix"]
fn carries_out_every_action() {
    carries_out_every_action_with("");
}

// The default is 6, and Postfix has no setting for 5.
#[test]
#[ignore = "needs root and Postfix"]
fn carries_out_every_action_in_protocol_4() {
    carries_out_every_action_with("milter_protocol = 4\n");
}

#[test]
#[ignore = "needs root and Postfix"]
fn carries_out_every_action_in_protocol_3() {
    carries_out_every_action_with("milter_protocol = 3\n");
}

#[test]
#[ignore = "needs root and Postfix"]
fn carries_out_every_action_in_protocol_2() {
    carries_out_every_action_with("milter_protocol = 2\n");
}

#[test]
#[ignore = "needs root and Postfix"]
fn carries_out_every_action_over_a_socket_in_the_chroot() {
    let [make_folder, listen, main_cf] = snippets("postfix", "Milter over a Unix socket");
    let (host, site) = (postfix::host(), scenarios::site(&listen));
    assert_eq!(host.shell("postconf -Fh smtp/inet/chroot"), "y\n");
    host.shell(&make_folder);
    let daemon = site.start();
    let server = postfix::start(&host, &main_cf);
    scenarios::milter(&server, &daemon);
}

#[test]
#[ignore = "needs root and Postfix"]
fn list_edits_apply_in_an_open_session() {
    let (host, site) = (postfix::host(), site());
    let daemon = site.start();
    scenarios::edits_apply_in_an_open_session(&postfix::start(&host, &main_cf()), &daemon);
}

#[test]
#[ignore = "needs root and Postfix"]
fn refuses_every_spelling_that_postfix_takes() {
    let (host, site) = (postfix::host(), Site::empty());
    site.write("list.txt", "eve@bad.example\nxn--bcher-kva.example\n<>\n");
    site.configure("[listen]\n[[list]]\npath = 'list.txt'");
    let _daemon = site.start();
    let server = postfix::start(&host, &main_cf());

    for sender in [
        "",
        "<eve@bad.example>",
        "Eve <eve@bad.example>",
        "eve(comment)@bad.example",
        "eve @ bad.example",
        "eve@bad.example.",
        "eve@bad.example;",
        "@relay.example:eve@bad.example",
        "e\\ve@bad.example",
        "eve@\"bad.example\"",
        "group:eve@bad.example;",
        "bad.example!eve",
        "anyone@BÜCHER.example",
        "SRS0=HHHH=TT=bad.example=eve@forwarder.example",
        "prvs=0123abcdef=eve@bad.example",
    ] {
        server.expect(Mail::with_sender(sender), &[RefusedEarly(REJECTED)]);
    }
    server.expect(Mail::with_sender("steve@bad.example"), &[Delivered]);
}

#[test]
#[ignore = "needs root and Postfix"]
fn spares_logged_in_users_and_exempt_clients() {
    let exempt = "[listen]\n[match]\nexempt_clients = ['198.51.100.0/24']";
    let (host, site) = (postfix::host(), scenarios::site(exempt));
    let _daemon = site.start();
    let server = postfix::start(&host, &main_cf());

    for (client, fate) in [
        ("LOGIN=amy".to_owned(), Delivered),
        ("ADDR=198.51.100.7".to_owned(), Delivered),
        (format!("ADDR={ADDRESS}"), RefusedEarly(REJECTED)),
    ] {
        let mut session = server.connect();
        session.expect(&format!("XCLIENT {client}"), "220");
        session.hello();
        let mail = Mail::with_sender(&listed("reject"));
        server.send_in(&mut session, mail).assert(&[fate]);
    }
}

/// Waits until Postfix has taken in a local submission, and returns what it queued.
fn next_submission(server: &Server) -> Queued {
    wait_until("an empty maildrop", || !postfix::has_waiting_submissions());
    wait_for("a queued message", || server.take_queued())
}

#[test]
#[ignore = "needs root and Postfix"]
fn local_submissions_that_are_judged_are_not_left_stuck() {
    let [judge_local, non_smtpd] = snippets("postfix", "Mail submitted on this host");
    let (host, site) = (postfix::host(), scenarios::site(&format!("[listen]\n{judge_local}")));
    let _daemon = site.start();
    let server = postfix::start(&host, &(main_cf() + &non_smtpd));
    let submit = |mail: Mail| {
        postfix::submit(&host, &mail);
        next_submission(&server)
    };
    let rejected = listed("reject");

    for mail in [Mail::with_sender(&rejected), Mail::with_author(&rejected)] {
        let sender = mail.sender.clone();
        let bounce = submit(mail);
        assert_eq!(bounce.recipients, [sender]);
        assert!(bounce.text.contains("Status: 5.7.1"), "{bounce:#?}");
    }

    postfix::submit(&host, &Mail::with_sender(&listed("discard")));
    for (mail, fate) in [
        (Mail::with_sender(FRIEND), Delivered),
        (Mail::with_sender(&listed("tag")), Tagged),
        (Mail::with_sender(&rejected).to(&[POSTMASTER]), Delivered),
        (Mail::with_sender(&rejected).to(&[AMY, POSTMASTER]), Tagged),
    ] {
        let recipients = mail.recipients.clone();
        let queued = submit(mail);
        assert_eq!(queued.recipients, recipients);
        assert_eq!(queued.fate(), fate);
    }
    let line =
        site.verdict_where(|line| line["verdict"] == "tag" && line["recipient"] == POSTMASTER);
    assert!(line["reason"].as_str().unwrap().contains("cannot separate"), "{line}");

    let shared = submit(Mail::with_author("reject@unwanted.example").to(&[AMY, BOB]));
    assert_eq!(shared.tags(), ["listed; list=*"]);
    let rest = submit(Mail::with_author("discard@unwanted.example").to(&[AMY, BOB]));
    assert_eq!((rest.fate(), rest.recipients), (Delivered, vec![BOB.to_owned()]));
}

#[test]
#[ignore = "needs root and Postfix"]
fn the_manuals_trial_is_refused_and_held_mail_is_released() {
    let [main_cf, trial] = snippets("postfix", "Milter over TCP");
    let [release] = snippets("postfix", "What each action does");
    let (host, site) = (postfix::host(), site());
    let _daemon = site.start();
    let server = postfix::start(&host, &main_cf);
    let transcript = host.shell(&format!("! {trial}"));
    assert!(transcript.contains(REJECTED), "{transcript}");
    server.expect_release(&Mail::with_sender(&listed("hold")), &release);
}

#[test]
#[ignore = "needs root and Postfix"]
fn no_spelling_of_a_recipient_changes_its_verdict() {
    let (host, site) = (postfix::host(), site());
    let _daemon = site.start();
    misspelled_recipients(&postfix::start(&host, &main_cf()));
}

/// For both of Postfix's protocols.
pub fn misspelled_recipients(server: &Server) {
    for amy in [
        "amy@our.example(postmaster@x",
        "amy%our.example@our.example",
        "amy%our.example%our.example@our.example",
        "our.example!amy@our.example",
        "our.example!amy",
        "\"amy@our.example\"@our.example",
        "amy",
        "AMY+x@Our.Example",
        "amy@our.example.",
        "amy@[192.0.2.1]",
        "@hop.test:amy@our.example",
        "<amy@our.example>",
        "amy@our.example,",
        "\"amy\"@our.example",
    ] {
        let delivered = server.send(Mail::with_sender(FRIEND).to(&[amy]));
        delivered.assert(&[Delivered]);
        for (sender, other) in [("bad.example", POSTMASTER), ("unwanted.example", BOB)] {
            let mail = |action| Mail::with_sender(&format!("{action}@{sender}"));
            server.expect(mail("reject").to(&[amy]), &[RefusedEarly(REJECTED)]);
            server.expect_within(2, mail("discard").to(&[other, amy]), &["accept", "discard"]);
            server.expect_within(2, mail("discard").to(&[amy, other]), &["discard", "accept"]);
        }
    }
    for postmaster in ["Postmaster", "POSTMASTER+x@our.example", "\"postmaster\"@our.example"] {
        server.expect(Mail::with_sender(&listed("reject")).to(&[postmaster]), &[Delivered]);
    }
}

#[test]
#[ignore = "needs root and Postfix"]
fn mail_waits_until_the_daemon_is_up() {
    let (host, site) = (postfix::host(), site());
    let server = postfix::start(&host, &main_cf());
    scenarios::mail_waits(&server);

    let _daemon = site.start();
    server.expect(Mail::with_sender(FRIEND), &[Delivered]);
}

#[test]
#[ignore = "needs root and Postfix"]
fn mail_can_pass_while_the_daemon_is_down() {
    let [fail_open] = snippets("postfix", "While bloomgate is down");
    let host = postfix::host();
    scenarios::mail_passes(&postfix::start(&host, &(main_cf() + &fail_open)));
}
