//! The command line. Help, manual pages and completions all come from the definition here.

mod check;
mod export;
mod generate;
mod lint;
mod lists;
mod publish;
mod reload;
mod report;
mod status;
mod update;

use std::io::{self, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::config::{Config, ConfigError, Setup};
use crate::daemon::{self, StartError};
use crate::fleet::FleetError;
use crate::load::replace::ReplaceError;
use crate::text::Printable;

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
    /// Where the milter listens: inet:HOST:PORT or unix:PATH
    #[arg(long, global = true, value_name = "ADDRESS", help_heading = "Settings")]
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
    Run,
    /// Show the verdict for a sender, and why
    ///
    /// Exits 0 if every verdict is accept, 1 if not, and 2 on error.
    Check(check::Args),
    /// Check the configuration and lists, and say how to mend them
    ///
    /// Exits 0 if all is clean, 1 on findings, and 2 on error.
    Lint(lint::Args),
    /// Show the running daemon's lists and verdict counts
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
    Report(report::Args),
    /// Write a list's Bloom filter for another program to read
    Export(export::Args),
    /// Publish a list to Redis once
    Publish(publish::Args),
    /// Write manual pages and shell completions
    #[command(hide = true)]
    Generate(generate::Args),
}

/// Why a command could not do its job.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0}")]
    Message(String),
    #[error("{0}")]
    Config(#[from] ConfigError),
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Fleet(#[from] FleetError),
    #[error("{0}")]
    Replace(#[from] ReplaceError),
}

/// True if all is well; false for a refusal or a finding.
type Outcome = Result<bool, Failure>;

/// Writes a line for the user that is no part of the command's output.
fn note(text: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "bloomgate: {}", Printable(text.as_ref()));
}

/// Drops a BOM, and turns UTF-16 into UTF-8.
fn decoded(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

fn file_error(path: &std::path::Path, error: impl std::fmt::Display) -> Failure {
    Failure::Message(format!("{}: {error}", path.display()))
}

/// The answer of the daemon on this folder, which has to be running.
fn from_daemon<T>(folder: &std::path::Path, answer: io::Result<Option<T>>) -> Result<T, Failure> {
    let folder = folder.display();
    answer
        .map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => {
                format!("only root and the daemon's user may reach it in {folder}; try sudo")
            }
            _ => format!("cannot reach the daemon in {folder}: {error}"),
        })
        .and_then(|answer| {
            answer.ok_or_else(|| {
                format!("the daemon is not running (its state folder would be {folder})")
            })
        })
        .map_err(Failure::Message)
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let setup =
        Setup { file: cli.config, lists: cli.lists, listen: cli.listen, state_dir: cli.state_dir };
    let configured = |command: &dyn Fn(&Config) -> Outcome| command(&setup.load()?);
    let outcome = match &cli.command {
        Command::Run => return run(setup),
        Command::Check(args) => configured(&|config| check::run(args, config)),
        Command::Lint(args) => lint::run(args, &setup),
        Command::Status(args) => status::run(args, &setup),
        Command::Reload => reload::run(&setup),
        Command::Update(args) => configured(&|config| update::run(args, config)),
        Command::Report(args) => report::run(args, &setup),
        Command::Export(args) => configured(&|config| export::run(args, config)),
        Command::Publish(args) => configured(&|config| publish::run(args, config)),
        Command::Generate(args) => generate::run(args),
    };
    match outcome {
        Ok(is_well) => ExitCode::from(u8::from(!is_well)),
        Err(failure) => {
            if !matches!(&failure, Failure::Io(error) if error.kind() == ErrorKind::BrokenPipe) {
                note(failure.to_string());
            }
            ExitCode::from(2)
        }
    }
}

fn run(setup: Setup) -> ExitCode {
    let Err(error) = daemon::run(setup) else { return ExitCode::SUCCESS };
    let _ = write!(io::stderr(), "{}", daemon::error_prefix());
    note(error.to_string());
    ExitCode::from(if matches!(error, StartError::Config(_)) { EX_CONFIG } else { 1 })
}
