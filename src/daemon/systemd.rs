//! What the daemon tells systemd. All of it does nothing elsewhere.

use std::time::Duration;

use sd_notify::NotifyState;

use crate::text::Printable;

/// A lost notification is systemd's to notice; the daemon can do nothing about it.
fn notify(states: &[NotifyState<'_>]) {
    let _ = sd_notify::notify(states);
}

pub fn still_starting() {
    notify(&[NotifyState::Status("Loading lists"), NotifyState::ExtendTimeoutUsec(30_000_000)]);
}

pub fn ready() {
    notify(&[NotifyState::Ready]);
}

pub fn reloading() {
    if let Ok(now) = NotifyState::monotonic_usec_now() {
        notify(&[NotifyState::Reloading, now]);
    }
}

pub fn stopping() {
    notify(&[NotifyState::Stopping]);
}

/// Shows the status line, and feeds the watchdog.
pub fn alive(status: &str) {
    notify(&[NotifyState::Status(&Printable(status).to_string()), NotifyState::Watchdog]);
}

pub fn heartbeat_period() -> Duration {
    sd_notify::watchdog_enabled()
        .map_or(Duration::MAX, |period| period / 2)
        .min(Duration::from_secs(1))
}

pub fn stderr_is_journal() -> bool {
    let stream =
        rustix::fs::fstat(std::io::stderr()).map(|stat| format!("{}:{}", stat.st_dev, stat.st_ino));
    stream
        .is_ok_and(|stream| std::env::var("JOURNAL_STREAM").is_ok_and(|journal| journal == stream))
}
