//! `GET /metrics`, in Prometheus' text format, or as OpenMetrics for a client that asks for it, and
//! `GET /healthz`.
//!
//! Each connection gets one answer. One that is too slow is closed without it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use super::connections::Registration;
use super::counters::{Counters, labels};
use super::serve::Stream;
use super::shared::Shared;
use super::status::{ListStatus, Status};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";
const MAX_HEAD_BYTES: usize = 16 << 10;
const EXCHANGE_TIME: Duration = Duration::from_secs(10);

pub async fn answer(stream: Stream, _registration: Registration, shared: Arc<Shared>) {
    let _ = tokio::time::timeout(EXCHANGE_TIME, exchange(&stream, &shared)).await;
}

async fn exchange(stream: &Stream, shared: &Shared) -> io::Result<()> {
    let request = read_head(stream).await;
    let mut words = request.split([' ', '?']);
    let method = words.next().unwrap_or_default();
    let path = words.next().unwrap_or_default();
    let (status, content_type, body) = match (method, path) {
        ("GET" | "HEAD", "/metrics") => {
            let text = encode(&shared.counters, &shared.status());
            if accepts_open_metrics(&request) {
                ("200 OK", OPEN_METRICS, text)
            } else {
                ("200 OK", PROMETHEUS_TEXT, as_prometheus_text(&text))
            }
        }
        ("GET" | "HEAD", "/healthz") if shared.lists.are_serving() => {
            ("200 OK", "text/plain", "ok\n".into())
        }
        ("GET" | "HEAD", "/healthz") => {
            ("503 Service Unavailable", "text/plain", "loading lists\n".into())
        }
        _ => ("404 Not Found", "text/plain", "Try GET /metrics or /healthz\n".into()),
    };
    let mut response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n\
         Connection: close\r\n\r\n",
        body.len()
    );
    if !method.starts_with("HEAD") {
        response += &body;
    }
    stream.write_all(response.as_bytes()).await
}

/// The request up to its empty line, or as much as came and fits.
async fn read_head(stream: &Stream) -> String {
    let mut head = Vec::with_capacity(MAX_HEAD_BYTES);
    while head.len() < MAX_HEAD_BYTES && stream.read(&mut head).await {
        if head.ends_with(b"\n\r\n") || head.ends_with(b"\n\n") {
            break;
        }
    }
    String::from_utf8_lossy(&head).into()
}

fn accepts_open_metrics(request: &str) -> bool {
    let request = request.to_ascii_lowercase();
    let mut accepted = request.lines().filter_map(|line| line.strip_prefix("accept:"));
    accepted.any(|types| types.contains("application/openmetrics-text"))
}

/// The older format has no end mark, and describes a counter under its name with `_total`.
fn as_prometheus_text(open_metrics: &str) -> String {
    let types = open_metrics.lines().filter_map(|line| line.strip_prefix("# TYPE "));
    let counters: Vec<_> = types.filter_map(|text| text.strip_suffix(" counter")).collect();
    let mut text = String::new();
    for line in open_metrics.lines().filter(|line| *line != "# EOF") {
        match line.splitn(4, ' ').collect::<Vec<_>>()[..] {
            ["#", keyword, name, rest] if counters.contains(&name) => {
                text += &format!("# {keyword} {name}_total {rest}");
            }
            _ => text += line,
        }
        text.push('\n');
    }
    text
}

/// The registry is made for each scrape, so a list that was removed leaves no gauge behind.
fn encode(counters: &Counters, status: &Status) -> String {
    let mut registry = Registry::with_prefix("bloomgate");
    counters.register(&mut registry);
    let connections = ConstGauge::new(status.connections as i64);
    registry.register("connections", "Open connections", connections);
    let dropped = ConstCounter::new(status.dropped_log_lines);
    registry.register("dropped_log_lines", "Log lines lost", dropped);
    register_lists(&mut registry, &status.lists);

    let mut text = String::new();
    let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
    text
}

fn register_lists(registry: &mut Registry, lists: &[ListStatus]) {
    let mut per_list = |name: &str, help: &str, value: fn(&ListStatus) -> Option<u64>| {
        let family = Family::<_, Gauge>::default();
        for list in lists {
            if let Some(value) = value(list) {
                family.get_or_create(&labels([("list", &list.name)])).set(value as i64);
            }
        }
        registry.register(name, help, family);
    };
    per_list("list_entries", "Entries being served", |list| Some(list.entries));
    per_list("list_filter_bytes", "Size of the Bloom filter", |list| Some(list.filter_bytes));
    per_list("list_skipped_lines", "Lines that were not understood", |list| {
        Some(list.skipped_lines)
    });
    per_list("list_age_seconds", "Time since the version was loaded", |list| {
        Some(list.age_seconds)
    });
    per_list(
        "list_failing",
        "1 while a list cannot be loaded, saved, followed, published or updated",
        |list| Some(list.is_failing().into()),
    );
    per_list("list_update_refused", "1 while the last update stands refused", |list| {
        Some(list.update_failure.is_some().into())
    });
    per_list("list_last_update_timestamp_seconds", "When an update last succeeded", |list| {
        Some(list.last_update?.as_second() as u64)
    });
    let reloads = Family::<_, Counter>::default();
    for list in lists {
        for (result, count) in [("ok", list.reloads), ("failed", list.failed_reloads)] {
            reloads
                .get_or_create(&labels([("list", &list.name), ("result", result)]))
                .inc_by(count);
        }
    }
    registry.register("reloads", "New versions loaded, and attempts that failed", reloads);
}
