//! The lists being served, and how new settings replace old ones.

mod file;
mod follower;
mod keeper;
mod publisher;
mod saver;
mod settle;
mod slot;
mod watch;

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use parking_lot::Mutex;

use super::StartError;
use super::status::{ListStatus, Outcome, ReloadReport};
use crate::config::{Config, List, Setup, Source};
use crate::fleet::Channel;
use crate::judge::Judge;
use crate::load::{StateFolder, list_folder, remove_former_folders};
use file::FileSource;
use follower::Follower;
use keeper::Keeper;
use publisher::Publisher;
use slot::Slot;
use watch::Watch;

struct Lineup {
    judge: Arc<Judge>,
    slots: Vec<Arc<Slot>>,
}

impl Lineup {
    fn new(config: &Config, lists: Vec<(Arc<List>, Arc<Slot>)>) -> Self {
        let versions = lists.iter().map(|(list, slot)| (list.clone(), slot.current())).collect();
        Self {
            judge: Arc::new(Judge::new(config.matching.clone(), versions)),
            slots: lists.into_iter().map(|(_, slot)| slot).collect(),
        }
    }
}

/// What connections read. No lock here is held for longer than it takes to copy pointers.
pub struct Lists(Mutex<Lineup>);

impl Lists {
    pub fn new(config: &Config) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Lineup::new(config, Vec::new()))))
    }

    pub fn judge(&self) -> Arc<Judge> {
        self.0.lock().judge.clone()
    }

    pub fn statuses(&self) -> Vec<ListStatus> {
        self.0.lock().slots.iter().map(|slot| slot.status()).collect()
    }
}

struct Kept {
    list: Arc<List>,
    slot: Arc<Slot>,
    keeper: Keeper,
    _publisher: Option<Keeper>,
}

/// Starts and stops the lists' keepers. Its methods block.
pub struct Supervisor {
    setup: Setup,
    config: Config,
    lists: Arc<Lists>,
    watch: Arc<Watch>,
    kept: Vec<Kept>,
}

fn is_kept_alike(one: &List, other: &List) -> bool {
    (&one.name, &one.source, one.publish) == (&other.name, &other.source, other.publish)
}

impl Supervisor {
    /// Returns once every list has a version to serve.
    pub fn start(setup: Setup, config: Config, lists: Arc<Lists>) -> Result<Self, StartError> {
        let mut supervisor =
            Self { setup, config: config.clone(), lists, watch: Watch::start(), kept: Vec::new() };
        supervisor.apply(config)?;
        Ok(supervisor)
    }

    fn keep(
        &self,
        list: &Arc<List>,
        config: &Config,
    ) -> Result<(Kept, Receiver<Outcome>), StartError> {
        let folder = list_folder(&config.state_dir, list);
        let state = StateFolder::open(folder.clone()).map_err(|error| {
            StartError::config(config, "state_dir", format!("{}: {error}", folder.display()))
        })?;
        let channel =
            || Channel::open(config, list).map_err(|error| StartError::Config(error.to_string()));
        let (slot, mut publisher) = (Slot::new(list), None);
        let (keeper, outcome) = match &list.source {
            Source::File(file) => {
                if list.publish {
                    let source = Publisher::new(channel()?, file.clone(), folder);
                    publisher = Some(Keeper::start(slot.clone(), |_| source).0);
                }
                Keeper::start(slot.clone(), |wake| {
                    let watch = self.watch.subscribe(&file.path, state.path(), wake);
                    FileSource::new(file.clone(), state, watch)
                })
            }
            Source::Redis => {
                let source = Follower::new(channel()?, folder);
                Keeper::start(slot.clone(), |_| source)
            }
        };
        Ok((Kept { list: list.clone(), slot, keeper, _publisher: publisher }, outcome))
    }

    /// Mail goes on under the old lineup until every list of the new one can serve.
    fn apply(&mut self, config: Config) -> Result<Vec<Outcome>, StartError> {
        // A list whose source has changed must let go of its state folder first.
        let is_superseded = |old: &List| {
            config.lists.iter().any(|new| new.name == old.name && !is_kept_alike(old, new))
        };
        self.kept.retain(|kept| !is_superseded(&kept.list));
        let (mut lineup, mut outcomes) = (Vec::new(), Vec::new());
        for list in &config.lists {
            let (slot, outcome) = match self.kept.iter().find(|kept| kept.list.name == list.name) {
                Some(kept) => (kept.slot.clone(), kept.keeper.reload()),
                None => {
                    let (kept, outcome) = self.keep(list, &config)?;
                    self.kept.push(kept);
                    (self.kept[self.kept.len() - 1].slot.clone(), outcome)
                }
            };
            lineup.push((list.clone(), slot));
            outcomes.push(outcome);
        }
        let outcomes: Vec<_> =
            outcomes.iter().map(|outcome| outcome.recv().unwrap_or_default()).collect();
        if let Some((list, outcome)) =
            config.lists.iter().zip(&outcomes).find(|(_, outcome)| !outcome.is_serving)
        {
            let cause = outcome.status.last_failure.clone().unwrap_or_default();
            let error =
                |key| StartError::config(&config, &format!("list {}: {key}", list.name), &cause);
            return Err(if list.file().is_some() {
                error("path")
            } else {
                error("source").may_pass()
            });
        }
        let lineup = Lineup::new(&config, lineup);
        let retired = std::mem::replace(&mut *self.lists.0.lock(), lineup);
        self.kept.retain(|kept| config.lists.iter().any(|list| list.name == kept.list.name));
        drop(retired);
        for list in &config.lists {
            if let Err(error) = remove_former_folders(&config.state_dir, list) {
                tracing::warn!("list {}: cannot delete what it saved earlier: {error}", list.name);
            }
        }
        self.config = config;
        Ok(outcomes)
    }

    pub fn reload_list(&self, name: &str) -> ReloadReport {
        let kept = self.kept.iter().filter(|kept| *kept.list.name == *name);
        ReloadReport {
            lists: kept.filter_map(|kept| kept.keeper.reload().recv().ok()).collect(),
            ..ReloadReport::default()
        }
    }

    pub fn reload(&mut self) -> ReloadReport {
        // A keeper that is replaced must not forget a writer that its predecessor saw.
        let _memory = self.watch.remember();
        let mut report = ReloadReport::default();
        let applied = self.setup.load().map_err(|error| error.to_string()).and_then(|new| {
            let old = &self.config;
            let fixed = [
                ("state_dir", new.state_dir != old.state_dir),
                ("listen", new.listen != old.listen),
                ("log", new.log != old.log),
                ("redis", old.redis.is_some() && new.redis != old.redis),
            ];
            report.needs_restart =
                fixed.into_iter().filter(|fixed| fixed.1).map(|(key, _)| key.into()).collect();
            let redis = old.redis.clone().or(new.redis);
            self.apply(Config { matching: new.matching, lists: new.lists, redis, ..old.clone() })
                .map_err(|error| error.to_string())
        });
        report.lists = applied.unwrap_or_else(|cause| {
            tracing::error!("keeping the old settings: {cause}");
            report.refused = Some(cause);
            self.apply(self.config.clone()).unwrap_or_default()
        });
        for key in &report.needs_restart {
            tracing::warn!("the change to `{key}` takes effect only after a restart");
        }
        report
    }
}
