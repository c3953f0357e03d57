//! A private Redis server on loopback.

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::Child;
use std::sync::atomic::{AtomicU16, Ordering};

use redis::{FromRedisValue, RedisResult};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::manual::snippets;
use crate::support::peers::redis::RedisLauncher;
use crate::support::{Site, wait_until};

/// A port below the range that the kernel hands out, so that it stays free across a restart. So is
/// the one 10,000 higher, which a node of a Cluster takes too.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let next =
        || 11_000 + (std::process::id() % 45) as u16 * 200 + NEXT.fetch_add(1, Ordering::Relaxed);
    let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
    std::iter::repeat_with(next).find(|&port| is_free(port) && is_free(port + 10_000)).unwrap()
}

/// The lines that the manual gives for `redis.conf`.
pub fn documented_access() -> String {
    let [lines] = snippets("fleet", "Access");
    lines
}

/// The `[redis]` keys for one of the manual's users.
pub fn login(user: &str) -> String {
    format!("username = '{user}'\npassword = '{}-PASSWORD'", user.to_uppercase())
}

pub struct Server {
    pub port: u16,
    launcher: RedisLauncher,
    child: Option<Child>,
    folder: Site,
    /// What the tests themselves log in with.
    credentials: &'static str,
}

impl Server {
    pub fn start(settings: &str) -> Self {
        let port = free_port();
        let folder = Site::empty();
        let launcher = RedisLauncher::new(folder.root(), port, settings).unwrap();
        let credentials =
            if settings.contains("user admin") { "admin:ADMIN-PASSWORD@" } else { "" };
        let mut server = Self { port, launcher, child: None, folder, credentials };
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

    pub fn snapshot(&self) -> Vec<u8> {
        self.ask::<()>("SAVE");
        fs::read(self.folder.path("dump.rdb")).unwrap()
    }

    /// Kills the server, and starts it from the snapshot.
    pub fn restore(&mut self, snapshot: &[u8]) {
        self.kill();
        self.folder.write("dump.rdb", snapshot);
        self.launch();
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
        redis::cmd(words[0]).arg(&words[1..]).query(
            &mut redis::Client::open(format!(
                "redis://{}127.0.0.1:{}",
                self.credentials, self.port
            ))?
            .get_connection()?,
        )
    }

    pub fn ask<T: FromRedisValue>(&self, command: &str) -> T {
        self.try_ask(command).unwrap()
    }

    pub fn bases(&self) -> Vec<String> {
        self.ask("KEYS *:version:*")
    }

    /// The keys without an expiry, each as its kind, sorted.
    pub fn lasting_keys(&self) -> String {
        let mut keys: Vec<String> = self.ask("KEYS *");
        keys.retain(|key| self.ask::<i64>(&format!("TTL {key}")) == -1);
        keys.sort();
        keys.iter().map(|key| key.split(':').nth(2).unwrap()).collect::<Vec<_>>().join(" ")
    }

    pub fn has_in(&self, command: &str, text: &str) -> bool {
        self.try_ask::<String>(command).is_ok_and(|answer| answer.contains(text))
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
