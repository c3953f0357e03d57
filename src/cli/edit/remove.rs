//! `bloomgate unblock` and `bloomgate prune`

use std::io::{self, Write};

use jiff::Timestamp;

use super::apply::apply;
use super::verdicts::{Verdicts, Wanted};
use super::{ListChoice, one_word};
use crate::cli::{CommandResult, lists, note};
use crate::config::Config;
use crate::edit::{Key, Plan, keys_named, scopes_named};
use crate::load::Version;
use crate::rule::ScopedKey;
use crate::text::Printable;

/// How many entries for particular recipients are looked at.
const SCOPED_RULES_NAMED: usize = 10;

#[derive(clap::Args)]
pub struct UnblockArgs {
    /// Addresses, domains, patterns or login:NAME, in any spelling
    #[arg(value_name = "ENTRY", required = true)]
    entries: Vec<String>,
    /// Remove the entries for this mailbox or domain, not those for everyone; may be repeated
    #[arg(long, value_name = "RECIPIENT", value_parser = one_word)]
    to: Vec<String>,
    #[command(flatten)]
    list: ListChoice,
}

pub fn unblock(args: &UnblockArgs, config: &Config) -> CommandResult {
    let list = args.list.find(config)?;
    let options = &lists::file_of(list)?.options;
    let mut keys = Vec::new();
    for entry in &args.entries {
        keys.extend(keys_named(entry, options)?);
    }
    let scopes = scopes_named(&args.to, options)?;
    let edited = apply(config, list, |store| Plan::unblocking(store, &keys, &scopes))?;
    if !edited.is_changed {
        writeln!(io::stdout(), "list {}: there is no such block", Printable(&list.name))?;
    }
    if scopes.is_empty() {
        name_scoped_blocks(&edited.version, &keys)?;
    }
    let verdicts = Verdicts::after_edit(config, list, &edited.version, None);
    let is_accepted =
        verdicts.is_some_and(|mut it| it.are_as_wanted(&keys, &scopes, Wanted::Accepted));
    Ok(edited.is_served && is_accepted)
}

/// Users' own blocks are theirs, so they stay.
fn name_scoped_blocks(version: &Version, keys: &[Key]) -> io::Result<()> {
    if !version.blocklist.has_scopes() {
        return Ok(());
    }
    let is_wanted = |entry: ScopedKey<'_>| keys.iter().any(|key| key.text == entry.key);
    for rule in version.store.scoped_rules(is_wanted, SCOPED_RULES_NAMED)? {
        if let Some(scope) = rule.scope.filter(|_| rule.action.blocks()) {
            let (line, key) = (rule.line, rule.key);
            note(format!(
                "line {line} still blocks {key} for {scope}; `--to {scope}` removes that"
            ));
        }
    }
    Ok(())
}

pub fn prune(choice: &ListChoice, config: &Config) -> CommandResult {
    let list = choice.find(config)?;
    let edited = apply(config, list, |store| Plan::pruning(store, Timestamp::now()))?;
    if !edited.is_changed {
        writeln!(io::stdout(), "list {}: no entry has lapsed", Printable(&list.name))?;
    }
    Ok(edited.is_served)
}
