//! Postfix with bloomgate as a policy service.

use crate::host::ADDRESS;
use crate::mail::Fate::*;
use crate::mail::{AMY, BOB, FRIEND, Mail, POSTMASTER};
use crate::postfix_milter::misspelled_recipients;
use crate::scenarios::{self, REJECTED, SEND_SEPARATELY, listed};
use crate::servers::{Server, postfix};
use crate::support::Daemon;
use crate::support::manual::snippets;

/// The check that the manual calls plain.
const PLAIN_CHECK: &str = "check_policy_service inet:127.0.0.1:8896";
const FULL_CHECK: &str =
    "check_policy_service { inet:127.0.0.1:8896, policy_context=discard_at_data }";

pub fn over_tcp() -> [String; 2] {
    snippets("postfix", "Policy service over TCP")
}

fn every_action(server: &Server, daemon: &Daemon) {
    scenarios::envelope(server, daemon);
    scenarios::verdicts_do_not_carry_over(server, Mail::with_sender);
    scenarios::mixed_refusals(server);

    // Postfix discards, holds or tags a message for all its recipients or for none.
    for (action, fate) in [("discard", Dropped), ("hold", Held), ("tag", Tagged)] {
        for (sender, [affected, spared]) in scenarios::mixed(action) {
            let mail = Mail::with_sender(&sender);
            server.expect(mail.clone().to(&[affected, spared]), &[fate, SEND_SEPARATELY]);
            server.expect(mail.to(&[spared, affected]), &[Delivered, SEND_SEPARATELY]);
        }
    }
}

#[test]
#[ignore = "needs root and Postfix"]
fn carries_out_every_action() {
    let [listen, main_cf] = over_tcp();
    let (host, site) = (postfix::host(), scenarios::site(&listen));
    let daemon = site.start();
    let server = postfix::start(&host, &main_cf);
    every_action(&server, &daemon);
    scenarios::edits_apply_in_an_open_session(&server, &daemon);
}

#[test]
#[ignore = "needs root and Postfix"]
fn carries_out_every_action_over_a_socket_in_the_chroot() {
    let [make_folder, _, _] = snippets("postfix", "Milter over a Unix socket");
    let [listen, main_cf] = snippets("postfix", "Policy service over a Unix socket");
    let (host, site) = (postfix::host(), scenarios::site(&listen));
    host.shell(&make_folder);
    let daemon = site.start();
    every_action(&postfix::start(&host, &main_cf), &daemon);
}

#[test]
#[ignore = "needs root and Postfix"]
fn an_allowed_sender_still_meets_later_restrictions() {
    let [listen, main_cf] = over_tcp();
    let (host, site) = (postfix::host(), scenarios::site(&listen));
    let _daemon = site.start();
    let then_reject = main_cf.replacen('}', "}, reject", 1);
    let server = postfix::start(&host, &then_reject);
    server.expect(Mail::with_sender(&listed("ok")), &[RefusedEarly("554 5.7.1")]);
}

#[test]
#[ignore = "needs root and Postfix"]
fn a_client_that_postfix_permits_first_is_not_judged() {
    let [listen, main_cf] = over_tcp();
    let (host, site) = (postfix::host(), scenarios::site(&listen));
    let _daemon = site.start();
    let server = postfix::start(&host, &format!("{main_cf}mynetworks = {ADDRESS}\n"));
    for action in ["reject", "discard", "hold"] {
        server.expect(Mail::with_sender(&listed(action)).to(&[AMY, BOB]), &[Delivered; 2]);
    }
}

#[test]
#[ignore = "needs root and Postfix"]
fn no_spelling_of_a_recipient_changes_its_verdict() {
    let [listen, main_cf] = over_tcp();
    let (host, site) = (postfix::host(), scenarios::site(&listen));
    let _daemon = site.start();
    misspelled_recipients(&postfix::start(&host, &main_cf));
}

#[test]
#[ignore = "needs root and Postfix"]
fn one_plain_check_refuses_where_a_discard_could_take_others_with_it() {
    let [listen, _] = over_tcp();
    let (host, site) = (postfix::host(), scenarios::site(&listen));
    let _daemon = site.start();
    let server = postfix::start(&host, &format!("smtpd_sender_restrictions = {PLAIN_CHECK}\n"));
    scenarios::mixed_refusals(&server);
    scenarios::expect_mixed(
        &server,
        Mail::with_sender,
        "discard",
        [RefusedEarly(REJECTED), Delivered],
    );
    scenarios::expect_separated(&server, Mail::with_sender, "hold", 2);
    scenarios::expect_separated(&server, Mail::with_sender, "tag", 2);
    let line = site.verdict_where(|line| line["action"] == "discard");
    assert_eq!(line["verdict"], "reject");
}

#[test]
#[ignore = "needs root and Postfix"]
fn a_restart_within_a_message_loses_nothing() {
    let [listen, main_cf] = over_tcp();
    let (host, site) = (postfix::host(), scenarios::site(&listen));
    let mut daemon = site.start();
    let server = postfix::start(&host, &main_cf);
    for (action, before, after, verdicts) in [
        ("discard", POSTMASTER, Some(AMY), &["accept", "discard"][..]),
        ("discard", AMY, Some(POSTMASTER), &["discard", "accept"]),
        ("hold", AMY, Some(POSTMASTER), &["hold", "accept"]),
        ("tag", POSTMASTER, Some(AMY), &["accept", "tag"]),
        ("discard", AMY, None, &["discard"]),
    ] {
        let recipients: Vec<_> = [before].into_iter().chain(after).collect();
        let mail = Mail::with_sender(&listed(action)).to(&recipients);
        let mut session = server.connect();
        session.expect(&format!("MAIL FROM:<{}>", mail.sender), "250");
        session.expect(&format!("RCPT TO:<{before}>"), "250");
        daemon.stop();
        std::fs::remove_file(site.path("verdicts.log")).unwrap();
        daemon = site.start();
        if let Some(after) = after {
            session.expect(&format!("RCPT TO:<{after}>"), "250");
        }
        assert!(session.data(&mail).starts_with("451"));
        site.verdict_where(|line| line["verdict"] == "defer");
        assert!(site.verdicts().iter().all(|line| line["verdict"] != "discard"));
        server.expect_within(2, mail, verdicts);
    }

    let mut session = server.connect();
    session.expect(&format!("MAIL FROM:<{FRIEND}>"), "250");
    session.expect(&format!("RCPT TO:<{AMY}>"), "250");
    daemon.stop();
    let _daemon = site.start();
    assert!(session.data(&Mail::with_sender(FRIEND)).starts_with("250"));
}

#[test]
#[ignore = "needs root and Postfix"]
fn a_discard_that_postfix_never_asks_for_is_not_logged_as_one() {
    let [listen, main_cf] = over_tcp();
    let (host, site) = (postfix::host(), scenarios::site(&listen));
    let daemon = site.start();
    let main_cf = main_cf.replace("smtpd_data_restrictions =", "smtpd_data_restrictions = permit,");
    let server = postfix::start(&host, &main_cf);
    server.expect(Mail::with_sender(&listed("discard")), &[Delivered]);
    daemon.stop();
    let [line] = &site.verdicts()[..] else { panic!("{:?}", site.verdicts()) };
    assert!(line["verdict"] == "accept" && line["action"] == "discard", "{line}");
}

#[test]
#[ignore = "needs root and Postfix"]
fn a_recipient_that_postfix_refuses_changes_no_verdict() {
    let [listen, main_cf] = over_tcp();
    let (host, site) = (postfix::host(), scenarios::site(&listen));
    let _daemon = site.start();
    let mail = Mail::with_sender(&listed("hold")).to(&["postmaster@elsewhere.example", AMY]);
    let refused = RefusedEarly("454 4.7.1");
    postfix::start(&host, &main_cf).expect(mail.clone(), &[refused, Held]);

    // Asked before the relay check, bloomgate cannot see that Postfix defers the first.
    let early = format!(
        "smtpd_sender_restrictions = {FULL_CHECK}\nsmtpd_data_restrictions = {FULL_CHECK}\n"
    );
    let server = postfix::start(&host, &early);
    server.expect(mail.clone(), &[refused, SEND_SEPARATELY]);
    server.expect(mail.clone(), &[refused, SEND_SEPARATELY]);
    server.expect(mail, &[SEND_SEPARATELY, Held]);
}

#[test]
#[ignore = "needs root and Postfix"]
fn a_recipient_that_postfix_permits_first_keeps_its_copy() {
    let [listen, main_cf] = over_tcp();
    let (host, site) = (postfix::host(), scenarios::site(&listen));
    let _daemon = site.start();
    let permit = format!("check_recipient_access inline:{{ {BOB}=OK }}");
    let server = postfix::start(&host, &main_cf.replace("permit_mynetworks", &permit));
    for action in ["discard", "hold", "tag"] {
        let mail = Mail::with_sender(&listed(action));
        server.expect_within(3, mail.clone().to(&[AMY, BOB]), &[action, "accept"]);
        server.expect_within(3, mail.to(&[BOB, AMY]), &["accept", action]);
    }
}

#[test]
#[ignore = "needs root and Postfix"]
fn mail_waits_while_the_daemon_is_down() {
    let [_, main_cf] = over_tcp();
    let host = postfix::host();
    scenarios::mail_waits(&postfix::start(&host, &main_cf));
}

#[test]
#[ignore = "needs root and Postfix"]
fn mail_can_pass_while_the_daemon_is_down() {
    let [_, main_cf] = over_tcp();
    let [fail_open] = snippets("postfix", "While bloomgate is down");
    let host = postfix::host();
    scenarios::mail_passes(&postfix::start(&host, &(main_cf + &fail_open)));
}
