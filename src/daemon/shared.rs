//! What every connection can reach: the lists, the log and the counters.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use jiff::Timestamp;
use tokio::task::spawn_blocking;

use super::connections::Connections;
use super::counters::Counters;
use super::log::Log;
use super::reload::{Lists, Supervisor};
use super::status::{ReloadReport, Status};
use super::systemd;
use crate::judge::Retries;
use crate::protocol::policy::OpenMessages;

/// What is remembered of messages beyond one connection.
#[derive(Default)]
pub struct Transactions {
    pub retries: Arc<Retries>,
    pub open_messages: Arc<OpenMessages>,
}

pub struct Shared {
    pub lists: Arc<Lists>,
    /// `None` while the daemon is starting or stopping.
    pub supervisor: Arc<tokio::sync::Mutex<Option<Supervisor>>>,
    pub connections: Arc<Connections>,
    pub counters: Counters,
    pub transactions: Transactions,
    pub log: Arc<Log>,
    /// Each service's name, and its address.
    pub listeners: BTreeMap<String, String>,
    pub started: Timestamp,
}

impl Shared {
    pub fn status(&self) -> Status {
        Status {
            release: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            started: self.started,
            settings: self.lists.settings_id(),
            listeners: self.listeners.clone(),
            connections: self.connections.count(),
            dropped_log_lines: self.log.dropped(),
            verdicts: self.counters.totals(),
            lists: self.lists.statuses(),
        }
    }

    pub fn tell_systemd(&self) {
        let verdicts = self.counters.totals().values().sum();
        systemd::alive(&self.lists.headline().line(verdicts));
    }

    /// Reloads one list, or else the configuration and every list. Reloads take turns.
    pub async fn reload(self: Arc<Self>, list: Option<String>) -> io::Result<ReloadReport> {
        let mut guard = self.supervisor.clone().lock_owned().await;
        let reload = move || {
            let Some(supervisor) = guard.as_mut() else {
                return Err(io::Error::other("the daemon is stopping"));
            };
            if let Some(list) = list {
                return Ok(supervisor.reload_list(&list));
            }
            systemd::reloading();
            let report = supervisor.reload();
            systemd::ready();
            Ok(report)
        };
        spawn_blocking(reload).await?
    }
}
