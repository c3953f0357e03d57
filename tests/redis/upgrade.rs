//! A fleet of release 0.1.0 is upgraded, followers first.
//!
//! The fixture is what that release published of [`old_list`] and its follower saved, on Redis 6.2.

use std::fs;

use crate::fleet::{assert_equals_fresh_load, follower, publisher, under_mail, wait_for_edition};
use crate::server::Server;
use crate::support::{numbered_list, wait_until};

const SNAPSHOT: &[u8] = include_bytes!("../fixtures/redis-format-1/dump.rdb");
const SAVED: &[u8] = include_bytes!("../fixtures/redis-format-1/followed");

fn old_list() -> String {
    numbered_list(0..1000)
        + "edition0.test REJECT Old words\npal@edition0.test OK\nads*@*.test TAG\n"
}

#[test]
#[ignore = "needs redis-server"]
fn followers_and_then_the_publisher_are_upgraded_with_mail_flowing() {
    let mut server = Server::start("");
    let sites = [(); 2].map(|()| follower(&server.setting()));
    fs::create_dir_all(sites[0].path("state/lists/local.redis")).unwrap();
    sites[0].write("state/lists/local.redis/followed", SAVED);
    let restarted = sites[0].start();
    assert_eq!(restarted.status()["lists"][0]["entries"], 1003);
    server.restore(SNAPSHOT);
    wait_for_edition(&restarted, 0);
    let followers = [restarted, sites[1].start()];
    let senders = numbered_list(990..1010) + "a@edition0.test\npal@edition0.test\nads1@x.test\n";
    for site in &sites {
        assert_equals_fresh_load(site, "", &old_list(), &senders);
    }

    let source = publisher(&server.setting(), "", &old_list());
    let old_base = server.bases();
    let deferred = under_mail(&followers, || {
        let origin = source.start();
        origin.wait_for_stderr("published version");
        source.run(&["block", "edition1.test"]).assert(0, &[]);
        followers.iter().for_each(|follower| wait_for_edition(follower, 1));
        wait_until("the old layout to expire", || !server.bases().contains(&old_base[0]));
    });
    assert_eq!(deferred, 0);
    assert!(!sites[0].list_state().join("followed").exists());

    server.restore(SNAPSHOT);
    followers[1].wait_for_stderr("only an older version");
}
