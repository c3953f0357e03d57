//! A publisher and its followers, against real servers that the tests start.
//!
//! `REDIS_SERVER` names another server program to try, such as valkey-server.

#[path = "../support/mod.rs"]
mod support;

mod conditions;
mod failures;
mod fleet;
mod publishing;
mod server;
mod topologies;
