//! Listening sockets, bound here or passed in by systemd.
//!
//! None of them blocks. A Unix socket's name is taken only from a dead process, and is removed
//! again when the daemon stops.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use listenfd::ListenFd;

use crate::config::Endpoint;

const BACKLOG: i32 = 4096;

pub struct Listener {
    /// Removed when dropped. A socket that systemd made is not ours to remove.
    pub file: Option<SocketFile>,
    pub socket: OwnedFd,
    pub endpoint: Endpoint,
}

/// The name of a socket that we have bound. Dropping it removes the name, if it is still ours.
pub struct SocketFile {
    path: PathBuf,
    inode: u64,
}

impl SocketFile {
    pub fn new(path: PathBuf) -> io::Result<Self> {
        Ok(Self { inode: path.symlink_metadata()?.ino(), path })
    }

    /// False once the socket has been deleted or replaced.
    pub fn is_in_place(&self) -> bool {
        self.path.symlink_metadata().is_ok_and(|metadata| metadata.ino() == self.inode)
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if self.is_in_place() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// The sockets of socket activation. This changes the environment, so no thread may be running.
pub fn inherited() -> io::Result<Vec<Listener>> {
    let mut passed = ListenFd::from_env();
    let mut listeners = Vec::new();
    for index in 0..passed.len() {
        if let Ok(Some(socket)) = passed.take_tcp_listener(index) {
            listeners.push(Listener::tcp(socket)?);
        } else if let Some(socket) = passed.take_unix_listener(index)? {
            let path = socket.local_addr()?.as_pathname().unwrap_or("".as_ref()).into();
            socket.set_nonblocking(true)?;
            listeners.push(Listener {
                socket: socket.into(),
                endpoint: Endpoint::Unix(path),
                file: None,
            });
        }
    }
    Ok(listeners)
}

impl Listener {
    /// Takes the inherited socket with this address, or else binds one.
    pub fn open(endpoint: &Endpoint, mode: u32, inherited: &mut Vec<Self>) -> io::Result<Self> {
        if let Some(index) = inherited.iter().position(|passed| passed.is_at(endpoint)) {
            return Ok(inherited.swap_remove(index));
        }
        match endpoint {
            Endpoint::Inet(address) => {
                let socket = TcpListener::bind(address)?;
                rustix::net::listen(&socket, BACKLOG)?;
                Self::tcp(socket)
            }
            Endpoint::Unix(path) => Ok(Self {
                socket: bind_unix(path, mode)?.into(),
                endpoint: endpoint.clone(),
                file: Some(SocketFile::new(path.clone())?),
            }),
        }
    }

    fn is_at(&self, endpoint: &Endpoint) -> bool {
        let (Endpoint::Unix(ours), Endpoint::Unix(wanted)) = (&self.endpoint, endpoint) else {
            return self.endpoint == *endpoint;
        };
        match (ours.canonicalize(), wanted.canonicalize()) {
            (Ok(ours), Ok(wanted)) => ours == wanted,
            _ => false,
        }
    }

    fn tcp(socket: TcpListener) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        // Accepted connections inherit this.
        rustix::net::sockopt::set_tcp_nodelay(&socket, true)?;
        Ok(Self {
            endpoint: Endpoint::Inet(socket.local_addr()?),
            socket: socket.into(),
            file: None,
        })
    }
}

pub fn check_is_socket(metadata: &Metadata) -> io::Result<()> {
    if metadata.file_type().is_socket() {
        return Ok(());
    }
    Err(io::Error::new(ErrorKind::AlreadyExists, "a file that is not a socket is in the way"))
}

/// Replaces a socket that a dead process left, but nothing else.
pub fn bind_unix(path: &Path, mode: u32) -> io::Result<UnixListener> {
    if let Ok(metadata) = path.symlink_metadata() {
        check_is_socket(&metadata)?;
        if let Err(error) = UnixStream::connect(path)
            && error.kind() == ErrorKind::ConnectionRefused
        {
            fs::remove_file(path)?;
        }
    }
    let socket = UnixListener::bind(path)?;
    fs::set_permissions(path, Permissions::from_mode(mode))?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}
