//! Missing data is a failure, never "not listed", and the fleet recovers by itself.

use rustix::process::Signal;

use crate::fleet::{edition, follower, publisher, under_mail, wait_for_edition};
use crate::server::Server;
use crate::support::milter::CLEAN;
use crate::support::{Daemon, Site, wait_until};

pub fn assert_only_hits_are_deferred(daemon: &Daemon<'_>) {
    let mut milter = daemon.milter();
    assert!(milter.sender("user1@list.test").starts_with("451 4.3.0"));
    assert!(!milter.refuses(CLEAN));
    assert_eq!(milter.message("user1@list.test", CLEAN, &["postmaster"]), "accept");
}

#[test]
#[ignore = "needs redis-server"]
fn lost_or_damaged_data_defers_hits() {
    let server = Server::start("");
    let (source, site) =
        (publisher(&server.setting(), "", &edition(0)), follower(&server.setting()));
    site.run(&["run"]).assert(1, &["is the list published?"]);
    let buckets: Vec<_> = (0..300).map(|number| number.to_string()).collect();
    let mut ids = Vec::new();
    for harm in [
        "FLUSHALL".into(),
        "DEL KEY".into(),
        format!("HDEL KEY {}", buckets.join(" ")),
        format!("HSET KEY {} garbage!", buckets.join(" garbage! ")),
    ] {
        server.ask::<()>("FLUSHALL");
        source.run(&["publish", "local"]).assert(0, &[]);
        let (daemon, key) = (site.start(), server.bases().remove(0));
        assert!(daemon.milter().refuses("user1@list.test") && !ids.contains(&key));
        server.ask::<redis::Value>(&harm.replace("KEY", &key));
        assert_only_hits_are_deferred(&daemon);
        wait_until("the status", || daemon.status()["lists"][0]["last_failure"].is_string());
        source.run(&["publish", "local", "--whole"]).assert(0, &[]);
        wait_for_edition(&daemon, 0);
        ids.push(key);
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_frozen_server_defers_hits_until_it_thaws() {
    let server = Server::start("");
    let (source, site) =
        (publisher(&server.setting(), "", &edition(0)), follower(&server.setting()));
    let (_origin, daemon) = (source.start(), site.start());
    server.signal(Signal::STOP);
    assert_only_hits_are_deferred(&daemon);
    site.verdict_where(|line| line["reason"] == "list local cannot answer: Redis does not answer");
    server.signal(Signal::CONT);
    wait_for_edition(&daemon, 0);
}

#[test]
#[ignore = "needs redis-server"]
fn a_follower_restarts_during_an_outage_and_a_publisher_refills_redis() {
    let mut server = Server::start("");
    let (source, site) =
        (publisher(&server.setting(), "", &edition(0)), follower(&server.setting()));
    let origin = source.start();
    site.start().stop();
    server.kill();
    let followers = [site.start()];
    assert_only_hits_are_deferred(&followers[0]);
    origin.save("list.txt", edition(1));
    assert!(origin.milter().refuses("a@edition1.test"));
    under_mail(&followers, || {
        server.launch();
        wait_for_edition(&followers[0], 1);
        server.ask::<()>("FLUSHALL");
        wait_for_edition(&followers[0], 1);
    });
    wait_until("the failures to clear", || {
        followers[0].status()["lists"][0]["last_failure"].is_null()
            && origin.status()["lists"][0]["publish_failure"].is_null()
    });
}

#[test]
#[ignore = "needs redis-server"]
fn many_lists_share_few_threads_and_a_frozen_server_holds_up_no_file() {
    const LISTS: usize = 40;
    let server = Server::start("");
    let [source, site] = [(); 2].map(|()| Site::with_list("old.test\n"));
    let sections = |keys: &str| {
        let section = |number| format!("[[list]]\nname = 'shared{number}'\n{keys}\n");
        let lists: String = (0..LISTS).map(section).collect();
        format!("[redis]\n{}\n{lists}[[list]]\npath = 'list.txt'", server.setting())
    };
    source.write("shared.txt", "shared.test\n");
    source.configure(&sections("path = 'shared.txt'\npublish = true"));
    site.configure(&sections("source = 'redis'"));
    let origin = source.start();
    wait_until("the publications", || server.bases().len() == LISTS);
    let daemons = [origin, site.start()];
    assert!(daemons[1].milter().refuses("a@shared.test"));
    for daemon in &daemons {
        assert!(daemon.threads().len() <= 16);
    }
    server.signal(Signal::STOP);
    for daemon in &daemons {
        daemon.wait_for_stderr("Redis does not answer");
        daemon.save("list.txt", "new.test\n");
        assert!(daemon.milter().refuses("a@new.test"));
    }
}
