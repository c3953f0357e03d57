//! The daemon: one thread serves every connection, and a few others load the lists.

mod claim;
mod connections;
pub mod control;
mod listen;
mod log;
mod metrics;
mod os;
pub mod progress;
mod reload;
mod serve;
pub mod status;
mod stream;
mod systemd;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::spawn_blocking;

pub use os::raise_file_limit;

use crate::config::{Config, Endpoint, Setup};
use crate::limits;
use claim::StateClaim;
use connections::Connections;
use listen::Listener;
use log::Log;
use metrics::Counters;
use reload::{Lists, Supervisor};
use serve::Service;
use status::{ReloadReport, Status};

/// How long messages in flight may take once the daemon is told to stop.
const DRAIN_TIME: Duration = Duration::from_secs(10);
/// How long a load or a commit may then take.
const WIND_DOWN_TIME: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// Starting again will not help.
    #[error("{0}")]
    Config(String),
    #[error("{0}")]
    Io(#[from] io::Error),
}

impl StartError {
    fn config(config: &Config, key: &str, cause: impl Display) -> Self {
        Self::Config(format!("{}: {key}: {cause}", config.origin))
    }

    /// The same message, for a temporary error: systemd then starts the daemon again.
    fn into_transient(self) -> Self {
        io::Error::other(self.to_string()).into()
    }
}

/// What every connection can reach.
struct Shared {
    lists: Arc<Lists>,
    supervisor: Arc<tokio::sync::Mutex<Option<Supervisor>>>,
    connections: Arc<Connections>,
    counters: Counters,
    transactions: serve::Transactions,
    log: Arc<Log>,
    listeners: BTreeMap<String, String>,
    started: Timestamp,
}

impl Shared {
    fn status(&self) -> Status {
        Status {
            release: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            started: self.started,
            listeners: self.listeners.clone(),
            connections: self.connections.count(),
            dropped_log_lines: self.log.dropped(),
            verdicts: self.counters.totals(),
            lists: self.lists.statuses(),
        }
    }

    fn tell_systemd(&self) {
        systemd::alive(&self.lists.headline().line(self.counters.totals().values().sum()));
    }

    /// Reloads one list, or else the configuration and every list.
    async fn reload(self: Arc<Self>, list: Option<String>) -> io::Result<ReloadReport> {
        let mut supervisor = self.supervisor.clone().lock_owned().await;
        let reload = move || match (supervisor.as_mut(), list) {
            (Some(supervisor), Some(list)) => Ok(supervisor.reload_list(&list)),
            (Some(supervisor), None) => {
                systemd::reloading();
                let report = supervisor.reload();
                systemd::ready();
                Ok(report)
            }
            (None, _) => Err(io::Error::other("the daemon is stopping")),
        };
        spawn_blocking(reload).await?
    }
}

/// Runs until SIGTERM or SIGINT. No other thread may have started.
pub fn run(setup: Setup) -> Result<(), StartError> {
    os::keep_heap_small();
    let inherited = listen::inherited()?;
    let config = setup.load().map_err(|error| StartError::Config(error.to_string()))?;
    let claim = Arc::new(Mutex::new(StateClaim::new(&config)?));
    let listeners = claim::listeners(&config, inherited)?;
    let log = Arc::new(Log::install(&config.log).map_err(|error| {
        let file = config.log.file.clone().unwrap_or_default();
        StartError::config(&config, "log.file", format!("cannot open {}: {error}", file.display()))
    })?);
    // One thread costs the least CPU for each message, and outruns any MTA.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(64)
        .build()?;
    let outcome = runtime.block_on(serve(setup, config, claim.clone(), listeners, log.clone()));
    runtime.shutdown_background();
    log.flush();
    outcome
}

/// What a line on standard error starts with to count as an error.
pub fn error_prefix() -> &'static str {
    if systemd::stderr_is_journal() { "<3>" } else { "" }
}

/// How many connections fit beside the descriptors of lists, loads, logs and commands.
fn connection_capacity(descriptors: usize, lists: usize) -> usize {
    // A list has two files open once it is edited, and may have a connection to Redis.
    let wanted = 48 + 12 * lists.min(3) + 3 * lists;
    let free = descriptors.saturating_sub(lists);
    descriptors.saturating_sub(wanted).max(free / 2).min(limits::CONNECTIONS)
}

async fn serve(
    setup: Setup,
    config: Config,
    claim: Arc<Mutex<StateClaim>>,
    listeners: Vec<(Service, Listener)>,
    log: Arc<Log>,
) -> Result<(), StartError> {
    let mut hangup = signal(SignalKind::hangup())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut stop = std::pin::pin!(async {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    });
    let control = claim.lock().renew()?.expect("the first renewal binds the control socket");
    let capacity = connection_capacity(os::raise_file_limit(), config.lists.len());
    let mut heartbeat = tokio::time::interval(systemd::heartbeat_period());
    heartbeat.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);

    let lists = Lists::new(&config);
    let mut loading = spawn_blocking({
        let lists = lists.clone();
        move || Supervisor::start(setup, config, lists)
    });
    let supervisor = loop {
        tokio::select! {
            loaded = &mut loading => break loaded.map_err(io::Error::from)??,
            _ = heartbeat.tick() => {
                lists.check_for_stalls();
                systemd::still_starting();
            }
            () = &mut stop => return Ok(()),
        }
    };
    let shared = Arc::new(Shared {
        lists,
        supervisor: Arc::new(Some(supervisor).into()),
        connections: Connections::new(capacity),
        counters: Counters::default(),
        transactions: serve::Transactions::default(),
        log,
        listeners: listeners
            .iter()
            .map(|(service, l)| (service.name().into(), l.endpoint.to_string()))
            .collect(),
        started: Timestamp::now(),
    });
    let mut acceptors = tokio::task::JoinSet::new();
    let mut socket_files = Vec::new();
    for (service, listener) in listeners {
        let is_tcp = matches!(listener.endpoint, Endpoint::Inet(_));
        acceptors.spawn(serve::accept_all(listener.socket, is_tcp, service, shared.clone()));
        socket_files.push(listener.file);
    }
    acceptors.spawn(control::serve(control, claim, shared.clone()));
    let places: Vec<_> =
        shared.listeners.iter().map(|(service, place)| format!("{service} on {place}")).collect();
    tracing::info!(
        "ready: {}",
        if places.is_empty() { "no listeners".into() } else { places.join(", ") }
    );
    shared.tell_systemd();
    systemd::ready();

    loop {
        tokio::select! {
            _ = heartbeat.tick() => {
                shared.lists.check_for_stalls();
                shared.tell_systemd();
                shared.log.report_drops();
                shared.connections.close_idle();
            }
            _ = hangup.recv() => drop(tokio::spawn(shared.clone().reload(None))),
            // A daemon that no longer listens must be restarted, not left looking healthy.
            Some(ended) = acceptors.join_next() => return Ok(ended.map_err(io::Error::from)??),
            () = &mut stop => break,
        }
    }
    tracing::info!("stopping");
    systemd::stopping();
    drop(socket_files);
    acceptors.shutdown().await;
    shared.connections.drain(DRAIN_TIME).await;
    let wind_down = spawn_blocking(move || {
        if let Some(supervisor) = shared.supervisor.blocking_lock().take() {
            supervisor.stop(WIND_DOWN_TIME);
        }
    });
    let _ = tokio::time::timeout(WIND_DOWN_TIME, wind_down).await;
    Ok(())
}
