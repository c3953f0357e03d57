//! The control socket, from both ends: one JSON request, one JSON answer.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::{JoinSet, spawn_blocking};

use super::Shared;
use super::claim::StateClaim;
use super::listen::{SocketFile, bind_unix};
use super::status::{ReloadReport, Status};

const SOCKET: &str = "control.sock";
/// A socket's path must fit in 108 bytes.
const MAX_PATH_BYTES: usize = 100;
/// How often the daemon checks that its lock and its socket are still in the state folder.
const CLAIM_CHECK: Duration = Duration::from_millis(500);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Request {
    Status,
    /// One list, or else the configuration and every list.
    Reload(Option<String>),
}

/// Reaches the socket by a short path, however deep the state folder lies.
fn at_socket<T>(state_dir: &Path, action: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let path = state_dir.join(SOCKET);
    if path.as_os_str().len() <= MAX_PATH_BYTES {
        return action(&path);
    }
    let folder = File::open(state_dir)?;
    action(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).as_ref())
}

pub(super) fn bind(state_dir: &Path) -> io::Result<(net::UnixListener, SocketFile)> {
    let socket = at_socket(state_dir, |path| bind_unix(path, 0o600))?;
    Ok((socket, SocketFile::new(state_dir.join(SOCKET))?))
}

/// Answers on the control socket, and binds it again if it is deleted.
pub(super) async fn serve(
    mut socket: net::UnixListener,
    claim: Arc<Mutex<StateClaim>>,
    shared: Arc<Shared>,
) -> io::Result<()> {
    loop {
        // The old socket lives until there is a new one, so that its inode is not used again.
        let mut acceptor = JoinSet::new();
        acceptor.spawn(accept_all(UnixListener::from_std(socket)?, shared.clone()));
        socket = next_socket(&claim).await?;
        tracing::warn!("the control socket was deleted, and has been made again");
    }
}

/// Keeps renewing the claim, and returns when that has taken a new socket.
async fn next_socket(claim: &Arc<Mutex<StateClaim>>) -> io::Result<net::UnixListener> {
    let mut last_cause = String::new();
    loop {
        tokio::time::sleep(CLAIM_CHECK).await;
        let claim = claim.clone();
        match spawn_blocking(move || claim.lock().renew()).await? {
            Ok(Some(socket)) => return Ok(socket),
            Ok(None) => last_cause.clear(),
            Err(error) if error.to_string() == last_cause => {}
            Err(error) => {
                last_cause = error.to_string();
                tracing::error!("the state folder was deleted, and cannot be taken again: {error}");
            }
        }
    }
}

async fn accept_all(socket: UnixListener, shared: Arc<Shared>) {
    loop {
        match socket.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(answer(stream, shared.clone()))),
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

async fn answer(mut stream: UnixStream, shared: Arc<Shared>) -> io::Result<()> {
    if ![0, rustix::process::geteuid().as_raw()].contains(&stream.peer_cred()?.uid()) {
        return Ok(());
    }
    let mut request = Vec::new();
    tokio::time::timeout(
        Duration::from_secs(10),
        (&mut stream).take(4096).read_to_end(&mut request),
    )
    .await??;
    let answer = match serde_json::from_slice(&request)? {
        Request::Status => serde_json::to_vec(&shared.status())?,
        Request::Reload(list) => serde_json::to_vec(&shared.reload(list).await?)?,
    };
    stream.write_all(&answer).await
}

/// Gives nothing if no daemon runs on this state folder.
fn ask<T: DeserializeOwned>(
    state_dir: &Path,
    request: &Request,
    timeout: Option<Duration>,
) -> io::Result<Option<T>> {
    let mut stream = match at_socket(state_dir, |path| net::UnixStream::connect(path)) {
        Err(error)
            if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) =>
        {
            return Ok(None);
        }
        stream => stream?,
    };
    stream.set_read_timeout(timeout)?;
    stream.write_all(&serde_json::to_vec(request)?)?;
    stream.shutdown(std::net::Shutdown::Write)?;
    match serde_json::from_reader(io::BufReader::new(stream)) {
        Err(error) if error.io_error_kind() == Some(ErrorKind::WouldBlock) => Err(io::Error::new(
            ErrorKind::TimedOut,
            "it does not answer, and may still be loading its lists",
        )),
        answer => Ok(Some(answer?)),
    }
}

pub fn status(state_dir: &Path, timeout: Duration) -> io::Result<Option<Status>> {
    ask(state_dir, &Request::Status, Some(timeout))
}

pub fn reload(state_dir: &Path, list: Option<&str>) -> io::Result<Option<ReloadReport>> {
    ask(state_dir, &Request::Reload(list.map(String::from)), None)
}
