//! The `[[list]]` tables.

pub(super) mod raw;

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::{Fault, fault};
use crate::address::Address;
use crate::parse::{Column, Dialect, Format, Options, Parser};
use crate::rule::{Action, KeySet, Protected, Reply, feed};
use crate::text::is_unprintable;
use crate::verdict::Origin;

/// Even in escaped form, a name must fit a file name.
const MAX_NAME_BYTES: usize = 72;

#[derive(Clone, Debug)]
pub struct List {
    pub name: Arc<str>,
    pub source: Source,
    /// `None` means everyone.
    pub recipients: Option<KeySet>,
    pub headers: Vec<Origin>,
    pub dry_run: bool,
    pub publish: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    File(ListFile),
    Redis,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ListFile {
    pub path: PathBuf,
    /// As the configuration has it, which stays the same if the whole set-up moves.
    pub written_path: PathBuf,
    pub options: Arc<Options>,
    pub false_positive_rate: f64,
}

impl List {
    pub fn file(&self) -> Option<&ListFile> {
        match &self.source {
            Source::File(file) => Some(file),
            Source::Redis => None,
        }
    }

    /// A list for some recipients does not apply where the recipient is unknown.
    pub fn applies_to(&self, recipient: Option<&Address>) -> bool {
        self.recipients
            .as_ref()
            .is_none_or(|only| recipient.is_some_and(|recipient| only.matches(recipient)))
    }

    pub fn checks(&self, origin: Origin) -> bool {
        origin == Origin::Envelope || self.headers.contains(&origin)
    }
}

pub(super) struct Defaults<'a> {
    pub folder: &'a Path,
    pub rate: f64,
    pub headers: Vec<Origin>,
    pub protected: &'a Arc<Protected>,
    pub has_redis: bool,
}

pub(super) fn validate(
    raw: Vec<raw::List>,
    defaults: &Defaults<'_>,
) -> Result<Vec<Arc<List>>, Fault> {
    if raw.is_empty() {
        return Err(fault("list", "there is none; add [[list]] with a `path`"));
    }
    let mut lists: Vec<Arc<List>> = Vec::new();
    let mut names = std::collections::HashSet::new();
    for (index, raw) in raw.iter().enumerate() {
        let within = |Fault { key, cause }| fault(&format!("list {}: {key}", index + 1), cause);
        let list = list(raw, defaults).map_err(within)?;
        if !names.insert(list.name.clone()) {
            let cause = format!(
                "an earlier list is also named \"{}\"; give each its own `name`",
                list.name
            );
            return Err(within(fault("name", cause)));
        }
        lists.push(Arc::new(list));
    }
    Ok(lists)
}

fn list(raw: &raw::List, defaults: &Defaults<'_>) -> Result<List, Fault> {
    let follows = raw.source == Some(raw::Source::Redis);
    let publish = raw.publish.unwrap_or(false);
    if (follows || publish) && !defaults.has_redis {
        return Err(fault(
            if follows { "source" } else { "publish" },
            "it needs a [redis] section",
        ));
    }
    let source = if follows {
        check_follower(raw)?;
        Source::Redis
    } else {
        Source::File(file(raw, defaults)?)
    };
    let stem = raw.path.as_ref().and_then(|path| path.file_stem());
    let name = raw.name.clone().or(stem.map(|stem| stem.to_string_lossy().into()));
    let name = name.ok_or_else(|| fault("name", "it is missing"))?;
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.chars().any(is_unprintable) {
        return Err(fault(
            "name",
            format!("it must be 1 to {MAX_NAME_BYTES} bytes of printable text"),
        ));
    }
    if raw.recipients.as_ref().is_some_and(Vec::is_empty) {
        return Err(fault(
            "recipients",
            "it is empty, so the list would apply to nobody; leave it out for everyone",
        ));
    }
    Ok(List {
        name: name.into(),
        source,
        recipients: raw
            .recipients
            .as_deref()
            .map(|entries| key_set("recipients", entries))
            .transpose()?,
        headers: raw.headers.as_ref().unwrap_or(&defaults.headers).clone(),
        dry_run: raw.dry_run,
        publish,
    })
}

fn check_follower(raw: &raw::List) -> Result<(), Fault> {
    let publishers_keys = [
        ("path", raw.path.is_some()),
        ("action", raw.action.is_some()),
        ("reply", raw.reply.is_some()),
        ("format", raw.format.is_some()),
        ("column", raw.column.is_some()),
        ("subdomains", raw.subdomains.is_some()),
        ("feed", raw.feed.is_some()),
        ("publish", raw.publish == Some(true)),
    ];
    match publishers_keys.into_iter().find(|&(_, is_set)| is_set) {
        Some((key, _)) => {
            Err(fault(key, "a list with source = \"redis\" takes this from its publisher"))
        }
        None => Ok(()),
    }
}

fn file(raw: &raw::List, defaults: &Defaults<'_>) -> Result<ListFile, Fault> {
    let path = raw.path.as_ref().ok_or_else(|| fault("path", "it is missing"))?;
    let format = raw.format.unwrap_or_else(|| Format::of_path(path));
    let action = raw.action.unwrap_or_default();
    let feed = raw.feed.unwrap_or(false);
    if feed && !feed::may_have_action(action) {
        return Err(fault(
            "action",
            "a feed cannot allow senders; remove `feed = true` if you trust the list",
        ));
    }
    let column = raw.column.as_ref().map(column).transpose()?;
    match (&column, format) {
        (None, _) | (_, Format::Csv) | (Some(Column::Name(_)), Format::Json) => {}
        (_, Format::Json) => return Err(fault("column", "for JSON it must be a field's name")),
        _ => return Err(fault("column", "it needs format = \"csv\" or \"json\"")),
    }
    Ok(ListFile {
        path: defaults.folder.join(path),
        written_path: path.components().filter(|part| *part != Component::CurDir).collect(),
        false_positive_rate: defaults.rate,
        options: Arc::new(Options {
            format,
            column,
            action,
            reply: raw.reply.as_deref().map(|text| reply(action, text)).transpose()?,
            subdomains: raw.subdomains.unwrap_or(true),
            feed,
            protected: defaults.protected.clone(),
        }),
    })
}

fn column(value: &toml::Value) -> Result<Column, Fault> {
    let number = value.as_integer().or_else(|| value.as_str()?.parse().ok());
    match (number, value.as_str()) {
        (Some(number @ 1..), _) => Ok(Column::Number(number as usize)),
        (None, Some(name)) if !name.trim().is_empty() => Ok(Column::Name(name.into())),
        _ => Err(fault("column", "it must be a name, or a number from 1")),
    }
}

fn reply(action: Action, text: &str) -> Result<Reply, Fault> {
    let (code, words) =
        Reply::split_code(text).map_or((None, text), |(code, words)| (Some(code), words));
    if code.is_some_and(|code| (code < 500) != (action == Action::Defer)) {
        return Err(fault(
            "reply",
            "a 5NN code goes with action = \"reject\", and a 4NN code with \"defer\"",
        ));
    }
    Reply::for_action(action, code, words)
        .ok_or_else(|| fault("reply", "only reject and defer have a reply"))
}

/// Recipients, written like a list's entries.
pub(super) fn key_set(key: &str, entries: &[String]) -> Result<KeySet, Fault> {
    let options = Options::default();
    let mut set = KeySet::default();
    let mut parser = Parser::trusting(&options, Dialect::Cells);
    for entry in entries {
        let parsed = parser.parse_value(entry.as_bytes());
        let is_plain = !parsed.has_action
            && parsed.problems.is_empty()
            && parsed.entries().all(|(kind, _)| !kind.is_pattern());
        if !is_plain || parsed.entries().len() == 0 {
            let cause = format!(
                "\"{entry}\" is not an address, a domain or a local part such as \"postmaster@\""
            );
            return Err(fault(key, cause));
        }
        parsed.entries().for_each(|(kind, key)| set.insert(kind, key));
    }
    Ok(set)
}
