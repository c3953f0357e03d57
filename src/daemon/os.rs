//! The few things that the daemon asks of Linux directly.

#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Not in the libc crate for every target, but the same on all that Rust supports.
const F_SETSIG: libc::c_int = 10;
/// NFS, SMB, CIFS, SMB2, FUSE, 9P and Ceph, whose leases say nothing about other hosts.
const REMOTE_FILE_SYSTEMS: [u32; 7] =
    [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x6573_5546, 0x0102_1997, 0x00c3_6400];

/// Whether any process has the file open for writing. Only its owner, or root, can be told.
pub fn has_writers(path: &Path) -> Option<bool> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    if REMOTE_FILE_SYSTEMS.contains(&(rustix::fs::fstatfs(&file).ok()?.f_type as u32)) {
        return None;
    }
    // SAFETY: both calls take an open descriptor and integers. A read lease is granted only
    // without writers, and ends when `file` closes. One that breaks before then sends SIGURG,
    // which is ignored, in place of SIGIO, which kills.
    let granted = unsafe {
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) == 0
    };
    let is_busy = std::io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN);
    (granted || is_busy).then_some(!granted)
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
    }
}

/// Raises the limit on open files as far as allowed, and returns it.
pub fn raise_file_limit() -> usize {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
}
