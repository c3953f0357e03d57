//! A publisher and its followers, against real servers that the tests start.
//!
//! `REDIS_SERVER` names another server program to try, such as valkey-server.

#[path = "../support/mod.rs"]
mod support;

mod cluster;
mod conditions;
mod edits;
mod failures;
mod fleet;
mod publishing;
mod relay;
mod restores;
mod server;
mod topologies;
mod trial;
mod upgrade;
