//! A few threads that run the steps of many jobs.
//!
//! A job runs when it is woken or when its timer is due, and never on two threads at once. A thread
//! cannot be taken back from a disk that does not answer, so another is started in its place.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

/// A step that takes longer than this no longer counts towards the pool's size.
const SLOW_STEP: Duration = Duration::from_secs(1);

/// Does some work, and says when to run again. `None` means not until woken.
type Work = Box<dyn FnMut() -> Option<Instant> + Send>;

enum JobState {
    Asleep(Work, Option<Instant>),
    Woken(Work),
    Running { is_woken: bool },
}

struct Queue {
    jobs: HashMap<u64, JobState>,
    next_id: u64,
    woken: VecDeque<u64>,
    timers: BTreeSet<(Instant, u64)>,
    /// When each step that is running began.
    running: HashMap<u64, Instant>,
    threads: usize,
    last_quick_step: Instant,
}

pub struct Pool {
    name: &'static str,
    size: usize,
    /// With the threads that stand in for slow ones.
    max_size: usize,
    queue: Mutex<Queue>,
    has_work: Condvar,
}

/// Wakes a job, if it still exists.
#[derive(Clone)]
pub struct Waker {
    pool: Arc<Pool>,
    id: u64,
}

/// Dropping it ends the job. That does not wait for a step that is running.
pub struct Job(Waker);

impl Pool {
    /// Threads start when the first job needs them.
    pub fn new(name: &'static str, size: usize, max_size: usize) -> Arc<Self> {
        let queue = Mutex::new(Queue {
            jobs: HashMap::new(),
            next_id: 0,
            woken: VecDeque::new(),
            timers: BTreeSet::new(),
            running: HashMap::new(),
            threads: 0,
            last_quick_step: Instant::now(),
        });
        Arc::new(Self { name, size, max_size, queue, has_work: Condvar::new() })
    }

    /// Adds a job, which first runs when it is woken. Fails if the pool can get no thread at all.
    pub fn add<W>(self: &Arc<Self>, make: impl FnOnce(Waker) -> W) -> io::Result<Job>
    where
        W: FnMut() -> Option<Instant> + Send + 'static,
    {
        let mut queue = self.queue.lock();
        if queue.threads < self.size.min(queue.jobs.len() + 1)
            && let Err(error) = self.start_thread(&mut queue)
            && queue.threads == 0
        {
            return Err(error);
        }
        queue.next_id += 1;
        let waker = Waker { pool: self.clone(), id: queue.next_id };
        let work = MutexGuard::unlocked(&mut queue, || Box::new(make(waker.clone())));
        queue.jobs.insert(waker.id, JobState::Asleep(work, None));
        Ok(Job(waker))
    }

    /// Starts another thread if every one is held up in a slow step. Call it now and then.
    pub fn relieve(self: &Arc<Self>) {
        let mut queue = self.queue.lock();
        let is_held_up = queue.threads > 0 && queue.slow_steps() == queue.threads;
        if is_held_up && queue.threads < self.max_size && queue.has_due_job(Instant::now()) {
            // The next call tries again.
            let _ = self.start_thread(&mut queue);
        }
    }

    /// For how long jobs have been waiting while only slow steps ran.
    pub fn jammed_for(&self) -> Duration {
        let mut queue = self.queue.lock();
        if !queue.has_due_job(Instant::now()) {
            queue.last_quick_step = Instant::now();
        }
        queue.last_quick_step.elapsed()
    }

    fn start_thread(self: &Arc<Self>, queue: &mut Queue) -> io::Result<()> {
        let pool = self.clone();
        std::thread::Builder::new().name(self.name.into()).spawn(move || pool.work())?;
        queue.threads += 1;
        Ok(())
    }

    fn work(&self) {
        let mut queue = self.queue.lock();
        loop {
            let started = Instant::now();
            let Some((id, mut work)) = queue.take_due_job(started) else {
                if queue.threads - queue.slow_steps() > self.size {
                    queue.threads -= 1;
                    self.has_work.notify_one();
                    return;
                }
                match queue.timers.first() {
                    Some(&(due, _)) => _ = self.has_work.wait_until(&mut queue, due),
                    None => self.has_work.wait(&mut queue),
                }
                continue;
            };
            queue.running.insert(id, started);
            let due = MutexGuard::unlocked(&mut queue, &mut work);
            queue.running.remove(&id);
            if started.elapsed() < SLOW_STEP {
                queue.last_quick_step = started;
            }
            let first_timer = queue.timers.first().copied();
            if let Some(ended) = queue.put_back(id, work, due) {
                MutexGuard::unlocked(&mut queue, || drop(ended));
            } else if queue.timers.first().copied() != first_timer {
                // This thread may be in a long step when the new timer is due.
                self.has_work.notify_all();
            }
        }
    }
}

impl Queue {
    fn slow_steps(&self) -> usize {
        self.running.values().filter(|started| started.elapsed() >= SLOW_STEP).count()
    }

    fn has_due_job(&self, now: Instant) -> bool {
        !self.woken.is_empty() || self.timers.first().is_some_and(|&(due, _)| due <= now)
    }

    /// Woken jobs come first, so that an edit does not wait for a round of polls, unless that
    /// has already kept a timer waiting for long.
    fn take_due_job(&mut self, now: Instant) -> Option<(u64, Work)> {
        while self.has_due_job(now) {
            let is_timer_late = self.timers.first().is_some_and(|&(due, _)| due + SLOW_STEP <= now);
            let id = if self.woken.is_empty() || is_timer_late {
                self.timers.pop_first()?.1
            } else {
                self.woken.pop_front()?
            };
            if let Some(state) = self.jobs.get_mut(&id)
                && let JobState::Asleep(work, _) | JobState::Woken(work) =
                    std::mem::replace(state, JobState::Running { is_woken: false })
            {
                return Some((id, work));
            }
        }
        None
    }

    /// Gives the work back if its job has ended meanwhile.
    fn put_back(&mut self, id: u64, work: Work, due: Option<Instant>) -> Option<Work> {
        let Some(state) = self.jobs.get_mut(&id) else { return Some(work) };
        if matches!(state, JobState::Running { is_woken: true }) {
            *state = JobState::Woken(work);
            self.woken.push_back(id);
        } else {
            *state = JobState::Asleep(work, due);
            self.timers.extend(due.map(|due| (due, id)));
        }
        None
    }

    /// Takes a job out, with its timer.
    fn remove(&mut self, id: u64) -> Option<JobState> {
        let state = self.jobs.remove(&id)?;
        if let JobState::Asleep(_, Some(due)) = state {
            self.timers.remove(&(due, id));
        }
        Some(state)
    }
}

impl Waker {
    pub fn wake(&self) {
        let mut queue = self.pool.queue.lock();
        let state = match queue.remove(self.id) {
            None => return,
            Some(JobState::Asleep(work, _)) => {
                queue.woken.push_back(self.id);
                self.pool.has_work.notify_one();
                JobState::Woken(work)
            }
            Some(JobState::Running { .. }) => JobState::Running { is_woken: true },
            Some(woken) => woken,
        };
        queue.jobs.insert(self.id, state);
    }

    /// Differs between any two jobs of a pool.
    pub fn id(&self) -> u64 {
        self.id
    }
}

impl Job {
    pub fn waker(&self) -> &Waker {
        &self.0
    }

    /// True if it waits for a thread of a pool that has been jammed for this long.
    pub fn is_starved(&self, limit: Duration) -> bool {
        let Waker { pool, id } = &self.0;
        let is_running = pool.queue.lock().running.contains_key(id);
        !is_running && pool.jammed_for() > limit
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        // The work may own other jobs, so it is dropped after the lock.
        let state = self.0.pool.queue.lock().remove(self.0.id);
        drop(state);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    #[test]
    fn a_step_that_never_returns_does_not_hold_up_other_jobs() {
        let pool = Pool::new("test", 1, 2);
        let (_never, blocked) = channel::<()>();
        let stuck = pool.add(|_| move || blocked.recv().ok().map(|()| Instant::now())).unwrap();
        let (ran, runs) = channel();
        let other = pool.add(|_| move || ran.send(()).ok().and(None)).unwrap();
        stuck.waker().wake();
        other.waker().wake();
        let has_run = (0..6000).any(|_| {
            pool.relieve();
            runs.recv_timeout(Duration::from_millis(10)).is_ok()
        });
        assert!(has_run);
    }

    #[test]
    fn a_wake_during_a_step_brings_one_more_step() {
        let pool = Pool::new("test", 2, 2);
        let (ran, runs) = channel();
        let mut steps = 0;
        let job = pool.add(|waker| {
            move || {
                steps += 1;
                if steps == 1 {
                    waker.wake();
                    waker.wake();
                }
                ran.send(steps).unwrap();
                None
            }
        });
        let job = job.unwrap();
        job.waker().wake();
        assert_eq!([runs.recv(), runs.recv()], [Ok(1), Ok(2)]);
        drop(job);
        assert_eq!(runs.iter().count(), 0);
    }
}
