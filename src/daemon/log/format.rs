//! Turns tracing events into lines. This is the one place where logged text is escaped.

use std::cell::RefCell;
use std::fmt::{Debug, Write};
use std::sync::Arc;

use jiff::Timestamp;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

use super::VERDICTS;
use super::sink::Sink;
use crate::config::LogFormat;
use crate::text::{Printable, is_bare, push_quoted};

pub struct Lines {
    pub format: LogFormat,
    pub stderr: Arc<Sink>,
    pub verdict_file: Option<Arc<Sink>>,
    /// Standard error is the journal, which takes a priority and adds the time.
    pub is_journal: bool,
}

/// Writes fields as JSON members or as `name=value`.
struct Fields<'a> {
    line: &'a mut String,
    format: LogFormat,
}

impl Fields<'_> {
    fn name(&mut self, name: &str) {
        match self.format {
            LogFormat::Json => self.line.extend([",\"", name, "\":"]),
            LogFormat::Text => self.line.extend([" ", name, "="]),
        }
    }

    fn text(&mut self, name: &str, value: &str) {
        self.name(name);
        // A quoted `=` cannot pass for a field of its own.
        if self.format == LogFormat::Text && is_bare(value) && !value.contains('=') {
            self.line.push_str(value);
        } else {
            push_quoted(self.line, value);
        }
    }
}

impl Visit for Fields<'_> {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.text(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.name(field.name());
        let _ = write!(self.line, "{value}");
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.name(field.name());
        let _ = write!(self.line, "{value}");
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.text(field.name(), &format!("{value:?}"));
    }
}

impl Lines {
    fn write(&self, event: &Event<'_>, is_verdict: bool, line: &mut String) {
        let (priority, level) = match *event.metadata().level() {
            Level::ERROR => ("<3>", "error"),
            Level::WARN => ("<4>", "warning"),
            _ => ("<6>", "info"),
        };
        let to_journal = self.is_journal && !(is_verdict && self.verdict_file.is_some());
        line.push_str(if to_journal { priority } else { "" });
        let time = format_args!("{:.3}", Timestamp::now());
        let _ = match self.format {
            LogFormat::Json => write!(line, "{{\"time\":\"{time}\""),
            LogFormat::Text if is_verdict => write!(line, "time={time}"),
            LogFormat::Text if to_journal => write!(line, "{level}: "),
            LogFormat::Text => write!(line, "{time} {level}: "),
        };
        if self.format == LogFormat::Text && !is_verdict {
            event.record(&mut |_: &Field, value: &dyn Debug| {
                let _ = write!(line, "{}", Printable(&format!("{value:?}")));
            });
        } else {
            let mut fields = Fields { line, format: self.format };
            if !is_verdict {
                fields.text("level", level);
            }
            event.record(&mut fields);
        }
        line.push_str(if self.format == LogFormat::Json { "}\n" } else { "\n" });
    }
}

impl<S: Subscriber> Layer<S> for Lines {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        metadata.target().starts_with("bloomgate") && *metadata.level() <= Level::INFO
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        thread_local! {
            static LINE: RefCell<String> = const { RefCell::new(String::new()) };
        }
        let is_verdict = event.metadata().target() == VERDICTS;
        LINE.with_borrow_mut(|line| {
            line.clear();
            self.write(event, is_verdict, line);
            let sink = self.verdict_file.as_ref().filter(|_| is_verdict).unwrap_or(&self.stderr);
            sink.push(line.as_bytes(), !is_verdict);
        });
    }
}
