//! Starts each mail server so that it takes mail and leaves it in its queue.

pub mod exim;
pub mod postfix;
pub mod sendmail;

use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::host::{ADDRESS, Host};
use crate::mail::{Fate, Mail, Outcome, Queued};
use crate::smtp::Session;
use crate::support::wait_until;

pub const SMTP_PORT: u16 = 25;

/// A running mail server, stopped when dropped.
pub struct Server<'a> {
    host: &'a Host,
    process: Child,
    take_queue: fn(&Host) -> Vec<Queued>,
}

impl<'a> Server<'a> {
    fn start(host: &'a Host, program: &str, take_queue: fn(&Host) -> Vec<Queued>) -> Self {
        let mut command = host.command(&format!("exec {program} >/var/log/server.log 2>&1"));
        let process = command.stdin(Stdio::null()).spawn().unwrap();
        let mut server = Self { host, process, take_queue };
        wait_until("the mail server to listen", || {
            let exit = server.process.try_wait().unwrap();
            assert!(exit.is_none(), "{program} exited");
            TcpStream::connect((ADDRESS, SMTP_PORT)).is_ok()
        });
        server
    }

    pub fn connect(&self) -> Session {
        Session::open(SMTP_PORT)
    }

    /// Sends `mail` in a session of its own and checks its fate for each recipient.
    #[track_caller]
    pub fn expect(&self, mail: Mail, fates: &[Fate]) {
        self.send(mail).assert(fates);
    }

    pub fn send(&self, mail: Mail) -> Outcome {
        self.send_in(&mut self.connect(), mail)
    }

    pub fn send_in(&self, session: &mut Session, mail: Mail) -> Outcome {
        let replies = session.send(&mail);
        // A server queues a message before it answers the final dot.
        let queued = self.take_queued();
        Outcome { mail, replies, queued }
    }

    /// Removes and returns the message that has arrived since the last call, if any.
    pub fn take_queued(&self) -> Option<Queued> {
        let mut queue = (self.take_queue)(self.host);
        assert!(queue.len() <= 1, "{queue:#?}");
        queue.pop()
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        // Not SIGKILL, which would leave the server's children running.
        if let Ok(None) = self.process.try_wait() {
            let _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
            let _ = self.process.wait();
        }
        if std::thread::panicking() {
            let logs = "find /var/log -type f -exec tail -v -n 30 {} + >&2";
            let output = self.host.command(logs).output().unwrap();
            eprintln!("{}", String::from_utf8_lossy(&output.stderr));
        }
    }
}

/// The files in `folder` whose names `wanted` accepts.
fn files_in(folder: &str, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let entries = entries.filter(|entry| wanted(&entry.file_name().to_string_lossy()));
    entries.map(|entry| entry.path()).collect()
}

fn take_file(path: &Path) -> String {
    let bytes = fs::read(path).unwrap();
    fs::remove_file(path).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}
