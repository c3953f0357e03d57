//! With the saved state out of the page cache, clean mail must not wait for the disk that listed
//! mail is reading.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Advice, fadvise};

use super::load::{start_and_stop, time};
use crate::bench::Bench;
use crate::measure::{Outcome, ensure, median_of, repeat};
use crate::servers::Server;
use crate::servers::bloomgate::Bloomgate;
use crate::table::{Row, Unit, size};

/// Short, for the mail itself warms the cache.
const BURST: Duration = Duration::from_millis(250);

struct Burst {
    longest_clean_wait: f64,
    listed_per_second: f64,
}

fn burst(server: &Server) -> Outcome<Burst> {
    let (clean, listed) =
        (server.senders.with_listed_in_ten(0), server.senders.with_listed_in_ten(10));
    let (messages, longest_clean_wait) =
        server.filter.trickle_during(clean, || server.filter.flood(listed, BURST))?;
    Ok(Burst { longest_clean_wait, listed_per_second: messages as f64 / BURST.as_secs_f64() })
}

fn cold_burst(server: &Server, state: &Path) -> Outcome<Burst> {
    evict(state)?;
    let before = server.process.bytes_from_disk()?;
    let burst = burst(server)?;
    ensure!(
        server.process.bytes_from_disk()? > before,
        "nothing was read from disk, so the cache was not cold"
    );
    Ok(burst)
}

fn evict(path: &Path) -> Outcome<()> {
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| evict(&entry?.path()))?;
    } else if path.is_file() {
        let file = File::open(path)?;
        // Dirty pages cannot be dropped.
        file.sync_all()?;
        fadvise(&file, 0, None, Advice::DontNeed)?;
    }
    Ok(())
}

pub fn page_cache(bench: &Bench) -> Outcome<Vec<Row>> {
    let list = bench.workloads.plain(bench.entries)?;
    let bloomgate = Bloomgate::plain(bench, bench.entries)?;
    let state = bloomgate.state_dir();
    start_and_stop(&bloomgate)?;
    let warm_restarts = repeat(|| start_and_stop(&bloomgate));

    let server = bloomgate.start()?;
    let warm = repeat(|| burst(&server));
    let cold = repeat(|| cold_burst(&server, &state));
    server.process.stop()?;

    let cold_restarts = repeat(|| {
        evict(&state)?;
        evict(&list)?;
        start_and_stop(&bloomgate)
    });
    let row = |measure: &str, unit, figure: fn(&Burst) -> f64| {
        Row::new(measure, unit, median_of(&cold, figure)).beside("warm", median_of(&warm, figure))
    };
    Ok(vec![
        row("Longest wait of clean mail among listed, cold cache", Unit::Seconds, |it| {
            it.longest_clean_wait
        }),
        row("Listed messages a second, cold cache", Unit::PerSecond, |it| it.listed_per_second),
        Row::new(
            format!("Restart with {}, cold cache", size(bench.entries)),
            Unit::Seconds,
            time(&cold_restarts),
        )
        .beside("warm", time(&warm_restarts)),
    ])
}
