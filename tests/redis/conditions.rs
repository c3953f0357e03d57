//! Entries with conditions, on a follower.

use fastrand::Rng;
use serde_json::Value;

use crate::fleet::{follower, publisher};
use crate::server::Server;
use crate::support::milter::CLEAN;
use crate::support::model::ModelList;
use crate::support::model::interfaces::{Seen, compare};

#[test]
#[ignore = "needs redis-server"]
fn a_follower_agrees_with_the_naive_model() {
    let server = Server::start("");
    let mut rng = Rng::with_seed(41);
    let mut seen = Seen::default();
    for round in 0..15 {
        let list = ModelList::random(&mut rng);
        // These use up the effects that are stored by number.
        let replies: String =
            (0..round * 30).map(|n| format!("u{n}@x.test REJECT {n}\n")).collect();
        let source = publisher(&server.setting(), "", &(list.text.clone() + &replies));
        source.run(&["publish", "local"]).assert(0, &[]);
        let site = follower(&server.setting());
        compare(&list, &site.start(), &mut rng, &mut seen);
    }
    seen.assert_each(15);
}

#[test]
#[ignore = "needs redis-server"]
fn recipients_and_logins_are_stored_as_digests() {
    let server = Server::start("");
    let list = "a.test to=secret@secret.test\nx*@glob.test to=secret@secret.test,secret.test\nlogin:secret\n";
    publisher(&server.setting(), "", list).run(&["publish", "local"]).assert(0, &[]);
    let site = follower(&server.setting());
    let daemon = site.start();
    for sender in ["x@a.test", "x@glob.test"] {
        for recipient in ["secret@secret.test", "secret"] {
            assert!(daemon.milter().message(sender, CLEAN, &[recipient]).starts_with("550"));
        }
    }
    let line = site.verdict_where(|line| line["rule"] == "x*@glob.test");
    assert_eq!(line["conditions"], "to=secret@secret.test");
    let before = server.look_ups();
    assert_eq!(daemon.milter().message("x@a.test", CLEAN, &["amy@our.test"]), "accept");
    assert_eq!(server.look_ups(), before, "another mailbox's entry has cost a look-up");

    let mut held: Vec<Vec<u8>> = server.ask(&format!("HGETALL {}", server.publications()[0]));
    held.push(std::fs::read(site.list_state().join("followed")).unwrap());
    assert!(!String::from_utf8_lossy(&held.concat()).contains("secret"));
}

/// Release 0.1.0 refuses every format but 1.
#[test]
#[ignore = "needs redis-server"]
fn only_a_version_without_conditions_is_published_in_the_first_format() {
    let server = Server::start("");
    for (line, format) in [
        ("a.test REJECT", 1),
        ("a.test until=2001-01-01", 2),
        ("a.test to=amy@our.test", 2),
        ("/a/ client=::1", 2),
        ("*@a.* to=our.test", 2),
        ("login:carl", 2),
    ] {
        server.ask::<()>("FLUSHALL");
        publisher(&server.setting(), "", line).run(&["publish", "local"]).assert(0, &[]);
        let about: String = server.ask(&format!("HGET {} about", server.publications()[0]));
        let about: Value = serde_json::from_str(&about).unwrap();
        assert_eq!(about["format"], format, "{line}");
        assert!(about["summary"]["kinds"].is_number());
    }
}
