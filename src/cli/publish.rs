//! `bloomgate publish`

use std::io::{self, Write};

use super::{CommandResult, lists};
use crate::config::Config;
use crate::fleet::{Channel, publish};
use crate::load::content_id;
use crate::text::counted;

#[derive(clap::Args)]
pub struct Args {
    /// The list's name in the configuration
    list: String,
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
    let content = content_id(version.id(), file);
    publish(&channel, &version.blocklist, content, version.loaded, &std::env::temp_dir())?;
    let entries = counted(version.entries(), "entry", "entries");
    writeln!(io::stdout(), "list {}: published version {}, {entries}", list.name, version.id())?;
    Ok(true)
}
