//! Takes the state folder and the sockets before any list loads, so that a clash shows at once.

use std::fmt::Display;
use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};

use super::StartError;
use super::listen::Listener;
use super::serve::Service;
use crate::config::Config;

/// Makes the state folder, and keeps a second daemon out of it.
pub fn state_folder(config: &Config) -> Result<File, StartError> {
    let (folder, user) = (&config.state_dir, rustix::process::geteuid());
    let unusable = |cause: &dyn Display| {
        StartError::config(config, "state_dir", format!("{}: {cause}", folder.display()))
    };
    let open = || {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let lock =
            OpenOptions::new().append(true).create(true).mode(0o600).open(folder.join("lock"))?;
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
                    described.may_pass()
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
