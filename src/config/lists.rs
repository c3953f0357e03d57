//! The `[[list]]` tables.

mod raw;

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

pub use raw::RawList;
use raw::SourceKind;

use super::invalid::InvalidKey;
use super::key_set::parse_key_set;
use crate::parse::{Column, Format, Options};
use crate::rule::{Action, KeySet, Protected, Reply, feed};
use crate::text::is_unprintable;
use crate::verdict::Origin;

/// Even in escaped form, a name must fit a file name.
const MAX_NAME_BYTES: usize = 72;

#[derive(Clone, Debug)]
pub struct ListSettings {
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

impl ListSettings {
    pub fn file(&self) -> Option<&ListFile> {
        match &self.source {
            Source::File(file) => Some(file),
            Source::Redis => None,
        }
    }

    pub fn checks(&self, origin: Origin) -> bool {
        matches!(origin, Origin::Envelope | Origin::Login) || self.headers.contains(&origin)
    }
}

/// What a list takes from the rest of the configuration.
pub struct ListDefaults<'a> {
    pub folder: &'a Path,
    pub false_positive_rate: f64,
    pub headers: Vec<Origin>,
    pub protected: &'a Arc<Protected>,
    pub has_redis: bool,
}

pub fn validate(
    tables: &[RawList],
    defaults: &ListDefaults<'_>,
) -> Result<Vec<Arc<ListSettings>>, InvalidKey> {
    if tables.is_empty() {
        return Err(InvalidKey::new("list", "there is none; add [[list]] with a `path`"));
    }
    let mut lists = Vec::new();
    let mut names = HashSet::new();
    for (index, raw) in tables.iter().enumerate() {
        let in_list = |key: &str| format!("list {}: {key}", index + 1);
        let list = list(raw, defaults)
            .map_err(|error| InvalidKey::new(&in_list(&error.key), error.cause))?;
        if !names.insert(list.name.clone()) {
            let name = &list.name;
            let cause =
                format!("an earlier list is also named \"{name}\"; give each its own `name`");
            return Err(InvalidKey::new(&in_list("name"), cause));
        }
        lists.push(Arc::new(list));
    }
    Ok(lists)
}

fn list(raw: &RawList, defaults: &ListDefaults<'_>) -> Result<ListSettings, InvalidKey> {
    let follows = raw.source == Some(SourceKind::Redis);
    let publish = raw.publish.unwrap_or(false);
    if (follows || publish) && !defaults.has_redis {
        let key = if follows { "source" } else { "publish" };
        return Err(InvalidKey::new(key, "it needs a [redis] section"));
    }
    let source = if follows {
        check_follower(raw)?;
        Source::Redis
    } else {
        Source::File(file(raw, defaults)?)
    };
    Ok(ListSettings {
        name: name(raw)?.into(),
        source,
        recipients: raw.recipients.as_deref().map(recipients).transpose()?,
        headers: raw.headers.as_ref().unwrap_or(&defaults.headers).clone(),
        dry_run: raw.dry_run,
        publish,
    })
}

fn name(raw: &RawList) -> Result<String, InvalidKey> {
    let stem = raw.path.as_deref().and_then(Path::file_stem);
    let name = match (&raw.name, stem) {
        (Some(name), _) => name.clone(),
        (None, Some(stem)) => stem.to_string_lossy().into(),
        (None, None) if raw.path.is_some() => {
            return Err(InvalidKey::new("path", "it names no file"));
        }
        (None, None) => return Err(InvalidKey::new("name", "it is missing")),
    };
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.chars().any(is_unprintable) {
        let cause = format!("it must be 1 to {MAX_NAME_BYTES} bytes of printable text");
        return Err(InvalidKey::new("name", cause));
    }
    Ok(name)
}

fn recipients(entries: &[String]) -> Result<KeySet, InvalidKey> {
    if entries.is_empty() {
        let cause = "it is empty, so the list would apply to nobody; leave it out for everyone";
        return Err(InvalidKey::new("recipients", cause));
    }
    parse_key_set(entries).map_err(|error| InvalidKey::new("recipients", error))
}

fn check_follower(raw: &RawList) -> Result<(), InvalidKey> {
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
    for (key, is_set) in publishers_keys {
        if is_set {
            let cause = "a list with source = \"redis\" takes this from its publisher";
            return Err(InvalidKey::new(key, cause));
        }
    }
    Ok(())
}

fn file(raw: &RawList, defaults: &ListDefaults<'_>) -> Result<ListFile, InvalidKey> {
    let path = raw.path.as_ref().ok_or_else(|| InvalidKey::new("path", "it is missing"))?;
    let format = raw.format.unwrap_or_else(|| Format::of_path(path));
    let action = raw.action.unwrap_or_default();
    let feed = raw.feed.unwrap_or(false);
    if feed && !feed::may_have_action(action) {
        return Err(InvalidKey::new(
            "action",
            "a feed cannot allow senders; remove `feed = true` if you trust the list",
        ));
    }
    let column = raw.column.as_ref().map(column).transpose()?;
    match (&column, format) {
        (None, _) | (_, Format::Csv) | (Some(Column::Name(_)), Format::Json) => {}
        (_, Format::Json) => {
            return Err(InvalidKey::new("column", "for JSON it must be a field's name"));
        }
        _ => return Err(InvalidKey::new("column", "it needs format = \"csv\" or \"json\"")),
    }
    Ok(ListFile {
        path: defaults.folder.join(path),
        written_path: path.components().filter(|part| *part != Component::CurDir).collect(),
        false_positive_rate: defaults.false_positive_rate,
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

fn column(value: &toml::Value) -> Result<Column, InvalidKey> {
    let number = match value.as_str() {
        Some(text) => text.parse().ok(),
        None => value.as_integer(),
    };
    match (number, value.as_str()) {
        (Some(number @ 1..), _) => Ok(Column::Number(number as usize)),
        (None, Some(name)) if !name.trim().is_empty() => Ok(Column::Name(name.into())),
        _ => Err(InvalidKey::new("column", "it must be a name, or a number from 1")),
    }
}

fn reply(action: Action, text: &str) -> Result<Reply, InvalidKey> {
    let reply = match Reply::split_code(text) {
        None => Reply::for_action(action, None, text),
        Some((code, words)) => {
            let is_temporary = code < 500;
            if is_temporary != (action == Action::Defer) {
                let cause =
                    "a 5NN code goes with action = \"reject\", and a 4NN code with \"defer\"";
                return Err(InvalidKey::new("reply", cause));
            }
            Reply::for_action(action, Some(code), words)
        }
    };
    reply.ok_or_else(|| InvalidKey::new("reply", "only reject and defer have a reply"))
}
