//! `bloomgate export`

use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use super::{CommandResult, file_error, lists, note};
use crate::config::Config;
use crate::load::replace::DraftFile;
use crate::text::counted;

#[derive(clap::Args)]
pub struct Args {
    /// Use the serial form that Guava's BloomFilter.readFrom reads
    #[arg(long, required = true)]
    guava: bool,
    /// The list's name in the configuration
    list: String,
    /// The file to write, or - for standard output
    file: PathBuf,
}

pub fn run(args: &Args, config: &Config) -> CommandResult {
    let file = lists::file_of(config.list(&args.list)?)?;
    // A fresh load has one filter, which holds no key that an edit has removed.
    let blocklist = lists::loading(file, |loader| loader.load(None))
        .map_err(|error| lists::failure(file, &error))?
        .blocklist;
    let filter = &blocklist.filters[0];
    if args.file == Path::new("-") {
        filter.write_guava(BufWriter::new(io::stdout().lock()))?;
    } else {
        let draft = DraftFile::beside(&args.file)?;
        filter
            .write_guava(BufWriter::new(draft.file()))
            .map_err(|error| file_error(&args.file, error))?;
        draft.put_at(&args.file)?;
    }
    let patterns = blocklist.patterns.of_scope(None).rules.len() as u64;
    if patterns > 0 {
        note(format!(
            "the filter leaves out {}",
            counted(patterns, "glob or expression", "globs and expressions")
        ));
    }
    Ok(true)
}
