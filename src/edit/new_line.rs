//! What a user names on the command line, checked by the parser and made into a line.

use super::EditError;
use super::line_entries::{Key, LineEntries};
use crate::parse::{Context, Dialect, Lines, Options, Parser, Severity, without_comment};
use crate::rule::{Action, Expiry, Kind};
use crate::text::{Printable, is_unprintable, shortened};

/// What the new entries of one command share. Each value is one word.
pub struct Terms<'a> {
    pub action: Action,
    pub until: Option<Expiry>,
    pub recipients: &'a [String],
    pub clients: &'a [String],
    pub signers: &'a [String],
    pub note: Option<&'a str>,
    /// Who adds them, and when.
    pub byline: String,
}

pub struct NewLine {
    /// Without a comment or a line end.
    pub(super) text: String,
    /// The comment that holds the user's note.
    pub(super) note: Option<String>,
    /// The comment for a line that needs one, and gets no other.
    pub(super) byline: Option<String>,
    pub(super) entries: LineEntries,
}

impl NewLine {
    pub fn new(entry: &str, terms: &Terms<'_>, options: &Options) -> Result<Self, EditError> {
        let entry = entry.trim();
        let bare_keys = bare_keys(entry, options)?;
        let keys = keys_before_action(entry, options)?;
        let mut words = vec![entry.to_string()];
        words.extend(condition("to", terms.recipients));
        words.extend(terms.until.map(|until| format!("until={until}")));
        words.extend(condition("client", terms.clients));
        words.extend(condition("signed", terms.signers));
        // Without an action, a public suffix would not cover the domains under it.
        let has_action = terms.action != options.action || keys != bare_keys;
        if has_action {
            words.push(terms.action.word());
        }
        let text = words.join(" ");
        let comment = |text: &str| format!("# {}({})", Printable(text), Printable(&terms.byline));
        let note = terms.note.map(|note| comment(&format!("{note} ")));
        // Without a comment, `lint` takes such a line for one from a Postfix table.
        let has_wildcard =
            matches!(keys[0].kind, Kind::Subdomains | Kind::ExactDomain | Kind::Glob);
        let byline = (has_action && has_wildcard).then(|| comment(""));
        let entries = read(&format!("{text} {}", note.as_deref().unwrap_or_default()), options)?;
        if entries.keys != keys || entries.wording.action != terms.action {
            return Err(not_a_key(entry));
        }
        Ok(Self { text, note, byline, entries })
    }

    pub fn keys(&self) -> &[Key] {
        &self.entries.keys
    }

    pub fn scopes(&self) -> &[Key] {
        &self.entries.scopes
    }

    /// True if the other line's entries for the same keys and recipients are to give way.
    pub(super) fn replaces(&self, other: &LineEntries) -> bool {
        let (ours, theirs) = (&self.entries.conditions, &other.conditions);
        // A week's allow suspends a lasting block, which is to count again afterwards.
        let only_suspends = ours.until.is_some()
            && theirs.until.is_none()
            && other.wording.action != self.entries.wording.action;
        ours.clients == theirs.clients && ours.signers == theirs.signers && !only_suspends
    }

    /// True if the other line says all that this one would.
    pub(super) fn is_covered_by(&self, other: &LineEntries) -> bool {
        self.note.is_none()
            && self.entries.conditions == other.conditions
            && self.entries.wording.action == other.wording.action
            && self.entries.scoped_keys().all(|ours| other.scoped_keys().any(|it| it == ours))
    }
}

/// Each key that a line starting with this entry could have.
pub fn keys_named(entry: &str, options: &Options) -> Result<Vec<Key>, EditError> {
    let mut keys = bare_keys(entry.trim(), options)?;
    keys.extend(keys_before_action(entry.trim(), options)?);
    keys.dedup();
    Ok(keys)
}

/// These values of `to=`, in canonical form.
pub fn scopes_named(recipients: &[String], options: &Options) -> Result<Vec<Key>, EditError> {
    match condition("to", recipients) {
        Some(condition) => Ok(read(&format!("<> {condition}"), options)?.scopes),
        None => Ok(Vec::new()),
    }
}

fn condition(name: &str, values: &[String]) -> Option<String> {
    if values.is_empty() { None } else { Some(format!("{name}={}", values.join(","))) }
}

/// Fails if the text is more than keys.
fn bare_keys(entry: &str, options: &Options) -> Result<Vec<Key>, EditError> {
    if entry.contains(is_unprintable) || without_comment(entry) != entry {
        return Err(not_a_key(entry));
    }
    let entries = read(entry, options)?;
    let has_action = Parser::new(options, Dialect::Lines).parse_value(entry.as_bytes()).has_action;
    if has_action || !entries.scopes.is_empty() || !entries.conditions.is_empty() {
        return Err(not_a_key(entry));
    }
    Ok(entries.keys)
}

fn keys_before_action(entry: &str, options: &Options) -> Result<Vec<Key>, EditError> {
    let line = format!("{entry} {}", Action::Reject.word());
    read(&line, options).map(|entries| entries.keys).map_err(|_| not_a_key(entry))
}

/// Fails unless all of the line is understood.
fn read(text: &str, options: &Options) -> Result<LineEntries, EditError> {
    let mut parser = Parser::new(options, Dialect::Lines);
    let line = Lines::new(text.as_bytes(), Dialect::Lines, Context::default()).next();
    let parsed = parser.parse(&line.ok_or_else(|| not_a_key(text))?);
    match parsed.problems.iter().find(|problem| problem.severity != Severity::Warning) {
        Some(problem) => {
            Err(EditError::NotAnEntry { cause: problem.cause.clone(), fix: problem.fix.clone() })
        }
        None if parsed.entries().len() == 0 => Err(not_a_key(text)),
        None => Ok(LineEntries::of(parsed)),
    }
}

fn not_a_key(text: &str) -> EditError {
    EditError::NotAnEntry {
        cause: format!("\"{}\" is not just a sender", shortened(text, 80)),
        fix: "give an address, a domain, a pattern or a login, and the rest as options".into(),
    }
}
