//! The command line, with one module for each command.
//!
//! A command writes its results to standard output and its notes to standard error, and returns an
//! `CommandResult`, which [`main`] turns into the exit code.

mod check;
mod command;
mod edit;
mod export;
mod generate;
mod input;
mod lint;
mod lists;
mod publish;
mod reload;
mod report;
mod result;
mod rollback;
mod show;
mod status;
mod terminal;
mod update;

pub use command::main;

use result::{CommandResult, Failure, file_error, note};
