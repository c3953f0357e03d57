//! A private Redis server on loopback.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};

use redis::{FromRedisValue, RedisResult};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Site, wait_until};

/// A port below the range that the kernel hands out, so that it stays free across a restart.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let next =
        || 20_000 + (std::process::id() % 100) as u16 * 100 + NEXT.fetch_add(1, Ordering::Relaxed);
    std::iter::repeat_with(next)
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .unwrap()
}

pub struct Server {
    pub port: u16,
    folder: Site,
    is_sentinel: bool,
    child: Option<Child>,
}

impl Server {
    pub fn start(settings: &str) -> Self {
        let (port, folder) = (free_port(), Site::empty());
        folder.write("redis.conf", format!("bind 127.0.0.1\nport {port}\n{settings}\n"));
        let mut server =
            Self { port, folder, is_sentinel: settings.starts_with("sentinel"), child: None };
        server.launch();
        server
    }

    pub fn launch(&mut self) {
        let mut command =
            Command::new(std::env::var_os("REDIS_SERVER").unwrap_or("redis-server".into()));
        command
            .current_dir(self.folder.root())
            .arg(self.folder.path("redis.conf"))
            .stdout(Stdio::null());
        command.args(if self.is_sentinel {
            &["--sentinel"][..]
        } else {
            &["--save", "", "--repl-diskless-sync-delay", "0"]
        });
        self.child = Some(command.spawn().expect("redis-server is not installed"));
        wait_until("Redis to listen", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }

    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.child.as_ref().unwrap()), signal).unwrap();
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// The `[redis]` key that reaches this server alone.
    pub fn setting(&self) -> String {
        format!("url = '{}'", self.url())
    }

    pub fn try_ask<T: FromRedisValue>(&self, command: &str) -> RedisResult<T> {
        let words: Vec<_> = command.split(' ').collect();
        redis::cmd(words[0])
            .arg(&words[1..])
            .query(&mut redis::Client::open(self.url())?.get_connection()?)
    }

    pub fn ask<T: FromRedisValue>(&self, command: &str) -> T {
        self.try_ask(command).unwrap()
    }

    pub fn publications(&self) -> Vec<String> {
        self.ask("KEYS *:version:*")
    }

    /// How many look-ups the server has answered.
    pub fn look_ups(&self) -> u64 {
        let stats: String = self.ask("INFO commandstats");
        let calls =
            stats.split_once("cmdstat_hmget:calls=").and_then(|(_, rest)| rest.split(',').next());
        calls.map_or(0, |calls| calls.parse().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
