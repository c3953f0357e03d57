//! A private Redis server on loopback.

use std::fs::File;
use std::net::TcpListener;
use std::process::Child;
use std::sync::atomic::{AtomicU16, Ordering};

use redis::{FromRedisValue, RedisResult};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::peers::redis::RedisLauncher;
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
    launcher: RedisLauncher,
    child: Option<Child>,
    _folder: Site,
}

impl Server {
    pub fn start(settings: &str) -> Self {
        let port = free_port();
        let folder = Site::empty();
        let launcher = RedisLauncher::new(folder.root(), port, settings).unwrap();
        let mut server = Self { port, launcher, child: None, _folder: folder };
        server.launch();
        server
    }

    pub fn launch(&mut self) {
        let mut command = self.launcher.command();
        command.stdout(File::create(self.launcher.log()).unwrap());
        self.child = Some(command.spawn().expect("redis-server is not installed"));
        wait_until("Redis to start", || self.launcher.is_ready().unwrap());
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
