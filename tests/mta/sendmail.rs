//! Sendmail with bloomgate as a milter.

use crate::mail::Fate::*;
use crate::mail::{AMY, BOB, Mail, POSTMASTER};
use crate::scenarios::{self, REJECTED, listed};
use crate::servers::{SMTP_PORT, sendmail};
use crate::smtp::Session;
use crate::support::manual::snippets;

pub fn over_tcp() -> String {
    let [filter] = snippets("sendmail", "Milter over TCP");
    filter
}

#[test]
#[ignore = "needs root and Sendmail"]
fn carries_out_every_action() {
    let (host, site) = (sendmail::host(), scenarios::site("[listen]"));
    let daemon = site.start();
    let server = sendmail::start(&host, &over_tcp());
    scenarios::milter(&server, &daemon);
    scenarios::edits_apply_in_an_open_session(&server, &daemon);
    let [release] = snippets("sendmail", "What each action does");
    let release = release.replacen("sendmail", "/usr/libexec/sendmail/sendmail", 1);
    server.expect_release(&Mail::with_sender(&listed("hold")), &release);
}

#[test]
#[ignore = "needs root and Sendmail"]
fn no_spelling_of_a_recipient_changes_its_verdict() {
    let (host, site) = (sendmail::host(), scenarios::site("[listen]"));
    let _daemon = site.start();
    let server = sendmail::start(&host, &over_tcp());
    for amy in [
        "amy%our.example@our.example",
        "our.example!amy@our.example",
        "amy",
        "amy@our.example.",
        "amy(postmaster@x)@our.example",
        "@our.example:amy@our.example",
        "<amy@our.example>",
    ] {
        let mail = |action| Mail::with_sender(&format!("{action}@unwanted.example"));
        server.expect(mail("reject").to(&[amy]), &[RefusedEarly(REJECTED)]);
        server.expect_within(2, mail("discard").to(&[BOB, amy]), &["accept", "discard"]);
    }
}

#[test]
#[ignore = "needs root and Sendmail"]
fn postmaster_is_reachable_when_it_is_a_virtual_user() {
    let (host, site) = (sendmail::host(), scenarios::site("[listen]"));
    let _daemon = site.start();
    host.write("/etc/mail/virtual", format!("{POSTMASTER} amy\n"));
    let table = "FEATURE(`virtusertable', `text -k0 -v1 /etc/mail/virtual')\n";
    let server = sendmail::start(&host, &(over_tcp() + table));
    let mail = Mail::with_sender(&listed("reject")).to(&[POSTMASTER]);
    assert!(server.send(mail).queued.is_some());

    // To Sendmail, refusing or removing Amy does the same to postmaster.
    for action in ["reject", "defer", "discard"] {
        for recipients in [[POSTMASTER, AMY], [AMY, POSTMASTER]] {
            let outcome = server.send(Mail::with_sender(&listed(action)).to(&recipients));
            assert!(outcome.queued.is_some(), "{outcome:#?}");
        }
    }
}

#[test]
#[ignore = "needs root and Sendmail"]
fn mail_from_local_programs_can_be_exempted() {
    let [exempt] = snippets("sendmail", "Mail submitted on this host");
    let (host, site) = (sendmail::host(), scenarios::site(&format!("[listen]\n{exempt}")));
    let _daemon = site.start();
    let server = sendmail::start(&host, &over_tcp());
    let mail = Mail::with_sender(&listed("reject"));
    server
        .send_in(&mut Session::open_at("127.0.0.1", SMTP_PORT), mail.clone())
        .assert(&[Delivered]);
    server.expect(mail, &[RefusedEarly(REJECTED)]);
}

#[test]
#[ignore = "needs root and Sendmail"]
fn carries_out_every_action_over_a_unix_socket() {
    let [listen, filter] = snippets("sendmail", "Milter over a Unix socket");
    let (host, site) = (sendmail::host(), scenarios::site(&listen));
    host.shell("install -d -o bloomgate -g bloomgate /run/bloomgate");
    let daemon = site.start();
    scenarios::milter(&sendmail::start(&host, &filter), &daemon);
}

#[test]
#[ignore = "needs root and Sendmail"]
fn mail_waits_while_the_daemon_is_down() {
    let host = sendmail::host();
    scenarios::mail_waits(&sendmail::start(&host, &over_tcp()));
}

#[test]
#[ignore = "needs root and Sendmail"]
fn mail_can_pass_while_the_daemon_is_down() {
    let host = sendmail::host();
    scenarios::mail_passes(&sendmail::start(&host, &over_tcp().replace(", F=T", "")));
}
