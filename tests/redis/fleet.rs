//! Hosts that publish and follow the list `local`.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Map, Value};

use crate::server::Server;
use crate::support::milter::CLEAN;
use crate::support::{Daemon, Site, numbered_list, wait_until};

pub fn publisher(redis: &str, options: &str, list: &str) -> Site {
    let site = Site::with_list(list);
    site.configure(&format!(
        "[redis]\n{redis}\n[[list]]\nname = 'local'\npath = 'list.txt'\npublish = true\n{options}"
    ));
    site
}

pub fn follower(redis: &str) -> Site {
    let site = Site::empty();
    site.configure(&format!("[redis]\n{redis}\n[[list]]\nname = 'local'\nsource = 'redis'"));
    site
}

/// A list whose last line names its edition.
pub fn edition(number: usize) -> String {
    format!("{}edition{number}.test\n", numbered_list(0..10_000))
}

pub fn wait_for_edition(daemon: &Daemon<'_>, number: usize) {
    let mut milter = daemon.milter();
    wait_until("the follower", || {
        milter.sender(&format!("a@edition{number}.test")).starts_with("550")
    });
}

/// Every value in Redis, and every file that the follower has saved.
pub fn all_that_is_held(server: &Server, follower: &Site) -> String {
    let mut held = Vec::<Vec<u8>>::new();
    for key in server.ask::<Vec<String>>("KEYS *") {
        match server.try_ask(&format!("GET {key}")) {
            Ok(value) => held.push(value),
            Err(_) => held.extend(server.ask::<Vec<Vec<u8>>>(&format!("HGETALL {key}"))),
        }
    }
    let files = std::fs::read_dir(follower.list_state()).unwrap();
    held.extend(files.map(|file| std::fs::read(file.unwrap().path()).unwrap()));
    String::from_utf8_lossy(&held.concat()).into_owned()
}

/// Compares verdicts, rules and lines with those of a host that has only the file.
#[track_caller]
pub fn assert_equals_fresh_load(follower: &Site, options: &str, list: &str, senders: &str) {
    let fresh = Site::with_list(list);
    fresh.configure(&format!("[[list]]\nname = 'local'\npath = 'list.txt'\n{options}"));
    let args = ["check", "--json", "--recipient", "amy@our.test", "--client", "192.0.2.1", "-"];
    let [right, found] =
        [&fresh, follower].map(|site| site.run_with_input(&args, senders.as_bytes()));
    assert!(right.stdout.contains("\"line\""), "{right:?}");
    assert_eq!(found.stdout.lines().count(), senders.lines().count(), "{}", found.stderr);
    for (right, found) in right.stdout.lines().zip(found.stdout.lines()) {
        let [right, found] = [right, found].map(|line| {
            let mut fields: Map<String, Value> = serde_json::from_str(line).unwrap();
            // A filter still passes what an edit has removed.
            fields.retain(|name, _| name != "file" && name != "filter");
            fields
        });
        assert_eq!(found, right);
    }
}

pub struct SetOnDrop<'a>(pub &'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Runs `trial` while mail flows through the daemons. Returns how many senders were deferred;
/// any wrong verdict fails the test.
pub fn under_mail(daemons: &[Daemon<'_>], trial: impl FnOnce()) -> usize {
    let is_done = AtomicBool::new(false);
    let mut milters: Vec<_> = daemons.iter().map(Daemon::milter).collect();
    std::thread::scope(|scope| {
        let mail = scope.spawn(|| {
            let (mut sent, mut deferred) = (0, 0);
            while !is_done.load(Ordering::Relaxed) || sent < 100 {
                for milter in &mut milters {
                    for (sender, expected) in [
                        (format!("user{}@list.test", sent % 1000), "550"),
                        (CLEAN.into(), "accept"),
                    ] {
                        let answer = milter.sender(&sender);
                        let is_deferred = expected == "550" && answer.starts_with("451 4.3.0");
                        assert!(answer.starts_with(expected) || is_deferred, "{sender}: {answer}");
                        deferred += usize::from(is_deferred);
                    }
                }
                sent += 1;
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            deferred
        });
        let ending = SetOnDrop(&is_done);
        trial();
        drop(ending);
        mail.join().unwrap()
    })
}

/// A publisher and two followers take edits before and after `event`, with mail flowing.
/// Returns how many senders were deferred.
pub fn run_fleet(publishing: &str, following: &str, event: impl FnOnce()) -> usize {
    let (source, sites) =
        (publisher(publishing, "", &edition(0)), [follower(following), follower(following)]);
    let origin = source.start();
    let followers = sites.each_ref().map(Site::start);
    let edit = |number| {
        origin.save("list.txt", edition(number));
        for follower in &followers {
            wait_for_edition(follower, number);
            assert!(!follower.milter().refuses(&format!("a@edition{}.test", number - 1)));
            assert_eq!(follower.versions(), origin.versions());
        }
    };
    under_mail(&followers, || {
        edit(1);
        event();
        edit(2);
        edit(3);
    })
}
