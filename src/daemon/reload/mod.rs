//! The lists being served, and all that keeps them current.
//!
//! | Module | Job |
//! |---|---|
//! | `pool`, `workers` | The few threads that all lists share |
//! | `served` | One list's live version and status |
//! | `keeper` | One list's job on a pool |
//! | `route`, `activity`, `watch` | inotify's events → what is known of a file's writer |
//! | `settle` | May the file be read, and how much of it |
//! | `read`, `saver`, `versions`, `file` | A file → a version that is served and saved |
//! | `follower`, `publisher` | From Redis, and to it |
//! | `supervisor` | New settings replace old ones, whole or not at all |

mod activity;
mod file;
mod follower;
mod keeper;
mod pool;
mod publisher;
mod read;
mod route;
mod saver;
mod served;
mod settle;
mod supervisor;
mod versions;
mod watch;
mod workers;

use std::sync::Arc;

use parking_lot::Mutex;

pub use supervisor::Supervisor;

use super::status::{Headline, ListStatus};
use crate::config::{Config, List};
use crate::judge::Judge;
use served::ServedList;
use workers::Workers;

/// The lists of one configuration.
struct ListSet {
    judge: Arc<Judge>,
    served: Arc<[Arc<ServedList>]>,
}

impl ListSet {
    fn new(config: &Config, lists: Vec<(Arc<List>, Arc<ServedList>)>) -> Self {
        let versions =
            lists.iter().map(|(list, served)| (list.clone(), served.current())).collect();
        Self {
            judge: Arc::new(Judge::new(config.matching.clone(), versions)),
            served: lists.into_iter().map(|(_, served)| served).collect(),
        }
    }
}

/// What connections read. No lock here is held for longer than it takes to copy pointers.
pub struct Lists {
    current: Mutex<ListSet>,
    workers: Arc<Workers>,
}

impl Lists {
    pub fn new(config: &Config) -> Arc<Self> {
        let current = Mutex::new(ListSet::new(config, Vec::new()));
        Arc::new(Self { current, workers: Workers::new() })
    }

    pub fn judge(&self) -> Arc<Judge> {
        self.current.lock().judge.clone()
    }

    fn served(&self) -> Arc<[Arc<ServedList>]> {
        self.current.lock().served.clone()
    }

    pub fn statuses(&self) -> Vec<ListStatus> {
        self.served().iter().map(|served| served.status()).collect()
    }

    pub fn headline(&self) -> Headline {
        let mut headline = Headline::default();
        for served in self.served().iter() {
            served.inspect(|status| headline.add(status));
        }
        headline
    }

    /// Reports loads and commits that are stuck, and replaces their threads. Call it every second.
    pub fn check_for_stalls(&self) {
        self.workers.relieve();
        for served in self.served().iter() {
            served.check_deadlines();
        }
    }
}
