//! An edit travels as patches on a base, and gives what a fresh load gives.

use std::collections::HashSet;

use fastrand::Rng;

use crate::fleet::{
    assert_equals_fresh_load, edition, follower, publisher, under_mail, wait_for_edition,
};
use crate::relay::Relay;
use crate::server::Server;
use crate::support::{Site, numbered_list, wait_until};

const KEYS: usize = 200;

fn publish(source: &Site, list: &str) {
    source.write("list.txt", list);
    source.run(&["publish", "local"]).assert(0, &[]);
}

fn random_line(rng: &mut Rng) -> String {
    let key = rng.usize(..KEYS);
    let key = match rng.u8(..8) {
        0 => format!("d{key}.test"),
        1 => format!("k{key}*@d{key}.test"),
        2 => format!("/^k{key}@/"),
        _ => format!("k{key}@d{key}.test"),
    };
    let conditions = [
        "",
        "",
        "",
        "until=2001-01-01",
        "until=2999-01-01",
        "to=amy@our.test",
        "to=bob@our.test",
        "client=192.0.2.0/24",
        "client=::1",
    ];
    let reply = format!("REJECT reason {}", rng.u16(..400));
    let actions = ["OK", "DUNNO", "TAG", &reply, &reply, "DEFER\n  continued"];
    format!("{key} {} {}\n", rng.choice(conditions).unwrap(), rng.choice(actions).unwrap())
}

#[test]
#[ignore = "needs redis-server"]
fn random_edits_equal_a_fresh_load() {
    let server = Server::start("");
    let mut rng = Rng::with_seed(16);
    let mut lines: Vec<_> = (0..30_000).map(|n| format!("user{n}@list.test\n")).collect();
    for _ in 0..600 {
        lines.insert(rng.usize(..lines.len()), random_line(&mut rng));
    }
    let keys = (0..KEYS).map(|key| format!("k{key}@d{key}.test\n"));
    let senders: String =
        keys.chain((0..300).map(|n| format!("user{}@list.test\n", n * 100))).collect();
    let (source, site) = (publisher(&server.setting(), "", ""), follower(&server.setting()));
    publish(&source, &lines.concat());
    let base = server.bases();
    let mut daemon = site.start();
    for round in 0..30 {
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..lines.len() - 300);
            match rng.u8(..6) {
                0 => _ = lines.drain(at..at + rng.usize(..300)),
                1 => _ = lines.splice(at..at, lines[at..at + 300].to_vec()),
                2 => lines.insert(0, random_line(&mut rng)),
                3 => lines.push(random_line(&mut rng)),
                _ => lines.insert(at, random_line(&mut rng)),
            }
        }
        let text = lines.concat();
        let text = if round % 2 == 0 { text.trim_end() } else { &text };
        daemon.after(|| publish(&source, text));
        assert_equals_fresh_load(&site, "", text, &senders);
        if round % 10 == 0 {
            daemon.stop();
            daemon = site.start();
        }
    }
    assert_eq!(server.bases(), base);
}

#[test]
#[ignore = "needs redis-server"]
fn one_line_of_json_is_patched_too() {
    let server = Server::start("");
    let options = "format = 'json'";
    let text = |skipped: usize| {
        let numbers = (0..30_000).filter(|&n| n != skipped);
        serde_json::json!(Vec::from_iter(numbers.map(|n| format!("user{n}@list.test")))).to_string()
    };
    let (source, site) = (publisher(&server.setting(), options, ""), follower(&server.setting()));
    for skipped in [0, 15_000, 29_999] {
        publish(&source, &text(skipped));
        assert_equals_fresh_load(&site, options, &text(skipped), &numbered_list(0..30_000));
    }
    assert_eq!(server.bases().len(), 1);
}

#[test]
#[ignore = "needs redis-server"]
fn the_next_equal_entry_takes_over_however_many_there_are() {
    let server = Server::start("");
    let text = |first: usize| -> String {
        let part = |number: usize| {
            let key = if number < first { "gone" } else { "same" };
            format!(
                "{key}.test REJECT {number}x\n{}",
                numbered_list(number * 1000..number * 1000 + 1000)
            )
        };
        (0..100).map(part).collect()
    };
    let (source, site) = (publisher(&server.setting(), "", ""), follower(&server.setting()));
    for (first, bases) in [(0, 1), (1, 1), (63, 1), (64, 2), (99, 2)] {
        publish(&source, &text(first));
        site.run(&["check", "a@same.test"]).assert(1, &[&format!("5.7.1 {first}x")]);
        assert_eq!(server.bases().len(), bases, "{first}");
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_one_line_edit_moves_little_also_after_many_others() {
    let server = Server::start("");
    let [up, down] = [(); 2].map(|()| Relay::start(server.port, f64::MAX));
    let globs: String = (0..5000).map(|n| format!("g{n}*@glob.test\n")).collect();
    let mut list = globs + &numbered_list(0..400_000);
    let (source, site) = (publisher(&up.setting(), "", &list), follower(&down.setting()));
    let origin = source.start();
    origin.wait_for_stderr("published version");
    let daemon = site.start();
    for number in 0..400 {
        list = list.replacen(&format!("\nuser{}@", number * 1000), "\nother@", 1);
    }
    daemon.after(|| source.write("list.txt", &list));

    let before = [up.bytes(), down.bytes()];
    source.run(&["block", "edition1.test"]).assert(0, &[]);
    wait_for_edition(&daemon, 1);
    let moved = [up.bytes() - before[0], down.bytes() - before[1]];
    assert!(moved.iter().all(|&bytes| bytes < 100_000) && before[1] > 1_000_000, "{moved:?}");
    assert_eq!(server.bases().len(), 1);
}

#[test]
#[ignore = "needs redis-server"]
fn a_slow_follower_serves_its_version_and_catches_up() {
    let server = Server::start("");
    let link = Relay::start(server.port, 400e3);
    // A filter of 1.4 MB, which takes the link several seconds.
    let options = "[filter]\nfalse_positive_rate = 1e-12";
    let large = |first: usize, number| edition(number) + &numbered_list(first..first + 190_000);
    let (source, site) =
        (publisher(&server.setting(), options, &edition(0)), follower(&link.setting()));
    let origin = source.start();
    let followers = [site.start()];
    let deferred = under_mail(&followers, || {
        for number in 1..=12 {
            origin.save("list.txt", large(if number < 3 { 100_000 } else { 500_000 }, number));
            std::thread::sleep(std::time::Duration::from_millis(300));
        }
        wait_for_edition(&followers[0], 12);
    });
    assert_eq!(deferred, 0);
    assert!(link.bytes() > 1_400_000);
}

#[test]
#[ignore = "needs redis-server"]
fn what_edits_leave_behind_is_bounded_and_goes() {
    let server = Server::start("");
    let (source, site) =
        (publisher(&server.setting(), "", &edition(0)), follower(&server.setting()));
    let origin = source.start();
    let followers = [site.start()];
    let list = |number: usize, entries: usize| {
        let first = (number + 1) * 100_000;
        edition(number) + &numbered_list(first..first + entries)
    };
    let deferred = under_mail(&followers, || {
        let mut patches = HashSet::new();
        for number in 1..16 {
            source.write("list.txt", list(number, 9000));
            wait_for_edition(&followers[0], number);
            patches.extend(server.ask::<Vec<String>>("KEYS *:patches:*"));
        }
        assert_eq!((server.bases().len(), patches.len()), (1, 3));
        for number in 16..19 {
            source.write("list.txt", list(number, 20_000));
            wait_until("the edition", || {
                assert!(server.bases().len() <= 3);
                followers[0].milter().refuses(&format!("a@edition{number}.test"))
            });
        }
        wait_until("the rest to expire", || server.ask::<u64>("DBSIZE") == 4);
    });
    assert_eq!(deferred, 0);
    assert!(origin.stderr().contains("slow followers need time"));
    assert_eq!(server.lasting_keys(), "current manifest outline version");
    assert_eq!(std::fs::read_dir(site.list_state()).unwrap().count(), 2);
}

#[test]
#[ignore = "needs redis-server"]
fn a_lost_key_leaves_no_list_in_redis_for_ever() {
    let pointer = "bloomgate:{local}:current";
    let manifest = "bloomgate:{local}:manifest";
    for (lost, is_same_host) in
        [(pointer, false), (manifest, false), (&format!("{pointer} {manifest}"), true)]
    {
        let server = Server::start("");
        let sources = [(); 2].map(|()| publisher(&server.setting(), "", ""));
        publish(&sources[0], &edition(0));
        server.ask::<()>(&format!("DEL {lost}"));
        publish(&sources[usize::from(!is_same_host)], &numbered_list(50_000..80_000));
        assert_eq!(server.lasting_keys(), "current manifest outline version", "{lost}");
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_running_publisher_mends_each_lost_key() {
    let server = Server::start("");
    let source = publisher(&server.setting(), "", &edition(0));
    let origin = source.start();
    origin.wait_for_stderr("published version");
    for (number, kind) in (1..).zip(["current", "manifest", "patches", "version"]) {
        let published = || origin.stderr().matches("published version").count();
        origin.save("list.txt", edition(number));
        wait_until("the edit", || published() == 2 * number);
        let keys: Vec<String> = server.ask(&format!("KEYS *:{kind}*"));
        server.ask::<()>(&format!("DEL {}", keys.join(" ")));
        wait_until("the repair", || published() == 2 * number + 1);
        let sender = format!("a@edition{number}.test");
        follower(&server.setting()).run(&["check", &sender]).assert(1, &["reject"]);
    }
    assert_eq!(server.lasting_keys(), "current manifest outline version");
}
