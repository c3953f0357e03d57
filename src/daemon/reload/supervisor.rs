//! Starts and stops the lists' keepers as the settings change.
//!
//! New settings apply whole or not at all. The old keepers live, and mail is judged by their lists,
//! until every new list can serve, so a refusal has nothing to rebuild. Nothing is published before
//! then. The methods here block, but always return.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::file::FileReloader;
use super::follower::Follower;
use super::keeper::Keeper;
use super::lists::{ListSet, Lists};
use super::pool::Job;
use super::publisher::Publisher;
use super::saver::Saver;
use super::served::ServedList;
use super::versions::Storage;
use super::watch::Watch;
use crate::config::{Config, ListSettings, Setup, Source};
use crate::daemon::obstacles::check_descriptors;
use crate::daemon::status::{ListReport, ReloadReport};
use crate::daemon::{StartError, os};
use crate::fleet::{Channel, LedgerPlace, Publishing};
use crate::load::{list_folder, remove_former_folders};

struct RunningList {
    source: Source,
    keeper: Keeper,
    publisher: Option<Job>,
}

pub struct Supervisor {
    setup: Setup,
    config: Config,
    lists: Arc<Lists>,
    watch: Arc<Watch>,
    running: HashMap<Arc<str>, RunningList>,
    /// Each folder has one owner for as long as any keeper, even a stopped one, may write to it.
    storages: HashMap<PathBuf, Weak<Storage>>,
}

impl Supervisor {
    /// Returns once every list has a version to serve.
    pub fn start(setup: Setup, config: Config, lists: Arc<Lists>) -> Result<Self, StartError> {
        let mut supervisor = Self {
            setup,
            config: config.clone(),
            lists,
            watch: Watch::start(),
            running: HashMap::new(),
            storages: HashMap::new(),
        };
        supervisor.apply(config)?;
        Ok(supervisor)
    }

    pub fn reload_list(&self, name: &str) -> ReloadReport {
        let keeper = self.running.get(name).map(|running| &running.keeper);
        ReloadReport { lists: reload_all(keeper).collect(), ..ReloadReport::default() }
    }

    /// Reads the configuration and every list again.
    pub fn reload(&mut self) -> ReloadReport {
        let mut report = ReloadReport::default();
        let applied = match self.setup.load() {
            Ok(new) => {
                report.needs_restart = keys_needing_restart(&self.config, &new);
                let old = self.config.clone();
                let redis = old.redis.clone().or(new.redis);
                let Config { matching, dns_servers, lists, settings_id, .. } = new;
                let config = Config { matching, dns_servers, lists, settings_id, redis, ..old };
                self.apply(config).map_err(|error| error.to_string())
            }
            Err(error) => Err(error.to_string()),
        };
        report.lists = applied.unwrap_or_else(|cause| {
            tracing::error!("keeping the old settings: {cause}");
            report.refused = Some(cause);
            let keepers = self.config.lists.iter().map(|list| &self.running[&list.name].keeper);
            reload_all(keepers).collect()
        });
        for key in &report.needs_restart {
            tracing::warn!("the change to `{key}` takes effect only after a restart");
        }
        report
    }

    /// Stops loading, and waits for what is live to reach the disk.
    pub fn stop(self, timeout: Duration) {
        let deadline = Instant::now() + timeout;
        self.running.values().for_each(|running| running.keeper.pause());
        for storage in self.storages.values().filter_map(Weak::upgrade) {
            let _step_has_ended = storage.folder.try_lock_until(deadline);
            storage.saver.flush(deadline.saturating_duration_since(Instant::now()));
        }
    }

    /// After an error, the old keepers that were paused need a reload.
    fn apply(&mut self, config: Config) -> Result<Vec<ListReport>, StartError> {
        check_descriptors(&config)?;
        let mut started = HashMap::new();
        let mut channels = Vec::new();
        for list in &config.lists {
            let old = self.running.get(&list.name).filter(|old| old.source == list.source);
            if list.publish && old.is_none_or(|old| old.publisher.is_none()) {
                channels.push((list, open_channel(&config, list)?));
            }
            if old.is_none() {
                started.insert(list.name.clone(), self.start_list(&config, list)?);
            }
        }
        // A list's old and new keepers may share a state folder.
        for old in started.keys().filter_map(|name| self.running.get(name)) {
            old.keeper.pause();
        }
        let running = |list: &ListSettings| {
            started.get(&list.name).unwrap_or_else(|| &self.running[&list.name])
        };
        let keepers = config.lists.iter().map(|list| &running(list).keeper);
        self.lists.workers.set_starting_lists(true);
        let check = |(list, report): (&Arc<ListSettings>, ListReport)| {
            if report.is_serving { Ok(report) } else { Err(refusal(&config, list, report)) }
        };
        let reports: Result<_, _> =
            config.lists.iter().zip(reload_all(keepers)).map(check).collect();
        self.lists.workers.set_starting_lists(false);
        let reports = reports?;
        let mut publishers = HashMap::new();
        for (list, channel) in channels {
            let served = &running(list).keeper.served;
            publishers.insert(&list.name, self.add_publisher(&config, list, channel, served)?);
        }

        let mut accepted = HashMap::new();
        let mut served = Vec::new();
        for list in &config.lists {
            let running = started.remove(&list.name).or_else(|| self.running.remove(&list.name));
            let mut running = running.expect("every list was started or kept");
            running.set_publisher(list, publishers.remove(&list.name).flatten());
            served.push((list.clone(), running.keeper.served.clone()));
            accepted.insert(list.name.clone(), running);
        }
        let set = ListSet::new(&config, served);
        let retired = std::mem::replace(&mut *self.lists.current.lock(), set);
        drop(retired);
        self.running = accepted;
        self.config = config;
        self.tidy_up();
        Ok(reports)
    }

    fn tidy_up(&mut self) {
        let Config { state_dir, lists, .. } = &self.config;
        let files = lists.iter().filter(|list| list.file().is_some()).count();
        let in_redis = lists.iter().filter(|list| uses_redis(list)).count();
        self.lists.workers.set_list_counts(files, in_redis);
        self.lists.hits.forget_other_lists(&self.config);
        self.storages.retain(|_, storage| storage.strong_count() > 0);
        if let Err(error) = remove_former_folders(state_dir, lists) {
            tracing::warn!("cannot delete what was saved for a list's former source: {error}");
        }
        os::release_memory();
    }

    fn start_list(
        &mut self,
        config: &Config,
        list: &ListSettings,
    ) -> Result<RunningList, StartError> {
        let workers = self.lists.workers.clone();
        let folder = list_folder(&config.state_dir, list);
        let served = ServedList::new(config, list);
        let keeper = match &list.source {
            Source::File(file) => {
                let storage = self.storage(folder)?;
                Keeper::new(&workers.files, served, |waker| {
                    let watch = self.watch.subscribe(&file.path, waker);
                    FileReloader::new(file.clone(), storage, workers.clone(), watch)
                })
            }
            Source::Redis => {
                let follower = Follower::new(open_channel(config, list)?, folder, workers.clone());
                Keeper::new(&workers.redis, served, |_| follower)
            }
        };
        Ok(RunningList { source: list.source.clone(), keeper: keeper?, publisher: None })
    }

    fn storage(&mut self, path: PathBuf) -> Result<Arc<Storage>, StartError> {
        if let Some(storage) = self.storages.get(&path).and_then(Weak::upgrade) {
            return Ok(storage);
        }
        let saver = Saver::new(self.lists.workers.clone())?;
        let hits = self.lists.hits.clone();
        let storage = Arc::new(Storage { path: path.clone(), folder: None.into(), saver, hits });
        self.storages.insert(path, Arc::downgrade(&storage));
        Ok(storage)
    }

    /// The job does nothing until it is woken. A list without a file has none.
    fn add_publisher(
        &self,
        config: &Config,
        list: &ListSettings,
        channel: Channel,
        served: &Arc<ServedList>,
    ) -> Result<Option<Job>, StartError> {
        let Some(file) = list.file() else { return Ok(None) };
        let state_folder = list_folder(&config.state_dir, list);
        let place = LedgerPlace {
            state_folder: state_folder.clone(),
            list: file.path.clone(),
            is_daemon: true,
        };
        let mut publisher = Publisher {
            publishing: Publishing::new(channel, place),
            list: file.clone(),
            scratch: state_folder,
            served: served.clone(),
            workers: self.lists.workers.clone(),
        };
        Ok(Some(self.lists.workers.redis.add(|_| move || Some(publisher.step()))?))
    }
}

impl RunningList {
    /// Starts a new publisher, or stops the old one if the list is no longer published.
    fn set_publisher(&mut self, list: &ListSettings, new: Option<Job>) {
        if new.is_none() && list.publish {
            return;
        }
        let waker = new.as_ref().map(|job| job.waker().clone());
        self.keeper.served.set_publisher(waker.clone());
        self.publisher = new;
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

/// Sets all the keepers to work, and then yields their reports in order.
fn reload_all<'a>(
    keepers: impl IntoIterator<Item = &'a Keeper>,
) -> impl Iterator<Item = ListReport> {
    let pending: Vec<_> = keepers.into_iter().map(|keeper| (keeper, keeper.reload())).collect();
    pending.into_iter().map(|(keeper, pending)| keeper.wait(&pending))
}

fn uses_redis(list: &ListSettings) -> bool {
    list.publish || list.file().is_none()
}

fn open_channel(config: &Config, list: &ListSettings) -> Result<Channel, StartError> {
    Channel::open(config, list).map_err(StartError::Config)
}

/// The error for a list that has no version to serve.
fn refusal(config: &Config, list: &ListSettings, report: ListReport) -> StartError {
    let key = if list.file().is_some() { "path" } else { "source" };
    let cause = report.status.last_failure.unwrap_or_default();
    let error = StartError::config(config, &format!("list {}: {key}", list.name), cause);
    if report.is_unfinished || list.file().is_none() { error.into_transient() } else { error }
}

fn keys_needing_restart(old: &Config, new: &Config) -> Vec<String> {
    let keys = [
        ("state_dir", new.state_dir != old.state_dir),
        ("listen", new.listen != old.listen),
        ("log", new.log != old.log),
        ("redis", old.redis.is_some() && new.redis != old.redis),
    ];
    keys.into_iter().filter(|&(_, has_changed)| has_changed).map(|(key, _)| key.into()).collect()
}
