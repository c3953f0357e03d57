//! The lists of the configuration in force, as connections and `status` see them.

use std::sync::Arc;

use parking_lot::Mutex;

use super::served::ServedList;
use super::workers::Workers;
use crate::config::{Config, ListSettings};
use crate::daemon::status::{Headline, ListStatus};
use crate::judge::Judge;

/// The lists of one configuration.
pub(super) struct ListSet {
    judge: Arc<Judge>,
    served: Arc<[Arc<ServedList>]>,
}

impl ListSet {
    pub(super) fn new(config: &Config, lists: Vec<(Arc<ListSettings>, Arc<ServedList>)>) -> Self {
        let versions =
            lists.iter().map(|(list, served)| (list.clone(), served.current())).collect();
        Self {
            judge: Arc::new(Judge::new(config, versions)),
            served: lists.into_iter().map(|(_, served)| served).collect(),
        }
    }
}

/// What connections read. No lock here is held for longer than it takes to copy pointers.
pub struct Lists {
    pub(super) current: Mutex<ListSet>,
    pub(super) workers: Arc<Workers>,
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
