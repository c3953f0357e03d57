//! Counts verdicts. No label ever holds an address.

use std::collections::BTreeMap;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::verdict::{Decision, FilterOutcome, Reason, Verdict};

pub type Labels<const N: usize> = [(&'static str, String); N];

pub fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels<N> {
    pairs.map(|(name, value)| (name, value.into()))
}

pub struct Counters {
    verdicts: Family<Labels<2>, Counter>,
    /// The handle for most mail, taken once.
    unlisted: Counter,
    totals: [Counter; Verdict::ALL.len()],
    filter: [Counter; FilterOutcome::ALL.len()],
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
        let mut list = None;
        if let Some(Reason::StoreFailed { list: failed, .. }) = &decision.reason {
            self.store_errors.inc();
            list = Some(&**failed);
        }
        if let Some(matched) = &decision.matched {
            list = Some(&*matched.list);
        }
        if decision.verdict == Verdict::Accept && list.is_none() {
            self.unlisted.inc();
        } else {
            let labels =
                labels([("verdict", decision.verdict.name()), ("list", list.unwrap_or(""))]);
            self.verdicts.get_or_create(&labels).inc();
        }
        self.totals[decision.verdict as usize].inc();
        self.filter[decision.filter as usize].inc();
        self.latency.observe(latency.as_secs_f64());
    }

    pub fn totals(&self) -> BTreeMap<Verdict, u64> {
        Verdict::ALL.into_iter().zip(self.totals.iter().map(Counter::get)).collect()
    }

    pub fn register(&self, registry: &mut Registry) {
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
    }
}
