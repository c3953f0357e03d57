//! The lists of the configuration in force, as connections and `status` see them.

use std::sync::Arc;

use parking_lot::Mutex;

use super::served::ServedList;
use super::workers::Workers;
use crate::config::{Config, ListSettings};
use crate::daemon::hit_counter::HitCounter;
use crate::daemon::status::{Headline, ListStatus};
use crate::judge::Judge;

/// The lists of one configuration.
pub(super) struct ListSet {
    judge: Arc<Judge>,
    settings: Arc<[Arc<ListSettings>]>,
    settings_id: String,
    served: Arc<[Arc<ServedList>]>,
}

impl ListSet {
    pub(super) fn new(config: &Config, lists: Vec<(Arc<ListSettings>, Arc<ServedList>)>) -> Self {
        let versions =
            lists.iter().map(|(list, served)| (list.clone(), served.current())).collect();
        Self {
            judge: Arc::new(Judge::new(config, versions)),
            settings: lists.iter().map(|(list, _)| list.clone()).collect(),
            settings_id: config.settings_id.clone(),
            served: lists.into_iter().map(|(_, served)| served).collect(),
        }
    }
}

/// What connections read. No lock here is held for longer than it takes to copy pointers.
pub struct Lists {
    pub(super) current: Mutex<ListSet>,
    pub(super) workers: Arc<Workers>,
    pub hits: Arc<HitCounter>,
}

impl Lists {
    pub fn new(config: &Config) -> Arc<Self> {
        let current = Mutex::new(ListSet::new(config, Vec::new()));
        Arc::new(Self { current, workers: Workers::new(), hits: HitCounter::restore(config) })
    }

    pub fn judge(&self) -> Arc<Judge> {
        self.current.lock().judge.clone()
    }

    fn served(&self) -> Arc<[Arc<ServedList>]> {
        self.current.lock().served.clone()
    }

    pub fn statuses(&self) -> Vec<ListStatus> {
        let (settings, served) = {
            let current = self.current.lock();
            (current.settings.clone(), current.served.clone())
        };
        let status = |(list, served): (&Arc<ListSettings>, &Arc<ServedList>)| {
            let mut status = ListStatus { dry_run: list.dry_run, ..served.status() };
            if let Some(file) = list.file() {
                status.action = Some(file.options.action);
                status.feed = file.options.feed;
            }
            status
        };
        settings.iter().zip(served.iter()).map(status).collect()
    }

    pub fn settings_id(&self) -> String {
        self.current.lock().settings_id.clone()
    }

    /// False until the first settings are in force, which takes a version of every list.
    pub fn are_serving(&self) -> bool {
        !self.current.lock().served.is_empty()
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
