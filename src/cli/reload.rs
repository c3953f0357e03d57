//! `bloomgate reload`: asks the daemon to reload, and shows what it serves afterwards.

use std::io::{self, Write};

use super::result::{CommandResult, note};
use crate::config::Setup;
use crate::daemon::control;
use crate::daemon::status::ReloadReport;
use crate::text::{Printable, counted};

pub fn run(setup: &Setup) -> CommandResult {
    let report = control::reload(&setup.find_state_dir()?, None)?;
    show(&report)
}

/// Gives false if the settings or a list were refused.
pub fn show(report: &ReloadReport) -> CommandResult {
    let mut out = io::stdout().lock();
    let mut is_well = report.refused.is_none();
    for list in &report.lists {
        let status = &list.status;
        let entries = counted(status.entries, "entry", "entries");
        let serving = format!("serving version {}, {entries}", status.version);
        if let Some(failure) = &status.last_failure {
            note(format!("list {}: {failure}; still {serving}", status.name));
            is_well = false;
            continue;
        }
        writeln!(out, "list {}: {serving}", Printable(&status.name))?;
        for warning in &list.warnings {
            writeln!(out, "  {}", Printable(warning))?;
        }
    }
    for key in &report.needs_restart {
        writeln!(out, "the change to `{key}` takes effect only after a restart")?;
    }
    if let Some(cause) = &report.refused {
        note(format!("kept the old settings: {cause}"));
    }
    Ok(is_well)
}
