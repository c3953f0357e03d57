//! `bloomgate generate`, for packagers.

use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Outcome};

#[derive(clap::Args)]
pub struct Args {
    dir: PathBuf,
}

pub fn run(args: &Args) -> Outcome {
    std::fs::create_dir_all(&args.dir)?;
    clap_mangen::generate_to(Cli::command(), &args.dir)?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut Cli::command(), "bloomgate", &args.dir)?;
    }
    Ok(true)
}
