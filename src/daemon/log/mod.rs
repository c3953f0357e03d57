//! The verdict log, and the daemon's own messages on standard error.

mod events;
mod sink;

use std::borrow::Cow;
use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::config::{LogFormat, LogSettings, VerdictLog};
use crate::judge::{Answer, Group, Message};
use crate::text::{counted, fields};
use crate::verdict::{Record, Verdict};
use events::EventLines;
use sink::{Priority, Sink, Target};

/// Keeps a line well within the 48 KB at which the journal would split it.
const MAX_RECIPIENT_BYTES: usize = 4096;
const FLUSH_TIME: Duration = Duration::from_secs(2);

pub struct Log {
    format: LogFormat,
    has_accepted: bool,
    /// Where verdicts go, then standard error if that is elsewhere.
    sinks: Vec<Arc<Sink>>,
    /// The journal's priority, if verdicts go there.
    verdict_prefix: &'static str,
    reported_drops: AtomicU64,
}

impl Log {
    pub fn install(settings: &LogSettings) -> io::Result<Self> {
        let verdict_sink = match &settings.verdicts {
            VerdictLog::Stderr => None,
            VerdictLog::Stdout => Some(Sink::start(Target::Stdout)),
            VerdictLog::File(file) => Some(Sink::start(Target::file(file)?)),
        };
        let stderr = Sink::start(Target::Stderr);
        let is_journal = super::systemd::stderr_is_journal();
        let log = Self {
            format: settings.format,
            has_accepted: settings.has_accepted,
            verdict_prefix: if is_journal && verdict_sink.is_none() { "<6>" } else { "" },
            sinks: verdict_sink.into_iter().chain([stderr.clone()]).collect(),
            reported_drops: AtomicU64::new(0),
        };

        let from_environment = std::env::var("RUST_LOG").ok().filter(|text| !text.is_empty());
        let from_environment = from_environment.map(|text| text.parse::<Targets>());
        // A variable that is meant for another program must not silence this one.
        let levels = match from_environment.as_ref().and_then(|parsed| parsed.as_ref().ok()) {
            Some(levels) if levels.default_level().is_some() => levels.clone(),
            Some(levels) => levels.clone().with_default(settings.level),
            None => Targets::new().with_default(settings.level),
        };
        let lines = EventLines { format: settings.format, stderr, is_journal };
        let subscriber = tracing_subscriber::registry().with(lines).with(levels);
        tracing::subscriber::set_global_default(subscriber).map_err(io::Error::other)?;
        if let Some(Err(error)) = from_environment {
            tracing::warn!("RUST_LOG is ignored: {error}");
        }
        // The usual hook writes to standard error itself, and would wait if that has stalled.
        std::panic::set_hook(Box::new(|panic| tracing::error!("internal error: {panic}")));
        Ok(log)
    }

    /// Writes the line for one of the answer's groups.
    pub fn verdict(&self, message: &Message, answer: &Answer, group: &Group) {
        thread_local! {
            static LINE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
        }
        let decision = &group.decision;
        if !self.has_accepted && decision.verdict == Verdict::Accept && decision.matched.is_none() {
            return;
        }
        let (recipient, more_recipients) = joined(message, &group.recipients);
        let mut record = Record {
            time: Some(Timestamp::now()),
            reference: answer.reference.map(|it| it.to_string()).unwrap_or_default().into(),
            sender: message.sender.as_str().into(),
            from: message.from.as_str().into(),
            recipient: Cow::Borrowed(&recipient),
            more_recipients,
            client: message.client.as_str().into(),
            login: message.login().into(),
            queue_id: message.queue_id.as_str().into(),
            ..Record::of(decision)
        };
        if !answer.removed.is_empty() && record.verdict == Verdict::Discard {
            record.discarded = Cow::Borrowed(&recipient);
        }
        if record.action == record.verdict.name() {
            record.action = "".into();
        }
        LINE.with_borrow_mut(|line| {
            line.clear();
            line.extend(self.verdict_prefix.bytes());
            match self.format {
                LogFormat::Text => fields::push_text(line, &record),
                LogFormat::Json => fields::push_json(line, &record),
            }
            line.push(b'\n');
            self.sinks[0].push(line, Priority::Normal);
        });
    }

    pub fn dropped(&self) -> u64 {
        self.sinks.iter().map(|sink| sink.dropped()).sum()
    }

    pub fn report_drops(&self) {
        let total = self.dropped();
        let new = total - self.reported_drops.swap(total, Ordering::Relaxed);
        if new > 0 {
            let error = self.sinks.iter().find_map(|sink| sink.last_error());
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
fn joined<'a>(message: &'a Message, positions: &[usize]) -> (Cow<'a, str>, Option<u64>) {
    if let [only] = positions {
        return (message.recipients()[*only].text(), None);
    }
    let mut text = String::new();
    for (written, &position) in positions.iter().enumerate() {
        if text.len() > MAX_RECIPIENT_BYTES {
            return (text.into(), Some((positions.len() - written) as u64));
        }
        if written > 0 {
            text.push(',');
        }
        text.push_str(&message.recipients()[position].text());
    }
    (text.into(), None)
}
