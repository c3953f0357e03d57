//! One logical line, turned into entries and complaints.

use std::borrow::Cow;

use super::action::{self, Written};
use super::cautions::{self, Cautions};
use super::lines::{Flaw, is_blank_or_comment};
use super::shape::{self, Form, Shape};
use super::{Dialect, Line, Options, Problem, SKIP_MARK, Severity, key};
use crate::address::Address;
use crate::limits::LINE_BYTES;
use crate::rule::{Action, Kind, Reply, Rule};
use crate::text::is_invisible;

/// An action with the code and text that its line gives it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Wording {
    pub action: Action,
    code: Option<u16>,
    text: String,
}

impl Wording {
    pub fn reply(&self, options: &Options) -> Option<Reply> {
        let is_own = self.code.is_some() || !self.text.is_empty();
        match &options.reply {
            Some(reply) if !is_own && self.action == options.action => Some(reply.clone()),
            _ => action::reply(self.action, self.code, &self.text),
        }
    }
}

/// The entries of one line, which share an action.
#[derive(Default)]
pub struct Parsed {
    keys: String,
    /// Each entry's kind, and where its key ends.
    entries: Vec<(Kind, usize)>,
    pub wording: Wording,
    /// The line names an action itself.
    pub has_action: bool,
    pub problems: Vec<Problem>,
}

impl Parsed {
    #[inline]
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (Kind, &str)> {
        let mut start = 0;
        self.entries
            .iter()
            .map(move |&(kind, end)| (kind, &self.keys[std::mem::replace(&mut start, end)..end]))
    }

    pub fn is_bad(&self) -> bool {
        self.problems.iter().any(|problem| problem.severity == Severity::NotUnderstood)
    }

    /// One of [`Self::entries`] as a whole rule.
    pub fn rule(&self, (kind, key): (Kind, &str), line: u64, options: &Options) -> Rule {
        Rule {
            kind,
            key: key.into(),
            action: self.wording.action,
            reply: self.wording.reply(options),
            line,
        }
    }

    #[inline]
    fn set_action(&mut self, written: Written<'_>, is_named: bool) {
        self.has_action = is_named;
        (self.wording.action, self.wording.code) = (written.action, written.code);
        self.wording.text.clear();
        self.wording.text.push_str(written.text);
    }

    fn end(&self) -> usize {
        self.entries.last().map_or(0, |&(_, end)| end)
    }

    fn reject_line(&mut self, problem: Problem) {
        self.entries.clear();
        self.problems = vec![problem];
    }
}

pub struct Parser<'a> {
    options: &'a Options,
    dialect: Dialect,
    cautions: Cautions<'a>,
    /// False when the line is known to be good, and only its entries are wanted.
    thorough: bool,
    address: Address,
    parsed: Parsed,
}

impl<'a> Parser<'a> {
    pub fn new(options: &'a Options, dialect: Dialect) -> Self {
        Self {
            options,
            dialect,
            cautions: Cautions::new(options),
            thorough: true,
            address: Address::default(),
            parsed: Parsed::default(),
        }
    }

    /// A parser for lines whose entries were accepted before. It skips the costly checks.
    pub fn trusting(options: &'a Options, dialect: Dialect) -> Self {
        Self { thorough: false, ..Self::new(options, dialect) }
    }

    /// Reads one value on its own, such as a CSV cell or an entry in the configuration.
    pub fn parse_value(&mut self, text: &[u8]) -> &Parsed {
        self.parse(&Line { start: 0, text, continued: false, flaw: None })
    }

    /// True if the value is an address or a domain, and nothing more.
    pub(super) fn is_entry(&mut self, text: &[u8]) -> bool {
        text.iter().any(|byte| b"@.".contains(byte)) && {
            let parsed = self.parse_value(text);
            parsed.entries().len() > 0 && !parsed.has_action
        }
    }

    #[inline]
    pub fn parse(&mut self, line: &Line<'_>) -> &Parsed {
        self.parsed.keys.clear();
        self.parsed.entries.clear();
        self.parsed.problems.clear();
        if line.flaw.is_some() || !is_blank_or_comment(line.text) {
            let text = readable(line.text);
            match line.flaw {
                Some(flaw) => self.parsed.reject_line(flawed(flaw, text.trim())),
                None if line.continued => self.read_continued(&text),
                None => self.read_or_reject(text.trim_ascii()),
            }
        }
        &self.parsed
    }

    fn read_continued(&mut self, text: &str) {
        let lines = (0..).zip(text.lines().map(str::trim));
        let lines: Vec<_> =
            lines.filter(|(_, line)| !is_blank_or_comment(line.as_bytes())).collect();
        let parts: Vec<_> = lines.iter().map(|(_, line)| shape::without_comment(line)).collect();
        self.read_or_reject(&parts.join(" "));
        let mut other = Self::new(self.options, self.dialect);
        for &(lines_below, line) in lines.iter().skip(1) {
            let first = line.split_whitespace().next().unwrap_or_default();
            if !first.ends_with('.') && other.is_entry(first.as_bytes()) {
                let cause =
                    "looks like an entry, but it is indented, so it only continues the line before";
                self.parsed.problems.push(Problem {
                    lines_below,
                    ..Problem::warning(first, cause, "remove its indent")
                });
            }
        }
    }

    #[inline]
    fn read_or_reject(&mut self, text: &str) {
        if let Err(problem) = self.read(text) {
            self.parsed.reject_line(problem);
        }
    }

    #[inline]
    fn read(&mut self, text: &str) -> Result<(), Problem> {
        if is_blank_or_comment(text.as_bytes()) {
            return Ok(());
        }
        if let Some((cause, cell)) =
            text.strip_prefix(SKIP_MARK).and_then(|rest| rest.split_once(SKIP_MARK))
        {
            return Err(Problem::not_understood(cell, cause, "correct it, or remove it"));
        }
        let shape = Shape::of(text)?;
        let is_known = self.read_action(&shape);
        for entry in shape.entries() {
            let start = self.parsed.end();
            self.parsed.keys.truncate(start);
            match (self.read_entry(entry, shape.form, is_known), shape.form) {
                (Ok(kind @ (Kind::Address | Kind::TaggedAddress)), form) => {
                    self.parsed.entries.push((kind, self.parsed.keys.len()));
                    if form != Form::Plain(kind) {
                        self.admit_originals(start);
                    }
                }
                (Ok(kind), _) => self.admit(kind, start),
                (Err(problem), Form::Hosts | Form::Keyword(_)) => {
                    self.parsed.problems.push(problem)
                }
                (Err(_), Form::Mailboxes) if shape.entries().nth(1).is_some() => {
                    let mend = "write one entry a line, or set `format = \"csv\"`";
                    return Err(Problem::not_understood(
                        text,
                        "has several values that are not all addresses",
                        mend,
                    ));
                }
                (Err(problem), _) => return Err(problem),
            }
        }
        Ok(())
    }

    /// Returns true if the line names an action that an MTA would know.
    #[inline]
    fn read_action(&mut self, shape: &Shape<'_>) -> bool {
        let parsed = &mut self.parsed;
        let mut is_known = !shape.action.is_empty();
        let mut written = match shape.form {
            Form::Keyword(Some(implied)) => Written::plain(implied),
            _ if shape.action.is_empty() => Written::plain(self.options.action),
            _ => action::known(shape.action).unwrap_or_else(|| {
                let (action, problem) = action::unknown(shape.action, self.options.feed);
                parsed.problems.push(problem);
                is_known = action::starts_with_action(shape.action);
                Written::plain(action)
            }),
        };
        if self.options.feed {
            written = Written::plain(match written.action {
                action if action.blocks() => self.options.action,
                Action::Allow => Action::Dunno,
                action => action,
            });
        }
        parsed.set_action(written, !shape.action.is_empty());
        is_known
    }

    #[inline]
    fn read_entry(&mut self, entry: &str, form: Form, known_action: bool) -> Result<Kind, Problem> {
        let (keys, start) = (&mut self.parsed.keys, self.parsed.entries.last().map_or(0, |e| e.1));
        if form == Form::Expression {
            return key::read_expression(entry, self.thorough, keys);
        }
        let kind = if let Form::Plain(kind) = form {
            keys.push_str(entry);
            keys[start..].make_ascii_lowercase();
            kind
        } else {
            key::read(entry, &mut self.address, keys)?
        };
        let is_address = matches!(kind, Kind::Address | Kind::TaggedAddress);
        let key = &keys[start..];
        let is_misplaced = match form {
            Form::Mailboxes => !is_address && (kind == Kind::Domain || !key.contains('.')),
            Form::Hosts => !kind.is_domain(),
            _ => false,
        };
        if is_misplaced {
            return Err(key::not_an_entry(entry));
        }
        if form == Form::Hosts && kind == Kind::Domain && is_this_host(key) {
            let cause = "is a hosts file's name for this machine, not a sender";
            return Err(Problem::not_understood(entry, cause, "remove the line"));
        }
        if kind != Kind::Domain {
            return Ok(kind);
        }
        let is_suffix = cautions::is_public_suffix(key);
        if !is_suffix && !known_action && !key.contains('.') {
            return Err(key::not_an_entry(entry));
        }
        let only_itself = is_suffix && !self.parsed.has_action;
        if only_itself && self.options.subdomains {
            self.parsed.problems.push(cautions::bare_suffix(key));
        }
        if only_itself || !self.options.subdomains {
            keys.insert(start, '@');
            return Ok(Kind::ExactDomain);
        }
        Ok(kind)
    }

    /// Keeps the entry whose key starts at `start`, unless a feed may not hold it.
    #[inline]
    fn admit(&mut self, kind: Kind, start: usize) {
        let parsed = &mut self.parsed;
        let key = &parsed.keys[start..];
        if parsed.wording.action != Action::Dunno
            && let Some(problem) = self.cautions.too_wide_for_feed(kind, key)
        {
            return parsed.problems.push(problem);
        }
        if self.thorough && parsed.wording.action.blocks() {
            parsed.problems.extend(self.cautions.about_block(kind, key));
        }
        parsed.entries.push((kind, parsed.keys.len()));
    }

    /// A forwarder's SRS address changes daily, so an entry for one also lists the sender in it.
    #[inline]
    fn admit_originals(&mut self, start: usize) {
        let parsed = &mut self.parsed;
        let Some(original) = self.address.originals().last() else { return };
        let cause = format!(
            "is a forwarder's SRS address, so it also lists the original sender, {original}"
        );
        parsed.problems.push(Problem::warning(
            &parsed.keys[start..],
            &cause,
            format!("write {original}"),
        ));
        original.push_key(original.mailbox(), &mut parsed.keys);
        let kind = if original.untagged().is_some() { Kind::TaggedAddress } else { Kind::Address };
        parsed.entries.push((kind, parsed.keys.len()));
    }
}

/// The line as text, without the invisible marks and odd spaces that copying brings along.
#[inline]
fn readable(line: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(line) {
        Ok(text) if text.is_ascii() => text.into(),
        _ => {
            let text = String::from_utf8_lossy(line);
            let visible = text.chars().filter(|&c| !is_invisible(c));
            visible.map(|c| if c.is_whitespace() && !c.is_ascii() { ' ' } else { c }).collect()
        }
    }
}

fn flawed(flaw: Flaw, text: &str) -> Problem {
    match flaw {
        Flaw::TooLong => {
            let cause = format!("starts a line longer than the limit of {} KB", LINE_BYTES >> 10);
            Problem::not_understood(text, &cause, "write one entry a line")
        }
        Flaw::Conditional => {
            let cause = "belongs to an if/endif block, which is not supported";
            Problem::not_understood(text, cause, "write each rule as one expression")
        }
    }
}

fn is_this_host(name: &str) -> bool {
    !name.contains('.') || name.starts_with("localhost") && name.contains(".localdomain")
}
