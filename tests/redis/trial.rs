//! A publisher and three followers, one behind a slow link, under a seeded stream of edits and
//! faults. `TRIAL_SEED` gives another stream.

use std::collections::HashMap;
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::thread::{ScopedJoinHandle, sleep};
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;

use crate::cluster::Cluster;
use crate::fleet::{SetOnDrop, assert_equals_fresh_load, follower, publisher};
use crate::relay::Relay;
use crate::server::login;
use crate::support::{Daemon, Site, wait_until};

/// The senders that edits are about. The first is listed anew by each, so it tells versions apart.
const SENDERS: usize = 60;
const FILLER_LINES: usize = 40_000;

#[derive(Clone, Copy, Debug)]
enum Event {
    Edits,
    Replacement,
    Rollback,
    KillPublisher,
    KillFollower,
    Restore,
    FreezeMaster,
}

fn sender(number: usize) -> String {
    format!("probe{number}@list.test")
}

/// A list, as lines that each list one address.
#[derive(Clone, Default)]
struct Model {
    lines: Vec<String>,
}

impl Model {
    fn replace(&mut self, rng: &mut Rng) {
        let domain = rng.u32(..);
        self.lines = (0..FILLER_LINES).map(|n| format!("u{n}@{domain}.test\n")).collect();
        (0..2 * SENDERS).for_each(|_| self.edit(rng));
    }

    fn edit(&mut self, rng: &mut Rng) {
        let other = sender(rng.usize(1..SENDERS));
        let first = self.lines.iter().position(|line| line.starts_with(&other));
        match (rng.u8(..4), first) {
            (0, Some(first)) => _ = self.lines.remove(first),
            (1, _) => self.insert(&other, "OK", rng),
            _ => self.insert(&other, &format!("REJECT r{}", rng.u32(..)), rng),
        }
        let marker = sender(0);
        self.lines.retain(|line| !line.starts_with(&marker));
        self.insert(&marker, &format!("REJECT r{}", rng.u32(..)), rng);
    }

    fn insert(&mut self, sender: &str, action: &str, rng: &mut Rng) {
        self.lines.insert(rng.usize(..=self.lines.len()), format!("{sender} {action}\n"));
    }

    /// The first line for a sender decides.
    fn answers(&self) -> Vec<String> {
        let lines = self.lines.iter().rev().filter_map(|line| line.trim_end().split_once(' '));
        let actions: HashMap<_, _> = lines.collect();
        let answer = |number| match actions.get(&*sender(number)) {
            None | Some(&"OK") => "accept".into(),
            Some(action) => action.replace("REJECT", "550 5.7.1"),
        };
        (0..SENDERS).map(answer).collect()
    }
}

#[derive(Default)]
struct World {
    /// The answers of each version that the list has had, in order.
    history: RwLock<Vec<Vec<String>>>,
    /// Odd from a fault of Redis until the fleet has recovered.
    phase: AtomicU32,
    is_over: AtomicBool,
    /// For each follower, the oldest version that explains its answers so far.
    reached: [AtomicUsize; 3],
    is_to_be_killed: [AtomicBool; 3],
    deferred: AtomicUsize,
}

impl World {
    /// Asks one follower until the trial is over. Each answer must come from a version that is no
    /// older than those before it.
    fn send_mail(&self, number: usize, site: &Site) {
        let mut rng = Rng::with_seed(number as u64);
        let mut daemon = site.start();
        let mut milter = daemon.milter();
        while !self.is_over.load(SeqCst) {
            if self.is_to_be_killed[number].swap(false, SeqCst) {
                drop(daemon);
                daemon = site.start();
                milter = daemon.milter();
            }
            let asked = if rng.bool() { 0 } else { rng.usize(..SENDERS) };
            let phase = self.phase.load(SeqCst);
            let answer = milter.sender(&sender(asked));
            if answer.starts_with("451") {
                let was_healthy = phase.is_multiple_of(2) && phase == self.phase.load(SeqCst);
                assert!(!was_healthy, "follower {number} deferred: {:?}", site.verdicts().pop());
                self.deferred.fetch_add(1, SeqCst);
            } else {
                let history = self.history.read().unwrap();
                let reached = self.reached[number].load(SeqCst);
                let later = history[reached..].iter().position(|answers| answers[asked] == answer);
                let later = later.unwrap_or_else(|| panic!("follower {number}: {asked}: {answer}"));
                self.reached[number].store(reached + later, SeqCst);
            }
            sleep(Duration::from_millis(3));
        }
        let answers: Vec<_> = (0..SENDERS).map(|asked| milter.sender(&sender(asked))).collect();
        assert_eq!(Some(&answers), self.history.read().unwrap().last());
    }
}

struct Trial<'a> {
    world: &'a World,
    cluster: Cluster,
    link: &'a Relay,
    source: &'a Site,
    origin: Option<Daemon<'a>>,
    followers: Vec<ScopedJoinHandle<'a, ()>>,
    model: Model,
    snapshots: Vec<Vec<u8>>,
    rng: Rng,
}

impl Trial<'_> {
    fn announce(&self) {
        self.world.history.write().unwrap().push(self.model.answers());
    }

    fn save(&self) {
        self.announce();
        self.source.write("draft", self.model.lines.concat());
        std::fs::rename(self.source.path("draft"), self.source.path("list.txt")).unwrap();
    }

    fn edit(&mut self) {
        self.model.edit(&mut self.rng);
        self.save();
        sleep(Duration::from_millis(self.rng.u64(..150)));
    }

    /// Makes an edit, and waits until every follower has answered from it.
    fn settle(&mut self) {
        self.edit();
        let last = self.world.history.read().unwrap().len() - 1;
        wait_until("the followers", || {
            assert!(!self.followers.iter().any(ScopedJoinHandle::is_finished));
            self.world.reached.iter().all(|reached| reached.load(SeqCst) == last)
        });
    }

    fn point_link_at(&self, node: usize) {
        self.link.target.store(self.cluster.nodes[node].port, SeqCst);
    }

    fn with_fault(&mut self, fault: impl FnOnce(&mut Self)) {
        self.world.phase.fetch_add(1, SeqCst);
        fault(self);
        self.cluster.wait_until_healthy();
        self.point_link_at(self.cluster.master());
        self.settle();
        self.world.phase.fetch_add(1, SeqCst);
    }

    fn run(&mut self, event: Event) {
        match event {
            Event::Edits => (0..10).for_each(|_| self.edit()),
            Event::Replacement => {
                self.model.replace(&mut self.rng);
                self.edit();
            }
            Event::Rollback => {
                let earlier = self.model.clone();
                self.model.edit(&mut self.rng);
                self.announce();
                let text = self.model.lines.concat();
                self.source
                    .run_with_input(&["update", "local", "-"], text.as_bytes())
                    .assert(0, &[]);
                self.model = earlier;
                self.announce();
                self.source.run(&["rollback", "local"]).assert(0, &[]);
            }
            Event::KillPublisher => {
                self.edit();
                self.origin = None;
                self.edit();
                self.origin = Some(self.source.start());
            }
            Event::KillFollower => {
                self.edit();
                self.world.is_to_be_killed[self.rng.usize(..3)].store(true, SeqCst);
            }
            Event::Restore => self.with_fault(Self::restore_without_publisher),
            Event::FreezeMaster => self.with_fault(Self::freeze_master),
        }
    }

    fn restore_without_publisher(&mut self) {
        self.settle();
        self.origin = None;
        let snapshot = self.rng.choice(&self.snapshots).unwrap();
        let master = self.cluster.master();
        self.cluster.nodes[master].restore(snapshot);
        self.cluster.wait_until_healthy();
        // Long enough for a follower to take the old version, if it were going to.
        sleep(Duration::from_secs(1));
        self.origin = Some(self.source.start());
    }

    fn freeze_master(&mut self) {
        self.edit();
        let frozen = self.cluster.freeze_master();
        self.point_link_at(1 - frozen);
        self.settle();
        self.cluster.nodes[frozen].signal(Signal::CONT);
    }
}

#[test]
#[ignore = "needs redis-server"]
fn no_fault_gives_a_wrong_verdict_or_a_step_back() {
    use Event::*;
    let mut rng =
        Rng::with_seed(std::env::var("TRIAL_SEED").map_or(16, |text| text.parse().unwrap()));
    let cluster = Cluster::start();
    let link = Relay::start(cluster.nodes[0].port, 250e3);
    let options = "[filter]\nfalse_positive_rate = 1e-12";
    let mut model = Model::default();
    model.replace(&mut rng);
    let source = publisher(&cluster.setting(0, "publisher"), options, &model.lines.concat());
    source.run(&["publish", "local"]).assert(0, &[]);
    let slow = format!("{}\n{}", link.setting(), login("follower"));
    let sites = [cluster.setting(0, "follower"), cluster.setting(2, "follower"), slow];
    let sites = sites.map(|settings| follower(&settings));
    let world = &World { history: vec![model.answers()].into(), ..World::default() };

    let mut events =
        [Edits, Edits, Edits, Rollback, KillPublisher, KillFollower, KillFollower].repeat(3);
    events.extend([Replacement, Replacement, Replacement, Restore, Restore, FreezeMaster]);
    rng.shuffle(&mut events);
    let (_cluster, model) = std::thread::scope(|scope| {
        let _ending = SetOnDrop(&world.is_over);
        let follow = |(number, site)| scope.spawn(move || world.send_mail(number, site));
        let mut trial = Trial {
            world,
            cluster,
            link: &link,
            source: &source,
            origin: Some(source.start()),
            followers: sites.iter().enumerate().map(follow).collect(),
            model,
            snapshots: Vec::new(),
            rng,
        };
        trial.settle();
        for event in events {
            println!("{event:?}");
            trial.snapshots.push(trial.cluster.nodes[trial.cluster.master()].snapshot());
            trial.run(event);
        }
        trial.settle();
        (trial.cluster, trial.model)
    });

    assert!(world.deferred.load(SeqCst) > 0, "the faults were not felt");
    let sample =
        model.lines.iter().step_by(400).map(|line| line.split([' ', '\n']).next().unwrap().into());
    let senders: Vec<String> = (0..SENDERS).map(sender).chain(sample).collect();
    for site in &sites {
        assert_equals_fresh_load(site, "", &model.lines.concat(), &senders.join("\n"));
    }
}
