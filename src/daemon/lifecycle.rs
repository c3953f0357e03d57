//! Starts the daemon, keeps it running, and stops it in good order.
//!
//! The state folder and the sockets are taken first, then the lists load, and only then are
//! connections for mail accepted.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::spawn_blocking;

use super::claim::{self, StateClaim};
use super::connections::Connections;
use super::counters::Counters;
use super::listen::{self, Listener};
use super::log::Log;
use super::reload::{Lists, Supervisor};
use super::serve::{Listeners, Service, serve_all};
use super::shared::{Shared, Transactions};
use super::start_error::StartError;
use super::{control_server, os, systemd};
use crate::config::{Config, Endpoint, Setup};
use crate::limits;

/// How long messages in flight may take once the daemon is told to stop.
const DRAIN_TIME: Duration = Duration::from_secs(10);
/// How long a load or a commit may then take.
const WIND_DOWN_TIME: Duration = Duration::from_secs(5);

/// Runs until SIGTERM or SIGINT. No other thread may have started.
pub fn run(setup: Setup) -> Result<(), StartError> {
    os::keep_heap_small();
    let inherited = listen::inherited()?;
    let config = setup.load()?;
    let claim = Arc::new(Mutex::new(StateClaim::new(&config)?));
    let listeners = claim::listeners(&config, inherited)?;
    let log = Arc::new(open_log(&config)?);
    // It has only signals, timers and commands to see to. Mail has a thread of its own.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(64)
        .build()?;
    let outcome = runtime.block_on(serve(setup, config, claim.clone(), listeners, log.clone()));
    runtime.shutdown_background();
    log.flush();
    outcome
}

fn open_log(config: &Config) -> Result<Log, StartError> {
    Log::install(&config.log)
        .map_err(|error| StartError::config(config, "log.file", error.to_string()))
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
    mut listeners: Vec<(Service, Listener)>,
    log: Arc<Log>,
) -> Result<(), StartError> {
    let mut hangup = signal(SignalKind::hangup())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut stop = std::pin::pin!(async {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    });
    let control = claim.lock().bind_control_socket()?;
    let capacity = connection_capacity(os::raise_file_limit(), config.lists.len());
    let mut heartbeat = tokio::time::interval(systemd::heartbeat_period());
    heartbeat.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);

    let lists = Lists::new(&config);
    let shared = Arc::new(Shared {
        lists: lists.clone(),
        supervisor: Arc::default(),
        connections: Connections::new(capacity),
        counters: Counters::default(),
        transactions: Transactions::default(),
        log,
        listeners: addresses(&listeners),
        started: Timestamp::now(),
    });
    let accepting = Listeners::new()?;
    let mut serving = spawn_blocking({
        let (accepting, shared) = (accepting.clone(), shared.clone());
        move || serve_all(accepting, shared)
    });
    let mut socket_files = Vec::new();
    let mut accept = |(service, listener): (Service, Listener)| {
        let is_tcp = matches!(listener.endpoint, Endpoint::Inet(_));
        socket_files.push(listener.file);
        accepting.open(service, listener.socket, is_tcp)
    };
    // A health check gets its answer while the lists load.
    listeners
        .extract_if(.., |(service, _)| *service == Service::Metrics)
        .try_for_each(&mut accept)?;

    let mut loading = spawn_blocking(move || Supervisor::start(setup, config, lists));
    let supervisor = loop {
        tokio::select! {
            loaded = &mut loading => break loaded.map_err(io::Error::from)??,
            _ = heartbeat.tick() => {
                shared.lists.check_for_stalls();
                systemd::still_starting();
            }
            () = &mut stop => return Ok(()),
        }
    };
    *shared.supervisor.lock().await = Some(supervisor);
    listeners.into_iter().try_for_each(accept)?;
    tokio::spawn(shared.lists.hits.clone().keep_saving());
    let mut controlling = tokio::spawn(control_server::serve(control, claim, shared.clone()));
    log_ready(&shared.listeners);
    shared.tell_systemd();
    systemd::ready();

    loop {
        tokio::select! {
            _ = heartbeat.tick() => {
                shared.lists.check_for_stalls();
                // The watchdog is to restart a daemon that serves no mail.
                if accepting.are_attended() {
                    shared.tell_systemd();
                }
                shared.log.report_drops();
                shared.connections.close_idle();
            }
            _ = hangup.recv() => {
                tokio::spawn(shared.clone().reload(None));
            }
            // A daemon that no longer listens must be restarted, not left looking healthy.
            ended = &mut serving => return Ok(ended.map_err(io::Error::from)??),
            ended = &mut controlling => return Ok(ended.map_err(io::Error::from)??),
            () = &mut stop => break,
        }
    }
    tracing::info!("stopping");
    systemd::stopping();
    drop(socket_files);
    accepting.close_all();
    controlling.abort();
    let _ = controlling.await;
    shared.connections.drain(DRAIN_TIME).await;
    stop_loading(shared).await;
    Ok(())
}

fn addresses(listeners: &[(Service, Listener)]) -> BTreeMap<String, String> {
    let mut addresses = BTreeMap::new();
    for (service, listener) in listeners {
        addresses.insert(service.name().into(), listener.endpoint.to_string());
    }
    addresses
}

fn log_ready(listeners: &BTreeMap<String, String>) {
    if listeners.is_empty() {
        tracing::info!("ready: no listeners");
        return;
    }
    let services: Vec<_> =
        listeners.iter().map(|(service, address)| format!("{service} on {address}")).collect();
    tracing::info!("ready: {}", services.join(", "));
}

/// Gives up on a load or a commit that is stuck.
async fn stop_loading(shared: Arc<Shared>) {
    let wind_down = spawn_blocking(move || {
        if let Some(supervisor) = shared.supervisor.blocking_lock().take() {
            supervisor.stop(WIND_DOWN_TIME);
        }
        shared.lists.hits.save();
    });
    let _ = tokio::time::timeout(WIND_DOWN_TIME, wind_down).await;
}
