//! Threads beside the one that serves mail.

use std::thread;

use tokio::runtime::{Builder, Handle};

/// More would gain little, and take cores from the mail server.
pub fn threads() -> usize {
    thread::available_parallelism().map_or(1, |cores| cores.get().min(4))
}

/// Runs `job` once for each number below `threads`, at the same time. A share for which the
/// system has no thread to give runs on this one. Results come in order, and a panic is passed on.
pub fn in_parallel<T: Send>(threads: usize, job: impl Fn(usize) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let job = &job;
        let spawn = |number| thread::Builder::new().spawn_scoped(scope, move || job(number));
        let others: Vec<_> = (1..threads).map(spawn).collect();
        let mut results = vec![job(0)];
        for (number, other) in (1..).zip(others) {
            results.push(match other {
                Ok(other) => joined(other),
                Err(_) => job(number),
            });
        }
        results
    })
}

/// Waits for a thread's result. A panic is passed on.
pub fn joined<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Starts a thread that runs tasks for as long as the process lives.
pub fn background_runtime() -> Handle {
    let runtime =
        Builder::new_current_thread().enable_all().build().expect("cannot start a runtime");
    let handle = runtime.handle().clone();
    thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
}
