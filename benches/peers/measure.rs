//! A figure or the reason it does not count, and ways to steady noisy ones.

use std::fmt;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Why a figure does not count: a wrong verdict, or a server that failed.
#[derive(Clone)]
pub struct Failure(pub String);

pub type Outcome<T> = Result<T, Failure>;

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

macro_rules! ensure {
    ($condition:expr, $($reason:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::measure::Failure(format!($($reason)+))),
        }
    };
}
pub(crate) use ensure;

const REPEATS: usize = 5;
/// A measure that has already taken this long is not repeated again.
const REPEAT_BUDGET: Duration = Duration::from_secs(5);

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

pub fn highest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}

/// Takes a short measure several times, and a long one once.
pub fn repeat<T>(mut measure: impl FnMut() -> Outcome<T>) -> Outcome<Vec<T>> {
    let started = Instant::now();
    let mut samples = vec![measure()?];
    while samples.len() < REPEATS && started.elapsed() < REPEAT_BUDGET {
        samples.push(measure()?);
    }
    Ok(samples)
}

/// Measures the rivals in turn, round after round, so that a drifting machine treats them alike.
/// The first round only warms up. A rival that fails drops out.
pub fn in_turns<R, T>(
    rivals: &[&Outcome<R>],
    mut measure: impl FnMut(&R) -> Outcome<T>,
) -> Vec<Outcome<Vec<T>>> {
    let mut results: Vec<_> = rivals.iter().map(|rival| derive(rival, |_| Vec::new())).collect();
    for round in 0..=REPEATS {
        for (rival, result) in rivals.iter().zip(&mut results) {
            if let (Ok(rival), Ok(samples)) = (rival, &mut *result) {
                match measure(rival) {
                    Ok(_) if round == 0 => {}
                    Ok(sample) => samples.push(sample),
                    Err(failure) => *result = Err(failure),
                }
            }
        }
    }
    results
}

pub fn borrow<T>(outcome: &Outcome<T>) -> Outcome<&T> {
    outcome.as_ref().map_err(Failure::clone)
}

/// One figure from a result that holds several; a failure voids them all.
pub fn derive<T, U>(outcome: &Outcome<T>, figure: impl FnOnce(&T) -> U) -> Outcome<U> {
    borrow(outcome).map(figure)
}

pub fn median_of<T>(samples: &Outcome<Vec<T>>, figure: impl Fn(&T) -> f64) -> Outcome<f64> {
    derive(samples, |samples| median(samples.iter().map(figure)))
}

pub fn seconds(work: impl FnOnce() -> Outcome<()>) -> Outcome<f64> {
    let started = Instant::now();
    work()?;
    Ok(started.elapsed().as_secs_f64())
}

/// Polls until `done`. The pauses grow with the wait, so they add about 1% to a timing and take
/// little CPU from whatever is being waited for.
pub fn wait_until(
    what: &str,
    patience: Duration,
    mut done: impl FnMut() -> Outcome<bool>,
) -> Outcome<()> {
    let started = Instant::now();
    while !done()? {
        ensure!(started.elapsed() < patience, "waited {patience:?} for {what}");
        sleep((started.elapsed() / 100).max(Duration::from_micros(200)));
    }
    Ok(())
}
