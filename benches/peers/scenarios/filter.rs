//! The Bloom filter by itself. Every figure includes hashing the key.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use bloomgate::bloom::{BloomFilter, KeyHash};

use crate::bench::Bench;
use crate::measure::{Outcome, derive, ensure, median_of, repeat};
use crate::process::{number, output_of};
use crate::table::Target::Ratio;
use crate::table::{Row, Unit};
use crate::workload::senders::Senders;

const RATE: f64 = 0.001;
const BATCH: usize = 4_096;
const MOST_MISSES: u64 = 5_000_000;
const GUAVA_JAR: &str = "/usr/share/java/guava.jar";

/// Seconds a key.
struct Pass {
    insert: f64,
    miss: f64,
    false_positives: usize,
}

struct Keys<'a> {
    listed: Vec<&'a [u8]>,
    clean: Vec<&'a [u8]>,
}

impl Keys<'_> {
    fn time<F>(
        &self,
        fill: impl Fn(&[&[u8]]) -> F,
        count_hits: impl Fn(&F, &[&[u8]]) -> usize,
    ) -> Outcome<Vec<Pass>> {
        let per_key =
            |since: Instant, keys: &[_]| since.elapsed().as_secs_f64() / keys.len() as f64;
        repeat(|| {
            let started = Instant::now();
            let filter = fill(&self.listed);
            let insert = per_key(started, &self.listed);
            let started = Instant::now();
            let false_positives = count_hits(&filter, &self.clean);
            let miss = per_key(started, &self.clean);

            let lost = self.listed.len() - count_hits(&filter, &self.listed);
            ensure!(lost == 0, "WRONG VERDICT: the filter lost {lost} keys");
            // Twice the rate, and some slack for chance in a small run.
            let allowed = 2.0 * RATE * self.clean.len() as f64 + 10.0;
            ensure!(false_positives as f64 <= allowed, "{false_positives} false positives");
            Ok(Pass { insert, miss, false_positives })
        })
    }

    fn one_at_a_time(&self) -> Outcome<Vec<Pass>> {
        self.time(
            |keys| {
                let mut filter = BloomFilter::new(keys.len() as u64, RATE);
                for key in keys {
                    filter.insert(KeyHash::of(key));
                }
                filter
            },
            |filter, keys| keys.iter().filter(|key| filter.might_contain(KeyHash::of(key))).count(),
        )
    }

    fn in_bulk(&self) -> Outcome<Vec<Pass>> {
        self.time(
            |keys| {
                let mut filter = BloomFilter::new(keys.len() as u64, RATE);
                filter.insert_all(keys.iter().map(|key| KeyHash::of(key)));
                filter
            },
            |filter, keys| {
                let (mut answers, mut hits) = (Vec::with_capacity(BATCH), 0);
                in_batches(keys, |hashes| {
                    filter.might_contain_all(hashes, &mut answers);
                    hits += answers.drain(..).filter(|hit| *hit).count();
                });
                hits
            },
        )
    }

    fn fastbloom(&self) -> Outcome<Vec<Pass>> {
        self.time(
            |keys| {
                let mut filter =
                    fastbloom::BloomFilter::with_false_pos(RATE).expected_items(keys.len());
                filter.insert_all(keys);
                filter
            },
            |filter, keys| keys.iter().filter(|key| filter.contains(key)).count(),
        )
    }
}

fn in_batches(keys: &[&[u8]], mut take: impl FnMut(&[KeyHash])) {
    let mut hashes = Vec::with_capacity(BATCH);
    for batch in keys.chunks(BATCH) {
        hashes.clear();
        hashes.extend(batch.iter().map(|key| KeyHash::of(key)));
        take(&hashes);
    }
}

fn guava(bench: &Bench, listed: &Path, clean: &Path) -> Outcome<Vec<Pass>> {
    let folder = bench.scratch()?;
    let source = folder.path().join("GuavaTimer.java");
    fs::write(&source, include_str!("GuavaTimer.java"))?;
    let mut java = Command::new("java");
    java.args(["-XX:MaxRAMPercentage=50", "-cp", GUAVA_JAR]);
    java.args([&source, listed, clean]).arg(RATE.to_string());
    repeat(|| {
        let figures = output_of(&mut java)?;
        Ok(Pass {
            insert: number(&figures, "insert")?,
            miss: number(&figures, "miss")?,
            false_positives: number(&figures, "false positives")? as usize,
        })
    })
}

/// The bits are meant to be Guava's, so the same keys must be false positives.
fn matching(ours: Outcome<Vec<Pass>>, guava: Option<&Outcome<Vec<Pass>>>) -> Outcome<Vec<Pass>> {
    if let Some(Ok(guava)) = guava {
        let (count, due) = (derive(&ours, |it| it[0].false_positives)?, guava[0].false_positives);
        ensure!(count == due, "{count} false positives, where Guava has {due}");
    }
    ours
}

pub fn beside_peers(bench: &Bench) -> Outcome<Vec<Row>> {
    let listed = bench.workloads.plain(bench.entries)?;
    let none_listed = Senders::of(bench.entries).with_listed_in_ten(0);
    let clean = bench.workloads.queries(none_listed, bench.entries.min(MOST_MISSES))?;
    let texts = [fs::read_to_string(&listed)?, fs::read_to_string(&clean)?];
    let [listed_keys, clean_keys] =
        texts.each_ref().map(|it| it.lines().map(str::as_bytes).collect());
    let keys = Keys { listed: listed_keys, clean: clean_keys };

    let guava = bench.peer(|| guava(bench, &listed, &clean));
    let single = matching(keys.one_at_a_time(), guava.as_ref());
    let bulk = matching(keys.in_bulk(), guava.as_ref());
    let fastbloom = bench.peer(|| keys.fastbloom());

    let mut rows = Vec::new();
    for (manner, ours, peer, theirs, target) in [
        ("one key at a time", &single, "Guava", &guava, 3.0),
        ("in bulk", &bulk, "fastbloom", &fastbloom, 2.0),
    ] {
        let row = |work, figure: fn(&Pass) -> f64| {
            Row::new(format!("Filter {work}, {manner}"), Unit::Seconds, median_of(ours, figure))
                .beside(peer, theirs.as_ref().map(|theirs| median_of(theirs, figure)))
                .target(Ratio(target))
        };
        rows.push(row("insert", |pass| pass.insert));
        rows.push(row("miss", |pass| pass.miss).headline(format!("Filter miss, {manner}")));
    }
    Ok(rows)
}
