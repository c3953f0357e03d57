//! `lint --errors`: what would stop `run`, or keep a list's file from being served.

use std::io::{self, Write};

use super::{Args, lists_to_check, whole_setup};
use crate::cli::{CommandResult, Failure, lists};
use crate::config::{Config, ListSettings, Setup};
use crate::daemon::obstacles;
use crate::fleet::Channel;
use crate::load::LoadError;
use crate::load::admit::{self, Fallback};
use crate::text::{Printable, counted};

pub fn run(args: &Args, setup: &Setup) -> CommandResult {
    let mut errors = Vec::new();
    match lists_to_check(args, setup) {
        Ok(config) => {
            if whole_setup(args, setup).is_some() {
                errors.extend(obstacles(&config).iter().map(ToString::to_string));
            }
            let failures = config.lists.iter().filter_map(|list| check_list(&config, list).err());
            errors.extend(failures.map(|failure| failure.to_string()));
        }
        Err(error) => errors.push(error.to_string()),
    }
    // Every list that uses Redis finds the same fault in its settings.
    errors.dedup();
    let mut out = io::stdout().lock();
    for error in &errors {
        writeln!(out, "{}", Printable(error))?;
    }
    match errors.len() {
        0 => writeln!(out, "no errors")?,
        count => writeln!(out, "{}", counted(count as u64, "error", "errors"))?,
    }
    Ok(errors.is_empty())
}

fn check_list(config: &Config, list: &ListSettings) -> Result<(), Failure> {
    let Some(file) = list.file() else { return lists::followed(config, list).map(drop) };
    if list.publish {
        Channel::open(config, list)?;
    }
    let saved = lists::saved(config, list);
    let error = match lists::loading(file, |loader| loader.load_beside(saved.as_ref())) {
        Ok(version) => admit::feed_refusal(file, saved.as_ref(), &version).map(LoadError::Refused),
        Err(error) => match admit::fallback(file, saved.as_ref(), &error) {
            Fallback::Empty => None,
            Fallback::LastGood(_) | Fallback::Nothing => Some(error),
        },
    };
    error.map_or(Ok(()), |error| Err(lists::failure(file, &error)))
}
