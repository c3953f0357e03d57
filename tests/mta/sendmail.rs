//! Sendmail with bloomgate as a milter.

use crate::manual::snippets;
use crate::scenarios;
use crate::servers::sendmail;

fn over_tcp() -> String {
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
