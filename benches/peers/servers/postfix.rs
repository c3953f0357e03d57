//! A private Postfix that listens on loopback, queues in memory and discards all mail; and its
//! lmdb tables.

use std::fs::{self, Permissions};
use std::net::SocketAddr;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::bench::Bench;
use crate::client::{BODY_BYTES, CLIENT_NAME, Endpoint, PATIENCE, free_port};
use crate::measure::{Outcome, seconds, wait_until};
use crate::process::{Process, contained, output_of, peak_private_bytes};
use crate::support::postfix::configure;
use crate::workload::formats::Format;
use crate::workload::senders::{RECIPIENT, Senders, address};
use crate::workload::warm;

const SETTINGS: &str = "\
inet_interfaces = loopback-only
alias_database =
default_transport = discard
local_transport = discard
relay_transport = discard
";

const SESSIONS: u32 = 8;

const SERVICES: &str = "\
cleanup unix       n - n -   0 cleanup
qmgr    unix       n - n 300 1 qmgr
rewrite unix       - - n -   - trivial-rewrite
discard unix       - - n -   - discard
bounce  unix       - - n -   0 bounce
defer   unix       - - n -   0 bounce
trace   unix       - - n -   0 bounce
anvil   unix       - - n -   1 anvil
proxymap unix      - - n -   - proxymap
postlog unix-dgram n - n -   1 postlogd
";

/// A Postfix that is being set up: one SMTP port for each way of filtering.
pub struct Plan {
    folder: TempDir,
    services: String,
}

impl Plan {
    pub fn new() -> Outcome<Self> {
        let folder = TempDir::with_prefix_in("bloomgate-bench-", "/dev/shm")?;
        fs::set_permissions(&folder, Permissions::from_mode(0o755))?;
        Ok(Self { folder, services: SERVICES.to_owned() })
    }

    /// A socket that Postfix's own user can reach.
    pub fn socket(&self, name: &str) -> Endpoint {
        Endpoint::Unix(self.path(name))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn unfiltered_port(&mut self) -> Outcome<SocketAddr> {
        self.port(&[])
    }

    pub fn milter_port(&mut self, milter: &Endpoint) -> Outcome<SocketAddr> {
        self.port(&[format!("smtpd_milters = {milter}")])
    }

    pub fn table_port(&mut self, table: &Table) -> Outcome<SocketAddr> {
        self.port(&[table.restriction()])
    }

    /// Checks From too, against the same entries, in the only kind of table that can.
    pub fn whole_job_port(&mut self, table: &Table) -> Outcome<SocketAddr> {
        let name = format!("from{}", table.entries);
        let rule = |index| {
            let address = address(index).replace('.', r"\.").replace('+', r"\+");
            format!("/^From:(.*[ <])?{address}/ REJECT\n")
        };
        fs::write(self.path(&name), (0..table.entries).map(rule).collect::<String>())?;
        let checks = format!("header_checks = regexp:{}", self.path(&name).display());
        self.services += &format!("{name} unix n - n - 0 cleanup -o {{ {checks} }}\n");
        self.port(&[table.restriction(), format!("cleanup_service_name = {name}")])
    }

    fn port(&mut self, settings: &[String]) -> Outcome<SocketAddr> {
        let port = free_port()?;
        let options: String = settings.iter().map(|it| format!(" -o {{ {it} }}")).collect();
        self.services += &format!("{port} inet n - n - - smtpd{options}\n");
        Ok(port)
    }

    pub fn start(self) -> Outcome<Postfix> {
        let Self { folder, services } = self;
        let home = folder.path().display();
        let settings = folder.path().join("etc");
        let places = format!(
            "queue_directory = {home}/queue\ndata_directory = {home}/data\n\
             maillog_file = {home}/mail.log\nmaillog_file_prefixes = {home}\n"
        );
        fs::create_dir(&settings)?;
        fs::create_dir(folder.path().join("queue"))?;
        fs::write(settings.join("master.cf"), services)?;
        configure(&settings, &(places + SETTINGS))?;
        // This makes the queue's folders.
        output_of(Command::new("postfix").arg("-c").arg(&settings).arg("check"))?;

        let mut command =
            contained(&[], r#""$(postconf -c "$1" -h daemon_directory)/master" -c "$1""#);
        let mut master = Process::spawn(command.arg(settings), folder.path().join("output"))?;
        wait_until("Postfix to start", Duration::from_secs(30), || {
            master.ensure_running()?;
            let log = fs::read_to_string(folder.path().join("mail.log")).unwrap_or_default();
            Ok(log.contains("daemon started"))
        })?;
        Ok(Postfix { _master: master, folder })
    }
}

pub struct Postfix {
    _master: Process,
    folder: TempDir,
}

impl Postfix {
    /// Messages a second from `smtp-source`, which has one sender and fails if it is refused.
    pub fn rate(&self, port: SocketAddr, messages: u32) -> Outcome<f64> {
        let mut source = Command::new("smtp-source");
        source.env("MAIL_CONFIG", self.folder.path().join("etc"));
        source.args(["-s", &SESSIONS.to_string(), "-m", &messages.to_string()]);
        source.args(["-l", &BODY_BYTES.to_string(), "-M", CLIENT_NAME]);
        source.args(["-f", &Senders::clean(0).address, "-t", RECIPIENT, &port.to_string()]);
        let seconds = seconds(|| {
            output_of(&mut source)?;
            // Mail left in the queue would be work left for the next rival.
            wait_until("the queue to empty", PATIENCE, || {
                Ok(self.is_empty("incoming")? && self.is_empty("active")?)
            })
        })?;
        Ok(f64::from(messages) / seconds)
    }

    fn is_empty(&self, queue: &str) -> Outcome<bool> {
        Ok(fs::read_dir(self.folder.path().join("queue").join(queue))?.next().is_none())
    }
}

/// A plain list as an lmdb access table, kept with the workloads because it is slow to build.
pub struct Table {
    entries: u64,
    source: PathBuf,
    /// Holds the `main.cf` that `postmap` needs.
    folder: TempDir,
}

impl Table {
    pub fn cached(bench: &Bench, entries: u64) -> Outcome<Self> {
        let table = Self::unbuilt(bench, entries)?;
        if !table.database().exists() {
            table.build()?;
        }
        warm(&table.database())?;
        Ok(table)
    }

    pub fn unbuilt(bench: &Bench, entries: u64) -> Outcome<Self> {
        let folder = bench.scratch()?;
        configure(folder.path(), SETTINGS)?;
        Ok(Self { entries, source: bench.workloads.list(Format::Access, 0..entries)?, folder })
    }

    /// Gives the seconds that `postmap` took, and its peak private memory.
    pub fn build(&self) -> Outcome<(f64, f64)> {
        // Built aside, so that an interrupted run leaves no half of a table in the cache.
        let draft = TempDir::new_in(&self.folder)?;
        let source = draft.path().join("table");
        symlink(&self.source, &source)?;
        let mut postmap = self.postmap();
        // -o: stay root, for the list's owner may not be able to reach this folder.
        postmap.arg("-o").arg(format!("lmdb:{}", source.display()));
        let mut peak = 0.0;
        let seconds = seconds(|| {
            let job = Process::spawn(&mut postmap, draft.path().join("output"))?;
            peak = peak_private_bytes(job.id(), || job.finish())?;
            Ok(())
        })?;
        fs::rename(source.with_extension("lmdb"), self.database())?;
        Ok((seconds, peak))
    }

    /// `postmap -q -`: prints each key from standard input that the table holds.
    pub fn query(&self) -> Command {
        let mut postmap = self.postmap();
        postmap.args(["-q", "-", &self.name()]);
        postmap
    }

    fn postmap(&self) -> Command {
        let mut postmap = Command::new("postmap");
        postmap.arg("-c").arg(self.folder.path());
        postmap
    }

    fn restriction(&self) -> String {
        format!("smtpd_sender_restrictions = check_sender_access {}", self.name())
    }

    fn name(&self) -> String {
        format!("lmdb:{}", self.source.display())
    }

    fn database(&self) -> PathBuf {
        self.source.with_added_extension("lmdb")
    }
}
