//! A bounded queue of lines with a thread that writes them, so that a stalled log stalls no mail.
//!
//! A line that does not fit, or cannot be written, is dropped and counted.

use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::config::LogFile;
use crate::text::count_lines;

const QUEUE_BYTES: usize = 4 << 20;
/// Room that verdicts cannot take, so that the news of their loss still gets through.
const RESERVE_BYTES: usize = 1 << 20;
/// Lines gather for this long, to share one wake-up and one write.
const GATHERING: Duration = Duration::from_millis(50);

pub enum Target {
    Stderr,
    Stdout,
    File(LogFile, File),
}

impl Target {
    /// The error names the file.
    pub fn file(settings: &LogFile) -> io::Result<Self> {
        let file = open(settings).map_err(|error| {
            io::Error::other(format!("cannot open {}: {error}", settings.path.display()))
        })?;
        Ok(Self::File(settings.clone(), file))
    }

    /// Moves on to the new file once the old one has been rotated away.
    fn follow_rotation(&mut self) -> io::Result<()> {
        let Self::File(settings, file) = self else { return Ok(()) };
        let identity = |metadata: std::fs::Metadata| (metadata.dev(), metadata.ino());
        if settings.path.metadata().map(identity).ok() != file.metadata().map(identity).ok() {
            *self = Self::file(settings)?;
        }
        Ok(())
    }

    /// True if what is written here can never be read.
    fn is_deleted(&self) -> bool {
        match self {
            Self::Stderr | Self::Stdout => false,
            Self::File(_, file) => file.metadata().is_ok_and(|metadata| metadata.nlink() == 0),
        }
    }

    /// Leaves in `bytes` what could not be written.
    fn write(&mut self, bytes: &mut &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let written = match self {
                Self::Stderr => rustix::io::write(io::stderr(), bytes).map_err(io::Error::from),
                Self::Stdout => rustix::io::write(io::stdout(), bytes).map_err(io::Error::from),
                Self::File(_, file) => file.write(bytes),
            };
            match written {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => *bytes = &bytes[count..],
                Err(error)
                    if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) =>
                {
                    std::thread::sleep(GATHERING);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn open(LogFile { path, mode }: &LogFile) -> io::Result<File> {
    // Opening a pipe for writing alone would wait for its reader.
    let is_pipe = path.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo());
    let file = OpenOptions::new().read(is_pipe).append(true).create(true).mode(0o600).open(path)?;
    let found = file.metadata()?;
    // Set afterwards, since the umask would narrow it.
    if let Some(mode) = mode.filter(|&mode| found.is_file() && found.mode() & 0o777 != mode) {
        file.set_permissions(Permissions::from_mode(mode))?;
    }
    Ok(file)
}

/// Writes to a target across rotations and full disks.
struct BatchWriter {
    target: Target,
    /// The last write ended in the middle of a line.
    is_torn: bool,
    /// It has been logged that the rotated file's successor cannot be opened.
    has_warned: bool,
}

impl BatchWriter {
    /// Leaves in `rest` what could not be written.
    fn write(&mut self, rest: &mut &[u8]) -> io::Result<()> {
        match self.target.follow_rotation() {
            Ok(()) => self.has_warned = false,
            Err(error) if self.target.is_deleted() => return Err(error),
            // The rotated file is better than none, for as long as it exists.
            Err(error) => {
                if !self.has_warned {
                    tracing::error!("{error}; verdicts still go to the rotated log");
                    self.has_warned = true;
                }
            }
        }
        if self.is_torn {
            // Half a line from before the disk filled must not spoil the next one.
            self.target.write(&mut b"\n".as_slice())?;
        }
        let batch = *rest;
        let outcome = self.target.write(rest);
        let written = &batch[..batch.len() - rest.len()];
        self.is_torn = !written.is_empty() && !written.ends_with(b"\n");
        outcome
    }
}

#[derive(Clone, Copy)]
pub enum Priority {
    Normal,
    /// The line may use the queue's reserve.
    High,
}

#[derive(Default)]
struct Backlog {
    lines: Vec<u8>,
    /// Lines that the thread has taken and not yet written.
    writing: u64,
    dropped: u64,
    last_error: Option<String>,
}

#[derive(Default)]
pub struct Sink {
    queue: Mutex<Backlog>,
    filled: Condvar,
}

impl Sink {
    pub fn start(target: Target) -> Arc<Self> {
        let sink = Arc::new(Self::default());
        let shared = sink.clone();
        std::thread::spawn(move || shared.drain_into(target));
        sink
    }

    pub fn push(&self, line: &[u8], priority: Priority) {
        let limit = match priority {
            Priority::Normal => QUEUE_BYTES,
            Priority::High => QUEUE_BYTES + RESERVE_BYTES,
        };
        let mut queue = self.queue.lock();
        if queue.lines.len() > limit {
            queue.dropped += 1;
            return;
        }
        queue.lines.extend_from_slice(line);
        self.filled.notify_one();
    }

    /// How many lines were dropped in all.
    pub fn dropped(&self) -> u64 {
        self.queue.lock().dropped
    }

    /// Why the last write failed, if it did.
    pub fn last_error(&self) -> Option<String> {
        self.queue.lock().last_error.clone()
    }

    /// Waits for the queue to empty. What is left at the deadline counts as dropped.
    pub fn flush(&self, deadline: Instant) {
        loop {
            let mut queue = self.queue.lock();
            let unwritten = queue.writing + count_lines(&queue.lines);
            if unwritten == 0 || Instant::now() >= deadline {
                queue.dropped += unwritten;
                queue.writing = 0;
                queue.lines.clear();
                return;
            }
            drop(queue);
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    fn drain_into(&self, target: Target) {
        let mut writer = BatchWriter { target, is_torn: false, has_warned: false };
        let mut batch = Vec::new();
        loop {
            self.filled.wait_while(&mut self.queue.lock(), |queue| queue.lines.is_empty());
            std::thread::sleep(GATHERING);
            let mut queue = self.queue.lock();
            std::mem::swap(&mut batch, &mut queue.lines);
            queue.writing = count_lines(&batch);
            drop(queue);

            let mut rest = &batch[..];
            let outcome = writer.write(&mut rest);

            let mut queue = self.queue.lock();
            queue.dropped += count_lines(rest);
            queue.writing = 0;
            queue.last_error = outcome.err().map(|error| error.to_string());
            drop(queue);
            batch.clear();
            batch.shrink_to(512 << 10);
        }
    }
}
