//! A follower never goes back to an older version, whatever Redis and the clocks say.

use rustix::process::Signal;

use crate::failures::assert_only_hits_are_deferred;
use crate::fleet::{edition, follower, publisher, wait_for_edition};
use crate::server::Server;
use crate::support::{Daemon, Site, wait_until};

const POINTER: &str = "bloomgate:{local}:current";

fn publish(source: &Site, number: usize) {
    source.write("list.txt", edition(number));
    source.run(&["publish", "local"]).assert(0, &[]);
}

fn wait_for_step_back(daemon: &Daemon<'_>) {
    wait_until("the status", || {
        daemon.site.run(&["status"]).stdout.contains("only an older version")
    });
}

/// Leaves the pointer as a publisher would whose clock is in the year 2286.
fn move_number_ahead(server: &Server) {
    let pointer: String = server.ask(&format!("GET {POINTER}"));
    let at = pointer.rfind(' ').unwrap() + 1;
    server.ask::<()>(&format!("SETRANGE {POINTER} {at} 1"));
}

#[test]
#[ignore = "needs redis-server"]
fn an_old_snapshot_defers_hits_until_the_list_is_published_again() {
    let mut server = Server::start("");
    let (source, site) = (publisher(&server.setting(), "", ""), follower(&server.setting()));
    publish(&source, 0);
    let snapshot = server.snapshot();
    let mut daemon = site.start();
    daemon.after(|| publish(&source, 1));
    let versions = daemon.versions();
    server.restore(&snapshot);
    for _ in 0..2 {
        wait_for_step_back(&daemon);
        assert_only_hits_are_deferred(&daemon);
        assert!(daemon.milter().sender("a@edition1.test").starts_with("451"));
        assert_eq!(daemon.versions(), versions);
        site.run(&["check", "a@edition1.test"]).assert(1, &["defer", "only an older version"]);
        daemon.signal(Signal::KILL);
        daemon.wait();
        daemon = site.start();
    }
    publish(&source, 1);
    wait_for_edition(&daemon, 1);
    assert!(!daemon.milter().refuses("a@edition0.test"));
    wait_until("the status to clear", || site.run(&["status", "--check"]).code == 0);
}

#[test]
#[ignore = "needs redis-server"]
fn a_clock_that_was_ahead_stops_no_later_version() {
    for is_daemon in [false, true] {
        let mut server = Server::start("");
        let (source, site) = (publisher(&server.setting(), "", ""), follower(&server.setting()));
        let publish_with = |number| {
            if !is_daemon {
                return publish(&source, number);
            }
            source.write("list.txt", edition(number));
            source.start().wait_for_stderr("published version");
        };
        publish_with(0);
        let snapshot = server.snapshot();
        move_number_ahead(&server);
        publish_with(1);
        let daemon = site.start();
        publish_with(2);
        wait_for_edition(&daemon, 2);
        server.restore(&snapshot);
        wait_for_step_back(&daemon);
        publish_with(3);
        wait_for_edition(&daemon, 3);
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_rollback_is_a_new_version_even_if_a_snapshot_has_the_same_text() {
    let mut server = Server::start("");
    let (source, site) =
        (publisher(&server.setting(), "", &edition(0)), follower(&server.setting()));
    let (origin, daemon) = (source.start(), site.start());
    let snapshot = server.snapshot();
    source.run_with_input(&["update", "local", "-"], edition(1).as_bytes()).assert(0, &[]);
    wait_for_edition(&daemon, 1);
    source.run(&["rollback", "local"]).assert(0, &[]);
    wait_for_edition(&daemon, 0);
    server.restore(&snapshot);
    wait_until("another publication", || origin.stderr().matches("published version").count() == 4);
    wait_for_edition(&daemon, 0);
    wait_until("the status to clear", || site.run(&["status", "--check"]).code == 0);
}
