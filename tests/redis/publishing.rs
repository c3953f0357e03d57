//! What is put in Redis, and what is taken out again.

use std::process::Stdio;

use crate::fleet::{all_that_is_held, edition, follower, publisher, under_mail, wait_for_edition};
use crate::server::Server;
use crate::support::cases::CASES;
use crate::support::milter::RECIPIENT;
use crate::support::{numbered_list, wait_for, wait_until};

#[test]
#[ignore = "needs redis-server"]
fn verdicts_and_log_lines_equal_those_of_the_local_store() {
    let server = Server::start("");
    for (number, case) in CASES.iter().enumerate() {
        let settings = format!("{}\nprefix = 'case{number}'", server.setting());
        let sites = [publisher(&settings, case.options, case.list), follower(&settings)];
        let daemons = sites.each_ref().map(|site| site.start());
        let logs = daemons.map(|daemon| {
            let site = daemon.site;
            case.verify(&mut daemon.milter());
            daemon.stop();
            let mut lines = site.verdicts();
            for line in &mut lines {
                line["time"] = ().into();
                line["ref"] = line["ref"].is_string().into();
            }
            lines
        });
        assert_eq!(logs[0].len(), case.expected.len());
        assert_eq!(logs[0], logs[1], "{}", case.name);
    }
}

#[test]
#[ignore = "needs redis-server"]
fn an_edited_list_with_many_replies_is_published_whole() {
    let server = Server::start("");
    let text = |skipped: usize| {
        let lines = (0..20_000)
            .filter(|&n| n != skipped)
            .map(|n| format!("user{}@list.test REJECT reason {n}\n", n % 15_000));
        lines.collect::<String>()
    };
    let (source, site) =
        (publisher(&server.setting(), "", &text(usize::MAX)), follower(&server.setting()));
    let (origin, daemon) = (source.start(), site.start());
    daemon.after(|| source.write("list.txt", text(77)));
    assert_eq!(daemon.versions(), origin.versions());
    let senders = numbered_list(0..16_000);
    let [ours, theirs] = [&source, &site]
        .map(|site| site.run_with_input(&["check", "--json", "-"], senders.as_bytes()).stdout);
    assert!(ours.contains("reason 15077") && ours.replace("\"file\":\"list.txt\",", "") == theirs);
}

#[test]
#[ignore = "needs redis-server"]
fn neither_redis_nor_a_follower_holds_an_entry_in_the_clear() {
    let server = Server::start("");
    let site = publisher(
        &server.setting(),
        "",
        "ann@secret-one.test # secret-note\nsecret-two.test REJECT open words\n",
    );
    let daemon = site.start();
    daemon.wait_for_stderr("published version");
    site.run(&["block", "secret-three.test", "--note", "secret"]).assert(0, &[]);
    wait_until("the edit", || daemon.stderr().matches("published version").count() == 2);
    daemon.stop();
    site.write("bloomgate.toml", follower(&server.setting()).read("bloomgate.toml"));
    assert_eq!(site.start().milter().sender("a@secret-two.test"), "550 5.7.1 open words");
    assert_eq!(std::fs::read_dir(site.path("state/lists")).unwrap().count(), 1);
    let held = all_that_is_held(&server, &site);
    assert!(held.contains("open words") && !held.contains("secret"));
}

#[test]
#[ignore = "needs redis-server"]
fn the_filter_shields_redis() {
    let server = Server::start("");
    let list = numbered_list(0..10_000) + "list.test\n";
    let (source, site) = (publisher(&server.setting(), "", &list), follower(&server.setting()));
    let (_origin, daemon) = (source.start(), site.start());
    let mut milter = daemon.milter();
    let mut send_clean =
        || (0..5000).for_each(|n| assert_eq!(milter.sender(&format!("u{n}@d{n}.test")), "accept"));
    send_clean();
    let false_positives = server.look_ups();
    assert!((1..30).contains(&false_positives), "{false_positives} look-ups for 10,000 keys");
    send_clean();
    assert_eq!(server.look_ups(), false_positives);

    // Two hits, at three recipients and again in the header, are one round trip.
    milter.message("user1@list.test", "user1@list.test", &[RECIPIENT, "bo@our.test", "postmaster"]);
    assert_eq!(server.look_ups(), false_positives + 1);
}

#[test]
#[ignore = "needs redis-server"]
fn two_publishers_cannot_corrupt_a_list_and_old_versions_go() {
    let server = Server::start("");
    let sources = [0, 1].map(|number| publisher(&server.setting(), "", &edition(number)));
    sources[0].run(&["publish", "local"]).assert(0, &["10,001 entries"]);
    let site = follower(&server.setting());
    let followers = [site.start()];
    let deferred = under_mail(&followers, || {
        std::thread::scope(|scope| {
            for source in &sources {
                scope.spawn(|| {
                    (0..15).for_each(|_| source.run(&["publish", "local"]).assert(0, &[]))
                });
            }
        });
        // Running publishers that disagree settle on the later one.
        let first = sources[0].start();
        wait_for_edition(&followers[0], 0);
        let _second = sources[1].start();
        first.wait_for_stderr("another publisher");
        wait_until("old versions to expire", || server.bases().len() == 1);
        wait_for_edition(&followers[0], 1);
    });
    assert_eq!(deferred, 0);
    assert_eq!(server.ask::<i64>(&format!("TTL {}", server.bases()[0])), -1);
}

#[test]
#[ignore = "needs redis-server"]
fn what_a_killed_publisher_leaves_is_never_followed_and_expires() {
    let server = Server::start("");
    let source = publisher(&server.setting(), "", &edition(0));
    source.run(&["publish", "local"]).assert(0, &[]);
    let published = server.bases();
    source.write("list.txt", numbered_list(0..2_000_000));
    let mut child = source.command(&["publish", "local"]).stdout(Stdio::null()).spawn().unwrap();
    let draft =
        wait_for("a draft", || server.bases().into_iter().find(|key| !published.contains(key)));
    child.kill().unwrap();
    assert!(!child.wait().unwrap().success());
    assert!((1..=30).contains(&server.ask::<i64>(&format!("TTL {draft}"))));
    follower(&server.setting()).run(&["check", "a@edition0.test"]).assert(1, &["reject"]);
}

#[test]
#[ignore = "needs redis-server"]
fn settings_that_are_refused_publish_nothing() {
    let server = Server::start("");
    let site = publisher(&server.setting(), "[[list]]\npath = 'busy.txt'", "junk.test\n");
    // The refusal comes seconds after the first list has loaded.
    site.write("busy.txt", "half a li");
    let _writer = site.open_to_append("busy.txt");
    site.run(&["run"]).assert(1, &["busy.txt: is still being written"]);
    assert_eq!(server.ask::<u64>("DBSIZE"), 0);
}
