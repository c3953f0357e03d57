//! `bloomgate block` and `bloomgate allow`

use std::env;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::{Span, Timestamp, Zoned};

use super::apply::{Edited, apply};
use super::verdicts::{Verdicts, Wanted};
use super::{ListChoice, one_word};
use crate::cli::check::{SavedMail, names_file};
use crate::cli::{CommandResult, Failure, file_error, lists};
use crate::config::{Config, ListSettings};
use crate::edit::{Key, NewLine, Plan, Terms, keys_named};
use crate::parse::Options;
use crate::rule::feed::{Overreach, overreach};
use crate::rule::{Action, Expiry, Kind, parse_network};

#[derive(clap::Args)]
struct EntryArgs {
    /// Addresses, domains, patterns or login:NAME, as in a list
    #[arg(value_name = "ENTRY", required_unless_present = "message")]
    entries: Vec<String>,
    /// Take the From address of this saved mail, without its +tag; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "entries")]
    message: Option<PathBuf>,
    /// Let the entry lapse after this long: 12h, 30d, 2w or 6mo
    #[arg(long = "for", value_name = "SPAN", value_parser = parse_span)]
    after_span: Option<Expiry>,
    /// Let the entry lapse at the end of this day in UTC, or at this RFC 3339 time
    #[arg(long, value_name = "DATE", value_parser = parse_date, conflicts_with = "after_span")]
    until: Option<Expiry>,
    /// Only for this mailbox or domain; may be repeated
    #[arg(long, value_name = "RECIPIENT", value_parser = one_word)]
    to: Vec<String>,
    /// A comment for the list, with your name and the date; the sender never sees it
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    list: ListChoice,
}

#[derive(clap::Args)]
pub struct BlockArgs {
    #[command(flatten)]
    entry: EntryArgs,
    /// What happens to the mail [default: the list's action if that blocks, or else reject]
    #[arg(long, ignore_case = true, value_parser = blocking_action())]
    action: Option<Action>,
    /// Block even a protected domain or a public suffix
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub struct AllowArgs {
    #[command(flatten)]
    entry: EntryArgs,
    /// Only mail with a valid DKIM signature of this domain; may be repeated
    #[arg(long, value_name = "DOMAIN", value_parser = one_word)]
    signed: Vec<String>,
    /// Only mail from this IP address or network; may be repeated
    #[arg(long, value_name = "NETWORK", value_parser = one_word)]
    client: Vec<String>,
}

pub fn block(args: &BlockArgs, config: &Config) -> CommandResult {
    let list = args.entry.list.find(config)?;
    let options = &lists::file_of(list)?.options;
    let usual = if options.action.blocks() { options.action } else { Action::Reject };
    let lines = args.entry.lines(&args.entry.terms(args.action.unwrap_or(usual)), options)?;
    if !args.force {
        lines.iter().flat_map(NewLine::keys).try_for_each(|key| check_reach(key, options))?;
    }
    let edited = apply(config, list, |store| Plan::adding(store, &lines))?;
    check_verdicts(config, list, &edited, &lines, Wanted::Blocked, None);
    Ok(edited.is_served)
}

pub fn allow(args: &AllowArgs, config: &Config) -> CommandResult {
    let list = args.entry.list.find(config)?;
    let terms =
        Terms { clients: &args.client, signers: &args.signed, ..args.entry.terms(Action::Allow) };
    let lines = args.entry.lines(&terms, &lists::file_of(list)?.options)?;
    let edited = apply(config, list, |store| Plan::adding(store, &lines))?;
    // Only a real message can carry a signature.
    if args.signed.is_empty() {
        let first_client = args.client.first().and_then(|text| text.split(',').next());
        let client = first_client.and_then(parse_network).map(|network| network.addr());
        check_verdicts(config, list, &edited, &lines, Wanted::Accepted, client);
    }
    Ok(edited.is_served)
}

fn check_verdicts(
    config: &Config,
    list: &ListSettings,
    edited: &Edited,
    lines: &[NewLine],
    wanted: Wanted,
    client: Option<std::net::IpAddr>,
) {
    let Some(mut verdicts) = Verdicts::after_edit(config, list, &edited.version, client) else {
        return;
    };
    for line in lines {
        verdicts.are_as_wanted(line.keys(), line.scopes(), wanted);
    }
}

impl EntryArgs {
    fn terms(&self, action: Action) -> Terms<'_> {
        Terms {
            action,
            until: self.after_span.or(self.until),
            recipients: &self.to,
            clients: &[],
            signers: &[],
            note: self.note.as_deref(),
            byline: format!("{}, {}", user_name(), Zoned::now().date()),
        }
    }

    fn lines(&self, terms: &Terms<'_>, options: &Options) -> Result<Vec<NewLine>, Failure> {
        if let Some(path) = &self.message {
            return Ok(vec![NewLine::new(&author_of(path, options)?, terms, options)?]);
        }
        // Expressions and URLs have slashes too, and the parser knows them.
        let is_file = |entry: &&String| {
            Path::new(entry).is_file()
                || (names_file(entry) && !entry.starts_with(['/', '^']) && !entry.contains("://"))
        };
        if let Some(file) = self.entries.iter().find(is_file) {
            let text = format!("{file} names a file, not a sender; use `--message {file}`");
            return Err(Failure::Message(text));
        }
        self.entries.iter().map(|entry| Ok(NewLine::new(entry, terms, options)?)).collect()
    }
}

/// An entry for the one address in the mail's From, and for no other, whatever that holds.
fn author_of(path: &Path, options: &Options) -> Result<String, Failure> {
    let authors = SavedMail::read(path)?.authors().map_err(|cause| file_error(path, cause))?;
    let [author] = &authors[..] else {
        let names: Vec<_> = authors.iter().map(ToString::to_string).collect();
        let cause = if names.is_empty() {
            "its From has no address".into()
        } else {
            format!("its From has several addresses, so name one: {}", names.join(", "))
        };
        return Err(file_error(path, cause));
    };
    let local = author.untagged().unwrap_or(author.mailbox());
    let mut key = String::new();
    author.push_key(local, &mut key);
    // `*@gmail.com` is a valid address, and a very different entry.
    let spellings = [format!("{local}@{}", author.domain()), key.clone(), quoted(&key)];
    let is_exact = |entry: &String| {
        let first_key = keys_named(entry, options).ok().and_then(|keys| keys.into_iter().next());
        first_key.is_some_and(|own| own.kind == Kind::Address && own.text == key)
    };
    let entry = spellings.into_iter().find(is_exact);
    entry.ok_or_else(|| file_error(path, format!("its From, {author}, is not a full address")))
}

fn quoted(address: &str) -> String {
    let (local, domain) = address.rsplit_once('@').unwrap_or((address, ""));
    format!("\"{local}\"@{domain}")
}

/// Fails for an entry that would block far more people than one sender.
fn check_reach(key: &Key, options: &Options) -> Result<(), Failure> {
    let covered = if overreach(key.kind, &key.text, Action::Reject) == Some(Overreach::PublicSuffix)
    {
        "a whole public suffix".into()
    } else if let Some(domain) = options.protected.first_covered_by(key.kind, &key.text) {
        format!("all of {domain}, a protected domain that many senders share")
    } else {
        return Ok(());
    };
    Err(Failure::Message(format!("{} covers {covered}; add --force if you mean it", key.text)))
}

fn user_name() -> String {
    let name = ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(|name| env::var(name).ok());
    name.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()))
}

fn blocking_action() -> impl TypedValueParser<Value = Action> {
    let actions = [Action::Reject, Action::Defer, Action::Discard, Action::Hold, Action::Tag];
    PossibleValuesParser::new(actions.map(Action::name)).map(move |name| {
        let named = actions.into_iter().find(|action| name.eq_ignore_ascii_case(action.name()));
        named.unwrap_or_default()
    })
}

fn parse_span(text: &str) -> Result<Expiry, &'static str> {
    let end = || -> Option<Timestamp> {
        let span = text.parse::<Span>().ok().filter(|span| span.is_positive())?;
        let end = Zoned::now().checked_add(span).ok()?.timestamp();
        Timestamp::from_second(end.as_second() + 1).ok()
    };
    end().map(Expiry).ok_or("write a span such as 12h, 30d, 2w or 6mo")
}

fn parse_date(text: &str) -> Result<Expiry, &'static str> {
    match Expiry::parse(text) {
        Some(expiry) if expiry.0 > Timestamp::now() => Ok(expiry),
        Some(_) => Err("that has passed"),
        None => Err("write a day such as 2027-03-01, or a time such as 2027-03-01T18:00:00+01:00"),
    }
}
