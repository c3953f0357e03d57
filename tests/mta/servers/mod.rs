//! Starts each mail server so that it takes mail and leaves it in its queue.

pub mod exim;
pub mod postfix;
pub mod relay;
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
    read_queue: fn(&Host) -> Vec<Queued>,
}

impl<'a> Server<'a> {
    fn start(host: &'a Host, program: &str, read_queue: fn(&Host) -> Vec<Queued>) -> Self {
        // The children of a server that was just stopped may still hold its port.
        wait_until("the port to be free", || TcpStream::connect((ADDRESS, SMTP_PORT)).is_err());
        let mut command = host.command(&format!("exec {program} >/var/log/server.log 2>&1"));
        let process = command.stdin(Stdio::null()).spawn().unwrap();
        let mut server = Self { host, process, read_queue };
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

    pub fn queue(&self) -> Vec<Queued> {
        (self.read_queue)(self.host)
    }

    /// Removes and returns the messages that have arrived since the last call.
    pub fn take_queue(&self) -> Vec<Queued> {
        let queue = self.queue();
        for message in &queue {
            fs::remove_file(&message.file).unwrap();
        }
        queue
    }

    pub fn take_queued(&self) -> Option<Queued> {
        let mut queue = self.take_queue();
        assert!(queue.len() <= 1, "{queue:#?}");
        queue.pop()
    }

    /// Sends `mail` until each recipient has an answer other than "send it again", as a mail
    /// server would. Returns the fates, and the number of attempts.
    pub fn send_until_settled(&self, mail: &Mail) -> (Vec<String>, usize) {
        let mut fates = vec![String::new(); mail.recipients.len()];
        for attempt in 1..10 {
            let waiting: Vec<_> = (0..fates.len()).filter(|&to| fates[to].is_empty()).collect();
            let recipients: Vec<_> = waiting.iter().map(|&to| mail.recipients[to]).collect();
            let outcome = self.send(mail.clone().to(&recipients));
            for (to, fate) in waiting.into_iter().zip(outcome.fates()) {
                fates[to] = fate.settled();
            }
            if !fates.contains(&String::new()) {
                return (fates, attempt);
            }
        }
        panic!("deferred for ever: {fates:?} of {mail:#?}");
    }

    /// Checks each recipient's verdict, and that it took this many attempts at most.
    #[track_caller]
    pub fn expect_within(&self, attempts: usize, mail: Mail, verdicts: &[&str]) {
        let (fates, taken) = self.send_until_settled(&mail);
        assert!(fates == verdicts && taken <= attempts, "{fates:?} after {taken}: {mail:#?}");
    }

    /// Holds a message, and checks that `command` releases it.
    pub fn expect_release(&self, mail: &Mail, command: &str) {
        self.connect().send(mail);
        let [held] = &self.queue()[..] else { panic!("{:#?}", self.queue()) };
        assert!(held.held);
        self.host.shell(&command.replace("QUEUE_ID", &held.id));
        assert_eq!(self.take_queued().unwrap().fate(), Fate::Delivered);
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

fn read_text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap().to_string_lossy().into()
}
