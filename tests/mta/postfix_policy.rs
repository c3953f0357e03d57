//! Postfix with bloomgate as a policy service.

use crate::host::ADDRESS;
use crate::mail::Fate::*;
use crate::mail::{Fate, Mail};
use crate::manual::snippets;
use crate::scenarios::{self, listed};
use crate::servers::{Server, postfix};
use crate::support::Daemon;

const SEND_SEPARATELY: Fate = RefusedEarly("452 4.5.3");

fn over_tcp() -> [String; 2] {
    snippets("postfix", "Policy service over TCP")
}

fn every_action(server: &Server, daemon: &Daemon) {
    scenarios::envelope(server, daemon);
    scenarios::verdicts_do_not_carry_over(server, Mail::with_sender);
    scenarios::mixed_refusals(server);
    scenarios::expect_mixed(server, Mail::with_sender, "tag", [Tagged, Tagged]);

    // Postfix discards or holds a message for all its recipients or for none.
    for (action, listed_first, listed_last) in [
        ("discard", [Dropped, SEND_SEPARATELY], [Delivered, SEND_SEPARATELY]),
        ("hold", [Held, SEND_SEPARATELY], [Tagged, Tagged]),
    ] {
        for (sender, [affected, spared]) in scenarios::mixed(action) {
            let mail = Mail::with_sender(&sender);
            server.expect(mail.clone().to(&[affected, spared]), &listed_first);
            server.expect(mail.to(&[spared, affected]), &listed_last);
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
    let main_cf = main_cf.replacen('=', "= permit_mynetworks,", 1);
    let server = postfix::start(&host, &format!("{main_cf}mynetworks = {ADDRESS}\n"));
    scenarios::mail_passes(&server);
}

#[test]
#[ignore = "needs root and Postfix"]
fn one_plain_check_carries_out_actions_for_all_recipients() {
    let [listen, _] = over_tcp();
    let (host, site) = (postfix::host(), scenarios::site(&listen));
    let daemon = site.start();
    let main_cf = "smtpd_sender_restrictions = check_policy_service inet:127.0.0.1:8896\n";
    scenarios::envelope(&postfix::start(&host, main_cf), &daemon);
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
