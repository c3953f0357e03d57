//! The verdict log, and the daemon's own messages on standard error.

mod format;
mod sink;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tracing_subscriber::layer::SubscriberExt;

use crate::config;
use crate::judge::{Group, Message};
use crate::text::counted;
use crate::verdict::{Reason, Verdict};
use sink::{Sink, Target};

const VERDICTS: &str = "bloomgate::verdicts";
/// Keeps a line well within the 48 KB at which the journal would split it.
const MAX_RECIPIENT_BYTES: usize = 4096;
const FLUSH_TIME: Duration = Duration::from_secs(2);

pub struct Log {
    /// The verdict file, if there is one, then standard error.
    sinks: Vec<Arc<Sink>>,
    reported_drops: AtomicU64,
}

impl Log {
    pub fn install(settings: &config::Log) -> io::Result<Self> {
        let verdict_file = settings.file.as_deref().map(Target::file).transpose()?.map(Sink::start);
        let stderr = Sink::start(Target::Stderr);
        let sinks = verdict_file.iter().chain([&stderr]).cloned().collect();
        let lines = format::Lines {
            format: settings.format,
            stderr,
            verdict_file,
            is_journal: super::systemd::stderr_is_journal(),
        };
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines))
            .map_err(io::Error::other)?;
        // The usual hook writes to standard error itself, and would wait if that has stalled.
        std::panic::set_hook(Box::new(|panic| tracing::error!("internal fault: {panic}")));
        Ok(Self { sinks, reported_drops: AtomicU64::new(0) })
    }

    pub fn dropped(&self) -> u64 {
        self.sinks.iter().map(|sink| sink.dropped().0).sum()
    }

    pub fn report_drops(&self) {
        let total = self.dropped();
        let new = total - self.reported_drops.swap(total, Ordering::Relaxed);
        if new > 0 {
            let error = self.sinks.iter().find_map(|sink| sink.dropped().1);
            let cause = error.unwrap_or("the log is not being read fast enough".into());
            tracing::warn!(
                "dropped {} ({total} in all): {cause}",
                counted(new, "log line", "log lines")
            );
        }
    }

    pub fn flush(&self) {
        for sink in &self.sinks {
            self.report_drops();
            sink.flush(Instant::now() + FLUSH_TIME);
        }
    }
}

/// The recipients at these positions, separated by commas, and how many did not fit.
fn joined(message: &Message, positions: &[usize]) -> (String, u64) {
    let mut text = String::new();
    for (written, &position) in positions.iter().enumerate() {
        if text.len() > MAX_RECIPIENT_BYTES {
            return (text, (positions.len() - written) as u64);
        }
        if written > 0 {
            text.push(',');
        }
        text.push_str(&message.recipients()[position].text());
    }
    (text, 0)
}

fn filled(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

/// `is_partial` says that the discarded recipients were taken off a message that went on.
pub fn verdict(message: &Message, group: &Group, is_partial: bool) {
    let decision = &group.decision;
    let (recipient, more_recipients) = joined(message, &group.recipients);
    let was_removed = is_partial && decision.verdict == Verdict::Discard;
    let (matched, dry_run) = (decision.matched.as_ref(), decision.dry_run.as_ref());
    tracing::info!(
        target: VERDICTS,
        verdict = decision.verdict.name(),
        sender = message.sender.as_str(),
        from = filled(&message.from),
        recipient = recipient.as_str(),
        more_recipients = (more_recipients > 0).then_some(more_recipients),
        discarded = was_removed.then_some(recipient.as_str()),
        client = filled(&message.client),
        queue_id = filled(&message.queue_id),
        filter = decision.filter.name(),
        matched = matched.map(|m| m.origin.name()),
        list = matched.map(|m| &*m.list),
        version = matched.map(|m| &*m.version),
        line = matched.map(|m| m.rule.line),
        rule = matched.map(|m| m.rule.key.as_str()),
        action = matched.map(|m| m.rule.action.name()).filter(|&action| action != decision.verdict.name()),
        dry_run = matched.and_then(|m| m.dry_run.then_some(true)),
        dry_run_list = dry_run.map(|m| &*m.list),
        dry_run_line = dry_run.map(|m| m.rule.line),
        dry_run_rule = dry_run.map(|m| m.rule.key.as_str()),
        reason = decision.reason.as_ref().map(Reason::describe).as_deref(),
    );
}
