//! `bloomgate check`: judges senders or a saved mail by the lists on disk, as the daemon would.
//!
//! It needs no daemon, but says so if one is running that has other versions or settings.

mod bulk;
mod checker;
mod explain;
mod line;
mod mail;
mod sender;

use std::io::{self, Write};
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use jiff::Timestamp;

use super::lists;
use super::result::{CommandResult, note};
use crate::address::{Recipient, Syntax};
use crate::config::Config;
use crate::daemon::control;
use crate::judge::Message;
use crate::rule::LOGIN_PREFIX;
use crate::verdict::Verdict;
pub use checker::{Checker, OutputFormat};
pub use line::describe as describe_verdict;
pub use mail::SavedMail;
pub use sender::names_file;
use sender::{refuse_file_name, sender_for};

#[derive(clap::Args)]
pub struct Args {
    /// Envelope senders; a domain means any sender there, <> is the null sender, and - reads them from standard input, one a line
    #[arg(value_name = "ADDRESS", required_unless_present_any = ["message", "login"])]
    addresses: Vec<String>,
    /// Judge a saved mail; its envelope sender is ADDRESS, or else its Return-Path
    #[arg(long, value_name = "FILE")]
    message: Option<PathBuf>,
    /// Judge mail to this recipient, with any lists and exemptions that apply to it; may be repeated
    #[arg(long = "recipient", value_name = "ADDRESS")]
    recipients: Vec<String>,
    /// Judge mail from this IP address
    #[arg(long, value_name = "IP")]
    client: Option<IpAddr>,
    /// Judge mail from a user who has logged in with this name
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    login: Option<String>,
    /// Judge until= by this time: 2027-03-01T18:00:00Z, or 2027-03-01 for the start of that day in UTC
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    at: Option<Timestamp>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, config: &Config) -> CommandResult {
    for address in &args.addresses {
        refuse_file_name(address)?;
    }
    let versions = lists::all_for_judging(config, None)?;
    compare_with_daemon(config, &versions);
    let checker = Checker {
        config,
        judge: lists::judge(config, versions, |_| false).into(),
        recipient: None,
        names_recipient: args.recipients.len() > 1,
        client: args.client,
        login: args.login.clone().unwrap_or_default(),
        time: args.at,
        format: if args.json { OutputFormat::Json } else { OutputFormat::Text },
    };
    let for_recipient = |text: &String| Checker {
        recipient: Some(Recipient::new(text.as_bytes(), Syntax::Smtp)),
        ..checker.clone()
    };
    let mut checkers: Vec<_> = args.recipients.iter().map(for_recipient).collect();
    if checkers.is_empty() {
        checkers.push(checker);
    }
    let check = |name: &str, message: &dyn Fn() -> Message| {
        checkers
            .iter()
            .try_fold(true, |all, checker| Ok(all & check_one(checker, name, message())?))
    };

    let saved_mail = args.message.as_deref().map(SavedMail::read).transpose()?;
    if args.addresses.is_empty() {
        return match &saved_mail {
            Some(mail) => check(&mail.name(), &|| mail.message(None)),
            None => check(&format!("{LOGIN_PREFIX}{}", checkers[0].login), &Message::default),
        };
    }
    let mut all_accepted = true;
    for address in &args.addresses {
        let sender = sender_for(address);
        all_accepted &= match &saved_mail {
            Some(mail) => check(address, &|| mail.message(Some(&sender)))?,
            None if address == "-" => bulk::run(&checkers)?,
            None => check(address, &|| Message::from_sender(&sender, Syntax::Smtp))?,
        };
    }
    Ok(all_accepted)
}

fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    let start_of_day = |_| format!("{text}T00:00:00Z").parse();
    let time = text.parse().or_else(start_of_day);
    time.map_err(|_| "write a day such as 2027-03-01, or a time such as 2027-03-01T18:00:00Z")
}

/// Prints the verdict under `name`, and in text also the reasons. Gives true if it is accept.
fn check_one(checker: &Checker<'_>, name: &str, mut message: Message) -> CommandResult {
    let mut text = String::new();
    let decision;
    if checker.format == OutputFormat::Json {
        decision = checker.decide(&mut message, None);
        line::push(&mut text, checker, name, &decision);
    } else {
        let mut trace = Vec::new();
        decision = checker.decide(&mut message, Some(&mut trace));
        line::push(&mut text, checker, name, &decision);
        explain::push(&mut text, &message, &decision, &trace);
    }
    io::stdout().write_all(text.as_bytes())?;
    Ok(decision.verdict == Verdict::Accept)
}

fn compare_with_daemon(config: &Config, versions: &lists::Versions) {
    let Ok(status) = control::status(&config.state_dir, Duration::from_millis(500)) else {
        return;
    };
    if status.release != env!("CARGO_PKG_VERSION") {
        note(format!("the daemon runs release {}; restart it", status.release));
    } else if status.settings != config.settings_id {
        note("the daemon runs other settings than those judged by here; run `bloomgate reload`");
    }
    for (list, blocklist) in versions {
        let name = &*list.name;
        let Some(served) = status.lists.iter().find(|served| served.name == name) else {
            note(format!("the daemon does not serve list {name} yet; run `bloomgate reload`"));
            continue;
        };
        let ours = &blocklist.summary.version;
        let theirs = &served.version;
        if theirs != ours {
            let mut text = format!(
                "the daemon serves another version of list {name} ({theirs}) than the file on \
                 disk ({ours}), which is judged here"
            );
            if let Some(failure) = &served.last_failure {
                text += &format!("; {failure}");
            }
            note(text);
        }
    }
}
