//! Shows a long load's progress, if somebody is at the terminal.

use std::io::{IsTerminal, stderr};
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use crate::load::LoadProgress;
use crate::text::{Printable, grouped};

const CLEAR_LINE: &str = "\r\x1b[K";

pub fn shown<T>(path: &Path, progress: &LoadProgress, job: impl FnOnce() -> T) -> T {
    if !stderr().is_terminal() {
        return job();
    }
    let (running, finished) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let mut last = None;
            while finished.recv_timeout(Duration::from_millis(250))
                == Err(RecvTimeoutError::Timeout)
            {
                let lines = progress.lines();
                let stage = if last.replace(lines) == Some(lines) { "Indexing" } else { "Reading" };
                eprint!("{CLEAR_LINE}{stage} {}: {} lines", Printable(&name), grouped(lines));
            }
            eprint!("{}", if last.is_some() { CLEAR_LINE } else { "" });
        });
        let _running = running;
        job()
    })
}
