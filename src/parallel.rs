//! Spreads a job over the cores. Results come in order, and a panic in any share is passed on.

use std::thread;

/// More would gain little, and take cores from the mail server.
pub fn threads() -> usize {
    thread::available_parallelism().map_or(1, |cores| cores.get().min(4))
}

/// Runs `job` once for each number below `threads`, at the same time. A share for which the
/// system has no thread to give runs on this one.
pub fn in_parallel<T: Send>(threads: usize, job: impl Fn(usize) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let job = &job;
        let spawn = |number| thread::Builder::new().spawn_scoped(scope, move || job(number));
        let others: Vec<_> = (1..threads).map(spawn).collect();
        let mut results = vec![job(0)];
        for (number, other) in (1..).zip(others) {
            results.push(match other {
                Ok(other) => other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(_) => job(number),
            });
        }
        results
    })
}
