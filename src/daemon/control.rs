//! The control socket in the state folder, and the commands' end of it.
//!
//! Each connection carries one JSON request and one JSON answer.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::listen::{SocketFile, bind_unix};
use super::status::{ReloadReport, Status};
use crate::hits::HitCounts;
use crate::load::replace::path_of;

const SOCKET: &str = "control.sock";
/// A socket's path must fit in 108 bytes.
const MAX_PATH_BYTES: usize = 100;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ControlRequest {
    Status,
    Hits,
    /// One list, or else the configuration and every list.
    Reload(Option<String>),
}

/// Why the daemon on a state folder gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    #[error("the daemon is not running (its state folder would be {})", .0.display())]
    NotRunning(PathBuf),
    #[error("only root and the daemon's user may reach it in {}; try sudo", .0.display())]
    NotAllowed(PathBuf),
    #[error(
        "cannot reach the daemon in {}: it does not answer, and may still be loading its lists",
        .0.display()
    )]
    TimedOut(PathBuf),
    #[error("cannot reach the daemon in {}: {error}", state_dir.display())]
    Io { state_dir: PathBuf, error: io::Error },
}

pub fn status(state_dir: &Path, timeout: Duration) -> Result<Status, ControlError> {
    ask(state_dir, &ControlRequest::Status, Some(timeout))
}

pub fn hits(state_dir: &Path, timeout: Duration) -> Result<HitCounts, ControlError> {
    ask(state_dir, &ControlRequest::Hits, Some(timeout))
}

/// Reloads one list, or else the configuration and every list, and waits for the result.
pub fn reload(state_dir: &Path, list: Option<&str>) -> Result<ReloadReport, ControlError> {
    ask(state_dir, &ControlRequest::Reload(list.map(String::from)), None)
}

fn ask<T: DeserializeOwned>(
    state_dir: &Path,
    request: &ControlRequest,
    timeout: Option<Duration>,
) -> Result<T, ControlError> {
    exchange(state_dir, request, timeout).map_err(|error| {
        let state_dir = state_dir.into();
        match error.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => {
                ControlError::NotRunning(state_dir)
            }
            ErrorKind::PermissionDenied => ControlError::NotAllowed(state_dir),
            ErrorKind::WouldBlock => ControlError::TimedOut(state_dir),
            _ => ControlError::Io { state_dir, error },
        }
    })
}

fn exchange<T: DeserializeOwned>(
    state_dir: &Path,
    request: &ControlRequest,
    timeout: Option<Duration>,
) -> io::Result<T> {
    let mut stream = at_socket(state_dir, |path| UnixStream::connect(path))?;
    stream.set_read_timeout(timeout)?;
    stream.write_all(&serde_json::to_vec(request)?)?;
    stream.shutdown(std::net::Shutdown::Write)?;
    Ok(serde_json::from_reader(io::BufReader::new(stream))?)
}

/// Reaches the socket by a short path, however deep the state folder lies.
fn at_socket<T>(state_dir: &Path, action: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let path = state_dir.join(SOCKET);
    if path.as_os_str().len() <= MAX_PATH_BYTES {
        return action(&path);
    }
    let folder = File::open(state_dir)?;
    action(&path_of(&folder).join(SOCKET))
}

pub(super) fn bind(state_dir: &Path) -> io::Result<(UnixListener, SocketFile)> {
    let socket = at_socket(state_dir, |path| bind_unix(path, 0o600))?;
    Ok((socket, SocketFile::new(state_dir.join(SOCKET))?))
}
