//! bloomgate with its default settings, and every verdict logged to a file.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;

use super::{Launch, Server};
use crate::bench::Bench;
use crate::client::Endpoint;
use crate::client::milter::Mta;
use crate::client::traffic::Protocol;
use crate::measure::Outcome;
use crate::workload::senders::Senders;

/// A configuration and a state folder, which outlast any one daemon.
pub struct Bloomgate {
    pub endpoint: Endpoint,
    pub protocol: Protocol,
    pub log_format: &'static str,
    /// The rest of the configuration: `[[list]]` tables and the like.
    tables: String,
    senders: Senders,
    binary: PathBuf,
    folder: Arc<TempDir>,
}

pub fn list_table(name: &str, path: &Path) -> String {
    format!("[[list]]\nname = {name:?}\npath = {path:?}\n")
}

impl Bloomgate {
    /// The name of the list, where there is only one.
    pub const LIST: &str = "main";

    /// With a plain list of this size.
    pub fn plain(bench: &Bench, entries: u64) -> Outcome<Self> {
        Self::serving(bench, &bench.workloads.plain(entries)?, Senders::of(entries))
    }

    pub fn serving(bench: &Bench, list: &Path, senders: Senders) -> Outcome<Self> {
        Self::with_tables(bench, list_table(Self::LIST, list), senders)
    }

    pub fn with_tables(bench: &Bench, tables: String, senders: Senders) -> Outcome<Self> {
        let folder = Arc::new(bench.scratch()?);
        Ok(Self {
            endpoint: Endpoint::Unix(folder.path().join("milter.sock")),
            protocol: Protocol::Milter(Mta::Postfix),
            log_format: "text",
            tables,
            senders,
            binary: bench.binary.clone(),
            folder,
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn state_dir(&self) -> PathBuf {
        self.path("state")
    }

    pub fn verdict_log(&self) -> PathBuf {
        self.path("verdicts.log")
    }

    /// A subcommand, with this configuration.
    pub fn command(&self, name: &str) -> Outcome<Command> {
        let Self { endpoint, log_format, tables, .. } = self;
        let listeners = match self.protocol {
            Protocol::Milter(_) => format!("milter = \"{endpoint}\""),
            Protocol::Policy => format!("milter = \"off\"\npolicy = \"{endpoint}\""),
        };
        let (state, log) = (self.state_dir(), self.verdict_log());
        let settings = format!(
            "state_dir = {state:?}\n\
             [listen]\n{listeners}\nsocket_mode = \"0666\"\n\
             [log]\nformat = {log_format:?}\nfile = {log:?}\n\
             {tables}"
        );
        let file = self.path("bloomgate.toml");
        // Left alone if it is right, so that a running daemon sees no change.
        if fs::read_to_string(&file).ok().as_ref() != Some(&settings) {
            fs::write(&file, settings)?;
        }
        let mut command = Command::new(&self.binary);
        command.arg(name).arg("--config").arg(file);
        Ok(command)
    }

    pub fn start(&self) -> Outcome<Server> {
        self.launch(self.command("run")?)
    }

    /// Starts it under a shell's `ulimit`.
    pub fn start_limited(&self, limit: &str) -> Outcome<Server> {
        let run = self.command("run")?;
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("ulimit {limit} && exec \"$0\" \"$@\""));
        shell.arg(run.get_program()).args(run.get_args());
        self.launch(shell)
    }

    fn launch(&self, command: Command) -> Outcome<Server> {
        // Each daemon's lines are counted from nothing.
        fs::write(self.verdict_log(), "")?;
        Server::start(Launch {
            command,
            endpoint: self.endpoint.clone(),
            protocol: self.protocol,
            senders: self.senders,
            verdict_log: Some(self.verdict_log()),
            folder: Arc::clone(&self.folder),
        })
    }
}
