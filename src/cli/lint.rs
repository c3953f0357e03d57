//! `bloomgate lint`

mod errors;
mod postfix;
mod precedence;
mod recipients;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::terminal::{BAD, FAINT, GOOD, painted};
use super::{CommandResult, Failure, lists, note};
use crate::config::{Config, ConfigError, ListFile, ListSettings, Setup};
use crate::fleet::Channel;
use crate::load::{Complaint, LoadError, Version, overruled};
use crate::protocol::policy::UNSIGNED_OVER_POLICY;
use crate::text::{Printable, counted};
use postfix::PostfixCheck;
use precedence::Precedence;

#[derive(clap::Args)]
pub struct Args {
    /// List files to check, in place of the configured ones
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Report only what would stop the daemon from starting, or from serving a list's file
    #[arg(long)]
    errors: bool,
}

struct LintOutput<W> {
    out: W,
    count: u64,
}

impl<W: Write> LintOutput<W> {
    fn add(&mut self, text: &str) -> io::Result<()> {
        self.count += 1;
        writeln!(self.out, "{}", Printable(text))
    }

    fn add_at(&mut self, path: &Path, complaint: &Complaint) -> io::Result<()> {
        self.count += 1;
        let fix = painted(FAINT, &complaint.problem.fix);
        writeln!(self.out, "{}; {fix}", Printable(&complaint.located(path).to_string()))
    }
}

pub fn run(args: &Args, setup: &Setup) -> CommandResult {
    if args.errors {
        return errors::run(args, setup);
    }
    let config = lists_to_check(args, setup)?;
    let mut output = LintOutput { out: BufWriter::new(io::stdout().lock()), count: 0 };
    let mut earlier = Vec::new();
    let mut entries = 0;
    let mut unreadable = 0;
    for list in &config.lists {
        if list.publish || list.file().is_none() {
            Channel::open(&config, list)?;
        }
        let Some(file) = list.file() else { continue };
        let loaded = lists::loading(file, |loader| {
            let (handle, stamp) = loader.open()?;
            loader.load_file(&handle, stamp, None)
        });
        if let Ok(version) = &loaded {
            let precedence = Precedence::new(&config, &earlier, list, version);
            check_lines(&config, list, version, &precedence, &mut output)?;
            if version.blocklist.summary.has_signed && config.listen.policy.is_some() {
                note(format!("{}: {UNSIGNED_OVER_POLICY}", file.path.display()));
            }
        }
        let admitted = |version: Version| match lists::feed_refusal(&config, list, &version) {
            Some(refusal) => Err(refusal),
            None => Ok(version),
        };
        match loaded.and_then(Version::usable).and_then(admitted) {
            Ok(version) => {
                entries += version.entries();
                earlier.push((list.clone(), version));
            }
            Err(error)
                if matches!(error, LoadError::Refused(_))
                    || (error.is_missing() && file.options.feed) =>
            {
                output.add(&error.describe(&file.path))?;
            }
            Err(error) => {
                output.out.flush()?;
                note(error.describe(&file.path));
                unreadable += 1;
            }
        }
    }
    if unreadable > 0 {
        output.out.flush()?;
        return Err(Failure::Message(format!(
            "{} could not be checked",
            counted(unreadable, "list", "lists")
        )));
    }
    let found = if output.count == 0 {
        painted(GOOD, "no problems")
    } else {
        painted(BAD, &counted(output.count, "problem", "problems"))
    };
    let lists = counted(config.lists.len() as u64, "list", "lists");
    writeln!(output.out, "{lists}, {}: {found}", counted(entries, "entry", "entries"))?;
    output.out.flush()?;
    Ok(output.count == 0)
}

/// `None` if only lists are named.
fn whole_setup(args: &Args, setup: &Setup) -> Option<Setup> {
    match &args.files[..] {
        [] => Some(setup.clone()),
        [file] if file.extension().is_some_and(|extension| extension == "toml") => {
            Some(Setup { file: Some(file.clone()), lists: Vec::new(), ..setup.clone() })
        }
        _ => None,
    }
}

/// A named file that is a configured list is checked with that list's settings.
fn lists_to_check(args: &Args, setup: &Setup) -> Result<Config, ConfigError> {
    if let Some(whole) = whole_setup(args, setup) {
        return whole.load();
    }
    let mut config = Setup { lists: args.files.clone(), ..Setup::default() }.load()?;
    let configured = match setup.load() {
        Ok(configured) => configured.lists,
        Err(error) if setup.file.is_some() => return Err(error),
        Err(_) => Vec::new(),
    };
    let place = |list: &ListSettings| list.file()?.path.canonicalize().ok();
    for list in &mut config.lists {
        let Some(own_place) = place(list) else { continue };
        if let Some(same) =
            configured.iter().find(|other| place(other).as_ref() == Some(&own_place))
        {
            *list = same.clone();
        }
    }
    Ok(config)
}

fn check_lines(
    config: &Config,
    list: &ListSettings,
    version: &Version,
    precedence: &Precedence,
    output: &mut LintOutput<impl Write>,
) -> io::Result<()> {
    let Some(ListFile { path, .. }) = list.file() else { return Ok(()) };
    let postfix = PostfixCheck::of(version)?;
    let reads_every_line =
        postfix.is_some() || precedence.can_find_anything() || version.blocklist.has_scopes();
    let mut overruled = overruled(version, usize::MAX)?.into_iter().peekable();
    let mut parser = version.store.parser();
    let chunks = version.store.text().chunks();
    for placed in chunks.filter(|placed| reads_every_line || placed.counts().problems > 0) {
        placed.visit_lines(&mut parser, |number, line, parsed| {
            while let Some(complaint) = overruled.next_if(|complaint| complaint.line < number) {
                output.add_at(path, &complaint)?;
            }
            let difference = postfix.as_ref().and_then(|check| check.difference(line, parsed));
            let losses =
                parsed.entries().filter_map(|(kind, key)| precedence.loss(kind, key, parsed));
            let unreachable = recipients::unreachable_mailboxes(config, list, parsed);
            for problem in difference.into_iter().chain(losses).chain(unreachable) {
                output.add_at(path, &Complaint::new(number, problem))?;
            }
            for complaint in Complaint::of_line(version, number, parsed) {
                output.add_at(path, &complaint)?;
            }
            Ok(())
        })?;
    }
    overruled.try_for_each(|complaint| output.add_at(path, &complaint))
}
