//! Shows a long load's progress, if somebody is at the terminal.

use std::io::{IsTerminal, stderr};
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use crate::load::LoadProgress;
use crate::text::{Printable, grouped};

const CLEAR_LINE: &str = "\r\x1b[K";
const REDRAW_TIME: Duration = Duration::from_millis(250);

/// Runs `job`, and leaves the terminal as it was.
pub fn shown<T>(path: &Path, progress: &LoadProgress, job: impl FnOnce() -> T) -> T {
    if !stderr().is_terminal() {
        return job();
    }
    let (running, finished) = channel();
    std::thread::scope(|scope| {
        scope.spawn(move || draw_until(&finished, path, progress));
        // Dropping the sender ends the drawing, also if the job panics.
        let _running = running;
        job()
    })
}

fn draw_until(finished: &Receiver<()>, path: &Path, progress: &LoadProgress) {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut last_lines = None;
    while finished.recv_timeout(REDRAW_TIME) == Err(RecvTimeoutError::Timeout) {
        let lines = progress.lines();
        let stage = if last_lines == Some(lines) { "Indexing" } else { "Reading" };
        eprint!("{CLEAR_LINE}{stage} {}: {} lines", Printable(&name), grouped(lines));
        last_lines = Some(lines);
    }
    if last_lines.is_some() {
        eprint!("{CLEAR_LINE}");
    }
}
