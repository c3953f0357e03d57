//! A Cluster of three masters, with a replica for the one that holds the list.

use std::fmt::Write;

use rustix::process::Signal;

use crate::fleet::run_fleet;
use crate::server::{Server, documented_access, login};
use crate::support::wait_until;

const SLOTS: u16 = 16_384;

pub struct Cluster {
    /// The first two take turns to hold the list.
    pub nodes: [Server; 4],
    slot: u16,
}

impl Cluster {
    pub fn start() -> Self {
        let settings = format!(
            "cluster-enabled yes\ncluster-node-timeout 4000\ncluster-allow-replica-migration no\n\
             cluster-replica-validity-factor 0\n{}",
            documented_access()
        );
        let nodes = [(); 4].map(|()| Server::start(&settings));
        let slot: u16 = nodes[0].ask("CLUSTER KEYSLOT {local}");
        let others = [(slot + 1) % SLOTS, (slot + 2) % SLOTS];
        let mut most = String::from("CLUSTER ADDSLOTS");
        for number in (0..SLOTS).filter(|number| !others.contains(number)) {
            write!(most, " {number}").unwrap();
        }
        nodes[0].ask::<()>(&most);
        for (node, number) in nodes[2..].iter().zip(others) {
            node.ask::<()>(&format!("CLUSTER ADDSLOTS {number}"));
        }
        for node in &nodes[1..] {
            node.ask::<()>(&format!("CLUSTER MEET 127.0.0.1 {}", nodes[0].port));
        }
        let replicate = format!("CLUSTER REPLICATE {}", id(&nodes[0]));
        wait_until("the replica to know its master", || nodes[1].try_ask::<()>(&replicate).is_ok());
        let cluster = Self { nodes, slot };
        cluster.wait_until_healthy();
        cluster
    }

    pub fn setting(&self, seed: usize, user: &str) -> String {
        format!("cluster = ['{}']\n{}", self.nodes[seed].url(), login(user))
    }

    /// The position of the list's master, while the Cluster is healthy.
    pub fn master(&self) -> usize {
        usize::from(!self.nodes[0].has_in("INFO replication", "role:master"))
    }

    pub fn wait_until_healthy(&self) {
        wait_until("the Cluster", || {
            let agrees = |node: &Server| {
                let view: String = node.try_ask("CLUSTER NODES").unwrap_or_default();
                view.lines().count() == 4
                    && view.contains("slave")
                    && !view.contains("fail")
                    && node.has_in("CLUSTER INFO", "cluster_state:ok")
            };
            let has_master = |node: &Server| node.has_in("INFO replication", "link_status:up");
            self.nodes.iter().all(agrees) && self.nodes[..2].iter().any(has_master)
        });
    }

    /// Returns the position of the frozen node once its replica has taken over.
    pub fn freeze_master(&self) -> usize {
        let master = self.master();
        self.nodes[master].signal(Signal::STOP);
        wait_until("the failover", || {
            let heir = &self.nodes[1 - master];
            heir.has_in("INFO replication", "role:master")
                && heir.has_in("CLUSTER INFO", "cluster_state:ok")
        });
        master
    }
}

fn id(node: &Server) -> String {
    node.ask("CLUSTER MYID")
}

#[test]
#[ignore = "needs redis-server"]
fn a_frozen_master_is_left_behind_even_if_it_is_the_only_seed() {
    let cluster = Cluster::start();
    let freeze = || _ = cluster.freeze_master();
    run_fleet(&cluster.setting(0, "publisher"), &cluster.setting(0, "follower"), freeze);
}

#[test]
#[ignore = "needs redis-server"]
fn a_list_that_moves_to_another_node_defers_nothing() {
    let cluster = Cluster::start();
    let Cluster { nodes: [from, _, to, third], slot } = &cluster;
    let migrate = || {
        to.ask::<()>(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(from)));
        from.ask::<()>(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(to)));
        for key in from.ask::<Vec<String>>("KEYS *") {
            let port = to.port;
            from.ask::<()>(&format!(
                "MIGRATE 127.0.0.1 {port} {key} 0 5000 AUTH2 admin ADMIN-PASSWORD"
            ));
            std::thread::sleep(std::time::Duration::from_millis(400));
        }
        for node in [to, from, third] {
            node.ask::<()>(&format!("CLUSTER SETSLOT {slot} NODE {}", id(to)));
        }
    };
    let settings = [cluster.setting(3, "publisher"), cluster.setting(1, "follower")];
    assert_eq!(run_fleet(&settings[0], &settings[1], migrate), 0);
    assert_eq!([from, to].map(|node| node.bases().len()), [0, 1]);
}
