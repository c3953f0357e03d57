//! Entries that are well-formed, but would do more or less than their author thinks.

use std::collections::HashSet;

use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::options::Options;
use super::problem::Problem;
use crate::address::Address;
use crate::limits::LINE_ENTRIES;
use crate::rule::feed::Overreach;
use crate::rule::{Action, Kind};
use crate::text::grouped;

const IF_YOU_MEAN_IT: &str = "put it in a list of your own if you mean it";

pub fn bare_suffix(suffix: &str) -> Problem {
    let cause = format!("is a public suffix, so it matches only addresses at {suffix} itself");
    let fix = format!("write .{suffix} to cover every domain under it, or remove the line");
    Problem::warning(suffix, &cause, fix)
}

pub fn forwarded(key: &str, original: &Address) -> Problem {
    let cause =
        format!("is a forwarder's SRS address, so it also lists the original sender, {original}");
    Problem::warning(key, &cause, format!("write {original}"))
}

pub fn address_after_allow(text: &str) -> Problem {
    let cause = "follows an allow, so the address in it is not listed";
    Problem::warning(text, cause, "write one entry a line, or put # before a note")
}

pub fn not_for_feeds(key: &str, overreach: Overreach) -> Problem {
    let covered = match overreach {
        Overreach::PublicSuffix => "a whole public suffix",
        Overreach::NullSender => "every bounce",
        Overreach::LocalPart => "a local part at every domain",
        Overreach::Login => "a login",
    };
    Problem::ignored(key, &format!("covers {covered}, which a feed may not block"), IF_YOU_MEAN_IT)
}

pub fn conditions_not_for_feeds(text: &str) -> Problem {
    let cause = "has a condition other than until=, which a feed may not use";
    Problem::ignored(text, cause, IF_YOU_MEAN_IT)
}

pub fn too_many_entries(first_key: &str) -> Problem {
    let limit = grouped(LINE_ENTRIES as u64);
    let cause = format!("starts a line whose keys times recipients pass the limit of {limit}");
    Problem::not_understood(first_key, &cause, "split it over several lines")
}

pub struct Cautions<'a> {
    options: &'a Options,
    /// Built at first need, since a look-up parses one line and needs none.
    protected: Option<HashSet<&'a str, Xxh3DefaultBuilder>>,
}

impl<'a> Cautions<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, protected: None }
    }

    /// A warning for an entry, if it deserves one.
    pub fn about(&mut self, kind: Kind, key: &str, action: Action) -> Option<Problem> {
        if kind == Kind::Glob && !key.contains('@') && !key.starts_with('*') {
            let cause = "has no @, so it is matched from the start of the whole address";
            let fix = format!("write *@{key} for domains, or {key}@ for local parts");
            return Some(Problem::warning(key, cause, fix));
        }
        if !kind.is_domain() || !action.blocks() {
            return None;
        }
        let protected =
            self.protected.get_or_insert_with(|| self.options.protected.domains().collect());
        let domain = key.trim_start_matches(['@', '.']);
        if self.options.feed {
            let mut names =
                std::iter::successors(Some(domain), |name| Some(name.split_once('.')?.1));
            let is_protected = names.any(|name| protected.contains(name));
            let cause = "is protected, so in a feed this entry blocks nothing";
            return is_protected.then(|| Problem::warning(key, cause, IF_YOU_MEAN_IT));
        }
        let cause = "blocks the whole of a protected domain, which many senders share";
        let fix = "set `feed = true` if this list is somebody else's data";
        protected.contains(domain).then(|| Problem::warning(key, cause, fix))
    }
}
