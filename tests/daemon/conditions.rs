//! `until=`, `to=`, `client=` and `login:`. Real signatures are in signatures.rs.

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use crate::support::milter::{CLEAN, Milter};
use crate::support::model::ModelList;
use crate::support::model::interfaces::{Seen, compare};
use crate::support::{Site, policy, wait_until};

const AMY: &str = "amy@our.test";
const BOB: &str = "bob@our.test";

#[test]
fn every_interface_agrees_with_a_naive_model() {
    let mut rng = Rng::with_seed(14);
    let mut seen = Seen::default();
    for _ in 0..40 {
        let list = ModelList::random(&mut rng);
        let site = Site::with_list(&list.text);
        let daemon = site.start();
        assert_eq!(daemon.status()["lists"][0]["skipped_lines"], 0, "{}", list.text);
        compare(&list, &daemon, &mut rng, &mut seen);
    }
    seen.assert_each(50);
}

#[test]
fn an_entry_lapses_with_no_edit() {
    let soon = Timestamp::now() + SignedDuration::from_secs(4);
    let site = Site::with_list(format!("eve@bad.test until={soon}\n"));
    let daemon = site.start();
    let versions = daemon.versions();
    let mut milter = daemon.milter();
    wait_until("the entry to lapse", || !milter.refuses("eve@bad.test"));
    assert!(Timestamp::now() >= soon);
    assert_eq!(daemon.versions(), versions);
}

#[test]
fn a_condition_in_doubt_skips_its_line_and_says_why() {
    let many_clients = format!("client={}", "::1,".repeat(201));
    let crowd = format!("{} to={}", ",a@b.test".repeat(100), "c@d.test,".repeat(100));
    for (rest, message) in [
        ("until=2027-02-30", "is not a day"),
        ("until=01/03/2027", "is not a day"),
        ("until=2027-03-01T10:00", "a time with its offset"),
        ("until=2027-03-01 10:00", "unknown action"),
        ("until=", "has no value"),
        ("to= REJECT", "has no value"),
        ("to= until=2999-01-01", "has no value"),
        ("to=amy", "is not a recipient"),
        ("to=a*@our.test", "is not a recipient"),
        ("to=amy@our.test bob@our.test", "unknown action"),
        ("to=amy@our.test;bob@our.test", "is not a recipient"),
        ("to=amy@our.test,until=2999-01-01", "is not a recipient"),
        ("to=amy@our.test to=bob@our.test", "repeats a condition"),
        ("client=192.0.2.0/33", "is not an IP address or a network"),
        ("client=mail.pal.test", "is not an IP address or a network"),
        ("signed=news@pal.test", "is not a domain"),
        ("untill=2999-01-01", "is an unknown condition"),
        ("REJECT until=2001-01-01", "does not stand between the key and the action"),
        ("TAG\n  to=bob@our.test", "does not stand between the key and the action"),
        (",to=bob@our.test", "does not stand between the key and the action"),
        (&many_clients, "limit of 200 values"),
        (&crowd, "limit of 10,000"),
    ] {
        let site = Site::with_list(format!("eve@bad.test {rest}\n"));
        site.run(&["lint"]).assert(1, &["list.txt:1: skipped: ", message, "0 entries"]);
    }
    for line in ["login:", "login:ca*", "login: carl", "whitelist_from a@b.test to=amy@our.test"] {
        Site::with_list(line).run(&["lint"]).assert(1, &["list.txt:1: skipped: ", "0 entries"]);
    }
}

#[test]
fn conditions_are_read_as_people_type_them() {
    for text in [
        "eve@bad.test to=amy@our.test,bob@our.test until=2999-01-01 HOLD",
        "Eve <eve@bad.test>\tTO=<Amy@Our.Test>, Bob@our.test.\tUntil=2999-01-01 hold # to=x\r\n",
        "eve@bad.test to = amy@our.test , bob@our.test until = 2999-01-01 HOLD",
        "eve@bad.test\n  to=amy@our.test,\n     bob@our.test\n  until=2999-01-01\n  HOLD\n",
        "eve@bad.test to=amy@our.test,\u{a0}bob@our.test, until=2999-01-01 HOLD",
    ] {
        let site = Site::with_list(text);
        site.run(&["lint"]).assert(0, &["1 entry: no problems"]);
        for (recipient, expected) in [
            (
                AMY,
                "hold (list local, list.txt:1, rule eve@bad.test to=amy@our.test until=2999-01-01)",
            ),
            (BOB, "eve@bad.test: hold"),
            ("carl@our.test", "eve@bad.test: accept"),
        ] {
            let output = site.run(&["check", "eve@bad.test", "--recipient", recipient]);
            assert!(output.stdout.contains(expected), "{text}: {output:?}");
        }
    }
}

#[test]
fn an_indented_entry_does_not_continue_a_line_of_conditions() {
    let site = Site::with_list("a.test until=2999-01-01\n  b.test\n");
    site.run(&["lint"]).assert(0, &["2 entries: no problems"]);
}

#[test]
fn a_feed_may_only_let_its_entries_lapse() {
    let list = "old.test until=2001-01-01\nnew.test until=2999-01-01\nfor.test to=amy@our.test\n\
                from.test client=192.0.2.1\nby.test signed=pal.test\nlogin:carl\n";
    let site = Site::with_list(list);
    site.configure("[[list]]\npath = 'list.txt'\nfeed = true");
    let skipped = [3, 4, 5, 6].map(|line| format!("list.txt:{line}: skipped"));
    let output = site.run(&["lint"]);
    output.assert(1, &skipped.each_ref().map(String::as_str));
    output.assert(1, &["2 entries", "which a feed may not"]);
    site.run(&["check", "a@old.test"]).assert(0, &[]);
    site.run(&["check", "a@new.test"]).assert(1, &[]);
}

#[test]
fn no_spelling_of_a_recipient_escapes_its_entries_or_borrows_an_allow() {
    let site = Site::with_list(
        "eve.test to=amy@our.test\nall.test to=our.test\na*@glob.test to=amy@our.test\n\
         bad.test\nbad.test to=amy@our.test OK\nall.test to=other.test OK\n",
    );
    let daemon = site.start();
    let endpoint = daemon.listener("policy");
    let mut milter = daemon.milter();
    for amy in [
        "amy",
        "Amy+x@Our.Test.",
        "amy@localhost",
        "amy@[192.0.2.1]",
        "amy%our.test@other.test",
        "our.test!amy@other.test",
        "\"amy@our.test\"@other.test",
    ] {
        for sender in ["a@eve.test", "a@all.test", "a@glob.test"] {
            assert!(milter.message(sender, CLEAN, &[amy]).starts_with("550"), "{sender} to {amy}");
            let answer = policy::ask(&endpoint, &format!("sender={sender}|recipient={amy}"));
            assert!(answer.starts_with("550"), "{sender} to {amy}");
        }
    }
    assert_eq!(milter.message("a@eve.test", CLEAN, &["bob"]), "accept");
    assert_eq!(milter.message("a@bad.test", CLEAN, &[AMY]), "accept");
    for doubtful in ["amy", "amy%our.test@other.test"] {
        assert!(milter.message("a@bad.test", CLEAN, &[doubtful]).starts_with("550"));
    }
    // The mail server's own reading settles it.
    milter.mail("<a@bad.test>");
    milter.macros('R', "{rcpt_addr}", AMY);
    assert_eq!(milter.rcpt("amy"), "accept");
}

#[test]
fn a_login_is_stopped_in_spite_of_every_exemption() {
    let site =
        Site::with_list("login:Carl DEFER Account suspended\nbad.test\nlogin:a+b@our.test\n");
    site.configure("[match]\nexempt_clients = ['192.0.2.1']\n[[list]]\npath = 'list.txt'");
    let daemon = site.start();
    let send = |milter: &mut Milter, login: &str, sender: &str, recipient: &str| {
        milter.macros('M', "{auth_authen}", login);
        milter.message(sender, sender, &[recipient])
    };
    let mut milter = daemon.milter();
    for login in ["carl", "CARL@anywhere.test", "OUR\\carl"] {
        let answer = send(&mut milter, login, CLEAN, "postmaster@our.test");
        assert_eq!(answer, "450 4.7.1 Account suspended");
    }
    let line = site.verdict_where(|line| line["login"] == "CARL@anywhere.test");
    assert_eq!([&line["matched"], &line["rule"]], ["login", "login:carl"]);
    for login in ["carla", "a+b", "a+b@other.test"] {
        assert_eq!(send(&mut milter, login, "a@bad.test", AMY), "accept");
    }
    assert_eq!(site.verdict_where(|line| line["login"] == "carla")["reason"], "authenticated user");
    milter.macros('C', "v", "8.17.1");
    assert!(send(&mut milter, "a+2Bb@our.test", CLEAN, AMY).starts_with("550"));

    // A sender cannot spell a login.
    let forged = "sender=a@login:carl|recipient=amy@our.test";
    assert_eq!(policy::ask(&daemon.listener("policy"), forged), "DUNNO");
}

#[test]
fn a_blind_discard_spares_other_mailboxes() {
    let site = Site::with_list("bad.test to=amy@our.test DISCARD\n");
    site.configure("[match]\nexempt_recipients = []\n[[list]]\npath = 'list.txt'");
    let daemon = site.start();
    let request = "instance=1.2.3.0|sender=a@bad.test|recipient=amy@our.test";
    assert!(policy::ask(&daemon.listener("policy"), request).starts_with("550"));
}

#[test]
fn check_shows_each_entry_that_did_not_count() {
    let site = Site::with_list(
        "bad.test\nbad.test until=2027-03-01 OK\nbad.test client=192.0.2.0/24 OK\n\
         bad.test signed=pal.test OK\neve@bad.test to=amy@our.test OK\n/^eve/ to=bob@our.test TAG\n",
    );
    let check = ["check", "eve@bad.test", "--at", "2027-03-02", "--client", "198.51.100.1"];
    site.run(&[&check[..], &["--recipient", "carl@our.test"]].concat()).assert(
        1,
        &[
            "list.txt:1: bad.test reject: wins",
            "list.txt:2: bad.test until=2027-03-01 allow: does not count, since it has lapsed",
            "client=192.0.2.0/24 allow: does not count, since it is not for the client 198.51.100.1",
            "signed=pal.test allow: does not count, since there is no message",
            "list.txt:5: eve@bad.test to=amy@our.test allow: does not count, since it is for another",
            "list.txt:6: /^eve/ to=bob@our.test tag: does not count, since it is for another",
        ],
    );
    site.run(&[&check[..], &["--recipient", BOB]].concat()).assert(
        1,
        &["tag: wins", "reject: loses to line 6, which names the recipient more closely"],
    );
    site.run(&["check", "eve@bad.test", "--at", "2027-03-01"])
        .assert(0, &["reject: loses to line 2, which has conditions"]);
    site.run(&["check", "--login", "carl"]).assert(0, &["login:carl: accept (authenticated user)"]);
}

#[test]
fn lint_compares_only_entries_with_equal_conditions() {
    let clean = "a.test\na.test until=2999-01-01 OK\na.test to=amy@our.test TAG\n\
                 a.test to=amy@other.test HOLD\ngmail.com to=bob@our.test\n\
                 /^a/\n/^a/ client=::1 OK\n";
    Site::with_list(clean).run(&["lint"]).assert(0, &["7 entries: no problems"]);
    let site = Site::with_list(
        "a.test to=amy@our.test,bob@our.test\na.test to=bob@our.test,amy@our.test OK\n\
         b.test to=postmaster@our.test\n",
    );
    let expected =
        ["list.txt:2: \"a.test\" says allow, but line 1", "is an exempt recipient", "2 problems"];
    site.run(&["lint"]).assert(1, &expected);
}

#[test]
fn thousands_of_entries_with_conditions_can_share_a_key() {
    let entries = |count: u32| -> String {
        let line = |n: u32| format!("bad.test client=10.{}.{}.0/24 OK\n", n / 256, n % 256);
        (0..count).map(line).chain(["bad.test\n".into()]).collect()
    };
    let site = Site::with_list(entries(20_000));
    let daemon = site.start();
    let from =
        |client| Milter::offering(&daemon.listener("milter"), 6, 0x1f_ffff).with_client(client);
    assert!(!from("10.78.31.9").refuses("a@bad.test"));
    assert!(from("10.78.32.9").refuses("a@bad.test"));
    daemon.save("list.txt", entries(20_001));
    assert!(from("10.78.32.9").sender("a@bad.test").starts_with("451"));
}

#[test]
fn each_of_thousands_of_recipients_on_a_line_gets_its_verdict() {
    let recipients: Vec<_> = (0..3000).map(|number| format!("u{number}@our.test")).collect();
    let site =
        Site::with_list(format!("a@bad.test, b@bad.test to={} DISCARD\n", recipients.join(",")));
    let daemon = site.start();
    let mut all: Vec<_> = recipients.iter().map(String::as_str).collect();
    all.push(AMY);
    let answer = daemon.milter().message(CLEAN, "b@bad.test", &all);
    assert_eq!(answer.matches("remove <u").count(), 3000);
    assert!(answer.ends_with("accept") && !answer.contains(AMY));
}
