//! `bloomgate publish`

use std::io::{self, Write};
use std::time::Duration;

use super::{CommandResult, lists, note};
use crate::config::Config;
use crate::fleet::{Channel, Edition, FleetError, LedgerPlace, Publishing, Reuse};
use crate::load::list_folder;
use crate::text::counted;

#[derive(clap::Args)]
pub struct Args {
    /// The list's name in the configuration
    list: String,
    /// Upload all of the list, and not only what Redis lacks
    #[arg(long)]
    whole: bool,
}

pub fn run(args: &Args, config: &Config) -> CommandResult {
    let list = config.list(&args.list)?;
    let channel = Channel::open(config, list)?;
    let version = lists::on_disk(config, list)?;
    let file = lists::file_of(list)?;
    // What the daemon would refuse to serve here is not served everywhere else.
    if let Some(refusal) = lists::feed_refusal(config, list, &version) {
        return Err(lists::failure(file, &refusal));
    }
    let state_folder = list_folder(&config.state_dir, list);
    let place = LedgerPlace { state_folder, list: file.path.clone(), is_daemon: false };
    let mut publishing = Publishing::new(channel, place);
    let scratch = std::env::temp_dir();
    let edition = Edition::new(&version.blocklist, file, version.loaded, &scratch)?;
    let reuse = if args.whole { Reuse::Nothing } else { Reuse::WhatIsThere };
    let mut outcome = publishing.publish(&edition, reuse);
    if let Err(cause @ FleetError::TooManyBases) = &outcome {
        note(format!("waiting: {cause}"));
    }
    while let Err(FleetError::TooManyBases) = outcome {
        std::thread::sleep(Duration::from_secs(1));
        outcome = publishing.publish(&edition, reuse);
    }
    outcome?;
    let entries = counted(version.entries(), "entry", "entries");
    writeln!(io::stdout(), "list {}: published version {}, {entries}", list.name, version.id())?;
    Ok(true)
}
