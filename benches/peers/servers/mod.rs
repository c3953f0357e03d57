//! bloomgate and its peers, each started privately on a Unix socket or loopback.

pub mod bloomgate;
pub mod idle;
pub mod postfix;
pub mod redis;
pub mod rspamd;

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::client::traffic::{Filter, Protocol};
use crate::client::{Endpoint, PATIENCE, Verdict};
use crate::measure::{Outcome, ensure, wait_until};
use crate::process::{Process, peak_private_bytes};
use crate::workload::edits::Saved;
use crate::workload::senders::Senders;

const ROUND: Duration = Duration::from_millis(800);
/// Long enough for a server to close its connections and write its log, which is work too.
const AFTERMATH: Duration = Duration::from_millis(60);

/// A running filter, ours or a peer.
pub struct Server {
    pub process: Process,
    pub filter: Filter,
    /// Mail whose verdicts this server must get right.
    pub senders: Senders,
    /// From starting the process to its first right verdict.
    pub start_seconds: f64,
    /// The most private memory that its main process held meanwhile.
    pub start_bytes: f64,
    /// Where it must log a line for every message.
    verdict_log: Option<PathBuf>,
    _folder: Arc<TempDir>,
}

struct Launch {
    command: Command,
    endpoint: Endpoint,
    protocol: Protocol,
    senders: Senders,
    verdict_log: Option<PathBuf>,
    folder: Arc<TempDir>,
}

/// What a round of mail cost.
pub struct Round {
    pub messages: f64,
    pub cpu_per_message: f64,
    pub per_second: f64,
}

impl Server {
    fn start(mut launch: Launch) -> Outcome<Self> {
        let Launch { senders, .. } = launch;
        let filter = Filter::new(launch.endpoint, launch.protocol);
        let blocks = senders.listed_in_ten > 0;
        let telling = if blocks { senders.last_listed() } else { Senders::clean(0) };

        let started = Instant::now();
        let mut process = Process::spawn(&mut launch.command, launch.folder.path().join("output"))?;
        let mut start_seconds = 0.0;
        let start_bytes = peak_private_bytes(process.id(), || {
            wait_until("the server to listen", PATIENCE, || {
                process.ensure_running()?;
                Ok(filter.endpoint.is_listening())
            })?;
            filter.check(&telling)?;
            start_seconds = started.elapsed().as_secs_f64();
            Ok(())
        })?;

        let clean = Senders::clean(0);
        filter.check(&clean)?;
        if matches!(filter.protocol, Protocol::Milter(_)) {
            // A rival that skipped the envelope or From would be doing a cheaper job.
            filter.ask(&telling.address, &clean.address, &telling.recipient)?.check(&telling)?;
            filter.ask(&clean.address, &telling.address, &telling.recipient)?.check(&telling)?;
        }
        let Launch { verdict_log, folder, .. } = launch;
        Ok(Self {
            process,
            filter,
            senders,
            start_seconds,
            start_bytes,
            verdict_log,
            _folder: folder,
        })
    }

    /// A round of the usual mail from 16 clients.
    pub fn round(&self) -> Outcome<Round> {
        self.round_of(self.senders)
    }

    pub fn round_of(&self, senders: Senders) -> Outcome<Round> {
        self.measure(|| self.filter.flood(senders, ROUND))
    }

    /// `send` has an MTA pass the filter some mail, and says how many messages.
    pub fn round_through(&self, send: impl FnOnce() -> Outcome<u64>) -> Outcome<Round> {
        self.measure(|| send().inspect(|&messages| self.filter.add_judged(messages)))
    }

    fn measure(&self, send: impl FnOnce() -> Outcome<u64>) -> Outcome<Round> {
        let cpu_before = self.process.cpu_seconds()?;
        let started = Instant::now();
        let messages = send()? as f64;
        let per_second = messages / started.elapsed().as_secs_f64();
        sleep(AFTERMATH);
        let cpu_per_message = (self.process.cpu_seconds()? - cpu_before) / messages;
        self.ensure_all_logged()?;
        Ok(Round { messages, cpu_per_message, per_second })
    }

    /// Seconds from the save until the first verdict that shows it.
    pub fn time_to_live(&self, saved: &Saved) -> Outcome<f64> {
        let telling = &saved.changed[0];
        wait_until("an edit to go live", PATIENCE, || {
            Ok(self.filter.verdict_on(telling)? == Verdict::due_to(telling))
        })?;
        Ok(saved.at.elapsed().as_secs_f64())
    }

    /// Waits until the server has no work left over, such as a second worker's reload.
    pub fn settle(&self) -> Outcome<()> {
        const GLANCE: Duration = Duration::from_millis(100);
        wait_until("the server to go idle", PATIENCE, || {
            let before = self.process.cpu_seconds()?;
            sleep(GLANCE);
            Ok(self.process.cpu_seconds()? - before < GLANCE.as_secs_f64() / 20.0)
        })
    }

    /// A dropped line would be work saved.
    fn ensure_all_logged(&self) -> Outcome<()> {
        let Some(log) = &self.verdict_log else { return Ok(()) };
        let judged = self.filter.judged();
        let mut logged = 0;
        let waited = wait_until("the verdict log", Duration::from_secs(2), || {
            logged = memchr::memchr_iter(b'\n', &std::fs::read(log)?).count() as u64;
            Ok(logged >= judged)
        });
        ensure!(logged == judged, "{logged} lines logged for {judged} messages");
        waited
    }
}
