//! `bloomgate lint`

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Failure, Outcome, lists, note};
use crate::blocklist::CurrentVersion;
use crate::config::{Config, List, ListFile, Setup};
use crate::fleet::Channel;
use crate::judge::Judge;
use crate::load::{Complaint, LoadError, Version, overruled};
use crate::parse::{Dialect, Line, Parsed, Parser, Problem};
use crate::rule::{Action, Kind};
use crate::store::file::Patience;
use crate::text::{Printable, counted};
use crate::verdict::Verdict;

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
        self.add(&format!("{}; {}", complaint.located(path), complaint.problem.mend))
    }
}

pub fn run(args: &Args, setup: &Setup) -> Outcome {
    let config = lists_to_check(args, setup)?;
    let mut findings = Findings { out: BufWriter::new(io::stdout().lock()), count: 0 };
    let (mut earlier, mut entries, mut unreadable) = (Vec::<(Arc<List>, Version)>::new(), 0, 0);
    for list in &config.lists {
        if list.publish || list.file().is_none() {
            Channel::open(&config, list)?;
        }
        let Some(file) = list.file() else { continue };
        let loaded = lists::loading(file, |loader| {
            loader.open().and_then(|(handle, stamp)| loader.load_file(&handle, stamp, None))
        });
        if let Ok(version) = &loaded {
            check_lines(file, version, allowing(&config, &earlier, list).as_ref(), &mut findings)?;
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

/// A judge over the earlier lists that apply wherever `list` does, if any of them allows.
fn allowing(config: &Config, earlier: &[(Arc<List>, Version)], list: &List) -> Option<Judge> {
    let covers = |other: &List| match (&other.recipients, &list.recipients) {
        (None, _) => true,
        (Some(theirs), ours) => ours.as_ref().is_some_and(|ours| theirs.is_superset(ours)),
    };
    let earlier: Vec<_> =
        earlier.iter().filter(|(other, _)| covers(other) && !other.dry_run).collect();
    let allows = |(_, version): &&(_, Version)| {
        version.store.contents().actions & (1 << Action::Allow as u8) != 0
    };
    let for_everyone = |(other, version): &&(Arc<List>, Version)| {
        let other = List { recipients: None, ..List::clone(other) };
        (Arc::new(other), CurrentVersion::new(version.blocklist.clone()))
    };
    let judge = || Judge::new(config.matching.clone(), earlier.iter().map(for_everyone).collect());
    earlier.iter().any(allows).then(judge)
}

fn check_lines(
    file: &ListFile,
    version: &Version,
    earlier: Option<&Judge>,
    findings: &mut Findings<impl Write>,
) -> io::Result<()> {
    let (text, kinds) = (&version.store.text, version.blocklist.summary.kinds);
    let mut parser = Parser::new(&file.options, text.dialect);
    let has_wildcards =
        [Kind::Subdomains, Kind::ExactDomain, Kind::Glob].iter().any(|&kind| kinds.contains(kind));
    let may_be_postfix = has_wildcards && text.dialect == Dialect::Lines;
    let mut is_access_table = may_be_postfix;
    let mut chunks = text.chunks();
    while let Some(placed) = chunks.next().filter(|_| is_access_table) {
        is_access_table =
            placed.lines(&placed.read(Patience::Wait)?, text.dialect).all(|(_, line)| {
                let parsed = parser.parse(&line);
                parsed.has_action || parsed.entries().len() == 0
            });
    }
    let mut overruled = overruled(version, usize::MAX)?.into_iter().peekable();
    for placed in text
        .chunks()
        .filter(|placed| placed.chunk.problems > 0 || may_be_postfix || earlier.is_some())
    {
        for (number, line) in placed.lines(&placed.read(Patience::Wait)?, text.dialect) {
            while let Some(complaint) = overruled.next_if(|complaint| complaint.line < number) {
                findings.add_at(&file.path, &complaint)?;
            }
            let parsed = parser.parse(&line);
            let postfix = may_be_postfix
                .then(|| postfix_difference(&line, parsed, is_access_table))
                .flatten();
            let blocking = parsed.entries().filter(|_| parsed.wording.action.blocks());
            let overridden = blocking.filter_map(|(kind, key)| overridden(earlier?, kind, key));
            for problem in
                postfix.into_iter().chain(overridden).chain(parsed.problems.iter().cloned())
            {
                findings.add_at(&file.path, &Complaint::new(number, problem))?;
            }
        }
    }
    overruled.try_for_each(|complaint| findings.add_at(&file.path, &complaint))
}

/// Postfix has no comments after an entry, so a line with one was not written for it.
fn postfix_difference(line: &Line<'_>, parsed: &Parsed, is_access_table: bool) -> Option<Problem> {
    let (kind, key) = parsed.entries().next().filter(|_| parsed.has_action)?;
    let text = String::from_utf8_lossy(line.text);
    let mut words = text.split_whitespace();
    let written = words.next().filter(|_| words.all(|word| !word.starts_with('#')))?;
    let meaning = match kind {
        Kind::Subdomains if written.starts_with('.') => {
            "matches nothing in Postfix by default, but covers every subdomain here"
        }
        Kind::Subdomains | Kind::ExactDomain | Kind::Glob
            if is_access_table && written.contains(['@', '*', '?']) =>
        {
            "matches nothing in a Postfix access table, but is in force here"
        }
        _ => return None,
    };
    let domain = key.trim_start_matches(['.', '@']);
    let usual = if kind == Kind::Glob {
        "remove it".into()
    } else {
        format!("write {domain} for the domain and its subdomains")
    };
    Some(Problem::warning(
        written,
        meaning,
        format!("{usual}, or add a # comment to the line to keep it"),
    ))
}

fn overridden(earlier: &Judge, kind: Kind, key: &str) -> Option<Problem> {
    // A sender that no narrower entry is likely to name.
    let sender = match kind {
        Kind::TaggedAddress | Kind::Address | Kind::Null => key.into(),
        Kind::ExactDomain => format!("qzvkw{key}"),
        Kind::Domain => format!("qzvkw@{key}"),
        Kind::Subdomains => format!("qzvkw@jxqzw{key}"),
        Kind::TaggedLocal | Kind::Local => format!("{key}jxqzw.invalid"),
        Kind::Glob => key.replace('*', "qzvkw").replace('?', "q"),
        Kind::Expression => return None,
    };
    let decision = earlier.decide_sender(&sender);
    let allow = decision
        .matched
        .filter(|m| decision.verdict == Verdict::Accept && m.rule.action == Action::Allow)?;
    let cause = format!(
        "is overridden by an allow in the earlier list {}, line {} ({})",
        allow.list, allow.rule.line, allow.rule.key
    );
    Some(Problem::warning(key, &cause, "remove one of the two, or change the order of the lists"))
}
