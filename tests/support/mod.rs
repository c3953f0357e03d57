//! Runs the real binary in a scratch folder.

// Each test binary uses its own share of these helpers.
#![allow(dead_code)]

pub mod cases;
pub mod dkim;
pub mod manual;
pub mod milter;
pub mod model;
pub mod peers;
pub mod policy;

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_bloomgate");

/// Only keeps a broken build from hanging.
const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `ready` gives a value.
pub fn wait_for<T>(what: &str, mut ready: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = ready() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn wait_until(what: &str, mut ready: impl FnMut() -> bool) {
    wait_for(what, || ready().then_some(()));
}

/// Who runs the daemon. Only a file's owner can ask the kernel who has it open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    Owner,
    /// Does not own the lists, as in the package. Only root can arrange that; for anybody else
    /// this is the owner again.
    Stranger,
}

impl User {
    /// Runs the trial as both users, side by side.
    pub fn each(trial: impl Fn(Self) + Sync) {
        std::thread::scope(|scope| {
            for user in [Self::Owner, Self::Stranger] {
                let trial = &trial;
                let named = std::thread::Builder::new().name(format!("{user:?}"));
                named.spawn_scoped(scope, move || trial(user)).unwrap();
            }
        });
    }
}

/// A folder with `bloomgate.toml`, lists and saved state.
pub struct Site {
    dir: tempfile::TempDir,
}

/// What a finished command left.
#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Site {
    /// An empty folder that other users, such as an MTA's, can enter.
    pub fn empty() -> Self {
        let dir = tempfile::tempdir().unwrap();
        fs::set_permissions(dir.path(), fs::Permissions::from_mode(0o755)).unwrap();
        Self { dir }
    }

    /// A site whose one list, `local`, is `list.txt` with this text.
    pub fn with_list(text: impl AsRef<[u8]>) -> Self {
        let site = Self::empty();
        site.write("list.txt", text);
        site.configure("[[list]]\nname = 'local'\npath = 'list.txt'");
        site
    }

    /// Writes the configuration: `sections`, free loopback ports and a JSON `verdicts.log`.
    /// A `[listen]` or `[log]` in `sections` replaces the one that would be added.
    pub fn configure(&self, sections: &str) {
        let mut text = format!("state_dir = 'state'\n{sections}\n");
        if !sections.contains("[listen]") {
            text += "[listen]\nmilter = 'inet:127.0.0.1:0'\npolicy = 'inet:127.0.0.1:0'\n";
            text += "metrics = 'inet:127.0.0.1:0'\n";
        }
        if !sections.contains("[log]") {
            text += "[log]\nformat = 'json'\nfile = 'verdicts.log'\n";
        }
        self.write("bloomgate.toml", text);
    }

    pub fn root(&self) -> &Path {
        self.dir.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// The folder of saved state, once the site's only list has one.
    pub fn list_state(&self) -> PathBuf {
        let folder = || Some(fs::read_dir(self.path("state/lists")).ok()?.next()?.ok()?.path());
        wait_for("saved state", folder)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// Opens the file as a logger does.
    pub fn open_to_append(&self, name: &str) -> File {
        File::options().append(true).open(self.path(name)).unwrap()
    }

    pub fn append(&self, name: &str, text: &str) {
        self.open_to_append(name).write_all(text.as_bytes()).unwrap();
    }

    /// The file's text, or nothing if it does not exist yet.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.current_dir(self.root()).args(["-c", "bloomgate.toml"]).args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.run_with_input(args, b"")
    }

    pub fn run_with_input(&self, args: &[&str], input: &[u8]) -> Output {
        finish(self.command(args), input)
    }

    /// Starts the daemon and waits until it is ready.
    pub fn start(&self) -> Daemon<'_> {
        let daemon = self.spawn(self.command(&["run"]));
        daemon.ready()
    }

    pub fn start_as(&self, user: User) -> Daemon<'_> {
        self.spawn(self.run_command_of(user)).ready()
    }

    /// `bloomgate run`, as this user.
    pub fn run_command_of(&self, user: User) -> Command {
        const NOBODY: u32 = 65534;
        if user == User::Owner || !geteuid().is_root() {
            return self.command(&["run"]);
        }
        // The build folder may be closed to other users.
        let binary = self.path("bloomgate");
        if !binary.exists() {
            fs::copy(BINARY, &binary).unwrap();
            fs::create_dir(self.path("state")).unwrap();
            self.write("verdicts.log", "");
            for name in ["state", "verdicts.log"] {
                chown(self.path(name), Some(NOBODY), None).unwrap();
            }
        }
        // Another test's fork may still hold the fresh copy open for writing.
        wait_until("the copy to be runnable", || Command::new(&binary).arg("-V").output().is_ok());
        let mut command = Command::new(binary);
        command.current_dir(self.root()).args(["run", "-c", "bloomgate.toml"]);
        command.uid(NOBODY).gid(NOBODY);
        command
    }

    /// A subcommand under a shell's `ulimit`.
    pub fn limited_command(&self, limit: &str, subcommand: &str) -> Command {
        let script = format!("ulimit {limit} && exec \"$0\" {subcommand} -c bloomgate.toml");
        let mut command = Command::new("sh");
        command.current_dir(self.root()).args(["-c", &script, BINARY]);
        command
    }

    /// Starts `command` as the daemon, without waiting.
    pub fn spawn(&self, mut command: Command) -> Daemon<'_> {
        let stderr = File::create(self.path("daemon.err")).unwrap();
        let child = command.stdin(Stdio::null()).stderr(stderr).spawn().unwrap();
        Daemon { site: self, child }
    }

    /// The whole lines of the JSON verdict log so far.
    pub fn verdicts(&self) -> Vec<Value> {
        let log = self.read("verdicts.log");
        let whole = log.split_inclusive('\n').filter(|l| l.ends_with('\n'));
        whole.map(|l| serde_json::from_str(l).unwrap()).collect()
    }

    /// Waits for the first log line that `wanted` accepts.
    pub fn verdict_where(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        wait_for("a verdict line", || self.verdicts().into_iter().find(&wanted))
    }
}

impl Output {
    /// Checks the exit code, and that each text is on standard output or error.
    #[track_caller]
    pub fn assert(&self, code: i32, texts: &[&str]) {
        let has = |text: &&str| self.stdout.contains(text) || self.stderr.contains(text);
        assert!(
            self.code == code && texts.iter().all(has),
            "wanted {code} and {texts:?}: {self:#?}"
        );
    }
}

/// A refusal without its reference, and the reference. Every refusal must have one.
pub fn split_reference(reply: &str) -> (&str, &str) {
    let parts = reply.strip_suffix(')').and_then(|reply| reply.rsplit_once(" (ref "));
    let parts = parts.filter(|(_, reference)| reference.len() == 8);
    parts.unwrap_or_else(|| panic!("{reply:?} ends in no reference"))
}

pub fn http_get(endpoint: &str, path: &str, accepted_types: &str) -> String {
    let (mut socket, mut response) = (milter::connect(endpoint), String::new());
    write!(socket, "GET {path} HTTP/1.1\r\nAccept: {accepted_types}\r\n\r\n").unwrap();
    socket.read_to_string(&mut response).unwrap();
    response
}

/// A list of `user0@list.test` and onwards.
pub fn numbered_list(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("user{number}@list.test\n")).collect()
}

/// Runs a command to its end with `input` on standard input.
pub fn finish(mut command: Command, input: &[u8]) -> Output {
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let (mut stdin, pid) = (child.stdin.take().unwrap(), Pid::from_child(&child));
    let output = std::thread::scope(|scope| {
        let (_running, ended) = channel::<()>();
        scope.spawn(move || {
            let hangs = ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout);
            hangs.then(|| kill_process(pid, Signal::KILL))
        });
        // A command may rightly exit without reading its input.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    Output {
        code: output.status.code().unwrap_or_else(|| panic!("{command:?} was killed: {output:?}")),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// A running daemon, killed when dropped.
pub struct Daemon<'a> {
    pub site: &'a Site,
    child: Child,
}

impl Daemon<'_> {
    pub fn ready(mut self) -> Self {
        wait_until("the daemon to be ready", || {
            let exit = self.child.try_wait().unwrap();
            assert!(exit.is_none(), "the daemon exited: {}", self.stderr());
            self.stderr().contains("ready:")
        });
        self
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Each thread's folder in /proc.
    pub fn threads(&self) -> Vec<PathBuf> {
        let tasks = fs::read_dir(format!("/proc/{}/task", self.pid())).unwrap();
        tasks.map(|task| task.unwrap().path()).collect()
    }

    pub fn stderr(&self) -> String {
        self.site.read("daemon.err")
    }

    pub fn wait_for_stderr(&self, text: &str) {
        wait_until(text, || self.stderr().contains(text));
    }

    pub fn status(&self) -> Value {
        let output = self.site.run(&["status", "--json"]);
        serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    }

    /// Where `milter`, `policy` or `metrics` listens: `inet:127.0.0.1:PORT` or `unix:PATH`.
    pub fn listener(&self, name: &str) -> String {
        self.status()["listeners"][name].as_str().unwrap().into()
    }

    /// The whole answer of the metrics listener.
    pub fn get(&self, path: &str, accepted_types: &str) -> String {
        http_get(&self.listener("metrics"), path, accepted_types)
    }

    pub fn milter(&self) -> milter::Milter {
        milter::Milter::open(&self.listener("milter"))
    }

    /// Saves `file` in place and waits until the daemon serves a new version.
    pub fn save(&self, file: &str, contents: impl AsRef<[u8]>) {
        self.after(|| self.site.write(file, contents));
    }

    /// Runs `edit` and waits until the daemon serves a new version of some list.
    pub fn after(&self, edit: impl FnOnce()) {
        let before = self.versions();
        edit();
        wait_until("a new version", || self.versions() != before);
    }

    pub fn versions(&self) -> Vec<Value> {
        let status = self.status();
        let lists = status["lists"].as_array().unwrap();
        lists.iter().map(|list| list["version"].clone()).collect()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn stop(self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait()
    }

    pub fn wait(mut self) -> ExitStatus {
        wait_for("the daemon to exit", || self.child.try_wait().unwrap())
    }
}

impl Drop for Daemon<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("daemon's standard error:\n{}", self.stderr());
        }
    }
}
