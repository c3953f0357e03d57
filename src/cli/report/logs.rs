//! Finds the logs to read, and opens them.

use std::fs;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::SystemTime;

use jiff::Timestamp;

use crate::cli::input::{self, STDIN};
use crate::cli::result::{Failure, file_error, note};
use crate::config::{Config, Setup, VerdictLog};
use crate::load::replace::folder_of;
use crate::parse::decode::with_line_feeds;
use crate::text::lossy_text;

const UNIT: &str = "bloomgate.service";
/// No verdict line is nearly this long.
const MAX_LINE_BYTES: u64 = 1 << 20;
const OTHER_COMPRESSIONS: [&str; 4] = ["bz2", "lz4", "xz", "zst"];

pub enum Log {
    /// May be standard input.
    File(PathBuf),
    Journal {
        since: Option<Timestamp>,
    },
}

/// The named files, or else what is piped in, or else the daemon's own logs.
pub fn find(
    files: &[PathBuf],
    since: Option<Timestamp>,
    setup: &Setup,
) -> Result<Vec<Log>, Failure> {
    if !files.is_empty() {
        return Ok(files.iter().cloned().map(Log::File).collect());
    }
    // Cron gives its jobs an empty input.
    if !io::stdin().is_terminal() && !io::stdin().lock().fill_buf()?.is_empty() {
        return Ok(vec![Log::File(STDIN.into())]);
    }
    own(&setup.load()?, since)
}

/// Where the daemon's verdicts are, oldest first.
pub fn own(config: &Config, since: Option<Timestamp>) -> Result<Vec<Log>, Failure> {
    match &config.log.verdicts {
        VerdictLog::File(file) => {
            let files = with_rotated(&file.path, since.map(SystemTime::from));
            let files = files.map_err(|error| file_error(&file.path, error))?;
            Ok(files.into_iter().map(Log::File).collect())
        }
        VerdictLog::Stderr | VerdictLog::Stdout => Ok(vec![Log::Journal { since }]),
    }
}

/// Rotation adds a number or a date to the name: `verdicts.log.1`, `verdicts.log-20270102.gz`.
fn with_rotated(current: &Path, since: Option<SystemTime>) -> io::Result<Vec<PathBuf>> {
    let current_name = current.file_name().unwrap_or_default().as_encoded_bytes();
    let mut rotated = Vec::new();
    for entry in fs::read_dir(folder_of(current)?)? {
        let entry = entry?;
        if let Some([b'.' | b'-', b'0'..=b'9', ..]) =
            entry.file_name().as_encoded_bytes().strip_prefix(current_name)
        {
            rotated.push((entry.path().metadata()?.modified()?, entry.path()));
        }
    }
    // Just after a rotation, there is no current file.
    let is_current_expected = rotated.is_empty() || current.exists();
    rotated.retain(|(modified, _)| since.is_none_or(|since| *modified >= since));
    rotated.sort();
    let mut files: Vec<_> = rotated.into_iter().map(|(_, path)| path).collect();
    files.extend(is_current_expected.then(|| current.into()));
    Ok(files)
}

impl Log {
    pub fn visit_lines(
        &self,
        mut visit: impl FnMut(&str) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let mut reader = BufReader::with_capacity(256 << 10, self.open()?);
        let mut line = Vec::new();
        loop {
            line.clear();
            match reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
                Ok(0) => return Ok(()),
                Ok(_) => visit(&lossy_text(&line))?,
                Err(error) => return Err(file_error(self.name(), error)),
            }
        }
    }

    fn name(&self) -> &Path {
        match self {
            Self::File(path) => path,
            Self::Journal { .. } => Path::new("the journal"),
        }
    }

    fn open(&self) -> Result<Box<dyn Read>, Failure> {
        let path = match self {
            Self::File(path) => path,
            Self::Journal { since } => return Ok(Box::new(Journal::open(*since)?)),
        };
        let extension = path.extension().unwrap_or_default();
        if OTHER_COMPRESSIONS.iter().any(|other| extension == *other) {
            return Err(file_error(
                path,
                "only gzip can be read; unpack the logs, and pipe them in",
            ));
        }
        if extension == "gz" {
            let file = fs::File::open(path).map_err(|error| file_error(path, error))?;
            return Ok(Box::new(flate2::read::MultiGzDecoder::new(file)));
        }
        let text = with_line_feeds(input::open(path)?).map_err(|error| file_error(path, error))?;
        Ok(Box::new(text))
    }
}

/// The output of `journalctl`, which ends in an error if that fails.
struct Journal {
    child: Child,
    output: ChildStdout,
}

impl Journal {
    fn open(since: Option<Timestamp>) -> Result<Self, Failure> {
        let mut command = Command::new("journalctl");
        command.args(["--unit", UNIT, "--output=cat", "--all", "--no-pager"]);
        command.args(since.map(|since| format!("--since=@{}", since.as_second().max(0))));
        let mut child = command.stdout(Stdio::piped()).spawn().map_err(|error| {
            let hint = "name a log file, or pipe one in";
            Failure::Message(format!("cannot run journalctl: {error}; {hint}"))
        })?;
        note(format!("reading the journal of {UNIT}"));
        let output = child.stdout.take().expect("it is piped");
        Ok(Self { child, output })
    }
}

impl Read for Journal {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.output.read(buffer)?;
        if count == 0 && !self.child.wait()?.success() {
            return Err(io::Error::other("journalctl has failed"));
        }
        Ok(count)
    }
}
