//! `bloomgate show`: the entries of the lists on disk, with the daemon's counts of their hits.

mod query;
mod row;
mod table;

use std::io::{self, BufWriter};
use std::path::Path;
use std::time::Duration;

use jiff::{SignedDuration, Span, Timestamp, Zoned};

use super::{CommandResult, Failure, file_error, lists, note};
use crate::config::{Config, ListSettings};
use crate::daemon::control::{self, ControlError};
use crate::hits::{HitCounts, Revision};
use crate::load::{Saved, Version};
use crate::text::rough_duration;
use query::{Query, RecipientQuery};
use table::Output;

#[derive(clap::Args)]
pub struct Args {
    /// Only entries whose line holds this text, in any case, or that are this entry in any spelling
    text: Option<String>,
    /// Only entries whose to= covers this mailbox, or lies in this domain
    #[arg(long, value_name = "RECIPIENT")]
    to: Option<String>,
    /// Only entries that have been there for this long without a hit: 12h, 90d or 6mo
    #[arg(long, value_name = "SPAN", value_parser = parse_span)]
    unused: Option<SignedDuration>,
    /// Only this list
    #[arg(long = "in", value_name = "LIST")]
    list: Option<String>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, config: &Config) -> CommandResult {
    let chosen = match &args.list {
        Some(name) => {
            let list = config.list(name)?;
            lists::file_of(list)?;
            std::slice::from_ref(list)
        }
        None => &config.lists[..],
    };
    let recipient = args.to.as_deref().map(RecipientQuery::new).transpose()?;
    let mut counts = match read_counts(&config.state_dir) {
        Ok(counts) => Some(counts),
        Err(failure) if args.unused.is_some() => return Err(failure),
        Err(failure) => {
            note(format!("hits are not shown: {failure}"));
            None
        }
    };
    let mut output = Output::new(BufWriter::new(io::stdout().lock()), args.json);
    let mut is_whole = true;
    for list in chosen {
        let saved = lists::saved(config, list);
        let Some(version) = load(list, saved.as_ref(), &mut is_whole) else { continue };
        if let Some(counts) = &mut counts {
            // The file may have entries that the daemon has not seen.
            let revision = Revision::between(saved.as_ref().map(Into::into), &version.store);
            counts.revise(&list.name, revision, Timestamp::now());
        }
        let idle_since = match (args.unused, &counts) {
            (Some(span), Some(counts)) => match start_of(span, list, counts) {
                Some(start) => Some(start),
                None => continue,
            },
            _ => None,
        };
        let query = Query::new(args.text.as_deref(), recipient.as_ref(), &version, idle_since);
        let hits = counts.as_ref().and_then(|counts| counts.list(&list.name));
        query.visit_rows(&list.name, hits, |row| output.write(row))?;
    }
    output.finish()?;
    if !is_whole {
        return Err(Failure::Message("not every list could be shown".into()));
    }
    Ok(true)
}

/// Says why, if the list has no entries to show.
fn load(list: &ListSettings, saved: Option<&Saved>, is_whole: &mut bool) -> Option<Version> {
    let Some(file) = list.file() else {
        note(format!("list {} comes from Redis, which holds no entries to show", list.name));
        return None;
    };
    let loaded = lists::loading(file, |loader| loader.load_beside(saved));
    loaded
        .inspect_err(|error| {
            note(error.describe(&file.path));
            *is_whole &= file.options.feed && error.is_missing();
        })
        .ok()
}

fn read_counts(state_dir: &Path) -> Result<HitCounts, Failure> {
    match control::hits(state_dir, Duration::from_secs(30)) {
        Err(ControlError::NotRunning(_)) => {
            HitCounts::read(state_dir).map_err(|error| file_error(state_dir, error))
        }
        answer => Ok(answer?),
    }
}

/// When the last `span` of counting began. Says so if the list has not been counted that long.
fn start_of(span: SignedDuration, list: &ListSettings, counts: &HitCounts) -> Option<Timestamp> {
    let until = counts.counted_until();
    let counted = until.duration_since(counts.list(&list.name)?.complete_since());
    // Times are rounded down to whole seconds, so an equal one may lie within the span.
    if counted > span {
        return Some(until - span);
    }
    let counted = rough_duration(counted.as_secs().max(0) as u64);
    note(format!("list {} is left out: its hits have been counted for only {counted}", list.name));
    None
}

fn parse_span(text: &str) -> Result<SignedDuration, &'static str> {
    let length = || {
        let span = text.parse::<Span>().ok().filter(|span| span.is_positive())?;
        let now = Zoned::now();
        Some(now.duration_since(&now.checked_sub(span).ok()?))
    };
    length().ok_or("write a span such as 12h, 90d or 6mo")
}
