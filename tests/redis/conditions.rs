//! Entries with conditions, on a follower.

use fastrand::Rng;

use crate::fleet::{all_that_is_held, follower, publisher};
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

    let source = publisher(&server.setting(), "", &format!("{list}b.test to=secret.test\n"));
    daemon.after(|| source.run(&["publish", "local"]).assert(0, &[]));
    daemon.stop();
    assert!(!all_that_is_held(&server, &site).contains("secret"));
}
