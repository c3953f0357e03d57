//! Finds what would keep the daemon from starting, without taking or changing anything.
//!
//! Permissions are those of the user who asks. A port or a state folder that is only in use is no
//! obstacle, since the daemon that uses it may be the one to be restarted.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net;
use std::path::Path;

use rustix::fs::{Access, access};
use rustix::process::geteuid;

use super::claim::{self, LOCK};
use super::listen::check_is_socket;
use super::os;
use crate::config::{Config, ConfigError, Endpoint, VerdictLog};
use crate::load::replace::folder_of;
use crate::text::grouped;

/// Descriptors for the sockets, the logs and the loads under way.
const SPARE_DESCRIPTORS: usize = 40;

/// The lists are left to the caller.
pub fn obstacles(config: &Config) -> Vec<ConfigError> {
    let mut found = Vec::from_iter(check_descriptors(config).err());
    let mut add = |key: &str, place: &Path, outcome: io::Result<()>| {
        found.extend(
            outcome.err().map(|error| config.invalid(key, format!("{}: {error}", place.display()))),
        );
    };
    add("state_dir", &config.state_dir, check_state_folder(&config.state_dir));
    if let VerdictLog::File(file) = &config.log.verdicts {
        add("log.file", &file.path, check_writable_file(&file.path));
    }
    let mut earlier = Vec::new();
    for (service, endpoint) in claim::endpoints(config) {
        let outcome = match endpoint {
            _ if earlier.iter().any(|other| clash(endpoint, other)) => {
                Err(io::Error::other("another service listens there"))
            }
            Endpoint::Inet(address) => check_address(*address),
            Endpoint::Unix(path) => check_socket_path(path),
        };
        found.extend(
            outcome.err().map(|error| claim::cannot_listen(config, service, endpoint, &error)),
        );
        earlier.push(endpoint.clone());
    }
    found
}

/// Each list keeps a file or a connection open, and a published one both.
pub(super) fn check_descriptors(config: &Config) -> Result<(), ConfigError> {
    let published = config.lists.iter().filter(|list| list.publish).count();
    let needed = config.lists.len() + published + SPARE_DESCRIPTORS;
    let limit = os::raise_file_limit();
    if needed <= limit {
        return Ok(());
    }
    let [needed, limit] = [needed, limit].map(|count| grouped(count as u64));
    let cause = format!(
        "these lists need {needed} open files, and the limit is {limit}; \
         raise it with LimitNOFILE= or `ulimit -n`"
    );
    Err(config.invalid("list", cause))
}

fn check_state_folder(folder: &Path) -> io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let nearest = folder.ancestors().find(|path| path.symlink_metadata().is_ok());
    check_writable_folder(nearest.unwrap_or(&folder))?;
    // Root may be asking on behalf of the folder's owner.
    if let Ok(metadata) = folder.metadata()
        && !geteuid().is_root()
    {
        claim::check_owner(metadata.uid())?;
        check_writable_file(&folder.join(LOCK))?;
    }
    Ok(())
}

fn check_writable_folder(folder: &Path) -> io::Result<()> {
    if !folder.metadata()?.is_dir() {
        return Err(ErrorKind::NotADirectory.into());
    }
    Ok(access(folder, Access::WRITE_OK | Access::EXEC_OK)?)
}

fn check_writable_file(path: &Path) -> io::Result<()> {
    match path.metadata() {
        Ok(metadata) if metadata.is_dir() => Err(ErrorKind::IsADirectory.into()),
        Ok(_) => Ok(access(path, Access::WRITE_OK)?),
        Err(_) => check_writable_folder(&folder_of(path)?),
    }
}

fn check_address(address: SocketAddr) -> io::Result<()> {
    // Taking the real port, however briefly, could keep a daemon from starting.
    let port = if address.port() < 1024 && !geteuid().is_root() { address.port() } else { 0 };
    match TcpListener::bind((address.ip(), port)) {
        Err(error) if error.kind() != ErrorKind::AddrInUse => Err(error),
        _ => Ok(()),
    }
}

fn check_socket_path(path: &Path) -> io::Result<()> {
    net::SocketAddr::from_pathname(path)?;
    match path.symlink_metadata() {
        // It may be systemd's, in a folder that the daemon cannot write to.
        Ok(metadata) => check_is_socket(&metadata),
        Err(_) => check_writable_folder(&folder_of(path)?),
    }
}

fn clash(one: &Endpoint, other: &Endpoint) -> bool {
    let (Endpoint::Inet(one), Endpoint::Inet(other)) = (one, other) else { return one == other };
    let covers = |wide: &SocketAddr, narrow: &SocketAddr| {
        wide.ip() == narrow.ip()
            || (wide.ip().is_unspecified() && (wide.is_ipv6() || narrow.is_ipv4()))
    };
    one.port() != 0 && one.port() == other.port() && (covers(one, other) || covers(other, one))
}
