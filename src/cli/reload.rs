//! `bloomgate reload`

use std::io::{self, Write};

use super::{Outcome, from_daemon, note};
use crate::config::Setup;
use crate::daemon::control;
use crate::daemon::status::ReloadReport;
use crate::text::{Printable, counted};

pub fn run(setup: &Setup) -> Outcome {
    let folder = setup.find_state_dir()?;
    show(&from_daemon(&folder, control::reload(&folder, None))?)
}

pub fn show(report: &ReloadReport) -> Outcome {
    let mut out = io::stdout().lock();
    let mut is_well = report.refused.is_none();
    for list in &report.lists {
        let status = &list.status;
        let serving = format!(
            "serving version {}, {}",
            status.version,
            counted(status.entries, "entry", "entries")
        );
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
