//! Each case starts with a settled file of 100 bytes, unless it says otherwise. A row gives the
//! time in milliseconds, the events since the last row, the file's length, and what must follow.

use super::super::activity::{FileEvent, Tracker};
use super::Extent::{All, AllIfWholeLines, AppendedLines, WholeLines};
use super::Lease::{HasWriters, NoWriters, Unavailable};
use super::ReadResult::{Complete, Declined, LineLeft, Outdated, Overwritten};
use super::*;
use Then::{Read, Rest, Wait};

#[derive(Clone, Copy)]
enum Then {
    Rest,
    /// For at most this many milliseconds.
    Wait(u64),
    Read(Extent, ReadResult),
}

#[derive(Clone, Copy, PartialEq)]
enum Start {
    Settled,
    Restart,
    NothingSaved,
}

type Row = (u64, &'static str, u64, Lease, Then);

const MISSING: u64 = u64::MAX;

fn play(case: &str, start: Start, rows: &[Row]) {
    let epoch = Instant::now() + QUIET;
    let mut tracker = Tracker::default();
    let observe = |tracker: &Tracker, millis, len, lease| Observation {
        now: epoch + Duration::from_millis(millis),
        stamp: (len != MISSING).then(|| Stamp::of_length(len)),
        age: Duration::ZERO,
        activity: tracker.activity(),
        lease,
        has_fallback: start != Start::NothingSaved,
    };
    let mut state = match start {
        Start::Settled => State::settled(&observe(&tracker, 0, 100, Unavailable)),
        Start::Restart | Start::NothingSaved => State::new(epoch),
    };
    for &(millis, events, len, lease, then) in rows {
        events.split_whitespace().for_each(|event| tracker.record(FileEvent::named(event)));
        let seen = observe(&tracker, millis, len, lease);
        let decision;
        (state, decision) = state.step(&seen);
        match (then, decision) {
            (Rest, ReadDecision::Rest) => {}
            (Wait(most), ReadDecision::Wait(pause)) if pause <= Duration::from_millis(most) => {}
            (Read(extent, result), ReadDecision::Read(decided)) if extent == decided => {
                state = state.after_read(extent, result, seen.now, seen.now);
                if (extent, result) == (All, Complete) {
                    tracker.forget_writer();
                }
            }
            _ => panic!("{case}, at {millis} ms: {decision:?} in {state:?}"),
        }
    }
}

#[test]
#[rustfmt::skip]
fn every_finished_edit_is_read_and_no_partial_file() {
    let cases: &[(&str, Start, &[Row])] = &[
        ("a save in place", Start::Settled, &[
            (0, "open write", 0, Unavailable, Wait(250)),
            (1, "write close", 90, Unavailable, Read(All, Complete)),
            (2000, "", 90, Unavailable, Rest),
        ]),
        ("a save that ends between the stamp and the events", Start::Settled, &[
            (0, "open write close", 100, Unavailable, Read(All, Outdated)),
            (0, "", 90, Unavailable, Read(All, Complete)),
        ]),
        ("a rename", Start::Settled, &[(0, "rename", 90, Unavailable, Read(All, Complete))]),
        ("a save with a backup", Start::Settled, &[
            (0, "lose", MISSING, Unavailable, Wait(500)),
            (1, "create", 0, NoWriters, Wait(2000)),
            (2, "write close", 90, NoWriters, Read(All, Complete)),
        ]),
        ("a deletion", Start::Settled, &[
            (0, "lose", MISSING, Unavailable, Wait(500)),
            (500, "", MISSING, Unavailable, Read(All, Complete)),
        ]),
        ("a close that is heard before the kernel lets go", Start::Settled, &[
            (0, "open write close", 90, HasWriters, Wait(1)),
            (1, "", 90, NoWriters, Read(All, Complete)),
        ]),
        ("touch, whose open was merged with another", Start::Settled, &[
            (0, "", 100, NoWriters, Rest),
            (1, "open write close", 50, HasWriters, Wait(1)),
            (3000, "", 50, HasWriters, Read(AppendedLines, Declined)),
            (4000, "write", 60, HasWriters, Wait(250)),
            (5000, "close", 90, NoWriters, Read(All, Complete)),
        ]),
        ("a writer that pauses for an hour", Start::Settled, &[
            (0, "open write", 50, Unavailable, Wait(250)),
            (3_600_000, "", 50, Unavailable, Wait(250)),
            (3_600_001, "write close", 90, Unavailable, Read(All, Complete)),
        ]),
        ("one that has already passed the old length", Start::Settled, &[
            (0, "open write", 150, HasWriters, Wait(250)),
            (250, "", 150, HasWriters, Read(AppendedLines, Declined)),
            (3_600_000, "write", 200, HasWriters, Wait(250)),
        ]),
        ("touch during a slow write", Start::Settled, &[
            (0, "open write", 50, Unavailable, Wait(250)),
            (100, "open close", 50, Unavailable, Wait(250)),
            (20_000, "", 50, Unavailable, Wait(250)),
            (21_000, "write close", 90, Unavailable, Read(All, Complete)),
        ]),
        ("a reader who comes during a save and never leaves", Start::Settled, &[
            (0, "open write open write close", 90, Unavailable, Wait(250)),
            (30_000, "", 90, Unavailable, Read(All, Complete)),
            (31_000, "open write close", 80, Unavailable, Read(All, Complete)),
        ]),
        ("cp, then touch -c -m", Start::Settled, &[
            (0, "open write close write", 90, Unavailable, Wait(250)),
            (2000, "", 90, Unavailable, Read(All, Complete)),
        ]),
        ("truncate(2)", Start::Settled, &[
            (0, "write", 90, Unavailable, Wait(250)),
            (2000, "", 90, Unavailable, Read(All, Complete)),
        ]),
        ("a change with no event", Start::Settled, &[
            (0, "", 110, Unavailable, Wait(250)),
            (1000, "", 120, Unavailable, Wait(250)),
            (3000, "", 120, Unavailable, Read(All, Complete)),
        ]),
        ("a second save that overtakes the read of the first", Start::Settled, &[
            (0, "open write close", 90, Unavailable, Read(All, Overwritten)),
            (5, "write", 95, Unavailable, Wait(250)),
            (20_000, "", 95, Unavailable, Wait(250)),
        ]),
        ("a logger", Start::Settled, &[
            (0, "open write", 110, Unavailable, Wait(250)),
            (250, "write", 120, Unavailable, Read(AppendedLines, Complete)),
            (2000, "", 120, Unavailable, Rest),
            (3000, "write", 125, Unavailable, Wait(250)),
            (3250, "", 125, Unavailable, Read(AppendedLines, LineLeft)),
            (4000, "", 125, Unavailable, Wait(250)),
            (4300, "close", 125, Unavailable, Read(All, Complete)),
        ]),
        ("a slow save under a logger", Start::Settled, &[
            (0, "open write", 110, HasWriters, Wait(250)),
            (250, "", 110, HasWriters, Read(AppendedLines, Complete)),
            (1000, "open write", 40, HasWriters, Wait(250)),
            (2000, "open close", 40, HasWriters, Read(AppendedLines, Declined)),
            (3000, "write close write", 90, HasWriters, Read(WholeLines, Complete)),
        ]),
        ("a save under a logger that had not written yet", Start::Settled, &[
            (0, "open write close", 90, HasWriters, Wait(1)),
            (300, "write", 95, HasWriters, Read(WholeLines, Complete)),
        ]),
        ("a first start under a logger", Start::NothingSaved, &[
            (0, "", 100, HasWriters, Wait(250)),
            (1000, "write", 110, HasWriters, Wait(250)),
            (2000, "write", 120, HasWriters, Read(AllIfWholeLines, Complete)),
        ]),
        ("a restart during a download", Start::Restart, &[
            (0, "", 50, Unavailable, Wait(250)),
            (500, "write", 55, Unavailable, Read(AppendedLines, Declined)),
            (20_000, "", 55, Unavailable, Wait(250)),
            (21_000, "write close", 90, Unavailable, Read(All, Complete)),
        ]),
        ("a restart after an edit under a logger", Start::Restart, &[
            (0, "", 50, HasWriters, Wait(250)),
            (500, "write", 55, HasWriters, Read(AppendedLines, Declined)),
            (29_000, "write", 60, HasWriters, Wait(250)),
            (30_000, "write", 65, HasWriters, Read(AllIfWholeLines, Complete)),
        ]),
    ];
    for (case, start, rows) in cases {
        play(case, *start, rows);
    }
}
