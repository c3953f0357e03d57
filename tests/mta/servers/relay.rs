//! A second Postfix, which queues mail and sends it to the server under test until it is taken.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpStream;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::files_in;
use crate::host::{ADDRESS, DOMAIN, Host};
use crate::mail::{Mail, person};
use crate::smtp::{Replies, Session};
use crate::support::wait_until;

/// The address that it sends from.
pub const RELAY_ADDRESS: &str = "198.51.100.25";
const PORT: u16 = 2525;
pub const CONFIGURATION: &str = "/run/relay";
const QUEUE: &str = "/var/spool/relay";
const LOG: &str = "/var/log/relay.log";

pub struct Relay<'a> {
    host: &'a Host,
    process: Child,
}

/// What the relay heard about one recipient at one attempt.
#[derive(Debug)]
pub struct Attempt {
    /// `sent`, `bounced` or `deferred`.
    pub status: String,
    pub reply: String,
}

impl<'a> Relay<'a> {
    /// Starts it with these lines added to its `main.cf`.
    pub fn start(host: &'a Host, settings: &str) -> Self {
        host.add_users(&["postfix", "postdrop"]);
        host.shell(&format!(
            "ip address add {RELAY_ADDRESS}/32 dev lo
            install -d {CONFIGURATION} {QUEUE} {QUEUE}/pid
            install -d -o postfix /run/relay-data
            sed 's/^smtp  *inet/{PORT} inet/' /usr/share/postfix/master.cf.dist >{CONFIGURATION}/master.cf
            cd {QUEUE}
            install -d -o postfix -m 700 incoming active deferred hold bounce defer trace flush \
                corrupt private
            install -d -o postfix -g postdrop -m 730 maildrop public"
        ));
        // Bounces are dropped, and mail is tried again only when the test says so.
        let main_cf = format!(
            "compatibility_level = 3.6
queue_directory = {QUEUE}
data_directory = /run/relay-data
meta_directory = {CONFIGURATION}
maillog_file = {LOG}
myhostname = relay.example
mydestination =
mynetworks = 0.0.0.0/0
inet_protocols = ipv4
inet_interfaces = {RELAY_ADDRESS}
alias_maps =
local_header_rewrite_clients =
smtpd_peername_lookup = no
in_flow_delay = 0
enable_long_queue_ids = yes
default_transport = discard
transport_maps = inline:{{ {DOMAIN}=smtp:[{ADDRESS}] }}
smtp_dns_support_level = disabled
smtp_connection_cache_on_demand = no
default_destination_concurrency_limit = 4
initial_destination_concurrency = 4
default_destination_concurrency_failed_cohort_limit = 1000
minimal_backoff_time = 1h
queue_run_delay = 1h
{settings}"
        );
        host.write(&format!("{CONFIGURATION}/main.cf"), main_cf);
        host.shell(&format!("touch -d '1 minute ago' {CONFIGURATION}/*.cf"));
        let master = format!("exec /usr/lib/postfix/sbin/master -c {CONFIGURATION}");
        let process = host.command(&master).stdin(Stdio::null()).spawn().unwrap();
        let relay = Self { host, process };
        wait_until("the relay to listen", || TcpStream::connect((RELAY_ADDRESS, PORT)).is_ok());
        relay
    }

    pub fn offer(&self, mail: &Mail) -> Replies {
        Session::open_at(RELAY_ADDRESS, PORT).send(mail)
    }

    /// Hands over mail that it must take, and returns its queue id.
    pub fn submit(&self, mail: &Mail) -> String {
        let replies = self.offer(mail);
        let id = replies.end.as_ref().and_then(|end| end.split_once("queued as "));
        id.unwrap_or_else(|| panic!("{replies:?}")).1.into()
    }

    /// Waits until each message has been tried, and has left or waits for another attempt.
    pub fn wait_until_idle(&self) {
        let is_empty = |queue| files_in(&format!("{QUEUE}/{queue}"), |_| true).is_empty();
        wait_until("the relay to be idle", || is_empty("incoming") && is_empty("active"));
    }

    pub fn try_again(&self) {
        self.host.shell(&format!("postqueue -c {CONFIGURATION} -f"));
    }

    pub fn drop_waiting_mail(&self) {
        self.host.shell(&format!("postsuper -c {CONFIGURATION} -d ALL deferred"));
    }

    /// The attempts so far, by queue id and person.
    pub fn attempts(&self) -> BTreeMap<(String, &'static str), Vec<Attempt>> {
        let mut attempts = BTreeMap::<_, Vec<_>>::new();
        let log = fs::read_to_string(LOG).unwrap();
        for line in log.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            let read = || {
                let (before, rest) = line.split_once(": to=<")?;
                let (recipient, rest) = rest.split_once(", relay=")?;
                let (status, reply) = rest.split_once(", status=")?.1.split_once(' ')?;
                let id = before.rsplit_once(' ')?.1.to_owned();
                Some((
                    (id, person(recipient)),
                    Attempt { status: status.into(), reply: reply.into() },
                ))
            };
            if let Some((key, attempt)) = read() {
                attempts.entry(key).or_default().push(attempt);
            }
        }
        attempts
    }
}

impl Drop for Relay<'_> {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
        let _ = self.process.wait();
    }
}
