//! From saving a one-line edit to the verdict that shows it, with mail flowing.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::mail::{SERVING_BYTES, cpu};
use crate::bench::Bench;
use crate::measure::{Outcome, derive, highest, median, repeat};
use crate::servers::bloomgate::Bloomgate;
use crate::servers::{Server, rspamd};
use crate::table::Target::{AtMost, Ratio};
use crate::table::{Row, Target, Unit, size};
use crate::workload::edits::{Edit, EditedList};
use crate::workload::senders::{Sender, Senders};

const EDITS: [(Edit, &str); 3] =
    [(Edit::Add, "added"), (Edit::Change, "changed"), (Edit::Remove, "removed")];
/// The middle comes first, for a rival that has time for only one place.
const PLACES: [f64; 5] = [0.5, 0.0, 1.0, 0.23, 0.81];
/// No further place is tried after this long.
const BUDGET: Duration = Duration::from_secs(25);
/// rspamd compares modification times in whole seconds, and would miss a second edit in one.
const RSPAMD_PAUSE: Duration = Duration::from_millis(1_100);
const RELOADS: u64 = 1_000;

struct Reload {
    /// `None` for an append.
    edit: Option<Edit>,
    seconds: f64,
    longest_wait: f64,
}

struct Session {
    reloads: Vec<Reload>,
    bytes_after: f64,
}

impl Session {
    fn times(&self, edit: Option<Edit>) -> impl Iterator<Item = f64> {
        self.reloads.iter().filter(move |it| it.edit == edit).map(|it| it.seconds)
    }

    fn all_times(&self) -> impl Iterator<Item = f64> {
        self.reloads.iter().map(|it| it.seconds)
    }

    fn longest_wait(&self) -> f64 {
        highest(self.reloads.iter().map(|it| it.longest_wait))
    }
}

pub fn editable(bench: &Bench, entries: u64) -> Outcome<EditedList> {
    EditedList::copy(&bench.workloads.plain(entries)?, entries, bench.scratch()?)
}

pub fn check_all_changed(server: &Server, changed: &[Sender]) -> Outcome<()> {
    changed.iter().try_for_each(|sender| server.filter.check(sender))
}

fn ours_serving(bench: &Bench, list: &EditedList) -> Outcome<Server> {
    Bloomgate::serving(bench, &list.path, Senders::of(list.entries))?.start()
}

fn reload(
    server: &Server,
    list: &mut EditedList,
    edit: Option<Edit>,
    place: f64,
) -> Outcome<Reload> {
    // Mail starts once the draft is written: copying the list is the editor's load, not a reload's.
    let draft = edit.map(|edit| list.draft(edit, place)).transpose()?;
    let ((seconds, saved), longest_wait) = server.filter.trickle_during(server.senders, || {
        let saved = match draft {
            Some(draft) => draft.save()?,
            None => list.append()?,
        };
        server.time_to_live(&saved).map(|seconds| (seconds, saved))
    })?;
    server.settle()?;
    check_all_changed(server, &saved.changed)?;
    Ok(Reload { edit, seconds, longest_wait })
}

fn session(
    server: &Server,
    list: &mut EditedList,
    edits: &[Option<Edit>],
    pause: Duration,
) -> Outcome<Session> {
    let started = Instant::now();
    let mut reloads = Vec::new();
    for place in PLACES.into_iter().take_while(|_| started.elapsed() < BUDGET) {
        for edit in edits {
            sleep(pause);
            reloads.push(reload(server, list, *edit, place)?);
        }
    }
    Ok(Session { reloads, bytes_after: server.process.private_bytes()? })
}

fn beside_rspamd(bench: &Bench, entries: u64, target: Target) -> Outcome<Vec<Row>> {
    let renames = EDITS.map(|(edit, _)| Some(edit));
    let ours = editable(bench, entries).and_then(|mut list| {
        let edits = [&renames[..], &[None]].concat();
        session(&ours_serving(bench, &list)?, &mut list, &edits, Duration::ZERO)
    });
    let theirs = bench.peer(|| {
        let mut list = editable(bench, entries)?;
        session(&rspamd::start(bench, &list.path, entries)?, &mut list, &renames, RSPAMD_PAUSE)
    });

    let size = size(entries);
    let row = |measure: String, unit, figure: &dyn Fn(&Session) -> f64| {
        Row::new(measure, unit, derive(&ours, figure))
            .beside(rspamd::NAME, theirs.as_ref().map(|theirs| derive(theirs, figure)))
    };
    let mut rows = Vec::new();
    for (edit, done) in EDITS {
        let measure = format!("One line {done} in {size}, from save to verdict");
        let row = row(measure, Unit::Seconds, &|it| median(it.times(Some(edit)))).target(target);
        rows.push(match edit {
            Edit::Change => row.headline(format!("One line changed in {size}")),
            _ => row,
        });
    }
    let appended = derive(&ours, |it| median(it.times(None)));
    rows.extend([
        Row::new(format!("One line appended in place to {size}"), Unit::Seconds, appended),
        row(format!("Slowest edit to {size}"), Unit::Seconds, &|it| highest(it.all_times())),
        row(
            format!("Longest wait of a message during edits to {size}"),
            Unit::Seconds,
            &Session::longest_wait,
        )
        .target(AtMost(0.020)),
        row(format!("Private memory after edits to {size}"), Unit::Bytes, &|it| it.bytes_after),
    ]);
    Ok(rows)
}

pub fn main_list(bench: &Bench) -> Outcome<Vec<Row>> {
    beside_rspamd(bench, bench.entries, Ratio(50.0))
}

pub fn small_list(bench: &Bench) -> Outcome<Vec<Row>> {
    beside_rspamd(bench, 1_000, Ratio(1.0))
}

/// A long run of edits, scattered over the list, must leave nothing slower or bigger.
pub fn long_run(bench: &Bench) -> Outcome<Vec<Row>> {
    // Edits use only every other line.
    let entries = bench.entries.max(2 * RELOADS);
    let mut list = editable(bench, entries)?;
    let server = ours_serving(bench, &list)?;
    let cpu_before = cpu(&repeat(|| server.round()));
    let bytes_before = server.process.private_bytes();

    let mut places = fastrand::Rng::with_seed(RELOADS);
    let mut times = Vec::new();
    let mut changed = Vec::new();
    for _ in 0..RELOADS {
        let saved = list.overwrite(places.f64())?;
        times.push(server.time_to_live(&saved)?);
        changed.extend(saved.changed);
    }
    check_all_changed(&server, &changed)?;
    server.settle()?;
    let cpu_after = cpu(&repeat(|| server.round()));

    let after = format!("after {} reloads of {}", size(RELOADS), size(entries));
    let typical = |times: &[f64]| Ok(median(times.iter().copied()));
    let tenth = times.len() / 10;
    Ok(vec![
        Row::new(format!("Private memory {after}"), Unit::Bytes, server.process.private_bytes())
            .beside("before", bytes_before)
            .target(AtMost(SERVING_BYTES)),
        Row::new(format!("CPU per message {after}"), Unit::Seconds, cpu_after)
            .beside("before", cpu_before),
        Row::new(
            format!("One line changed {after}"),
            Unit::Seconds,
            typical(&times[times.len() - tenth..]),
        )
        .beside("at first", typical(&times[..tenth])),
        Row::new("Slowest of those reloads", Unit::Seconds, Ok(highest(times))),
    ])
}
