//! One logical line, turned into entries and complaints: its keys, then its value.

use std::sync::Arc;

use super::action::{self, Written};
use super::cautions::{self, Cautions};
use super::conditions::{self, ConditionReader};
use super::continuation::Continuation;
use super::decode::readable;
use super::grammar::{self, Form, Shape};
use super::lines::{Flaw, Line};
use super::options::{Dialect, Options};
use super::parsed::Parsed;
use super::problem::{Problem, Severity};
use super::quotes::{is_blank_or_comment, without_comment};
use super::{expression, key};
use crate::address::Address;
use crate::limits::{LINE_BYTES, LINE_ENTRIES};
use crate::rule::{Action, Kind, feed, is_public_suffix, push_address_key};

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

    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Reads one value on its own, such as a CSV cell or an entry in the configuration.
    pub fn parse_value(&mut self, text: &[u8]) -> &Parsed {
        self.parse(&Line { start: 0, text, continued: false, flaw: None })
    }

    /// True if the value is an address or a domain, and nothing more.
    pub(super) fn is_entry(&mut self, text: &[u8]) -> bool {
        if !text.iter().any(|byte| b"@.".contains(byte)) {
            return false;
        }
        let parsed = self.parse_value(text);
        parsed.entries().len() > 0 && !parsed.has_action
    }

    #[inline]
    pub fn parse(&mut self, line: &Line<'_>) -> &Parsed {
        self.parsed.clear();
        if line.flaw.is_some() || !is_blank_or_comment(line.text) {
            let text = readable(line.text);
            match line.flaw {
                Some(flaw) => self.parsed.skip_line(self.flawed(flaw, text.trim())),
                None if line.continued => self.read_continued(&text),
                None => self.read_or_skip(text.trim_ascii()),
            }
        }
        &self.parsed
    }

    fn flawed(&self, flaw: Flaw, text: &str) -> Problem {
        let fix = "write each rule without a condition";
        match flaw {
            Flaw::Skipped(skip) => skip.problem(text),
            Flaw::TooLong => {
                let cause =
                    format!("starts a line longer than the limit of {} KB", LINE_BYTES >> 10);
                Problem::not_understood(text, &cause, "write one entry a line")
            }
            Flaw::Directive => {
                Problem::ignored(text, "marks an if/endif block, which is not supported", fix)
            }
            Flaw::Conditional => {
                let cause = "belongs to an if/endif block, which is not supported";
                match Shape::of(text, self.dialect) {
                    Err(setting) if setting.severity == Severity::Ignored => setting,
                    Ok(Shape { form: Form::SpamAssassin(_), .. }) => {
                        Problem::ignored(text, cause, fix)
                    }
                    _ => Problem::not_understood(text, cause, fix),
                }
            }
        }
    }

    fn read_continued(&mut self, text: &str) {
        let lines = (0..).zip(text.lines().map(str::trim));
        let lines: Vec<_> =
            lines.filter(|(_, line)| !is_blank_or_comment(line.as_bytes())).collect();
        let parts: Vec<_> = lines.iter().map(|(_, line)| without_comment(line)).collect();
        self.read_or_skip(&parts.join(" "));
        if !self.thorough {
            return;
        }
        let mut other = Self::trusting(self.options, self.dialect);
        let mut allowed = Continuation::after(parts.first().unwrap_or(&""), Dialect::Lines);
        for &(lines_below, line) in lines.iter().skip(1) {
            let is_in_conditions = allowed == Continuation::Values;
            allowed = allowed.take(line).unwrap_or(Continuation::Nothing);
            let first = line.split_whitespace().next().unwrap_or_default();
            if !is_in_conditions && !first.ends_with('.') && other.is_entry(first.as_bytes()) {
                let cause =
                    "looks like an entry, but it is indented, so it only continues the line before";
                let warning = Problem::warning(first, cause, "remove its indent");
                self.parsed.problems.push(Problem { lines_below, ..warning });
            }
        }
    }

    #[inline]
    fn read_or_skip(&mut self, text: &str) {
        if let Err(problem) = self.read(text) {
            self.parsed.skip_line(problem);
        }
    }

    #[inline]
    fn read(&mut self, text: &str) -> Result<(), Problem> {
        if is_blank_or_comment(text.as_bytes()) {
            return Ok(());
        }
        let shape = Shape::of(text, self.dialect)?;
        if !matches!(shape.form, Form::Plain(_) | Form::Expression) {
            conditions::check_none_in(shape.keys())?;
        }
        if let Err(problem) = self.read_value(&shape) {
            // A line with no key either is better explained by that.
            return Err(self.read_key(shape.first, shape.form, 0).err().unwrap_or(problem));
        }
        for written in shape.keys() {
            let start = self.parsed.keys.start();
            match (self.read_key(written, shape.form, start), shape.form) {
                (Ok(kind @ (Kind::Address | Kind::TaggedAddress)), form) => {
                    self.parsed.keys.keep(kind);
                    if form != Form::Plain(kind) {
                        self.admit_original(start);
                    }
                }
                (Ok(kind), _) => self.admit(kind, start),
                (Err(problem), Form::Hosts | Form::SpamAssassin(_)) => {
                    self.parsed.problems.push(problem);
                }
                (Err(_), _) if shape.has_several_keys() => {
                    return Err(grammar::not_all_addresses(text));
                }
                (Err(problem), _) => return Err(problem),
            }
        }
        Ok(())
    }

    /// Reads all that follows the keys.
    #[inline]
    fn read_value(&mut self, shape: &Shape<'_>) -> Result<(), Problem> {
        let mut value = shape.value;
        if !value.is_empty() && value.contains('=') {
            value = self.read_conditions(shape)?;
        }
        let named = action::read(value, self.dialect, &mut self.parsed.problems)?;
        self.parsed.has_action = named.is_some();
        let mut written = named.unwrap_or(Written::plain(match shape.form {
            Form::SpamAssassin(Some(implied)) => implied,
            _ => self.options.action,
        }));
        if written.action == Action::Allow && written.text.contains('@') {
            self.parsed.problems.push(cautions::address_after_allow(written.text));
        }
        if self.options.feed {
            written = Written::plain(feed::action(written.action, self.options.action));
        }
        self.parsed.wording.set(&written);
        Ok(())
    }

    /// Returns what follows them.
    fn read_conditions<'t>(&mut self, shape: &Shape<'t>) -> Result<&'t str, Problem> {
        let mut rest = shape.value;
        let mut reader = ConditionReader {
            options: self.options,
            dialect: self.dialect,
            address: &mut self.address,
        };
        let found = reader.read(&mut rest, &mut self.parsed.scopes)?;
        conditions::check_none_in(rest.split([' ', '\t', ',', ':']))?;
        if !found.is_empty() {
            self.parsed.conditions = Some(Arc::new(found));
        }
        if self.options.feed && self.parsed.is_for_some_mail() {
            return Err(cautions::conditions_not_for_feeds(shape.value));
        }
        if self.parsed.scopes().len() * shape.keys().count() > LINE_ENTRIES {
            return Err(cautions::too_many_entries(shape.first));
        }
        Ok(rest)
    }

    /// Appends the canonical key at `start`, without keeping it yet.
    #[inline(always)]
    fn read_key(&mut self, written: &str, form: Form, start: usize) -> Result<Kind, Problem> {
        let keys = &mut self.parsed.keys.text;
        let kind = match form {
            Form::Expression => return self.read_expression(written, start),
            Form::Plain(kind) => {
                keys.push_str(written);
                keys[start..].make_ascii_lowercase();
                kind
            }
            _ => {
                let kind = key::read(written, &mut self.address, keys)?;
                check_place(written, kind, &keys[start..], form)?;
                kind
            }
        };
        if kind == Kind::Domain { self.scope_domain(written, start) } else { Ok(kind) }
    }

    fn read_expression(&mut self, source: &str, start: usize) -> Result<Kind, Problem> {
        if source.contains('\u{fffd}') {
            key::check_characters(source)?;
        }
        self.parsed.keys.text.extend(["/", source, "/"]);
        if self.thorough {
            let warning = expression::check(&self.parsed.keys.text[start..])?;
            self.parsed.problems.extend(warning);
        }
        Ok(Kind::Expression)
    }

    /// Decides whether the domain at `start` covers its subdomains.
    #[inline]
    fn scope_domain(&mut self, written: &str, start: usize) -> Result<Kind, Problem> {
        let parsed = &mut self.parsed;
        let domain = &parsed.keys.text[start..];
        let is_bare_suffix = !parsed.has_action && is_public_suffix(domain);
        if !parsed.has_action && !is_bare_suffix && !domain.contains('.') {
            return Err(key::not_an_entry(written));
        }
        if is_bare_suffix && self.options.subdomains {
            parsed.problems.push(cautions::bare_suffix(domain));
        }
        if is_bare_suffix || !self.options.subdomains {
            parsed.keys.text.insert(start, '@');
            return Ok(Kind::ExactDomain);
        }
        Ok(Kind::Domain)
    }

    /// Keeps the key at `start`, unless a feed may not hold it.
    #[inline]
    fn admit(&mut self, kind: Kind, start: usize) {
        let parsed = &mut self.parsed;
        let key = &parsed.keys.text[start..];
        let action = parsed.wording.action;
        if self.options.feed
            && let Some(overreach) = feed::overreach(kind, key, action)
        {
            return parsed.problems.push(cautions::not_for_feeds(key, overreach));
        }
        // Blocking a whole provider for some mailboxes, or for some of its mail, is no accident.
        if self.thorough && !(kind.is_domain() && parsed.is_for_some_mail()) {
            parsed.problems.extend(self.cautions.about(kind, key, action));
        }
        parsed.keys.keep(kind);
    }

    /// A forwarder's SRS address changes daily, so an entry for one also lists the sender in it.
    #[inline]
    fn admit_original(&mut self, start: usize) {
        let parsed = &mut self.parsed;
        let Some(original) = self.address.originals().last() else { return };
        parsed.problems.push(cautions::forwarded(&parsed.keys.text[start..], &original));
        let kind = push_address_key(&original, &mut parsed.keys.text);
        parsed.keys.keep(kind);
    }
}

/// Fails for a key of a kind that lines of this form do not hold.
fn check_place(written: &str, kind: Kind, key: &str, form: Form) -> Result<(), Problem> {
    let is_in_place = match (form, kind) {
        (Form::Mailboxes, Kind::Address | Kind::TaggedAddress | Kind::Login) => true,
        (Form::Mailboxes, _) => kind != Kind::Domain && key.contains('.'),
        (Form::Hosts, Kind::Domain) if is_this_host(key) => {
            let cause = "is a hosts file's name for this machine, not a sender";
            return Err(Problem::not_understood(written, cause, "remove the line"));
        }
        (Form::Hosts, _) => kind.is_domain(),
        _ => true,
    };
    if is_in_place { Ok(()) } else { Err(key::not_an_entry(written)) }
}

fn is_this_host(name: &str) -> bool {
    !name.contains('.') || (name.starts_with("localhost") && name.contains(".localdomain"))
}
