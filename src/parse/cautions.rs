//! Entries that are well-formed, but would block more or less than their author thinks.

use std::collections::HashSet;

use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::{Options, Problem, Severity};
use crate::address::Address;
use crate::rule::{Kind, pattern_matches};

/// True for `com`, `co.uk` and the like, by the ICANN part of the public suffix list.
pub fn is_public_suffix(domain: &str) -> bool {
    let suffix = psl::suffix(domain.as_bytes());
    suffix.is_some_and(|s| s.typ() == Some(psl::Type::Icann) && s.as_bytes().len() == domain.len())
        || is_ruled_only_below(domain)
}

/// Some top-level domains, such as `za` and `ck`, appear in the list only through their children.
fn is_ruled_only_below(domain: &str) -> bool {
    !domain.contains('.')
        && psl::suffix(format!("co.{domain}").as_bytes()).is_some_and(|suffix| suffix.is_known())
}

pub fn bare_suffix(suffix: &str) -> Problem {
    let cause = format!("is a public suffix, so it matches only addresses at {suffix} itself");
    let mend = format!("write .{suffix} to cover every domain under it, or remove the line");
    Problem::warning(suffix, &cause, mend)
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

    /// Why a feed's entry must be left out, if it must.
    pub fn too_wide_for_feed(&self, kind: Kind, key: &str) -> Option<Problem> {
        let too_wide = self.options.feed
            && match kind {
                Kind::Domain | Kind::Subdomains => {
                    let domain = key.trim_start_matches('.');
                    !domain.contains('.') || is_public_suffix(domain)
                }
                Kind::Glob | Kind::Expression => pattern_matches(kind, key, strangers(key)),
                _ => false,
            };
        too_wide.then(|| {
            let cause = "covers a whole public suffix, which a feed may not block";
            Problem::new(
                Severity::Ignored,
                key,
                cause,
                "put it in a list of your own if you mean it",
            )
        })
    }

    /// A warning for a blocking entry, if it deserves one.
    pub fn about_block(&mut self, kind: Kind, key: &str) -> Option<Problem> {
        if kind == Kind::Glob && !key.contains('@') && !key.starts_with('*') {
            let cause = "has no @, so it is matched from the start of the whole address";
            return Some(Problem::warning(
                key,
                cause,
                format!("write *@{key} for domains, or {key}@ for local parts"),
            ));
        }
        if !kind.is_domain() {
            return None;
        }
        let protected =
            self.protected.get_or_insert_with(|| self.options.protected.domains().collect());
        let domain = key.trim_start_matches(['@', '.']);
        if self.options.feed {
            let mut names =
                std::iter::successors(Some(domain), |name| Some(name.split_once('.')?.1));
            let cause = "is protected, so in a feed this entry blocks nothing";
            let mend = "put it in a list of your own if you mean it";
            return names
                .any(|name| protected.contains(name))
                .then(|| Problem::warning(key, cause, mend));
        }
        let cause = "blocks the whole of a protected domain, which many senders share";
        let mend = "set `feed = true` if this list is somebody else's data";
        protected.contains(domain).then(|| Problem::warning(key, cause, mend))
    }
}

/// Made-up addresses under common suffixes and under those that the pattern names.
fn strangers(pattern: &str) -> impl Iterator<Item = String> {
    let plain = pattern.replace(['\\', '[', ']'], "").to_lowercase();
    let names = plain.split(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '-');
    let named = names.map(|name| name.trim_matches('.')).filter(|name| is_public_suffix(name));
    let suffixes: Vec<String> = named.chain(["com", "net", "org"]).map(String::from).collect();
    suffixes.into_iter().map(|suffix| stranger_under(&suffix).to_string())
}

fn stranger_under(suffix: &str) -> Address {
    Address::new("qzvkw", &format!("jxqzw.{suffix}"))
}

/// A made-up sender who shares nothing with this one but the public suffix.
pub fn stranger_beside(address: &Address) -> Address {
    let mut suffixes = address.domain_and_parents();
    stranger_under(
        suffixes
            .find(|domain| !domain.contains('.') || is_public_suffix(domain))
            .unwrap_or("invalid"),
    )
}
