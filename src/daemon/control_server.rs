//! Answers on the control socket, to root and the daemon's own user only.
//!
//! A caller that is refused, too slow or not understood gets no answer, and nothing is logged.

use std::io;
use std::os::unix::net;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::{JoinSet, spawn_blocking};

use super::claim::{Renewal, StateClaim};
use super::control::ControlRequest;
use super::shared::Shared;

const MAX_REQUEST_BYTES: u64 = 4096;
const REQUEST_TIME: Duration = Duration::from_secs(10);
/// How often the daemon checks that its lock and its socket are still in the state folder.
const CLAIM_CHECK: Duration = Duration::from_millis(500);

/// Answers on the control socket, and binds it again if it is deleted.
pub async fn serve(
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
            Ok(Renewal::NewSocket(socket)) => return Ok(socket),
            Ok(Renewal::SameSocket) => last_cause.clear(),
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
            Ok((stream, _)) => {
                tokio::spawn(answer(stream, shared.clone()));
            }
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

async fn answer(mut stream: UnixStream, shared: Arc<Shared>) -> io::Result<()> {
    let caller = stream.peer_cred()?.uid();
    if caller != 0 && caller != rustix::process::geteuid().as_raw() {
        return Ok(());
    }
    let mut request = Vec::new();
    let mut limited = (&mut stream).take(MAX_REQUEST_BYTES);
    tokio::time::timeout(REQUEST_TIME, limited.read_to_end(&mut request)).await??;
    let answer = match serde_json::from_slice(&request)? {
        ControlRequest::Status => serde_json::to_vec(&shared.status())?,
        ControlRequest::Hits => {
            spawn_blocking(move || serde_json::to_vec(&shared.lists.hits.snapshot())).await??
        }
        ControlRequest::Reload(list) => serde_json::to_vec(&shared.reload(list).await?)?,
    };
    stream.write_all(&answer).await
}
