//! Child processes that never outlive the benchmark, with their CPU time and memory.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError::Timeout, channel};
use std::time::Duration;
use std::{io, thread};

use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};

use crate::measure::{Failure, Outcome, ensure, wait_until};

pub struct Process {
    child: Child,
    output: PathBuf,
}

impl Process {
    /// Starts `command` with its output in the file `output`. Call it from the main thread: the
    /// child is killed when the calling thread ends.
    #[allow(unsafe_code)]
    pub fn spawn(command: &mut Command, output: PathBuf) -> Outcome<Self> {
        let file = File::create(&output)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe {
            command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?));
        }
        let child = command.spawn().map_err(|error| cannot_run(command, &error))?;
        Ok(Self { child, output })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn ensure_running(&mut self) -> Outcome<()> {
        match self.child.try_wait()? {
            Some(status) => {
                Err(Failure(format!("ended with {status}: {}", last_words(&self.output))))
            }
            None => Ok(()),
        }
    }

    /// Waits for a job to end by itself, and to succeed.
    pub fn finish(mut self) -> Outcome<()> {
        let status = self.child.wait()?;
        ensure!(status.success(), "ended with {status}: {}", last_words(&self.output));
        Ok(())
    }

    /// Stops a server in good order, as a service manager would.
    pub fn stop(mut self) -> Outcome<()> {
        self.ensure_running()?;
        kill_process(Pid::from_child(&self.child), Signal::TERM)?;
        wait_until("the server to stop", Duration::from_secs(30), || {
            Ok(self.child.try_wait()?.is_some())
        })
    }

    /// User and system time so far, with that of living descendants.
    pub fn cpu_seconds(&self) -> Outcome<f64> {
        self.family()?.into_iter().map(cpu_clock).sum()
    }

    /// Memory that the kernel cannot drop, with descendants. Pages they share count once.
    pub fn private_bytes(&self) -> Outcome<f64> {
        let of = |id| proc_bytes(id, "smaps_rollup", ["Pss_Anon", "Pss_Shmem"]);
        self.family()?.into_iter().map(of).sum()
    }

    /// What the process has had to fetch from disk.
    pub fn bytes_from_disk(&self) -> Outcome<f64> {
        number(&fs::read_to_string(format!("/proc/{}/io", self.id()))?, "read_bytes")
    }

    fn family(&self) -> Outcome<Vec<u32>> {
        let parent_of = |entry: io::Result<fs::DirEntry>| {
            let id: u32 = entry.ok()?.file_name().to_str()?.parse().ok()?;
            let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
            Some((id, field(&status, "PPid")?.parse::<u32>().ok()?))
        };
        let parents: Vec<_> = fs::read_dir("/proc")?.filter_map(parent_of).collect();
        let mut family = vec![self.id()];
        let mut visited = 0;
        while let Some(&member) = family.get(visited) {
            family.extend(parents.iter().filter(|(_, parent)| *parent == member).map(|(id, _)| id));
            visited += 1;
        }
        Ok(family)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Either call fails only if the child is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A shell script in a process namespace of its own, so that all it forks dies with it. The shell
/// stays as the namespace's first process, because a change of user would cancel its death signal.
pub fn contained(more_namespaces: &[&str], script: &str) -> Command {
    let mut command = Command::new("unshare");
    command.args(more_namespaces).args(["--pid", "--fork", "--kill-child", "sh", "-c"]);
    command.arg(format!("{script}; exit")).arg("sh");
    command
}

/// Runs a command that must succeed, and returns what it printed.
pub fn output_of(command: &mut Command) -> Outcome<String> {
    output_with_code(command, 0)
}

pub fn output_with_code(command: &mut Command, code: i32) -> Outcome<String> {
    let output = command.output().map_err(|error| cannot_run(command, &error))?;
    ensure!(
        output.status.code() == Some(code),
        "{command:?} ended with {}, not {code}: {}",
        output.status,
        last_lines(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}

/// The most private memory that process `id` held during `work`. The kernel's own high-water mark
/// also counts mapped files, so this samples instead.
pub fn peak_private_bytes(id: u32, work: impl FnOnce() -> Outcome<()>) -> Outcome<f64> {
    let mut peak = 0f64;
    let sample = || {
        // A job that has just ended has no figures.
        peak = peak.max(proc_bytes(id, "status", ["RssAnon", "RssShmem"]).unwrap_or(0.0));
        Ok(())
    };
    alongside(Duration::from_millis(4), sample, work)?;
    ensure!(peak > 0.0, "the process ended before its memory could be read");
    Ok(peak)
}

/// Does `work`, while another thread does `step` again and again with pauses between.
pub fn alongside<T>(
    pause: Duration,
    mut step: impl FnMut() -> Outcome<()> + Send,
    work: impl FnOnce() -> Outcome<T>,
) -> Outcome<T> {
    let (working, ended) = channel::<()>();
    thread::scope(|scope| {
        let stepper = scope.spawn(move || -> Outcome<()> {
            step()?;
            while ended.recv_timeout(pause) == Err(Timeout) {
                step()?;
            }
            Ok(())
        });
        let result = work();
        drop(working);
        stepper.join().expect("the stepping thread panicked").and(result)
    })
}

/// The value on a `name: value` line, as in /proc and Redis's INFO.
pub fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

pub fn number(text: &str, name: &str) -> Outcome<f64> {
    let value = field(text, name).ok_or_else(|| Failure(format!("no figure for {name}")))?;
    Ok(value.trim_end_matches(" kB").parse()?)
}

fn proc_bytes(id: u32, file: &str, names: [&str; 2]) -> Outcome<f64> {
    let text = fs::read_to_string(format!("/proc/{id}/{file}"))?;
    names.iter().map(|name| Ok(number(&text, name)? * 1024.0)).sum()
}

/// Unlike /proc, the process's clock counts nanoseconds rather than ticks.
#[allow(unsafe_code)]
fn cpu_clock(id: u32) -> Outcome<f64> {
    let mut clock = 0;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: each call writes only to the local variable that it is given.
    let read = unsafe {
        libc::clock_getcpuclockid(id.cast_signed(), &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    ensure!(read, "cannot read the CPU time of process {id}");
    Ok(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
}

fn cannot_run(command: &Command, error: &io::Error) -> Failure {
    Failure(format!("cannot run {}: {error}", command.get_program().display()))
}

fn last_words(output: &Path) -> String {
    last_lines(&fs::read(output).unwrap_or_default())
}

fn last_lines(output: &[u8]) -> String {
    let output = String::from_utf8_lossy(output);
    let lines: Vec<&str> = output.lines().collect();
    lines[lines.len().saturating_sub(3)..].join(" / ")
}
