//! `bloomgate check`

mod bulk;
mod explain;
mod line;
mod mail;

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::{Failure, Outcome, lists, note};
use crate::address::{Recipient, Syntax};
use crate::blocklist::{Blocklist, CurrentVersion};
use crate::config::{Config, List};
use crate::daemon::control;
use crate::judge::{Judge, Message, TraceStep};
use crate::verdict::{Decision, Verdict};

/// Stands for any sender at a domain: no entry is likely to name it.
const ANYONE: &str = "qzvkw";

#[derive(clap::Args)]
pub struct Args {
    /// Envelope senders; a domain means any sender there, <> is the null sender, and - reads them from standard input, one a line
    #[arg(value_name = "ADDRESS", required_unless_present = "message")]
    addresses: Vec<String>,
    /// Judge a saved mail; its envelope sender is ADDRESS, or else its Return-Path
    #[arg(long, value_name = "FILE")]
    message: Option<PathBuf>,
    /// Judge mail to this recipient, with any lists and exemptions that apply to it
    #[arg(long, value_name = "ADDRESS")]
    recipient: Option<String>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

struct Checker<'a> {
    config: &'a Config,
    judge: Judge,
    recipient: Option<Recipient>,
    json: bool,
}

impl Checker<'_> {
    fn decide(&self, message: &mut Message, trace: Option<&mut Vec<TraceStep>>) -> Decision {
        self.judge.decide(message, self.recipient.as_ref(), trace)
    }

    fn in_full(&self, name: &str, mut message: Message) -> Outcome {
        let mut trace = Vec::new();
        let decision = self.decide(&mut message, (!self.json).then_some(&mut trace));
        let mut text = String::new();
        line::push(&mut text, self, name, &decision);
        if !self.json {
            explain::push(&mut text, &message, &decision, &trace);
        }
        io::stdout().write_all(text.as_bytes())?;
        Ok(decision.verdict == Verdict::Accept)
    }
}

pub fn run(args: &Args, config: &Config) -> Outcome {
    args.addresses.iter().try_for_each(|address| refuse_file_name(address))?;
    let mut versions = Vec::new();
    for list in &config.lists {
        versions.push((list.clone(), lists::for_judging(config, list)?));
    }
    compare_with_daemon(config, &versions);
    let versions = versions.into_iter().map(|(list, version)| (list, CurrentVersion::new(version)));
    let checker = Checker {
        config,
        judge: Judge::new(config.matching.clone(), versions.collect()),
        recipient: args.recipient.as_ref().map(|to| Recipient::new(to.as_bytes(), Syntax::Smtp)),
        json: args.json,
    };

    let saved_mail = args.message.as_deref().map(mail::SavedMail::read).transpose()?;
    if let Some(mail) = saved_mail.as_ref().filter(|_| args.addresses.is_empty()) {
        return checker.in_full(&mail.name(), mail.message(None));
    }
    let mut all_accepted = true;
    for address in &args.addresses {
        let sender = sender_for(address);
        all_accepted &= match &saved_mail {
            Some(mail) => checker.in_full(address, mail.message(Some(&sender)))?,
            None if address == "-" => bulk::run(&checker)?,
            None => checker.in_full(address, Message::from_sender(&sender, Syntax::Smtp))?,
        };
    }
    Ok(all_accepted)
}

/// The envelope sender that a user means: for a domain, anyone there.
fn sender_for(text: &str) -> Cow<'_, str> {
    let domain = text.strip_prefix('@').unwrap_or(text);
    if domain.contains(['@', '!']) || !domain.contains('.') {
        return text.into();
    }
    match domain.trim_start_matches('*').strip_prefix('.') {
        Some(parent) => format!("{ANYONE}@{ANYONE}.{parent}").into(),
        None => format!("{ANYONE}@{domain}").into(),
    }
}

/// Judged as a sender, a file's name would be accepted whatever the file holds.
fn refuse_file_name(text: &str) -> Result<(), Failure> {
    let path = Path::new(text);
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    // None of these is a top-level domain.
    let has_file_extension = ["eml", "emlx", "mbox", "msg", "txt", "csv", "json"]
        .iter()
        .any(|known| extension == **known);
    let looks_like_file = !text.contains('@') && (has_file_extension || text.contains('/'));
    if text != "-" && (looks_like_file || path.is_file()) {
        return Err(Failure::Message(format!(
            "{text} names a file, not a sender; use `--message {text}` for a saved mail, \
             or `- < {text}` for a sender on each line"
        )));
    }
    Ok(())
}

fn compare_with_daemon(config: &Config, versions: &[(Arc<List>, Arc<Blocklist>)]) {
    let Ok(Some(status)) = control::status(&config.state_dir, Duration::from_millis(500)) else {
        return;
    };
    for (list, blocklist) in versions {
        let ours = &blocklist.summary.version;
        match status.lists.iter().find(|served| *served.name == *list.name) {
            Some(served) if served.version == *ours => {}
            Some(served) => note(format!(
                "the daemon serves another version of list {} ({}) than the file on disk ({ours}), which is judged here{}",
                list.name,
                served.version,
                served
                    .last_failure
                    .as_ref()
                    .map_or(String::new(), |failure| format!("; {failure}"))
            )),
            None => note(format!(
                "the daemon does not serve list {} yet; run `bloomgate reload`",
                list.name
            )),
        }
    }
}
