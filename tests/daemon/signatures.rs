//! `signed=`, with mail that dkimpy has signed and keys from dnsmasq.

use crate::support::dkim::Signers;
use crate::support::milter::{CLEAN, Milter, RECIPIENT};
use crate::support::{Daemon, Site, policy};

const LIST: &str = "\
esp.example
esp.example  signed=partner.example,silent.example,refusing.test  OK
boss@esp.example
tagged.example  TAG
";
const SENDER: &str = "bounce@esp.example";
const PARTNER: &str = "d=partner.example";
const REFUSED: &str = "550 5.7.1 Mail from bounce@esp.example is not accepted";
const BOSS_REFUSED: &str = "550 5.7.1 Mail from boss@esp.example is not accepted";

fn mail(body: &str) -> String {
    format!("From:  News <news@partner.example>\r\nSubject: Long\r\n\tand  folded \r\n\r\n{body}")
}

fn site(signers: &Signers, list: &str, options: &str) -> Site {
    let site = Site::with_list(list);
    let list = format!("[[list]]\nname = 'local'\npath = 'list.txt'\n{options}");
    site.configure(&(signers.settings() + &list));
    site
}

/// The answer, and how much of the body was sent.
fn send(milter: &mut Milter, sender: &str, text: &str) -> (String, usize) {
    milter.mail(format!("<{sender}>"));
    match milter.rcpt(RECIPIENT) {
        answer if answer == "accept" => milter.content(text, 65_535),
        refusal => (format!("at RCPT: {refusal}"), 0),
    }
}

fn reason(daemon: &Daemon<'_>, text: &str) {
    daemon.site.verdict_where(|line| line["reason"].as_str().is_some_and(|it| it.contains(text)));
}

#[test]
#[ignore = "needs dkimpy and dnsmasq"]
fn a_valid_signature_counts_in_every_form() {
    let signers = Signers::start();
    let site = site(&signers, LIST, "");
    let daemon = site.start();
    let large = "A line  of text \r\n\r\n".repeat(20_000);
    for body in ["Hello\r\n", "", "a \t b\r\n \r\n\t\r\n\r\n", "é\r\n.\r\n", &large] {
        for tags in [
            PARTNER,
            "d=partner.example c=simple/simple",
            "d=News.Partner.Example s=ed a=ed25519-sha256",
        ] {
            let text = signers.sign(&mail(body), tags);
            // As Postfix, and as an MTA that neither skips nor keeps a header's leading space.
            for (version, flags) in [(6, 0x1f_ffff), (2, 0x7f)] {
                let mut milter = Milter::offering(&daemon.listener("milter"), version, flags);
                assert_eq!(send(&mut milter, SENDER, &text).0, "accept", "{tags} {body:.20}");
            }
            site.write("saved.eml", text.replace("\r\n", "\n"));
            site.run(&["check", "--message", "saved.eml", SENDER]).assert(0, &["allow: wins"]);
        }
    }
    let line = site.verdict_where(|line| line["action"] == "allow");
    assert_eq!(line["conditions"], "signed=partner.example,silent.example,refusing.test");

    // One signature may cover another, and a broken one spoils nothing.
    let first = signers.sign(&mail("Hello\r\n"), "d=other.example");
    let both = signers.sign(&first, "d=partner.example h=from:dkim-signature");
    let all = signers.sign(&both, "d=refusing.test");
    assert_eq!(send(&mut daemon.milter(), SENDER, &all).0, "accept");
    assert!(!signers.queries().iter().any(|name| name.ends_with("other.example")));
}

#[test]
#[ignore = "needs dkimpy and dnsmasq"]
fn nothing_else_counts_and_the_log_says_why() {
    let signers = Signers::start();
    let site = site(&signers, LIST, "");
    let daemon = site.start();
    let plain = mail("Hello\r\n");
    let signed = |tags| signers.sign(&plain, tags);
    let good = signed(PARTNER);
    let results = "Authentication-Results: mx.our.example; dkim=pass header.d=partner.example";
    let padding = "X-Padding: x\r\n".repeat(1000);
    for (text, cause) in [
        (format!("{results}\r\n{plain}"), "no valid signature"),
        (signed("d=other.example"), "no valid signature"),
        (signed("d=notpartner.example"), "no valid signature"),
        (good.replace("Hello", "Pay"), "body hash"),
        (good.replace("Long", "Short"), "verification failed"),
        (signed("d=partner.example s=gone"), "not found"),
        (signed("d=partner.example l="), "it has l="),
        (signed("d=partner.example a=rsa-sha1"), "SHA-1"),
        (signed("d=partner.example s=short"), "under 1,024 bits"),
        (good.replace("h=from", "h=to"), "does not cover the From header"),
        (good.replace("h=from", &format!("h={}from", "x:".repeat(256))), "too many headers"),
        (format!("From: boss@partner.example\r\n{good}"), "several From headers"),
        (format!("{padding}{good}"), "headers are too large"),
        ("DKIM-Signature: x\r\n".repeat(16) + &good, "no valid signature"),
        (good.clone() + &"\r\n".repeat(32 << 20), "message is too large"),
    ] {
        assert_eq!(send(&mut daemon.milter(), SENDER, &text).0, REFUSED, "{cause}");
        site.write("saved.eml", text);
        site.run(&["check", "--message", "saved.eml", SENDER]).assert(1, &[cause]);
        reason(&daemon, cause);
    }
}

#[test]
#[ignore = "needs dkimpy and dnsmasq"]
fn a_dns_failure_defers_and_holds_up_nobody_else() {
    let signers = Signers::start();
    let site = site(&signers, LIST, "");
    let daemon = site.start();
    let signed = |tags| signers.sign(&mail("Hello\r\n"), tags);
    let refusing = send(&mut daemon.milter(), SENDER, &signed("d=refusing.test"));
    assert!(refusing.0.starts_with("451 4.3.0"), "{refusing:?}");
    reason(&daemon, "a signature cannot be verified now: refusing.test");

    let (silent, good) = (signed("d=silent.example"), signed(PARTNER));
    let mut milter = daemon.milter();
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| send(&mut milter, SENDER, &silent).0);
        assert_eq!(send(&mut daemon.milter(), SENDER, &good).0, "accept");
        assert!(waiting.join().unwrap().starts_with("451 4.3.0"));
    });
    reason(&daemon, "silent.example: DNS has not answered");
}

#[test]
#[ignore = "needs dkimpy and dnsmasq"]
fn other_mail_costs_no_body_and_no_query() {
    let signers = Signers::start();
    let site = site(&signers, LIST, "");
    let daemon = site.start();
    let large = mail(&"Hello\r\n".repeat(50_000));
    let signed = signers.sign(&large, PARTNER);
    let mut milter = daemon.milter();
    assert_eq!(send(&mut milter, CLEAN, &signed), ("accept early".into(), 0));
    assert_eq!(
        send(&mut milter, "boss@esp.example", &signed),
        (format!("at RCPT: {BOSS_REFUSED}"), 0)
    );
    assert_eq!(send(&mut milter, SENDER, &large), (REFUSED.into(), 0));
    let from_boss = signed.replace("news@partner.example", "boss@esp.example");
    assert_eq!(send(&mut milter, SENDER, &from_boss), (BOSS_REFUSED.into(), 0));
    // A header can be added only at the end.
    let tagged = "add X-Bloomgate:  listed; list=local | accept";
    assert_eq!(send(&mut milter, "a@tagged.example", &signed), (tagged.into(), 65_535));
    assert_eq!(signers.queries(), [""; 0]);

    daemon.save("list.txt", "esp.example\nboss@esp.example\ntagged.example TAG\n");
    assert_eq!(daemon.milter().flags & 0x50, 0x50, "bodies are still asked for");
}

#[test]
#[ignore = "needs dkimpy and dnsmasq"]
fn an_entry_that_is_newer_than_the_session_defers() {
    let signers = Signers::start();
    let site = site(&signers, "esp.example\n", "");
    let daemon = site.start();
    let signed = signers.sign(&mail("Hello\r\n"), PARTNER);
    let mut older = daemon.milter();
    daemon.save("list.txt", LIST);
    assert!(send(&mut older, SENDER, &signed).0.starts_with("at RCPT: 451 4.3.0"));
    assert_eq!(send(&mut daemon.milter(), SENDER, &signed).0, "accept");
}

#[test]
#[ignore = "needs dkimpy and dnsmasq"]
fn a_dry_run_verifies_for_the_log_and_defers_nothing() {
    let signers = Signers::start();
    let site = site(&signers, LIST, "dry_run = true");
    let daemon = site.start();
    for (tags, action) in [(PARTNER, "allow"), ("d=other.example", "reject")] {
        let signed = signers.sign(&mail("Hello\r\n"), tags);
        assert!(send(&mut daemon.milter(), SENDER, &signed).0.starts_with("accept"));
        site.verdict_where(|line| line["action"] == action && line["dry_run"] == true);
    }
    let failing = signers.sign(&mail("Hello\r\n"), "d=refusing.test");
    assert_eq!(send(&mut daemon.milter(), SENDER, &failing).0, "accept");
}

#[test]
fn postfixs_policy_protocol_says_that_it_cannot_verify() {
    let site = Site::with_list(LIST);
    let daemon = site.start();
    let request = format!("sender={SENDER}|recipient={RECIPIENT}");
    assert_eq!(policy::ask(&daemon.listener("policy"), &request), REFUSED);
    reason(&daemon, "line 2 of list local does not count: the policy protocol shows no message");
    daemon.wait_for_stderr("signed= never holds for mail that Postfix asks about");
    site.run(&["lint"]).assert(0, &["signed= never holds"]);
}
