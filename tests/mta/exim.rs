//! Exim, asking bloomgate over the policy protocol.

use crate::host::{ADDRESS, Host};
use crate::mail::Fate::*;
use crate::mail::{AMY, BOB, FRIEND, Mail};
use crate::scenarios::{self, REJECTED, listed};
use crate::servers::{Server, exim};
use crate::support::Site;
use crate::support::manual::snippets;

fn site(sections: &str) -> Site {
    let [listen] = snippets("exim", "Turn the listener on");
    scenarios::site(&(listen + sections))
}

/// Starts Exim as the manual says, with `fallback` as the answer of a daemon that is down.
pub fn start<'a>(host: &'a Host, fallback: &str) -> Server<'a> {
    start_with(host, fallback, "")
}

pub fn start_with<'a>(host: &'a Host, fallback: &str, more_macros: &str) -> Server<'a> {
    let [rcpt, data] = snippets("exim", "Add the ACL statements");
    for (stage, statements) in [("rcpt", rcpt), ("data", data)] {
        let statements = statements.replace("{5s}{}{}", &format!("{{5s}}{{}}{{{fallback}}}"));
        host.write(&format!("/etc/exim4/bloomgate-{stage}.acl"), statements);
    }
    let [macros] = snippets("exim", "Include them");
    exim::start(host, &(macros + more_macros))
}

#[test]
#[ignore = "needs root and Exim"]
fn carries_out_every_action() {
    let (host, site) = (exim::host(), site(""));
    let daemon = site.start();
    let server = start(&host, "");
    scenarios::envelope(&server, &daemon);
    scenarios::headers(&server, &daemon);
    scenarios::mixed_recipients(&server);
    scenarios::forged_tags_are_removed(&server);
    let dropped_for_amy =
        Mail { sender: "discard@unwanted.example".into(), ..Mail::with_author("eve@bob.example") };
    server.expect_within(3, dropped_for_amy.to(&[AMY, BOB]), &["discard", "reject"]);
    scenarios::verdicts_do_not_carry_over(&server, Mail::with_author);
    scenarios::edits_apply_in_an_open_session(&server, &daemon);
    let [release] = snippets("exim", "What each action does");
    server.expect_release(&Mail::with_sender(&listed("hold")), &release);
}

#[test]
#[ignore = "needs root and Exim"]
fn exims_own_syntax_neither_hides_nor_makes_up_a_sender() {
    let (host, site) = (exim::host(), site(""));
    site.write("amy.txt", "bob@x.example\n");
    let _daemon = site.start();
    let server = start(&host, "");
    for innocent in ["<_bob@x.example>", "<.bob@x.example>", "a:\"bob@x.example\" <c@d.example>;"] {
        server.expect(Mail::with_headers(&format!("From: {innocent}")), &[Delivered]);
    }
    server.expect(Mail::with_sender("b\\ob@x.example"), &[RefusedEarly(REJECTED)]);

    let comments = format!(" ({})\n", "x".repeat(900)).repeat(76);
    let colons = format!(" ({})\n", ":".repeat(900)).repeat(40);
    for padded in [
        format!("From:\n{comments} <bob@x.example>"),
        format!("From:\n{colons} <c@d.example>\nFrom: <bob@x.example>"),
        format!("From: x\n{} <bob@x.example>", format!("{}\n", " ".repeat(900)).repeat(76)),
        format!("X-Padding:\n{comments}From : <bob@x.example>"),
    ] {
        let outcome = server.send(Mail::with_headers(&padded));
        assert!(
            matches!(outcome.fates()[..], [RefusedAtEnd("552 5.3.4" | REJECTED)]),
            "{padded:.40}"
        );
    }
    let long = format!("X-Padding:\n{comments}From: {FRIEND}");
    server.expect(Mail::with_headers(&long), &[Delivered]);
}

#[test]
#[ignore = "needs root and Exim"]
fn the_split_configuration_works_alike() {
    let (host, site) = (exim::host(), site(""));
    let daemon = site.start();
    host.shell(
        "cd /etc/exim4
        sed -i 's/split_config=false/split_config=true/' update-exim4.conf.conf
        ln -s /etc/exim4/exim4.conf.localmacros conf.d/main/000_localmacros",
    );
    scenarios::headers(&start(&host, ""), &daemon);
}

#[test]
#[ignore = "needs root and Exim"]
fn recipients_that_exim_takes_unasked_get_one_tagged_copy() {
    let (host, site) = (exim::host(), site(""));
    let _daemon = site.start();
    host.shell(&format!("echo dc_relay_nets={ADDRESS} >>/etc/exim4/update-exim4.conf.conf"));
    let server = start(&host, "");
    let outcome = server.send(Mail::with_author("reject@unwanted.example").to(&[AMY, BOB]));
    assert_eq!(outcome.queued.unwrap().tags(), ["listed; list=*"]);
    site.verdict_where(|line| {
        line["reason"].as_str().is_some_and(|why| why.contains("cannot separate"))
    });
}

#[test]
#[ignore = "needs root and Exim"]
fn mail_submitted_on_the_host_is_not_judged_and_keeps_its_tag() {
    let (host, site) = (exim::host(), site(""));
    let _daemon = site.start();
    let server = start(&host, "");
    let session = format!(
        "HELO a.example\nMAIL FROM:<eve@bad.example>\nRCPT TO:<{AMY}>\nDATA\n\
        From: eve@bad.example\nX-Bloomgate: listed; list=earlier\n\n.\nQUIT\n"
    );
    host.shell_with_input("exim4 -bs -odq", &session.replace('\n', "\r\n"));
    assert_eq!(server.take_queued().unwrap().tags(), ["listed; list=earlier"]);
}

/// Statements that name no `instance` or `policy_context`, as those of release 0.1.0.
#[test]
#[ignore = "needs root and Exim"]
fn recipients_are_separated_even_if_requests_are_not_tied_together() {
    let (host, site) = (exim::host(), site(""));
    let _daemon = site.start();
    drop(start(&host, ""));
    host.shell(
        "cd /etc/exim4
        sed -i -e '/instance=/d; /policy_context=/d; / size=/d' \
            -e 's/{^DUNNO}/{^(DUNNO|HOLD|PREPEND)}/' bloomgate-*.acl",
    );
    let [macros] = snippets("exim", "Include them");
    let server = exim::start(&host, &macros);
    for action in ["reject", "discard", "hold", "tag"] {
        scenarios::expect_separated(&server, Mail::with_author, action, 3);
    }
    let deferred = Mail::with_author("defer@unwanted.example").to(&[AMY, BOB]);
    server.expect_within(3, deferred, &["defer", "accept"]);
}

#[test]
#[ignore = "needs root and Exim"]
fn passes_on_the_other_headers_and_the_login() {
    let headers = "[match]\nheaders = ['From', 'Sender', 'Reply-To']";
    let (host, site) = (exim::host(), site(headers));
    let _daemon = site.start();
    let server = start(&host, "");

    for name in ["Sender", "Reply-To"] {
        let mail = Mail::with_headers(&format!("{name}: eve@bad.example"));
        server.expect(mail, &[RefusedAtEnd(REJECTED)]);
    }

    let mut session = server.connect();
    // "\0amy\0secret" in base64.
    session.expect("AUTH PLAIN AGFteQBzZWNyZXQ=", "235");
    let mail = Mail::with_sender(&listed("reject"));
    server.send_in(&mut session, mail).assert(&[Delivered]);
}

#[test]
#[ignore = "needs root and Exim"]
fn mail_waits_while_the_daemon_is_down() {
    let host = exim::host();
    scenarios::mail_waits(&start(&host, ""));
}

#[test]
#[ignore = "needs root and Exim"]
fn mail_can_pass_while_the_daemon_is_down() {
    let host = exim::host();
    scenarios::mail_passes(&start(&host, "DUNNO"));
}
