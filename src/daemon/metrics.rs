//! Counters, and `GET /metrics`. No label ever holds an address.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::Shared;
use super::connections::Registration;
use super::status::{ListStatus, Status};
use super::stream::Stream;
use crate::verdict::{Decision, FilterOutcome, Reason, Verdict};

type Labels<const N: usize> = [(&'static str, String); N];

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels<N> {
    pairs.map(|(name, value)| (name, value.into()))
}

pub struct Counters {
    verdicts: Family<Labels<2>, Counter>,
    /// The handle for most mail, taken once.
    unlisted: Counter,
    totals: [Counter; 6],
    filter: [Counter; 3],
    store_errors: Counter,
    latency: Histogram,
}

impl Default for Counters {
    fn default() -> Self {
        let verdicts = Family::<_, Counter>::default();
        let unlisted =
            verdicts.get_or_create(&labels([("verdict", "accept"), ("list", "")])).clone();
        Self {
            verdicts,
            unlisted,
            totals: Default::default(),
            filter: Default::default(),
            store_errors: Counter::default(),
            latency: Histogram::new(exponential_buckets(4e-6, 4.0, 10)),
        }
    }
}

impl Counters {
    pub fn record(&self, decision: &Decision, latency: Duration) {
        let failed = match &decision.reason {
            Some(Reason::StoreFailed { list, .. }) => Some(list),
            _ => None,
        };
        match (decision.verdict, decision.matched.as_ref().map(|matched| &matched.list).or(failed))
        {
            (Verdict::Accept, None) => self.unlisted.inc(),
            (verdict, list) => {
                let labels =
                    labels([("verdict", verdict.name()), ("list", list.map_or("", |list| list))]);
                self.verdicts.get_or_create(&labels).inc()
            }
        };
        self.store_errors.inc_by(failed.is_some().into());
        self.totals[decision.verdict as usize].inc();
        self.filter[decision.filter as usize].inc();
        self.latency.observe(latency.as_secs_f64());
    }

    pub fn totals(&self) -> BTreeMap<Verdict, u64> {
        Verdict::ALL.into_iter().zip(self.totals.iter().map(Counter::get)).collect()
    }

    /// The registry is made for each scrape, so a list that was removed leaves no gauge behind.
    fn encode(&self, status: &Status) -> String {
        let mut registry = Registry::with_prefix("bloomgate");
        registry.register(
            "verdicts",
            "Logged verdicts, by the list that matched",
            self.verdicts.clone(),
        );
        let filter = Family::<_, Counter>::default();
        for (outcome, count) in FilterOutcome::ALL.iter().zip(&self.filter) {
            filter.get_or_create(&labels([("result", outcome.name())])).inc_by(count.get());
        }
        registry.register("filter", "Logged verdicts, by what the Bloom filter said", filter);
        registry.register(
            "store_errors",
            "Verdicts deferred because a store failed",
            self.store_errors.clone(),
        );
        registry.register("verdict_seconds", "Time taken to reach a verdict", self.latency.clone());
        registry.register(
            "connections",
            "Open connections",
            ConstGauge::new(status.connections as i64),
        );
        registry.register(
            "dropped_log_lines",
            "Log lines lost",
            ConstCounter::new(status.dropped_log_lines),
        );

        let mut per_list = |name: &str, help: &str, value: fn(&ListStatus) -> u64| {
            let family = Family::<_, Gauge>::default();
            for list in &status.lists {
                family.get_or_create(&labels([("list", &list.name)])).set(value(list) as i64);
            }
            registry.register(name, help, family);
        };
        per_list("list_entries", "Entries being served", |list| list.entries);
        per_list("list_filter_bytes", "Size of the Bloom filter", |list| list.filter_bytes);
        per_list("list_skipped_lines", "Lines that were not understood", |list| list.skipped_lines);
        per_list("list_age_seconds", "Time since the version was loaded", |list| list.age_seconds);
        per_list(
            "list_failing",
            "1 while a list cannot be loaded, followed or published",
            |list| list.is_failing().into(),
        );
        let reloads = Family::<_, Counter>::default();
        for list in &status.lists {
            for (result, count) in [("ok", list.reloads), ("failed", list.failed_reloads)] {
                reloads
                    .get_or_create(&labels([("list", &list.name), ("result", result)]))
                    .inc_by(count);
            }
        }
        registry.register("reloads", "New versions loaded, and attempts that failed", reloads);

        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        text
    }
}

/// Answers one HTTP request.
pub async fn answer(stream: Stream, _registration: Registration, shared: Arc<Shared>) {
    const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let exchange = async {
        let mut head = Vec::with_capacity(16 << 10);
        while !head.ends_with(b"\n\r\n")
            && !head.ends_with(b"\n\n")
            && head.len() < head.capacity()
            && stream.read(&mut head).await
        {}
        let request = String::from_utf8_lossy(&head);
        let (status, kind, body) = match request.split([' ', '?']).collect::<Vec<_>>()[..] {
            ["GET" | "HEAD", "/metrics", ..] => {
                ("200 OK", OPEN_METRICS, shared.counters.encode(&shared.status()))
            }
            _ => ("404 Not Found", "text/plain", "Try GET /metrics\n".into()),
        };
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
            body.len()
        );
        let response = if request.starts_with("HEAD") { head } else { head + &body };
        stream.write_all(response.as_bytes()).await
    };
    let _ = tokio::time::timeout(Duration::from_secs(10), exchange).await;
}
