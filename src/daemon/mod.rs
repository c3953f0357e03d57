//! The daemon: one thread serves every connection, and a few others load the lists.
//!
//! [`run`] fails if it cannot start, or can no longer listen. Every other error is logged and
//! counted, and the last good settings and lists go on serving.

mod claim;
mod connections;
pub mod control;
mod control_server;
mod counters;
mod hit_counter;
mod lifecycle;
mod listen;
mod log;
mod metrics;
mod obstacles;
mod os;
pub mod progress;
mod reload;
mod serve;
mod shared;
mod start_error;
pub mod status;
mod systemd;

pub use lifecycle::run;
pub use obstacles::obstacles;
pub use os::{Lease, probe_lease, raise_file_limit};
pub use start_error::StartError;
pub use systemd::error_prefix;

use shared::Shared;
