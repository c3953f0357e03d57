//! Takes the state folder and the sockets before any list loads, so that a clash shows at once.
//!
//! If the folder or its control socket is deleted later, it is claimed again.

use std::fmt::Display;
use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixListener;

use super::listen::{Listener, SocketFile};
use super::serve::Service;
use super::{StartError, control};
use crate::config::Config;

const LOCK: &str = "lock";

/// This daemon's hold on its state folder.
pub struct StateClaim {
    config: Config,
    /// `None` until the first renewal. It is removed before the lock is let go.
    control: Option<SocketFile>,
    lock: File,
}

impl StateClaim {
    /// Makes the state folder, and keeps a second daemon out of it.
    pub fn new(config: &Config) -> Result<Self, StartError> {
        Ok(Self { lock: lock_state_folder(config)?, control: None, config: config.clone() })
    }

    /// Makes whichever of the folder, the lock and the control socket is missing. Returns the
    /// control socket if it is a new one.
    pub fn renew(&mut self) -> Result<Option<UnixListener>, StartError> {
        let folder = &self.config.state_dir;
        let held = self.lock.metadata()?.ino();
        if !folder.join(LOCK).metadata().is_ok_and(|named| named.ino() == held) {
            self.lock = lock_state_folder(&self.config)?;
        }
        if self.control.as_ref().is_some_and(SocketFile::is_in_place) {
            return Ok(None);
        }
        let (socket, file) = control::bind(folder).map_err(|error| {
            let cause = format!("cannot make the control socket: {error}");
            StartError::config(&self.config, "state_dir", cause)
        })?;
        self.control = Some(file);
        Ok(Some(socket))
    }
}

fn lock_state_folder(config: &Config) -> Result<File, StartError> {
    let folder = &config.state_dir;
    let user = rustix::process::geteuid();
    let unusable = |cause: &dyn Display| {
        StartError::config(config, "state_dir", format!("{}: {cause}", folder.display()))
    };
    let open = || {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let lock =
            OpenOptions::new().append(true).create(true).mode(0o600).open(folder.join(LOCK))?;
        io::Result::Ok((folder.metadata()?.uid(), lock.metadata()?.uid(), lock))
    };
    let (folder_owner, last_user, lock) = open().map_err(|error| unusable(&error))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => {
            return Err(unusable(&"another bloomgate is already running on this folder"));
        }
        locked => locked.map_err(|error| unusable(&error))?,
    }
    // Root would leave files that the usual user cannot replace; others must not trust a stranger's.
    let owner = if user.is_root() { last_user } else { folder_owner };
    if ![0, user.as_raw()].contains(&owner) {
        return Err(unusable(&format!(
            "it belongs to user {owner}; run as that user, or pass --state-dir"
        )));
    }
    Ok(lock)
}

pub fn listeners(
    config: &Config,
    mut inherited: Vec<Listener>,
) -> Result<Vec<(Service, Listener)>, StartError> {
    let listen = &config.listen;
    let mut listeners = Vec::new();
    for (service, endpoint) in [
        (Service::Milter, &listen.milter),
        (Service::Policy, &listen.policy),
        (Service::Metrics, &listen.metrics),
    ] {
        let Some(endpoint) = endpoint else { continue };
        let listener =
            Listener::open(endpoint, listen.socket_mode, &mut inherited).map_err(|error| {
                let key = format!("listen.{}", service.name());
                let described = StartError::config(
                    config,
                    &key,
                    format!("cannot listen on {endpoint}: {error}"),
                );
                // The address may come up later in the boot.
                if error.kind() == ErrorKind::AddrNotAvailable {
                    described.into_transient()
                } else {
                    described
                }
            })?;
        listeners.push((service, listener));
    }
    match inherited.first() {
        Some(stray) => Err(StartError::config(
            config,
            "listen",
            format!("no key names {}, which systemd passed in", stray.endpoint),
        )),
        None => Ok(listeners),
    }
}
