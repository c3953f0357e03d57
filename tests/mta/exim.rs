//! Exim, asking bloomgate over the policy protocol.

use crate::host::Host;
use crate::mail::Fate::*;
use crate::mail::Mail;
use crate::manual::snippets;
use crate::scenarios::{self, REJECTED, listed};
use crate::servers::{Server, exim};
use crate::support::Site;

fn site(sections: &str) -> Site {
    let [listen] = snippets("exim", "Turn the listener on");
    scenarios::site(&(listen + sections))
}

/// Starts Exim as the manual says, with `fallback` as the answer of a daemon that is down.
fn start<'a>(host: &'a Host, fallback: &str) -> Server<'a> {
    let [rcpt, data] = snippets("exim", "Add the ACL statements");
    for (stage, statements) in [("rcpt", rcpt), ("data", data)] {
        let statements = statements.replace("{5s}{}{}", &format!("{{5s}}{{}}{{{fallback}}}"));
        host.write(&format!("/etc/exim4/bloomgate-{stage}.acl"), statements);
    }
    let [macros] = snippets("exim", "Include them");
    exim::start(host, &macros)
}

#[test]
#[ignore = "needs root and Exim"]
fn carries_out_every_action() {
    let (host, site) = (exim::host(), site(""));
    let daemon = site.start();
    let server = start(&host, "");
    scenarios::envelope(&server, &daemon);
    scenarios::headers(&server, &daemon);
    scenarios::mixed_recipients(&server, [Tagged, Tagged]);
    scenarios::verdicts_do_not_carry_over(&server, Mail::with_author);
    scenarios::edits_apply_in_an_open_session(&server, &daemon);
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
