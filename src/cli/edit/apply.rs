//! Carries out an edit, beside other commands and beside people and scripts that write the file.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use crate::cli::{Failure, file_error, lists, note};
use crate::config::{Config, ListFile, ListSettings};
use crate::daemon::control::{self, ControlError};
use crate::daemon::{Lease, probe_lease};
use crate::edit::{Change, EditError, Plan};
use crate::load::replace::{Approval, DraftFile, LockedList, OldFile, path_of};
use crate::load::{Loss, Stamp, Version};
use crate::parallel::joined;
use crate::store::disk::DiskStore;
use crate::text::{Printable, counted};

/// How often an edit starts again because somebody else has written the file.
const ATTEMPTS: usize = 10;
const SYNC_PAUSE: Duration = Duration::from_millis(5);
const WRITER_PATIENCE: Duration = Duration::from_secs(2);

pub struct Edited {
    /// What the file holds now.
    pub version: Version,
    pub is_changed: bool,
    /// False if a daemon has been asked to serve the change, and does not.
    pub is_served: bool,
}

/// A new file that is ready to go in place.
struct Draft {
    file: DraftFile,
    version: Version,
}

/// Makes the planned changes, prints them, and waits for a running daemon to serve them.
pub fn apply(
    config: &Config,
    list: &ListSettings,
    make_plan: impl Fn(&DiskStore) -> Result<Plan<'_>, EditError>,
) -> Result<Edited, Failure> {
    let file = lists::file_of(list)?;
    let locked = lists::lock(file)?;
    for _ in 0..ATTEMPTS {
        if !is_closed_soon(&file.path) {
            let cause = "another program has it open for writing, and would go on writing to the \
                         old copy; give that program a list of its own";
            return Err(file_error(&file.path, cause));
        }
        let (source, stamp) = lists::loading(file, |loader| loader.open())
            .map_err(|error| lists::failure(file, &error))?;
        let is_untouched = || Stamp::of(&file.path).is_ok_and(|now| now == stamp);
        let current = match lists::on_disk(config, list) {
            Err(_) if !is_untouched() => continue,
            loaded => loaded?,
        };
        let plan = make_plan(&current.store).map_err(|error| file_error(&file.path, error))?;
        let draft = plan.changes_file().then(|| draft(&locked, file, &source, &current, &plan));
        if !is_untouched() {
            continue;
        }
        let Some(draft) = draft.transpose()? else {
            print_changes(list, &plan)?;
            return Ok(Edited { version: current.clone(), is_changed: false, is_served: true });
        };

        let approval = match Loss::between(current.entries(), draft.version.entries()) {
            Some(_) => Approval::Give(draft.version.id()),
            None => Approval::Withdraw,
        };
        locked.replace(draft.file, approval, OldFile::Keep)?;
        // A script may have opened the old file for an append just before it was replaced.
        is_closed_soon(&path_of(&source));
        locked.append_rest(&source, stamp.len)?;
        let is_served = wait_for_daemon(config, list);
        drop(locked);
        print_changes(list, &plan)?;
        return Ok(Edited { version: draft.version, is_changed: true, is_served });
    }
    Err(file_error(&file.path, "another program keeps changing it; try again when it has finished"))
}

fn draft(
    locked: &LockedList,
    list: &ListFile,
    source: &File,
    current: &Version,
    plan: &Plan<'_>,
) -> Result<Draft, Failure> {
    let unchanged = |cause: String| file_error(&list.path, format!("left as it was: {cause}"));
    let file = locked.draft()?;
    // The wait for the disk comes here, so that it is over before the last look at the old file.
    let (loaded, synced) = std::thread::scope(|scope| {
        let (writing, written) = channel();
        let syncing = scope.spawn(|| sync_as_it_grows(file.file(), written));
        let outcome = plan.write(source, file.file());
        drop(writing);
        let loaded = outcome.map(|()| lists::load_other(list, file.file(), Some(current)));
        (loaded, joined(syncing))
    });
    let loaded = loaded.map_err(|error| unchanged(error.to_string()))?;
    synced.map_err(|error| unchanged(error.to_string()))?;
    let version = loaded.map_err(|error| unchanged(format!("the new file {error}")))?;
    plan.confirm(&version.store).map_err(|error| unchanged(error.to_string()))?;
    Ok(Draft { file, version })
}

/// Keeps the disk busy while a large file is still being copied, until `written` is hung up.
fn sync_as_it_grows(file: &File, written: Receiver<()>) -> io::Result<()> {
    while written.recv_timeout(SYNC_PAUSE) == Err(RecvTimeoutError::Timeout) {
        file.sync_data()?;
    }
    file.sync_all()
}

/// Waits a little for the file to have no writer, as far as the kernel will say.
fn is_closed_soon(path: &Path) -> bool {
    let start = Instant::now();
    while probe_lease(path) == Lease::HasWriters {
        if start.elapsed() > WRITER_PATIENCE {
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}

/// Gives false, and says why, if the daemon does not serve the file.
fn wait_for_daemon(config: &Config, list: &ListSettings) -> bool {
    let report = match control::reload(&config.state_dir, Some(&list.name)) {
        Ok(report) => report,
        Err(ControlError::NotRunning(_)) => return true,
        Err(error) => {
            note(format!("not waiting for the daemon, which notices the change itself: {error}"));
            return true;
        }
    };
    let failure = match report.lists.into_iter().next() {
        Some(served) => served.status.last_failure,
        None => Some("it does not know the list yet; run `bloomgate reload`".into()),
    };
    let Some(cause) = failure else { return true };
    note(format!("list {} is changed, but the daemon does not serve that: {cause}", list.name));
    false
}

fn print_changes(list: &ListSettings, plan: &Plan<'_>) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let name = Printable(&list.name);
    for change in &plan.changes {
        let text = match change {
            Change::Added { text } => format!("added {text}"),
            Change::Removed { line, entry } => format!("removed from line {line}: {entry}"),
            Change::AlreadyThere { line, entry } => format!("line {line} already has {entry}"),
        };
        writeln!(out, "list {name}: {}", Printable(&text))?;
    }
    if plan.undescribed_changes > 0 {
        let more = counted(plan.undescribed_changes, "more entry", "more entries");
        writeln!(out, "list {name}: and {more}")?;
    }
    Ok(())
}
