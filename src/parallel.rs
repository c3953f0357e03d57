//! Spreads a job over the cores.

use std::thread;

/// More would gain little, and take cores from the mail server.
pub fn threads() -> usize {
    thread::available_parallelism().map_or(1, |cores| cores.get().min(4))
}

/// Runs `job` on this thread and `threads - 1` others.
pub fn in_parallel<T: Send>(threads: usize, job: impl Fn(usize) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let job = &job;
        let others: Vec<_> = (1..threads).map(|number| scope.spawn(move || job(number))).collect();
        let own = job(0);
        let others = others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        std::iter::once(own).chain(others).collect()
    })
}
