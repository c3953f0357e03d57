//! `update --dry-run`: what a download would change, in the list and for logged mail.

use std::io::{self, Write};
use std::sync::Arc;

use jiff::Timestamp;

use crate::blocklist::Blocklist;
use crate::cli::report::{self, Baseline, Replay};
use crate::cli::{Failure, lists, note};
use crate::config::{Config, ListSettings};
use crate::edit::Difference;
use crate::load::Version;
use crate::parallel::joined;
use crate::text::{Printable, counted, grouped};

/// `current` is `None` if the list has no usable file.
pub fn show(
    config: &Config,
    list: &ListSettings,
    current: Option<&Version>,
    download: &Version,
    since: Timestamp,
) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    let entries = counted(download.entries(), "entry", "entries");
    writeln!(out, "list {} would have {entries}", Printable(&list.name))?;
    let compare = |current: &Version| -> io::Result<_> {
        let added = Difference::between(&download.store, &current.store)?;
        Ok((added, Difference::between(&current.store, &download.store)?))
    };
    let (differences, replayed) = std::thread::scope(|scope| {
        let comparing = scope.spawn(|| current.map(compare));
        let replayed = replay(config, list, current, download, since);
        (joined(comparing), replayed)
    });
    if let Some((added, removed)) = differences.transpose()? {
        write_difference(&mut out, "added", &added)?;
        write_difference(&mut out, "removed", &removed)?;
    }
    writeln!(out)?;
    match replayed {
        Ok(replay) => replay.write_summary(&mut out)?,
        Err(cause) => note(format!("no logged mail is judged: {cause}")),
    }
    Ok(())
}

fn write_difference(out: &mut impl Write, what: &str, difference: &Difference) -> io::Result<()> {
    writeln!(out, "\n{} {what}", grouped(difference.count))?;
    for entry in &difference.first {
        writeln!(out, "  {}", Printable(entry))?;
    }
    match difference.count - difference.first.len() as u64 {
        0 => Ok(()),
        more => writeln!(out, "  and {} more", grouped(more)),
    }
}

/// The list counts as in force, even if it is a dry run.
fn replay(
    config: &Config,
    list: &ListSettings,
    current: Option<&Version>,
    download: &Version,
    since: Timestamp,
) -> Result<Replay, Failure> {
    let after = lists::all_for_judging(config, Some((list, download.blocklist.clone())))?;
    let mut before = after.clone();
    for (_, version) in before.iter_mut().filter(|(own, _)| own.name == list.name) {
        *version = current.map_or_else(|| Arc::new(Blocklist::empty()), |it| it.blocklist.clone());
    }
    let judge = |versions| lists::judge(config, versions, |trial| trial.name == list.name);
    let replay = Replay::new(judge(after), Baseline::Judge(Box::new(judge(before))), false);
    report::replay_own_logs(config, since, replay)
}
