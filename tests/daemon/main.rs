//! The real binary, driven through its sockets and commands. Nothing here needs another server.

#[path = "../support/mod.rs"]
mod support;

mod check;
mod commands;
mod conditions;
mod config;
mod edit;
mod files;
mod health;
mod limits;
mod lint;
mod log;
mod many_lists;
mod matching;
mod milter;
mod policy;
mod reload;
mod replay;
mod report;
mod show;
mod signatures;
mod soak;
mod state;
mod terminal;
mod writers;
