//! Defines the commands, and runs the chosen one. Help, manual pages and completions all come from
//! this definition.

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use super::result::{CommandResult, Failure, note};
use super::{
    check, edit, export, generate, lint, publish, reload, report, rollback, show, status, update,
};
use crate::config::{Config, Setup};
use crate::daemon::{self, StartError};

/// The command could not do its job.
const EXIT_ERROR: u8 = 2;
/// sysexits.h's code for a configuration that cannot work.
const EX_CONFIG: u8 = 78;

/// Keeps listed senders out of a mail server
#[derive(Parser)]
#[command(name = "bloomgate", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The configuration file [default: /etc/bloomgate/bloomgate.toml]
    #[arg(short, long, global = true, value_name = "FILE", help_heading = "Settings")]
    config: Option<PathBuf>,
    /// A list to use in place of a configuration file; may be repeated
    #[arg(
        long = "list",
        global = true,
        value_name = "FILE",
        conflicts_with = "config",
        help_heading = "Settings"
    )]
    lists: Vec<PathBuf>,
    // Only `run` uses it and shows it, but it may also stand before the command's name.
    #[arg(long, global = true, value_name = "ADDRESS", hide = true)]
    listen: Option<String>,
    /// The folder for saved lists and the control socket
    #[arg(long, global = true, value_name = "DIR", help_heading = "Settings")]
    state_dir: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon in the foreground
    ///
    /// Exits 78 on a configuration that cannot work. SIGHUP reloads; SIGTERM stops.
    Run {
        /// Where the milter listens: inet:HOST:PORT or unix:PATH
        #[arg(long, global = true, value_name = "ADDRESS", help_heading = "Settings")]
        listen: Option<String>,
    },
    /// Add entries that block, or replace equal ones
    ///
    /// Exits 0 if they are in the list, 1 if the daemon does not serve them, and 2 on error.
    Block(edit::add::BlockArgs),
    /// Add entries that allow, or replace equal ones
    ///
    /// Exits 0 if they are in the list, 1 if the daemon does not serve them, and 2 on error.
    Allow(edit::add::AllowArgs),
    /// Remove the entries that block these senders
    ///
    /// Exits 0 if their mail is now accepted, 1 if not, and 2 on error.
    Unblock(edit::remove::UnblockArgs),
    /// Show entries with their notes and how often they have matched
    Show(show::Args),
    /// Remove entries that have lapsed
    ///
    /// Exits 0 if they are gone, 1 if the daemon does not serve the change, and 2 on error.
    Prune(edit::ListChoice),
    /// Put back a list's file as it was before the last command that changed it
    ///
    /// Exits 0 if it is in place, 1 if it was refused, and 2 on error.
    Rollback(rollback::Args),
    /// Show the verdict for a sender, and why
    ///
    /// Exits 0 if every verdict is accept, 1 if not, and 2 on error.
    Check(check::Args),
    /// Check the configuration and lists, and say how to fix them
    ///
    /// Exits 0 if all is clean, 1 on findings, and 2 on error.
    Lint(lint::Args),
    /// Show the running daemon's lists and verdict counts
    ///
    /// Exits 0, or 1 if --check finds a failing list, and 2 on error.
    Status(status::Args),
    /// Make the daemon read its configuration and lists again, and wait for the outcome
    ///
    /// Exits 0 if all is live, 1 if something was refused, and 2 on error.
    Reload,
    /// Validate a download and put it in place of a list's file
    ///
    /// Exits 0 if it is in place, 1 if it was refused, and 2 on error.
    Update(update::Args),
    /// Summarise verdict logs, or find the lines behind a complaint
    ///
    /// Exits 0, or 1 if no line has the reference that --ref gives, and 2 on error.
    Report(report::Args),
    /// Write a list's Bloom filter for another program to read
    Export(export::Args),
    /// Publish a list to Redis once
    Publish(publish::Args),
    /// Write manual pages and shell completions
    #[command(hide = true)]
    Generate(generate::Args),
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let setup =
        Setup { file: cli.config, lists: cli.lists, listen: cli.listen, state_dir: cli.state_dir };
    let outcome = match &cli.command {
        Command::Run { listen } => {
            return run_daemon(Setup { listen: listen.clone().or(setup.listen), ..setup });
        }
        Command::Block(args) => with_config(&setup, args, edit::add::block),
        Command::Allow(args) => with_config(&setup, args, edit::add::allow),
        Command::Unblock(args) => with_config(&setup, args, edit::remove::unblock),
        Command::Show(args) => with_config(&setup, args, show::run),
        Command::Prune(args) => with_config(&setup, args, edit::remove::prune),
        Command::Rollback(args) => with_config(&setup, args, rollback::run),
        Command::Check(args) => with_config(&setup, args, check::run),
        Command::Lint(args) => lint::run(args, &setup),
        Command::Status(args) => status::run(args, &setup),
        Command::Reload => reload::run(&setup),
        Command::Update(args) => with_config(&setup, args, update::run),
        Command::Report(args) => report::run(args, &setup),
        Command::Export(args) => with_config(&setup, args, export::run),
        Command::Publish(args) => with_config(&setup, args, publish::run),
        Command::Generate(args) => generate::run(args, Cli::command()),
    };
    match outcome {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        // The reader, such as `head`, has had enough.
        Err(Failure::Io(error)) if error.kind() == ErrorKind::BrokenPipe => EXIT_ERROR.into(),
        Err(failure) => {
            note(failure.to_string());
            EXIT_ERROR.into()
        }
    }
}

fn with_config<A>(
    setup: &Setup,
    args: &A,
    command: fn(&A, &Config) -> CommandResult,
) -> CommandResult {
    command(args, &setup.load()?)
}

fn run_daemon(setup: Setup) -> ExitCode {
    let Err(error) = daemon::run(setup) else { return ExitCode::SUCCESS };
    let _ = write!(io::stderr(), "{}", daemon::error_prefix());
    note(error.to_string());
    match error {
        StartError::Config(_) => EX_CONFIG.into(),
        StartError::Io(_) => ExitCode::FAILURE,
    }
}
