//! A Redis server or Sentinel on loopback that saves nothing.
//!
//! `REDIS_SERVER` names another server program, such as valkey-server.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

pub struct RedisLauncher {
    folder: PathBuf,
    is_sentinel: bool,
}

impl RedisLauncher {
    /// Writes `redis.conf` in `folder`. Settings that start with `sentinel` make a Sentinel.
    pub fn new(folder: &Path, port: u16, settings: &str) -> io::Result<Self> {
        fs::write(folder.join("redis.conf"), format!("bind 127.0.0.1\nport {port}\n{settings}\n"))?;
        Ok(Self { folder: folder.into(), is_sentinel: settings.starts_with("sentinel") })
    }

    /// The caller sends its standard output to a new file at [`Self::log`].
    pub fn command(&self) -> Command {
        let mut command =
            Command::new(env::var_os("REDIS_SERVER").unwrap_or("redis-server".into()));
        command.current_dir(&self.folder).arg("./redis.conf");
        if self.is_sentinel {
            command.arg("--sentinel");
        } else {
            command.args(["--save", "", "--repl-diskless-sync-delay", "0"]);
        }
        command
    }

    pub fn log(&self) -> PathBuf {
        self.folder.join("output")
    }

    /// Takes the server's own word, since a port that merely answers could be another server's.
    pub fn is_ready(&self) -> io::Result<bool> {
        let announcement = if self.is_sentinel { "Sentinel ID is" } else { "Ready to accept" };
        Ok(fs::read_to_string(self.log())?.contains(announcement))
    }
}
