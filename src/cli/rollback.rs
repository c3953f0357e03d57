//! `bloomgate rollback`

use std::io;

use super::update::show_outcome;
use super::{CommandResult, Failure, file_error, lists, note};
use crate::config::Config;
use crate::load::LoadError;
use crate::load::replace::{Approval, OldFile};

#[derive(clap::Args)]
pub struct Args {
    /// The list's name in the configuration
    list: String,
}

pub fn run(args: &Args, config: &Config) -> CommandResult {
    let list = config.list(&args.list)?;
    let file = lists::file_of(list)?;
    let locked = lists::lock(file)?;
    let Some(mut previous) = locked.previous()? else {
        let name = &list.name;
        return Err(Failure::Message(format!("list {name} has no earlier file to put back")));
    };
    let draft = locked.draft()?;
    io::copy(&mut previous, &mut draft.file())
        .map_err(|error| file_error(&file.path, format!("left as it was: {error}")))?;
    let current = lists::on_disk(config, list).ok();
    let version = match lists::load_other(file, draft.file(), current.as_ref()) {
        Ok(version) => version,
        Err(LoadError::Refused(refusal)) => {
            note(format!(
                "list {} is unchanged; its earlier file is refused: {refusal}",
                list.name
            ));
            return Ok(false);
        }
        Err(error) => return Err(lists::failure(file, &error)),
    };
    // Kept, so that a second rollback brings back any edits made by hand since.
    locked.replace(draft, Approval::Give(version.id()), OldFile::Keep)?;
    show_outcome(config, list, locked, Some(&version))
}
