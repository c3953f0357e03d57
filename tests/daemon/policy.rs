//! The policy protocol's rules.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::support::{Daemon, Site, policy};

const LIST: &str = "junk.test REJECT 100%\npal.test OK\nvoid.test DISCARD\nhold.test HOLD\ntag.test TAG\n\"a b\"@odd.test\n";

fn open(daemon: &Daemon<'_>) -> TcpStream {
    policy::open(&daemon.listener("policy"))
}

fn ask(daemon: &Daemon<'_>, attributes: &str) -> String {
    policy::ask(&daemon.listener("policy"), attributes)
}

#[test]
fn each_action_has_its_answer() {
    let site = Site::with_list(LIST);
    let daemon = site.start();
    for (sender, expected) in [
        ("A+x@Junk.Test.", "550 5.7.1 100%"),
        ("a@pal.test", "DUNNO"),
        ("", "DUNNO"),
        ("a@void.test", "DISCARD listed; list=local"),
        ("a@hold.test", "HOLD listed; list=local"),
        ("a@tag.test", "PREPEND X-Bloomgate: listed; list=local"),
        ("a b@odd.test", "550 5.7.1 Mail from this sender is not accepted"),
        ("\"a b\"@odd.test", "550 5.7.1 Mail from this sender is not accepted"),
        ("a@junk.test@pal.test", "DUNNO"),
    ] {
        assert_eq!(
            ask(&daemon, &format!("protocol_state=RCPT|sender={sender}|recipient=amy@our.test")),
            expected
        );
    }
    for exempt in ["recipient=postmaster@our.test", "sasl_username=amy", "protocol_state=EHLO"] {
        assert_eq!(ask(&daemon, &format!("sender=a@junk.test|{exempt}")), "DUNNO");
    }
    assert!(ask(&daemon, "recipient=amy@our.test").starts_with("451"));
}

#[test]
fn a_header_is_judged_for_all_recipients() {
    let site = Site::with_list(LIST);
    let daemon = site.start();
    let end = |from: &str, recipients: &str| {
        ask(
            &daemon,
            &format!(
                "protocol_state=END-OF-MESSAGE|sender=a@pal.test|header_from={from}|recipients={recipients}"
            ),
        )
    };
    assert!(end("Ann <a@junk.test>", "amy@our.test, \"x,postmaster\"@our.test").starts_with("550"));
    assert!(end("a@junk.test", "amy@our.test, postmaster@our.test").starts_with("451 4.5.3"));
    assert!(end("a@void.test", "amy@our.test, postmaster@our.test").starts_with("451 4.5.3"));
    assert_eq!(end("a@junk.test", "postmaster@our.test"), "DUNNO");
}

#[test]
fn no_recipient_shares_a_fate_that_was_meant_for_another() {
    let site = Site::with_list(LIST);
    let daemon = site.start();
    let conversations = [
        ("void", ["amy", "postmaster", "bo"], ["DUNNO", "452", "DUNNO"]),
        ("void", ["postmaster", "amy", "abuse"], ["DUNNO", "452", "DUNNO"]),
        ("hold", ["amy", "postmaster", "bo"], ["HOLD", "452", "HOLD"]),
        ("hold", ["postmaster", "amy", "bo"], ["DUNNO", "452", "452"]),
        ("tag", ["amy", "postmaster", "bo"], ["PREPEND", "452", "DUNNO"]),
        ("junk", ["amy", "postmaster", "abuse"], ["550", "DUNNO", "DUNNO"]),
    ];
    for (instance, (domain, recipients, answers)) in conversations.into_iter().enumerate() {
        let message =
            format!("instance={instance}|sender=a@{domain}.test|policy_context=discard_at_data");
        for (recipient, expected) in recipients.into_iter().zip(answers) {
            let answer = ask(
                &daemon,
                &format!("{message}|protocol_state=RCPT|recipient={recipient}@our.test"),
            );
            assert!(answer.starts_with(expected), "{message} to {recipient}: {answer}");
        }
        let at_data = ask(&daemon, &format!("{message}|protocol_state=DATA|recipient="));
        assert_eq!(at_data, if instance == 0 { "DISCARD listed; list=local" } else { "DUNNO" });
    }
}

#[test]
fn a_plain_check_discards_only_if_all_recipients_are_alike() {
    let site = Site::with_list(LIST);
    let daemon = site.start();
    let request = "sender=a@void.test|recipient=amy@our.test|instance=";
    assert!(ask(&daemon, &format!("{request}1")).starts_with("550 5.7.1"));
    site.configure("[match]\nexempt_recipients = []\n[[list]]\npath = 'list.txt'");
    site.run(&["reload"]).assert(0, &[]);
    assert!(ask(&daemon, &format!("{request}2")).starts_with("DISCARD"));
}

#[test]
fn answers_wait_for_a_client_that_is_slow_to_read() {
    const REQUESTS: usize = 20_000;
    let site = Site::with_list(format!("junk.test REJECT {}", "x".repeat(370)));
    let daemon = site.start();
    let stream = open(&daemon);
    std::thread::scope(|scope| {
        scope.spawn(|| (&stream).write_all(&b"sender=a@junk.test\n\n".repeat(REQUESTS)).unwrap());
        std::thread::sleep(std::time::Duration::from_millis(500));
        assert!(ask(&daemon, "sender=a@junk.test").starts_with("550"));
        let answers = BufReader::new(&stream).lines().take(2 * REQUESTS);
        let answers = answers.map(|line| policy::without_reference(&line.unwrap()));
        assert_eq!(
            answers.filter(|answer| answer.len() == "action=550 5.7.1 ".len() + 370).count(),
            REQUESTS
        );
    });
}

#[test]
fn a_connection_is_reused_however_its_bytes_arrive() {
    let site = Site::with_list(LIST);
    let daemon = site.start();
    let mut stream = open(&daemon);
    stream.set_nodelay(true).unwrap();
    let requests = b"sender=a@junk.test\n\nsender=a@pal.test\r\nunknown=\xff\r\n\r\n";
    stream.write_all(requests).unwrap();
    requests.iter().for_each(|&byte| stream.write_all(&[byte]).unwrap());
    let answers = BufReader::new(stream).lines().take(8);
    let answers: Vec<_> = answers.map(|line| policy::without_reference(&line.unwrap())).collect();
    assert_eq!(answers, ["action=550 5.7.1 100%", "", "action=DUNNO", ""].repeat(2));
}
