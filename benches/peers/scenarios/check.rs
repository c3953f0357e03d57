//! `bloomgate check -` beside `postmap -q -`, from a file of addresses to a file of answers.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use super::load::start_and_stop;
use crate::bench::Bench;
use crate::client::Verdict;
use crate::measure::{Outcome, borrow, ensure, median, repeat, seconds};
use crate::process::output_with_code;
use crate::servers::bloomgate::Bloomgate;
use crate::servers::postfix::Table;
use crate::table::Target::Ratio;
use crate::table::{Row, Unit, size};
use crate::workload::senders::{Sender, Senders};

pub fn beside_postmap(bench: &Bench) -> Outcome<Vec<Row>> {
    let count = bench.entries / 5;
    let bloomgate = Bloomgate::plain(bench, bench.entries)?;
    let state_saved = start_and_stop(&bloomgate).map(drop);
    let table = bench.peer(|| Table::cached(bench, bench.entries));
    let answers = bloomgate.path("answers");

    let mut rows = Vec::new();
    for (listed_in_ten, share) in [(1, "one in ten"), (5, "half")] {
        let senders = Senders::of(bench.entries).with_listed_in_ten(listed_in_ten);
        let queries = bench.workloads.queries(senders, count)?;
        let asked = || (0..count).map(|number| senders.nth(number));

        let ours = state_saved.clone().and_then(|()| {
            // Exit 1: not every verdict is `accept`.
            time(bloomgate.command("check")?.arg("-"), 1, (&queries, &answers), |text| {
                check_ours(text, asked())
            })
        });
        let theirs = table.as_ref().map(|table| {
            let mut query = borrow(table)?.query();
            time(&mut query, 0, (&queries, &answers), |text| check_postmap(text, asked()))
        });
        let measure =
            format!("`check -`, {} against {}, {share} listed", size(count), size(bench.entries));
        let row =
            Row::new(measure, Unit::Seconds, ours).beside("postmap -q", theirs).target(Ratio(5.0));
        rows.push(match listed_in_ten {
            1 => row.headline(format!("Checking {} addresses", size(count))),
            _ => row,
        });
    }
    Ok(rows)
}

fn time(
    command: &mut Command,
    exit_code: i32,
    (queries, answers): (&Path, &Path),
    check: impl Fn(&str) -> Outcome<()>,
) -> Outcome<f64> {
    let times = repeat(|| {
        command.stdin(File::open(queries)?).stdout(File::create(answers)?);
        let seconds = seconds(|| output_with_code(command, exit_code).map(drop))?;
        check(&fs::read_to_string(answers)?)?;
        Ok(seconds)
    })?;
    Ok(median(times))
}

/// Each answer opens with a line that holds the address and the verdict; reasons are indented.
pub fn check_ours(text: &str, asked: impl Iterator<Item = Sender>) -> Outcome<()> {
    let mut answers = text.lines().filter(|line| line.starts_with(|it: char| !it.is_whitespace()));
    for sender in asked {
        let answer = answers.next().unwrap_or_default();
        let has = |word| answer.split([' ', '\t', ':', ',']).any(|it| it == word);
        let due = match Verdict::due_to(&sender) {
            Verdict::Accept => "accept",
            Verdict::Reject => "reject",
        };
        ensure!(
            has(&*sender.address) && has(due),
            "WRONG VERDICT for {}: {answer:?}",
            sender.address
        );
    }
    ensure!(answers.next().is_none(), "more answers than addresses");
    Ok(())
}

/// `postmap` prints only the keys that it finds.
fn check_postmap(text: &str, asked: impl Iterator<Item = Sender>) -> Outcome<()> {
    let due = asked.filter(|sender| sender.listed).map(|sender| sender.address + "\tREJECT");
    ensure!(due.eq(text.lines()), "WRONG VERDICT: the keys found are not the listed ones");
    Ok(())
}
