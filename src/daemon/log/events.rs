//! The daemon's own messages: tracing events, written as lines.

use std::fmt::Debug;
use std::io::Write;
use std::sync::Arc;

use jiff::Timestamp;
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

use super::sink::{Priority, Sink};
use crate::config::LogFormat;
use crate::text::{Printable, fields};

pub struct EventLines {
    pub format: LogFormat,
    pub stderr: Arc<Sink>,
    /// Standard error is the journal, which takes a priority and adds the time.
    pub is_journal: bool,
}

/// An event's fields, in the order in which it has them.
#[derive(Default)]
struct Fields(Vec<(&'static str, Value)>);

impl Fields {
    fn take_text(&mut self, name: &str) -> Option<String> {
        let position = self.0.iter().position(|&(own, _)| own == name)?;
        self.0.remove(position).1.as_str().map(String::from)
    }
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.push((field.name(), value.into()));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.push((field.name(), value.into()));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0.push((field.name(), value.into()));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.0.push((field.name(), format!("{value:?}").into()));
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.0.len()))?;
        for (name, value) in &self.0 {
            map.serialize_entry(name, value)?;
        }
        map.end()
    }
}

impl<S: Subscriber> Layer<S> for EventLines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = *event.metadata().level();
        let (priority, level_name) = match level {
            Level::ERROR => ("<3>", "error"),
            Level::WARN => ("<4>", "warning"),
            Level::INFO => ("<6>", "info"),
            _ => ("<7>", "debug"),
        };
        let time = format!("{:.3}", Timestamp::now());
        let mut fields = Fields::default();
        event.record(&mut fields);

        let mut line = Vec::new();
        if self.is_journal {
            line.extend(priority.bytes());
        }
        match self.format {
            LogFormat::Json => {
                fields.0.splice(..0, [("time", time.into()), ("level", level_name.into())]);
                fields::push_json(&mut line, &fields);
            }
            LogFormat::Text => {
                if !self.is_journal {
                    let _ = write!(line, "{time} ");
                }
                let _ = write!(line, "{level_name}: ");
                push_text(&mut line, fields);
            }
        }
        line.push(b'\n');
        // A flood of debug lines must not crowd out an error.
        let priority = if level <= Level::INFO { Priority::High } else { Priority::Normal };
        self.stderr.push(&line, priority);
    }
}

/// `list NAME: message name=value ...`
fn push_text(line: &mut Vec<u8>, mut fields: Fields) {
    if let Some(list) = fields.take_text("list") {
        let _ = write!(line, "list {}: ", Printable(&list));
    }
    let _ = write!(line, "{}", Printable(&fields.take_text("message").unwrap_or_default()));
    for (name, value) in &fields.0 {
        line.push(b' ');
        fields::push_pair(line, name, value);
    }
}
