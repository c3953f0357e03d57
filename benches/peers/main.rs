//! Measures bloomgate beside its peers. `benches/run` installs them and starts this.
//!
//! A module uses only those above it:
//!
//! ```text
//! support     the tests' set-up for Postfix and Redis, and their SMTP client
//! measure     a figure or the reason it does not count; medians
//! table       figures beside targets, as Markdown
//! chart       the headline ratios, as SVG
//! process     child processes, their CPU time and memory
//! workload/   made-up addresses, list files and edits
//! bench       one run's settings and folders
//! client/     milter, policy and SMTP clients that check every verdict
//! servers/    bloomgate and each peer, started privately
//! scenarios/  what is measured, and the targets
//! ```

mod bench;
mod chart;
mod client;
mod measure;
mod process;
mod scenarios;
mod servers;
#[path = "../../tests/support/peers/mod.rs"]
mod support;
mod table;
mod workload;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;
use std::{env, fs};

use clap::Parser;
use clap::builder::{PossibleValue, PossibleValuesParser};

use bench::Bench;
use measure::Outcome;
use scenarios::SCENARIOS;
use table::{Row, Unit};

/// Measures bloomgate beside its peers and prints a Markdown table.
///
/// Exits 1 if a row is void, through a wrong verdict or a server that failed.
#[derive(Parser)]
#[command(bin_name = "benches/run")]
struct Options {
    /// What to measure; left out: everything but `huge`
    #[arg(value_name = "SCENARIO", value_parser = scenario_names())]
    scenarios: Vec<String>,
    /// Skip the peers, and whatever needs Postfix or Redis
    #[arg(long)]
    ours_only: bool,
    /// Size of the main list; the targets are set for the default
    #[arg(long, value_name = "N", default_value_t = 10_000_000)]
    #[arg(value_parser = clap::value_parser!(u64).range(1_000..=100_000_000))]
    entries: u64,
    /// Also draw the headline ratios as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// The bloomgate to measure; left out: the one built with this benchmark
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn scenario_names() -> PossibleValuesParser {
    SCENARIOS.iter().map(|it| PossibleValue::new(it.name).help(it.about)).into()
}

fn main() -> ExitCode {
    // `cargo test --all-targets` runs this too, but without the flag.
    if !env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    match run(&Options::parse()) {
        Ok(rows) if rows.iter().any(Row::is_void) => ExitCode::from(1),
        Ok(_) => ExitCode::SUCCESS,
        Err(failure) => {
            eprintln!("benches/run: {failure}");
            ExitCode::from(2)
        }
    }
}

fn run(options: &Options) -> Outcome<Vec<Row>> {
    let caller =
        env::var_os("BENCH_CALLED_FROM").map_or_else(env::current_dir, |it| Ok(it.into()))?;
    let built = Path::new(env!("CARGO_BIN_EXE_bloomgate"));
    let bench = Bench::new(
        caller.join(options.binary.as_deref().unwrap_or(built)),
        options.entries,
        !options.ours_only,
    )?;

    let mut rows = Vec::new();
    for scenario in SCENARIOS.iter().filter(|it| it.is_chosen(&options.scenarios)) {
        if scenario.needs_peers && options.ours_only {
            eprintln!("{}: skipped with --ours-only", scenario.name);
            continue;
        }
        eprintln!("{}: {}", scenario.name, scenario.about);
        let started = Instant::now();
        let measured = (scenario.run)(&bench)
            .unwrap_or_else(|failure| vec![Row::new(scenario.about, Unit::Count, Err(failure))]);
        // A long run shows its rows as it goes.
        for row in &measured {
            eprintln!("  {}", row.progress());
        }
        eprintln!("  took {:.0?}", started.elapsed());
        rows.extend(measured);
    }

    println!("{}\n\n{}", machine()?, table::markdown(&rows));
    if let Some(file) = &options.chart {
        fs::write(caller.join(file), chart::svg(&rows)?)?;
    }
    Ok(rows)
}

fn machine() -> Outcome<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model = process::field(&processors, "model name").unwrap_or(env::consts::ARCH);
    let cores = std::thread::available_parallelism()?;
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    Ok(format!("Measured on {model}, {cores} cores, Linux {}.", kernel.trim()))
}
