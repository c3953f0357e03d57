//! Keys that do nothing in a Postfix table, and are in force here.

use std::io;

use crate::load::Version;
use crate::parse::{Dialect, Line, Parsed, Problem};
use crate::rule::Kind;

pub struct PostfixCheck {
    /// Every entry has an action, as Postfix demands.
    is_access_table: bool,
}

impl PostfixCheck {
    /// Returns `None` if the list can have no such key.
    pub fn of(version: &Version) -> io::Result<Option<Self>> {
        let store = &version.store;
        let kinds = version.blocklist.summary.kinds.general;
        let has_wildcards = [Kind::Subdomains, Kind::ExactDomain, Kind::Glob]
            .into_iter()
            .any(|kind| kinds.contains(kind));
        if !has_wildcards || !matches!(store.text().dialect(), Dialect::Lines | Dialect::Postfix) {
            return Ok(None);
        }
        let mut parser = store.parser();
        let mut is_access_table = true;
        for placed in store.text().chunks() {
            placed.visit_lines(&mut parser, |_, _, parsed| {
                is_access_table &= parsed.has_action || parsed.entries().len() == 0;
                Ok(())
            })?;
            if !is_access_table {
                break;
            }
        }
        Ok(Some(Self { is_access_table }))
    }

    /// Postfix has no comments after an entry, so a line with one was not written for it.
    pub fn difference(&self, line: &Line<'_>, parsed: &Parsed) -> Option<Problem> {
        let (kind, key) =
            parsed.entries().next().filter(|_| parsed.has_action && parsed.always_counts())?;
        let text = String::from_utf8_lossy(line.text);
        let mut words = text.split_whitespace();
        let written = words.next()?;
        if words.any(|word| word.starts_with('#')) {
            return None;
        }
        let meaning = match kind {
            Kind::Subdomains if written.starts_with('.') => {
                "matches nothing in Postfix by default, but covers every subdomain here"
            }
            Kind::Subdomains | Kind::ExactDomain | Kind::Glob
                if self.is_access_table && written.contains(['@', '*', '?']) =>
            {
                "matches nothing in a Postfix access table, but is in force here"
            }
            _ => return None,
        };
        let usual = if kind == Kind::Glob {
            "remove it".into()
        } else {
            format!(
                "write {} for the domain and its subdomains",
                key.trim_start_matches(['.', '@'])
            )
        };
        let fix = format!("{usual}, or add a # comment to the line to keep it");
        Some(Problem::warning(written, meaning, fix))
    }
}
