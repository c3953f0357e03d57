//! `bloomgate check`

mod bulk;
mod explain;
mod line;
mod mail;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use pollster::block_on;

use super::{Outcome, lists, note};
use crate::address::Address;
use crate::config::Config;
use crate::daemon::control;
use crate::judge::{Message, Question, Snapshot};
use crate::verdict::{Decision, Verdict};

#[derive(clap::Args)]
pub struct Args {
    /// Envelope senders, with <> for the null sender; - reads them from standard input, one a line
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
    judge: Snapshot,
    args: &'a Args,
}

impl Checker<'_> {
    fn decide(&self, message: &mut Message) -> Decision {
        if let Some(recipient) = &self.args.recipient {
            message.add_recipient(recipient.as_bytes(), Address::from_envelope);
        }
        block_on(self.judge.decide(Question::Message, message))
    }

    fn in_full(&self, name: &str, mut message: Message) -> Outcome {
        let (decision, mut text) = (self.decide(&mut message), String::new());
        line::push(&mut text, self, name, &decision);
        if !self.args.json {
            explain::push(&mut text, &self.judge, &message, &decision);
        }
        io::stdout().write_all(text.as_bytes())?;
        Ok(decision.verdict == Verdict::Accept)
    }
}

pub fn run(args: &Args, config: &Config) -> Outcome {
    let mut judge = Snapshot { matching: config.matching.clone(), lists: Vec::new() };
    for list in &config.lists {
        judge.lists.push((list.clone(), lists::for_judging(config, list)?));
    }
    compare_with_daemon(config, &judge);
    let (checker, mut all_accepted) = (Checker { judge, args }, true);
    let saved_mail = args.message.as_deref().map(mail::SavedMail::read).transpose()?;
    if let Some(mail) = saved_mail.as_ref().filter(|_| args.addresses.is_empty()) {
        return checker.in_full(&mail.name(), mail.message(None));
    }
    for address in &args.addresses {
        all_accepted &= match &saved_mail {
            Some(mail) => checker.in_full(address, mail.message(Some(address)))?,
            None if address == "-" => bulk::run(&checker)?,
            None => {
                checker.in_full(address, Message::from_sender(address, Address::from_envelope))?
            }
        };
    }
    Ok(all_accepted)
}

fn compare_with_daemon(config: &Config, judge: &Snapshot) {
    let Ok(Some(status)) = control::status(&config.state_dir, Duration::from_millis(500)) else {
        return;
    };
    for (list, blocklist) in &judge.lists {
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
