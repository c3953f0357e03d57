//! `bloomgate generate`: writes the commands' manual pages and shell completions, for packagers.

use std::path::PathBuf;

use clap_complete::Shell;

use super::result::CommandResult;

#[derive(clap::Args)]
pub struct Args {
    dir: PathBuf,
}

pub fn run(args: &Args, definition: clap::Command) -> CommandResult {
    std::fs::create_dir_all(&args.dir)?;
    clap_mangen::generate_to(definition.clone(), &args.dir)?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut definition.clone(), "bloomgate", &args.dir)?;
    }
    Ok(true)
}
