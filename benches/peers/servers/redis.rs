//! A private Redis on loopback that saves nothing.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::bench::Bench;
use crate::client::free_port;
use crate::measure::{Outcome, ensure, wait_until};
use crate::process::{Process, number, output_of};
use crate::support::redis::RedisLauncher;
use crate::workload::senders::address;

pub struct Redis {
    _server: Process,
    address: SocketAddr,
    folder: TempDir,
}

impl Redis {
    pub fn start(bench: &Bench) -> Outcome<Self> {
        let folder = bench.scratch()?;
        let address = free_port()?;
        let launcher = RedisLauncher::new(folder.path(), address.port(), "")?;
        let mut server = Process::spawn(&mut launcher.command(), launcher.log())?;
        wait_until("Redis to start", Duration::from_secs(30), || {
            server.ensure_running()?;
            Ok(launcher.is_ready()?)
        })?;
        Ok(Self { _server: server, address, folder })
    }

    /// The `[redis]` table that points bloomgate here.
    pub fn table(&self) -> String {
        format!("[redis]\nurl = \"redis://{}\"\n", self.address)
    }

    pub fn used_bytes(&self) -> Outcome<f64> {
        number(&output_of(self.cli().args(["info", "memory"]))?, "used_memory")
    }

    pub fn commands_so_far(&self) -> Outcome<f64> {
        number(&output_of(self.cli().args(["info", "stats"]))?, "total_commands_processed")
    }

    /// What it has received and sent.
    pub fn bytes_so_far(&self) -> Outcome<[f64; 2]> {
        let stats = output_of(self.cli().args(["info", "stats"]))?;
        Ok([number(&stats, "total_net_input_bytes")?, number(&stats, "total_net_output_bytes")?])
    }

    /// Stores a plain list the obvious way, as one set.
    pub fn fill_plain_set(&self, entries: u64) -> Outcome<()> {
        const BATCH: u64 = 1_000;
        let script = self.folder.path().join("commands");
        let mut commands = BufWriter::new(File::create(&script)?);
        for first in (0..entries).step_by(BATCH as usize) {
            let members: Vec<_> = (first..entries.min(first + BATCH)).map(address).collect();
            writeln!(commands, "SADD senders {}", members.join(" "))?;
        }
        commands.flush()?;
        output_of(self.cli().arg("--pipe").stdin(File::open(script)?))?;
        let held: u64 = output_of(self.cli().args(["scard", "senders"]))?.trim().parse()?;
        ensure!(held == entries, "the set holds {held} of {entries} entries");
        Ok(())
    }

    fn cli(&self) -> Command {
        let mut cli = Command::new("redis-cli");
        cli.args(["-h", &self.address.ip().to_string(), "-p", &self.address.port().to_string()]);
        cli
    }
}
