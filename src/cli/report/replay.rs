//! Judges logged mail again, and counts the verdicts that would change.

use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;

use super::line::split_addresses;
use super::ranking::Ranking;
use crate::address::{Recipient, Syntax};
use crate::judge::{Judge, Message};
use crate::rule::Action;
use crate::text::{counted, fields, grouped};
use crate::verdict::{Decision, Origin, Reason, Record, Verdict};

/// What the new verdicts are compared with.
pub enum Baseline {
    Log,
    Judge(Box<Judge>),
}

/// A verdict, and the entry behind it if there is one.
struct Outcome {
    verdict: Verdict,
    list: String,
    rule: String,
    is_from_matched: bool,
}

impl Outcome {
    fn of(record: &Record<'_>) -> Self {
        Self {
            verdict: record.verdict,
            list: record.list.to_string(),
            rule: record.rule.to_string(),
            is_from_matched: record.matched == Origin::From.name(),
        }
    }
}

/// One recipient's verdict that would change. `list` and `rule` are the cause.
#[derive(Serialize)]
struct Change<'a> {
    time: Option<Timestamp>,
    sender: &'a str,
    from: &'a str,
    recipient: &'a str,
    was: Verdict,
    verdict: Verdict,
    list: &'a str,
    rule: &'a str,
}

pub struct Replay {
    judge: Judge,
    baseline: Baseline,
    /// Each change is written as it is found, and there is no summary.
    is_json: bool,
    judged: u64,
    changed: u64,
    unknown: u64,
    lists: Ranking,
    rules: Ranking,
    senders: Ranking,
}

impl Replay {
    pub fn new(judge: Judge, baseline: Baseline, is_json: bool) -> Self {
        Self {
            judge,
            baseline,
            is_json,
            judged: 0,
            changed: 0,
            unknown: 0,
            lists: Ranking::default(),
            rules: Ranking::default(),
            senders: Ranking::default(),
        }
    }

    pub fn add(&mut self, record: &Record<'_>, out: &mut impl Write) -> io::Result<()> {
        self.unknown += record.more_recipients.unwrap_or(0);
        for recipient in split_addresses(&record.recipient) {
            let Some([old, new]) = self.outcomes(record, recipient) else {
                self.unknown += 1;
                continue;
            };
            self.judged += 1;
            if old.verdict == new.verdict {
                continue;
            }
            let cause = if new.list.is_empty() { &old } else { &new };
            let change = Change {
                time: record.time,
                sender: &record.sender,
                from: &record.from,
                recipient,
                was: old.verdict,
                verdict: new.verdict,
                list: &cause.list,
                rule: &cause.rule,
            };
            let sender = if cause.is_from_matched { &record.from } else { &record.sender };
            self.record(&change, sender, out)?;
        }
        Ok(())
    }

    /// The old outcome and the new one, or `None` if the log does not hold all that decides them.
    fn outcomes(&self, record: &Record<'_>, recipient: &str) -> Option<[Outcome; 2]> {
        let is_header_missing =
            [Origin::Sender, Origin::ReplyTo].iter().any(|header| record.matched == header.name());
        if is_header_missing || record.conditions.contains("signed=") {
            return None;
        }
        let new = decide(&self.judge, record, recipient);
        let old = match &self.baseline {
            Baseline::Log if is_overruled(record) => return None,
            Baseline::Log => Outcome::of(record),
            Baseline::Judge(judge) => Outcome::of(&Record::of(&decide(judge, record, recipient))),
        };
        let is_in_doubt = match &new.reason {
            Some(Reason::SignatureLacking { .. }) => new.verdict != old.verdict,
            Some(reason) => reason.is_failure(),
            None => false,
        };
        if is_in_doubt { None } else { Some([old, Outcome::of(&Record::of(&new))]) }
    }

    fn record(
        &mut self,
        change: &Change<'_>,
        sender: &str,
        out: &mut impl Write,
    ) -> io::Result<()> {
        self.changed += 1;
        if self.is_json {
            let mut json = Vec::new();
            fields::push_json(&mut json, change);
            json.push(b'\n');
            return out.write_all(&json);
        }
        let Change { was, verdict, list, rule, .. } = change;
        let turn = format!("{} to {}", was.name(), verdict.name());
        if list.is_empty() {
            self.lists.add(&turn);
        } else {
            self.lists.add(&format!("{turn}: {list}"));
            self.rules.add(&format!("{turn}: {rule} (list {list})"));
        }
        self.senders.add(&format!("{turn}: {}", sender.to_lowercase()));
        Ok(())
    }

    pub fn write_summary(&self, out: &mut impl Write) -> io::Result<()> {
        if self.is_json {
            return Ok(());
        }
        let judged = counted(self.judged, "logged verdict", "logged verdicts");
        writeln!(
            out,
            "{} of {judged} would change, counting each recipient.",
            grouped(self.changed)
        )?;
        if self.unknown > 0 {
            writeln!(out, "{} more cannot be judged again from the log.", grouped(self.unknown))?;
        }
        self.lists.write(out, "By list")?;
        self.rules.write(out, "Top rules")?;
        self.senders.write(out, "Top senders")
    }
}

fn decide(judge: &Judge, record: &Record<'_>, recipient: &str) -> Decision {
    let mut message = Message::from_sender(&record.sender, Syntax::Smtp);
    if !record.from.is_empty() {
        message.add_header(Origin::From.name().as_bytes(), record.from.as_bytes());
    }
    message.client = record.client.to_string();
    message.set_login(&record.login);
    message.is_local = record.reason == Reason::LocalSubmission.describe();
    // An entry that has lapsed since would still have counted for this mail.
    message.time = record.time;
    let recipient = Some(recipient).filter(|text| !text.is_empty());
    let recipient = recipient.map(|text| Recipient::new(text.as_bytes(), Syntax::Smtp));
    judge.decide(&mut message, recipient.as_ref(), None)
}

/// True if something other than the lists gave the logged verdict, such as a limit or a failure.
fn is_overruled(record: &Record<'_>) -> bool {
    let has_no_block = record.list.is_empty()
        || record.dry_run
        || [Action::Allow, Action::Dunno].iter().any(|action| record.action == action.name());
    if has_no_block { record.verdict != Verdict::Accept } else { !record.action.is_empty() }
}
