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

/// Every second, or sooner if the watchdog needs it.
pub fn heartbeat_period() -> Duration {
    const LONGEST: Duration = Duration::from_secs(1);
    match sd_notify::watchdog_enabled() {
        Some(timeout) => LONGEST.min(timeout / 2),
        None => LONGEST,
    }
}

pub fn stderr_is_journal() -> bool {
    let Ok(journal) = std::env::var("JOURNAL_STREAM") else { return false };
    let Ok(stderr) = rustix::fs::fstat(std::io::stderr()) else { return false };
    journal == format!("{}:{}", stderr.st_dev, stderr.st_ino)
}

/// What a line on standard error starts with to count as an error.
pub fn error_prefix() -> &'static str {
    if stderr_is_journal() { "<3>" } else { "" }
}
