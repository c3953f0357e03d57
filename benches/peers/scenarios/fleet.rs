//! One publisher and two followers on a Redis server.

use std::thread::sleep;
use std::time::Instant;

use super::edit::{check_all_changed, editable};
use super::mail::cpu;
use crate::bench::Bench;
use crate::measure::{Outcome, borrow, derive, highest, in_turns, median, repeat};
use crate::process::output_of;
use crate::servers::Server;
use crate::servers::bloomgate::{Bloomgate, list_table};
use crate::servers::redis::Redis;
use crate::table::Target::{AtMost, Within};
use crate::table::{Row, Unit, size};
use crate::workload::edits::{Edit, EditedList};
use crate::workload::senders::Senders;

const SMALL_LIST: u64 = 10_000;
/// Close to the most that a manifest can hold.
const SCATTERED_EDITS: u64 = 1500;

struct Fleet {
    followers: [Outcome<Server>; 2],
    /// It judges from its embedded store.
    publisher: Outcome<Server>,
    list: EditedList,
    redis: Redis,
}

impl Fleet {
    fn start(bench: &Bench, entries: u64) -> Outcome<Self> {
        let (redis, list) = (Redis::start(bench)?, editable(bench, entries)?);
        let host = |list: String| {
            Bloomgate::with_tables(bench, redis.table() + &list, Senders::of(entries))
        };
        let publisher = host(list_table(Bloomgate::LIST, &list.path) + "publish = true\n")?;
        // A follower with nothing to follow does not start.
        output_of(publisher.command("publish")?.arg(Bloomgate::LIST))?;
        let publisher = publisher.start();
        let follow = || {
            host(format!("[[list]]\nname = {:?}\nsource = \"redis\"\n", Bloomgate::LIST))?.start()
        };
        let fleet = Self { followers: [follow(), follow()], publisher, list, redis };
        fleet.settle()?;
        Ok(fleet)
    }

    fn settle(&self) -> Outcome<()> {
        [&self.publisher].into_iter().chain(&self.followers).try_for_each(|it| borrow(it)?.settle())
    }

    /// The median time from a save until the last follower shows it, with mail flowing.
    fn time_to_live(&mut self) -> Outcome<f64> {
        let times = repeat(|| {
            let draft = self.list.draft(Edit::Change, 0.5)?;
            let followers = [borrow(&self.followers[0])?, borrow(&self.followers[1])?];
            let (seconds, _) = followers[0].filter.trickle_during(followers[0].senders, || {
                let saved = draft.save()?;
                let times =
                    [followers[0].time_to_live(&saved)?, followers[1].time_to_live(&saved)?];
                followers.iter().try_for_each(|it| check_all_changed(it, &saved.changed))?;
                Ok(highest(times))
            })?;
            self.settle()?;
            Ok(seconds)
        })?;
        Ok(median(times))
    }

    /// Redis's own count for 1,000 messages, less what the idle fleet asks in the same time.
    fn commands(&self, listed_in_ten: u64) -> Outcome<f64> {
        let follower = borrow(&self.followers[0])?;
        let counts = repeat(|| {
            let (before, started) = (self.redis.commands_so_far()?, Instant::now());
            let round = follower.round_of(follower.senders.with_listed_in_ten(listed_in_ten))?;
            let after = self.redis.commands_so_far()?;
            sleep(started.elapsed());
            let idle = self.redis.commands_so_far()? - after;
            Ok((after - before - idle).max(0.0) * 1_000.0 / round.messages)
        })?;
        Ok(median(counts))
    }

    fn scatter_edits(&mut self) -> Outcome<()> {
        let edits = SCATTERED_EDITS.min(self.list.entries / 1_000);
        let mut last = self.list.append()?;
        for number in 0..edits {
            last = self.list.overwrite(number as f64 / edits as f64)?;
        }
        self.followers.iter().try_for_each(|it| borrow(it)?.time_to_live(&last).map(drop))?;
        self.settle()
    }

    /// All that Redis receives for an edit, and sends to each follower, with the polls meanwhile.
    fn bytes_moved(&mut self) -> Outcome<[f64; 2]> {
        let draft = self.list.draft(Edit::Change, 0.25)?;
        let before = self.redis.bytes_so_far()?;
        let saved = draft.save()?;
        for follower in &self.followers {
            borrow(follower)?.time_to_live(&saved)?;
        }
        let after = self.redis.bytes_so_far()?;
        Ok([after[0] - before[0], (after[1] - before[1]) / self.followers.len() as f64])
    }
}

fn plain_set_bytes(bench: &Bench) -> Outcome<f64> {
    let redis = Redis::start(bench)?;
    redis.fill_plain_set(bench.entries)?;
    redis.used_bytes()
}

pub fn on_redis(bench: &Bench) -> Outcome<Vec<Row>> {
    let live = |what: &str, seconds| {
        let measure = format!("{what}, live on every follower");
        Row::new(measure, Unit::Seconds, seconds).target(AtMost(0.3))
    };
    let moved = |what: &str, bytes: &Outcome<[f64; 2]>| {
        [("sent to Redis", 0), ("sent to each follower", 1)].map(|(way, index)| {
            Row::new(format!("{what}, {way}"), Unit::Bytes, derive(bytes, |bytes| bytes[index]))
                .target(AtMost(100e3))
        })
    };
    let plain_set = plain_set_bytes(bench);
    let small = Fleet::start(bench, SMALL_LIST).and_then(|mut fleet| fleet.time_to_live());
    let mut rows = vec![live(&format!("Edit to {}", size(SMALL_LIST)), small)];

    let mut fleet = Fleet::start(bench, bench.entries)?;
    let edit = format!("Edit to {}", size(bench.entries));
    rows.push(live(&edit, fleet.time_to_live()));
    rows.extend(moved(&edit, &fleet.bytes_moved()));
    fleet.scatter_edits()?;
    let edit = format!("{edit} after {} others", size(SCATTERED_EDITS));
    rows.push(live(&edit, fleet.time_to_live()));
    rows.extend(moved(&edit, &fleet.bytes_moved()));

    let clean = in_turns(&[&fleet.followers[0], &fleet.publisher], |server| {
        server.round_of(server.senders.with_listed_in_ten(0))
    });
    rows.extend([
        Row::new("CPU per clean message on a follower", Unit::Seconds, cpu(&clean[0]))
            .beside("embedded store", cpu(&clean[1]))
            // Equal, as far as rounds repeat.
            .target(Within(1.1)),
        // One probe in 1,000 may leave the host, and a message has two: envelope and From.
        Row::new("Redis commands for 1,000 clean messages", Unit::Count, fleet.commands(0))
            .beside("listed messages", fleet.commands(10))
            .target(AtMost(2.0)),
        Row::new(
            format!("Redis memory for {}", size(bench.entries)),
            Unit::Bytes,
            fleet.redis.used_bytes(),
        )
        .beside("a plain set", plain_set)
        .target(AtMost(320e6)),
    ]);
    Ok(rows)
}
