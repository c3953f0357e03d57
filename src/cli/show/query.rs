//! Finds the entries of one version that the options of `show` ask for.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io;

use jiff::Timestamp;
use memchr::memmem::Finder;

use super::row::Row;
use crate::address::Address;
use crate::cli::Failure;
use crate::config::parse_key_set;
use crate::edit::{Key, keys_named};
use crate::hits::{EntryId, ListHits};
use crate::load::Version;
use crate::parse::{Dialect, Line, Parsed, comment_of};
use crate::rule::{KeySet, Kind, ScopedKey, sample_senders};
use crate::store::disk::DiskStore;
use crate::text::lossy_text;

/// A mailbox or a domain.
pub struct RecipientQuery {
    keys: KeySet,
    sample: Address,
}

impl RecipientQuery {
    pub fn new(text: &str) -> Result<Self, Failure> {
        let keys = parse_key_set(&[text.into()])
            .map_err(|error| Failure::Message(format!("--to: {error}")))?;
        let sample = keys.iter().next().map(|(kind, key)| sample_of(kind, key)).unwrap_or_default();
        Ok(Self { keys, sample })
    }

    fn meets(&self, (kind, scope): (Kind, &str)) -> bool {
        let mut own = KeySet::default();
        own.insert(kind, scope);
        own.matches(&self.sample) || self.keys.matches(&sample_of(kind, scope))
    }
}

fn sample_of(kind: Kind, key: &str) -> Address {
    Address::from_envelope(&sample_senders(kind, key).concat())
}

struct TextQuery {
    lower_case: Finder<'static>,
    /// What the text is as an entry, if it is one.
    keys: Vec<Key>,
}

impl TextQuery {
    fn is_in(&self, text: &[u8]) -> bool {
        self.lower_case.find(lossy_text(text).to_lowercase().as_bytes()).is_some()
    }
}

pub struct Query<'a> {
    store: &'a DiskStore,
    text: Option<TextQuery>,
    recipient: Option<&'a RecipientQuery>,
    /// An entry must have come, and had its last hit, before this.
    idle_since: Option<Timestamp>,
    now: Timestamp,
}

impl<'a> Query<'a> {
    pub fn new(
        text: Option<&str>,
        recipient: Option<&'a RecipientQuery>,
        version: &'a Version,
        idle_since: Option<Timestamp>,
    ) -> Self {
        let store = &*version.store;
        let text = text.map(|text| TextQuery {
            lower_case: Finder::new(&text.to_lowercase()).into_owned(),
            keys: keys_named(text, store.options()).unwrap_or_default(),
        });
        Self { store, text, recipient, idle_since, now: Timestamp::now() }
    }

    /// In file order.
    pub fn visit_rows(
        &self,
        list: &str,
        hits: Option<&ListHits>,
        mut visit: impl FnMut(&Row<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let keys = self.text.iter().flat_map(|text| &text.keys);
        let keys = keys.map(|key| ScopedKey { kind: key.kind, key: &key.text, scope: None });
        let indexed = self.store.chunks_with(keys)?;
        let indexed: HashSet<_> = indexed.iter().map(|chunk| chunk.position()).collect();
        let mut parser = self.store.parser();
        for chunk in self.store.text().chunks() {
            if indexed.contains(&chunk.position()) || self.may_want(&chunk.text()?) {
                chunk.visit_lines(&mut parser, |number, line, parsed| {
                    self.visit_line(list, number, line, parsed, hits, &mut visit)
                })?;
            }
        }
        Ok(())
    }

    /// The index does not lead to entries with `to=`, so lines with conditions are always read.
    fn may_want(&self, chunk: &[u8]) -> bool {
        let is_found = || self.text.as_ref().is_none_or(|text| text.is_in(chunk));
        chunk.contains(&b'=') || (self.recipient.is_none() && is_found())
    }

    fn visit_line(
        &self,
        list: &str,
        number: u64,
        line: &Line<'_>,
        parsed: &Parsed,
        hits: Option<&ListHits>,
        visit: &mut impl FnMut(&Row<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.recipient.is_some_and(|wanted| !parsed.scopes().any(|scope| wanted.meets(scope))) {
            return Ok(());
        }
        let is_line_found = self.text.as_ref().is_none_or(|text| text.is_in(line.text));
        let is_named = |key| self.text.iter().flat_map(|it| &it.keys).any(|it| it.text == key);
        let mut conditions = None;
        for (_, key) in parsed.entries().filter(|&(_, key)| is_line_found || is_named(key)) {
            let usage = hits.map(|hits| Usage::of(parsed, key, hits));
            if self.idle_since.is_some_and(|start| usage.is_none_or(|it| it.idle_since >= start)) {
                continue;
            }
            visit(&Row {
                list,
                line: number,
                rule: key,
                conditions: conditions.get_or_insert_with(|| conditions_text(parsed)),
                lapsed: parsed.conditions.as_ref().is_some_and(|it| it.has_lapsed(self.now)),
                action: parsed.wording.action,
                hits: usage.map(|usage| usage.hits),
                last_hit: usage.and_then(|usage| usage.last_hit),
                note: self.note_of(line),
            })?;
        }
        Ok(())
    }

    fn note_of<'l>(&self, line: &Line<'l>) -> Option<Cow<'l, str>> {
        if self.store.text().dialect() == Dialect::Cells {
            return None;
        }
        let note = comment_of(line.text).trim_ascii().strip_prefix(b"#")?.trim_ascii();
        (!note.is_empty()).then(|| lossy_text(note))
    }
}

/// The hits of one key, for all the recipients on its line.
#[derive(Clone, Copy, Default)]
struct Usage {
    hits: u64,
    last_hit: Option<Timestamp>,
    idle_since: Timestamp,
}

impl Usage {
    fn of(parsed: &Parsed, key: &str, hits: &ListHits) -> Self {
        let mut scoped = parsed.keys_where(|own| own.key == key);
        // Several recipients can share a stand-in.
        scoped.sort_unstable_by_key(|own| own.scope);
        scoped.dedup();
        let mut usage = Self::default();
        for own in scoped {
            let entry = hits.of(EntryId::on_line(parsed, own));
            usage.hits += u64::from(entry.hits);
            usage.last_hit = usage.last_hit.max(entry.last_hit());
            usage.idle_since = usage.idle_since.max(entry.idle_since());
        }
        usage
    }
}

fn conditions_text(parsed: &Parsed) -> String {
    let scopes: Vec<_> = parsed.scopes().map(|(_, scope)| scope).collect();
    let to = (!scopes.is_empty()).then(|| format!("to={}", scopes.join(",")));
    let words = to.into_iter().chain(parsed.conditions.as_ref().map(ToString::to_string));
    words.collect::<Vec<_>>().join(" ")
}
