//! `bloomgate lint`

mod postfix;
mod precedence;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::{Failure, Outcome, lists, note};
use crate::config::{Config, List, Setup};
use crate::fleet::Channel;
use crate::load::{Complaint, LoadError, Version, overruled};
use crate::text::{Printable, counted};
use postfix::PostfixCheck;
use precedence::Precedence;

#[derive(clap::Args)]
pub struct Args {
    /// List files to check, in place of the configured ones
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
}

struct Findings<W> {
    out: W,
    count: u64,
}

impl<W: Write> Findings<W> {
    fn add(&mut self, text: &str) -> io::Result<()> {
        self.count += 1;
        writeln!(self.out, "{}", Printable(text))
    }

    fn add_at(&mut self, path: &Path, complaint: &Complaint) -> io::Result<()> {
        self.add(&format!("{}; {}", complaint.located(path), complaint.problem.fix))
    }
}

pub fn run(args: &Args, setup: &Setup) -> Outcome {
    let config = lists_to_check(args, setup)?;
    let mut findings = Findings { out: BufWriter::new(io::stdout().lock()), count: 0 };
    let mut earlier = Vec::new();
    let mut entries = 0;
    let mut unreadable = 0;
    for list in &config.lists {
        if list.publish || list.file().is_none() {
            Channel::open(&config, list)?;
        }
        let Some(file) = list.file() else { continue };
        let loaded = lists::loading(file, |loader| {
            loader.open().and_then(|(handle, stamp)| loader.load_file(&handle, stamp, None))
        });
        if let Ok(version) = &loaded {
            let precedence = Precedence::new(&config, &earlier, list, version);
            check_lines(&file.path, version, &precedence, &mut findings)?;
        }
        let guarded = |version: Version| {
            lists::feed_refusal(&config, list, &version).map_or(Ok(version), Err)
        };
        match loaded.and_then(Version::usable).and_then(guarded) {
            Ok(version) => {
                entries += version.entries();
                earlier.push((list.clone(), version));
            }
            Err(error)
                if matches!(error, LoadError::Refused(_))
                    || (error.is_missing() && file.options.feed) =>
            {
                findings.add(&error.describe(&file.path))?;
            }
            Err(error) => {
                findings.out.flush()?;
                note(error.describe(&file.path));
                unreadable += 1;
            }
        }
    }
    if unreadable > 0 {
        findings.out.flush()?;
        return Err(Failure::Message(format!(
            "{} could not be checked",
            counted(unreadable, "list", "lists")
        )));
    }
    let found = if findings.count == 0 {
        "no problems".into()
    } else {
        counted(findings.count, "problem", "problems")
    };
    let lists = counted(config.lists.len() as u64, "list", "lists");
    writeln!(findings.out, "{lists}, {}: {found}", counted(entries, "entry", "entries"))?;
    findings.out.flush()?;
    Ok(findings.count == 0)
}

/// A named file that is a configured list is checked with that list's settings.
fn lists_to_check(args: &Args, setup: &Setup) -> Result<Config, Failure> {
    match &args.files[..] {
        [] => return Ok(setup.load()?),
        [file] if file.extension().is_some_and(|extension| extension == "toml") => {
            return Ok(Setup { file: Some(file.clone()), ..Setup::default() }.load()?);
        }
        _ => {}
    }
    let mut config = Setup { lists: args.files.clone(), ..Setup::default() }.load()?;
    let configured = if setup.file.is_some() {
        setup.load()?.lists
    } else {
        setup.load().map_or(Vec::new(), |c| c.lists)
    };
    let place = |list: &List| list.file()?.path.canonicalize().ok();
    for list in &mut config.lists {
        let twin =
            configured.iter().find(|twin| place(twin).is_some() && place(twin) == place(list));
        *list = twin.unwrap_or(list).clone();
    }
    Ok(config)
}

fn check_lines(
    path: &Path,
    version: &Version,
    precedence: &Precedence,
    findings: &mut Findings<impl Write>,
) -> io::Result<()> {
    let postfix = PostfixCheck::of(version)?;
    let reads_every_line = postfix.is_some() || precedence.can_find_anything();
    let mut overruled = overruled(version, usize::MAX)?.into_iter().peekable();
    let mut parser = version.store.parser();
    let chunks = version.store.text.chunks();
    for placed in chunks.filter(|placed| reads_every_line || placed.chunk.problems > 0) {
        placed.visit_lines(&mut parser, |number, line, parsed| {
            while let Some(complaint) = overruled.next_if(|complaint| complaint.line < number) {
                findings.add_at(path, &complaint)?;
            }
            let difference = postfix.as_ref().and_then(|check| check.difference(line, parsed));
            let action = parsed.wording.action;
            let losses =
                parsed.entries().filter_map(|(kind, key)| precedence.loss(kind, key, action));
            for problem in difference.into_iter().chain(losses) {
                findings.add_at(path, &Complaint::new(number, problem))?;
            }
            for complaint in Complaint::of_line(version, number, parsed) {
                findings.add_at(path, &complaint)?;
            }
            Ok(())
        })?;
    }
    overruled.try_for_each(|complaint| findings.add_at(path, &complaint))
}
