//! The recipes of docs/conditions.md, on each mail server.

use crate::host::{DOMAIN, Host};
use crate::mail::Fate::*;
use crate::mail::{AMY, BOB, FRIEND, Mail, POSTMASTER};
use crate::scenarios::{self, REJECTED};
use crate::servers::{Server, exim, postfix, sendmail};
use crate::smtp::Session;
use crate::support::dkim::Signers;
use crate::support::manual::snippets;
use crate::support::{Daemon, Site};

const UNVERIFIED: &str = "451 4.3.0";
const MORE_ENTRIES: &str = "\
esp.example  signed=refusing.test  OK
held.example  signed=partner.example  HOLD
tagged.example  TAG
dropped.example  to=amy@our.example  DISCARD
old.example  until=2001-01-01
near.example  client=192.0.2.0/24
login:a+b
login:jürgen
";

fn site(listen: &str) -> Site {
    let recipes = [
        "Hosting and aliases",
        "A partner behind a bulk mailer",
        "Forgers of your own domain",
        "A stolen account",
    ];
    let recipes = recipes.map(|heading| snippets::<1>("conditions", heading).concat());
    let site = Site::with_list(recipes.concat() + MORE_ENTRIES);
    site.configure(&format!("{listen}\n[[list]]\nname = 'local'\npath = 'list.txt'"));
    site
}

/// Their DNS server is the host's own.
fn signers(_host: &Host) -> Signers {
    Signers::start_on(53).unwrap()
}

/// Each has the password `secret`.
fn add_sasl_users(host: &Host) {
    for name in ["carl", "amy", "a+b", "jürgen"] {
        host.shell_with_input(&format!("saslpasswd2 -p -c -u {DOMAIN} {name}"), "secret");
    }
}

fn per_user_entries(server: &Server) {
    let from = |domain: &str| Mail::with_sender(&format!("a@{domain}.example"));
    server.expect(from("news").to(&[AMY, BOB]), &[RefusedEarly(REJECTED), Delivered]);
    server.expect(from("spam").to(&[BOB, AMY]), &[Delivered, RefusedEarly(REJECTED)]);
    server.expect_within(2, from("dropped").to(&[AMY, BOB]), &["discard", "accept"]);
    server.expect(from("old"), &[Delivered]);
    server.expect(from("near"), &[RefusedEarly(REJECTED)]);
}

fn per_user_entries_in_headers(server: &Server) {
    server.expect_within(
        3,
        Mail::with_author("a@news.example").to(&[AMY, BOB]),
        &["reject", "accept"],
    );
}

fn logged_in(server: &Server, host: &Host, name: &str) -> Session {
    let secret = host.shell_with_input("base64", &format!("\0{name}@{DOMAIN}\0secret"));
    let mut session = server.connect();
    session.expect(&format!("AUTH PLAIN {}", secret.trim()), "235");
    session
}

fn a_stolen_account_is_stopped(server: &Server, host: &Host, daemon: &Daemon) {
    let fate = |session: &mut Session, sender: &str| {
        let outcome = server.send_in(session, Mail::with_sender(sender).to(&[POSTMASTER]));
        outcome.fates()[0].settled()
    };
    assert_eq!(fate(&mut logged_in(server, host, "carl"), FRIEND), "defer");
    for name in ["a+b", "jürgen"] {
        assert_eq!(fate(&mut logged_in(server, host, name), FRIEND), "reject", "{name}");
    }
    let mut amy = logged_in(server, host, "amy");
    server.send_in(&mut amy, Mail::with_sender(AMY).to(&[BOB])).assert(&[Delivered]);
    daemon.after(|| daemon.site.append("list.txt", "login:amy@our.example\n"));
    assert_eq!(fate(&mut amy, FRIEND), "reject");
    let line = daemon.site.verdict_where(|line| line["rule"] == "login:carl");
    assert_eq!(line["login"], "carl@our.example");
}

fn newsletter() -> Mail {
    let headers = "From:  News <news@partner.example>\nTo: a@our.example,\n\tb@our.example";
    Mail { sender: "bounce@esp.example".into(), ..Mail::with_headers(headers) }
}

fn only_signed_mail_passes(server: &Server, signers: &Signers) {
    let signed = |tags| newsletter().signed(signers, tags);
    let good = signed("d=partner.example");
    let large = Mail { body: "Some  text \n".repeat(30_000), ..newsletter() };
    for mail in [
        good.clone(),
        signed("d=partner.example c=simple/simple h=from:to:subject"),
        signed("d=news.partner.example s=ed a=ed25519-sha256"),
        large.signed(signers, "d=partner.example c=simple/simple"),
    ] {
        server.expect(mail, &[Delivered]);
    }
    let below =
        |header: &str, mail: Mail| Mail { headers: format!("{header}\n{}", mail.headers), ..mail };
    let results = "Authentication-Results: mx.our.example; dkim=pass header.d=partner.example";
    for mail in [
        newsletter(),
        below(results, newsletter()),
        Mail { body: "Pay now.".into(), ..good.clone() },
        Mail { headers: good.headers.replace("News", "Boss"), ..good.clone() },
        below("From: boss@partner.example", good.clone()),
        signed("d=other.example"),
        signed("d=partner.example s=gone"),
        signed("d=partner.example l="),
        signed("d=partner.example a=rsa-sha1"),
        signed("d=partner.example s=short"),
    ] {
        server.expect(mail, &[RefusedAtEnd(REJECTED)]);
    }
    server.expect(signed("d=refusing.test"), &[RefusedAtEnd(UNVERIFIED)]);

    server.expect(good.clone().to(&[AMY, POSTMASTER]), &[Delivered, Delivered]);
    server.expect_within(3, newsletter().to(&[AMY, POSTMASTER]), &["reject", "accept"]);
    server.expect(Mail { sender: "a@held.example".into(), ..good.clone() }, &[Held]);
    let tagged = server.send(Mail { sender: "a@tagged.example".into(), ..good });
    assert!(tagged.queued.unwrap().text.contains("X-Bloomgate: listed; list=local"));

    let from_us = Mail::with_author("boss@our.example");
    server.expect(from_us.clone().signed(signers, "d=our.example"), &[Delivered]);
    server.expect(from_us, &[RefusedAtEnd(REJECTED)]);
}

/// While some entry has `signed=`, a milter gives most verdicts before the body.
fn other_mail_is_judged_as_ever(server: &Server, site: &Site) {
    site.append("local.txt", "esp.example signed=partner.example OK\n");
    let daemon = site.start();
    scenarios::milter(server, &daemon);
}

const POSTFIX_SASL: &str = "smtpd_sasl_auth_enable = yes\nsmtpd_sasl_local_domain = our.example\n";

fn postfix_host() -> Host {
    let host = postfix::host();
    add_sasl_users(&host);
    host.shell("install -D -m 644 /etc/sasldb2 /var/spool/postfix/etc/sasldb2");
    host
}

#[test]
#[ignore = "needs root and Postfix"]
fn through_postfixs_milter() {
    let host = postfix_host();
    let signers = signers(&host);
    let site = site("[listen]");
    let daemon = site.start();
    let server = postfix::start(&host, &(crate::postfix_milter::main_cf() + POSTFIX_SASL));
    per_user_entries(&server);
    per_user_entries_in_headers(&server);
    assert_eq!(signers.queries(), [""; 0]);
    only_signed_mail_passes(&server, &signers);
    a_stolen_account_is_stopped(&server, &host, &daemon);
    daemon.stop();
    other_mail_is_judged_as_ever(&server, &scenarios::site("[listen]"));
}

#[test]
#[ignore = "needs root and Postfix"]
fn through_postfixs_oldest_milter_protocol() {
    let host = postfix::host();
    let signers = signers(&host);
    let site = site("[listen]");
    let _daemon = site.start();
    let server =
        postfix::start(&host, &(crate::postfix_milter::main_cf() + "milter_protocol = 2\n"));
    let large = Mail { body: "Some text\n".repeat(30_000), ..newsletter() };
    server.expect(large.clone().signed(&signers, "d=partner.example"), &[Delivered]);
    server.expect(Mail { sender: "a@tagged.example".into(), ..large.clone() }, &[Tagged]);
    server.expect(large, &[RefusedAtEnd(REJECTED)]);
}

#[test]
#[ignore = "needs root and Postfix"]
fn through_postfixs_policy_service() {
    let host = postfix_host();
    let signers = signers(&host);
    let [listen, restrictions] = crate::postfix_policy::over_tcp();
    let site = site(&listen);
    let daemon = site.start();
    let server = postfix::start(&host, &(restrictions + POSTFIX_SASL));
    per_user_entries(&server);
    server.expect(newsletter().signed(&signers, "d=partner.example"), &[RefusedEarly(REJECTED)]);
    a_stolen_account_is_stopped(&server, &host, &daemon);
}

#[test]
#[ignore = "needs root and Sendmail"]
fn through_sendmail() {
    let host = sendmail::host();
    add_sasl_users(&host);
    let signers = signers(&host);
    let site = site("[listen]");
    let daemon = site.start();
    let sasl = "define(`confAUTH_MECHANISMS', `PLAIN')\n";
    let server = sendmail::start(&host, &(crate::sendmail::over_tcp() + sasl));
    per_user_entries(&server);
    per_user_entries_in_headers(&server);
    only_signed_mail_passes(&server, &signers);
    a_stolen_account_is_stopped(&server, &host, &daemon);
    daemon.stop();
    other_mail_is_judged_as_ever(&server, &scenarios::site("[listen]"));
}

#[test]
#[ignore = "needs root and Exim"]
fn through_exim() {
    let host = exim::host();
    let signers = signers(&host);
    let [listen] = snippets("exim", "Turn the listener on");
    let site = site(&listen);
    let daemon = site.start();
    let [statements, setting] = snippets("exim", "Signatures");
    host.write("/etc/exim4/bloomgate-dkim.acl", statements);
    let server = crate::exim::start_with(&host, "", &setting);
    per_user_entries(&server);
    per_user_entries_in_headers(&server);
    only_signed_mail_passes(&server, &signers);
    a_stolen_account_is_stopped(&server, &host, &daemon);
    drop(server);

    host.write("/etc/exim4/own.acl", "warn acl = /etc/exim4/bloomgate-dkim.acl\naccept\n");
    let server = crate::exim::start_with(&host, "", "acl_smtp_dkim = /etc/exim4/own.acl\n");
    server.expect(newsletter().signed(&signers, "d=partner.example"), &[Delivered]);
}
