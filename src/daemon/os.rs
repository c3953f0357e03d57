//! The few things that the daemon asks of Linux directly.
//!
//! None of them fails: if the kernel refuses, the daemon does without.

#![allow(unsafe_code)]

use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Resource, Rlimit, geteuid, getrlimit, setrlimit};

/// Not in the libc crate for every target, but the same on all that Rust supports.
const F_SETSIG: libc::c_int = 10;
/// NFS, SMB, CIFS, SMB2, FUSE, 9P and Ceph, whose leases say nothing about other hosts.
const REMOTE_FILE_SYSTEMS: [u32; 7] =
    [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x6573_5546, 0x0102_1997, 0x00c3_6400];

/// What asking for a read lease tells of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lease {
    NoWriters,
    /// Some process has it open for writing.
    HasWriters,
    /// Only the file's owner and root are told, and only on a local file system.
    Unavailable,
}

pub fn probe_lease(path: &Path) -> Lease {
    // An open that can tell nothing would only blur the count of opens and closes.
    let user = geteuid();
    let may_ask =
        user.is_root() || path.metadata().is_ok_and(|metadata| metadata.uid() == user.as_raw());
    if !may_ask {
        return Lease::Unavailable;
    }
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let Ok(file) = rustix::fs::open(path, flags, Mode::empty()) else { return Lease::Unavailable };
    let is_local = rustix::fs::fstatfs(&file)
        .is_ok_and(|system| !REMOTE_FILE_SYSTEMS.contains(&(system.f_type as u32)));
    if !is_local {
        return Lease::Unavailable;
    }
    // SAFETY: both calls take an open descriptor and integers. A read lease is granted only
    // without writers, and ends when `file` closes. One that breaks before then sends SIGURG,
    // which is ignored, in place of SIGIO, which kills.
    let granted = unsafe {
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) == 0
    };
    if granted {
        Lease::NoWriters
    } else if std::io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN) {
        Lease::HasWriters
    } else {
        Lease::Unavailable
    }
}

/// Hands back the memory that a load has freed, which glibc would otherwise keep.
pub fn release_memory() {
    // SAFETY: the call has no preconditions.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Keeps glibc from holding large freed blocks.
pub fn keep_heap_small() {
    // SAFETY: called before any other thread starts, with documented parameters.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 1 << 20);
        // Each thread's arena reserves 64 MB of address space. Without a limit on that, they are
        // worth having: mail then never waits for the allocator's lock during a load.
        if getrlimit(Resource::As).current.is_some() {
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
    }
}

/// Raises the limit on open files as far as allowed, and returns it.
pub fn raise_file_limit() -> usize {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    match getrlimit(Resource::Nofile).current {
        Some(limit) => limit as usize,
        None => usize::MAX,
    }
}
