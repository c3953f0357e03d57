//! Takes the state folder and the sockets before any list loads, so that a clash shows at once.
//!
//! If the folder or its control socket is deleted later, it is claimed again.

use std::fmt::Display;
use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixListener;

use rustix::process::geteuid;

use super::control;
use super::listen::{Listener, SocketFile};
use super::serve::Service;
use super::start_error::StartError;
use crate::config::{Config, ConfigError, Endpoint};

pub(super) const LOCK: &str = "lock";

/// This daemon's hold on its state folder.
pub struct StateClaim {
    config: Config,
    /// `None` until it is bound. It is removed before the lock is let go.
    control: Option<SocketFile>,
    lock: File,
}

pub enum Renewal {
    SameSocket,
    NewSocket(UnixListener),
}

impl StateClaim {
    /// Makes the state folder, and keeps a second daemon out of it.
    pub fn new(config: &Config) -> Result<Self, StartError> {
        Ok(Self { lock: lock_state_folder(config)?, control: None, config: config.clone() })
    }

    /// Makes whichever of the folder, the lock and the control socket is missing.
    pub fn renew(&mut self) -> Result<Renewal, StartError> {
        let held = self.lock.metadata()?.ino();
        let named = self.config.state_dir.join(LOCK).metadata();
        if !named.is_ok_and(|named| named.ino() == held) {
            self.lock = lock_state_folder(&self.config)?;
        }
        if self.control.as_ref().is_some_and(SocketFile::is_in_place) {
            return Ok(Renewal::SameSocket);
        }
        Ok(Renewal::NewSocket(self.bind_control_socket()?))
    }

    pub fn bind_control_socket(&mut self) -> Result<UnixListener, StartError> {
        let (socket, file) = control::bind(&self.config.state_dir).map_err(|error| {
            let cause = format!("cannot make the control socket: {error}");
            StartError::config(&self.config, "state_dir", cause)
        })?;
        self.control = Some(file);
        Ok(socket)
    }
}

fn lock_state_folder(config: &Config) -> Result<File, StartError> {
    let folder = &config.state_dir;
    let unusable = |cause: &dyn Display| {
        StartError::config(config, "state_dir", format!("{}: {cause}", folder.display()))
    };
    let failed = |error: io::Error| unusable(&error);
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(failed)?;
    let path = folder.join(LOCK);
    let lock =
        OpenOptions::new().append(true).create(true).mode(0o600).open(path).map_err(failed)?;
    let folder_owner = folder.metadata().map_err(failed)?.uid();
    let last_user = lock.metadata().map_err(failed)?.uid();
    match lock.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            return Err(unusable(&"another bloomgate is already running on this folder"));
        }
        Err(TryLockError::Error(error)) => return Err(failed(error)),
    }
    // Root would leave files that the usual user cannot replace; others must not trust a stranger's.
    check_owner(if geteuid().is_root() { last_user } else { folder_owner }).map_err(failed)?;
    Ok(lock)
}

pub(super) fn check_owner(owner: u32) -> io::Result<()> {
    if owner == 0 || owner == geteuid().as_raw() {
        return Ok(());
    }
    let cause = format!("it belongs to user {owner}; run as that user, or pass --state-dir");
    Err(io::Error::other(cause))
}

/// The services that are not off.
pub(super) fn endpoints(config: &Config) -> impl Iterator<Item = (Service, &Endpoint)> {
    let listen = &config.listen;
    let all = [
        (Service::Milter, &listen.milter),
        (Service::Policy, &listen.policy),
        (Service::Metrics, &listen.metrics),
    ];
    all.into_iter().filter_map(|(service, endpoint)| Some((service, endpoint.as_ref()?)))
}

/// Opens each configured service's socket. Every inherited socket must be one of them.
pub fn listeners(
    config: &Config,
    mut inherited: Vec<Listener>,
) -> Result<Vec<(Service, Listener)>, StartError> {
    let mut listeners = Vec::new();
    for (service, endpoint) in endpoints(config) {
        match Listener::open(endpoint, config.listen.socket_mode, &mut inherited) {
            Ok(listener) => listeners.push((service, listener)),
            Err(error) => {
                let refusal = StartError::Config(cannot_listen(config, service, endpoint, &error));
                // The address may come up later in the boot.
                let may_pass = error.kind() == ErrorKind::AddrNotAvailable;
                return Err(if may_pass { refusal.into_transient() } else { refusal });
            }
        }
    }
    if let Some(stray) = inherited.first() {
        let cause = format!("no key names {}, which systemd passed in", stray.endpoint);
        return Err(StartError::config(config, "listen", cause));
    }
    Ok(listeners)
}

pub(super) fn cannot_listen(
    config: &Config,
    service: Service,
    endpoint: &Endpoint,
    error: &io::Error,
) -> ConfigError {
    let key = format!("listen.{}", service.name());
    config.invalid(&key, format!("cannot listen on {endpoint}: {error}"))
}
