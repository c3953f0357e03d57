//! Counts open connections and their memory, and closes idle ones to make room for mail.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use slab::Slab;
use tokio::task::AbortHandle;

use crate::limits;

/// An MTA says nothing while a slow client sends a message. libmilter waits 7,210 s.
const IDLE_LIMIT: Duration = Duration::from_secs(3 * 3600);
const NEWCOMER_TIME: Duration = Duration::from_millis(100);
/// What each connection may hold even when the shared budget is spent: an ordinary message.
const ALLOWANCE_BYTES: usize = 16 << 10;

struct Seat {
    task: Option<AbortHandle>,
    last_active: Instant,
    mid_message: bool,
    charged: usize,
}

#[derive(Default)]
struct Seats {
    taken: Slab<Seat>,
    charged: usize,
}

pub struct Connections {
    seats: Mutex<Seats>,
    capacity: usize,
    stopping: AtomicBool,
}

/// A connection's place, given up when dropped.
pub struct Ticket {
    connections: Arc<Connections>,
    seat: usize,
}

impl Connections {
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { seats: Mutex::default(), capacity, stopping: AtomicBool::new(false) })
    }

    /// Runs a connection as a task of its own, so that its panic takes nothing else down.
    pub fn spawn<F: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        serve: impl FnOnce(Ticket) -> F,
    ) {
        let seat = self.seats.lock().taken.insert(Seat {
            task: None,
            last_active: Instant::now(),
            mid_message: false,
            charged: 0,
        });
        let task = tokio::spawn(serve(Ticket { connections: self.clone(), seat }));
        if let Some(seat) = self.seats.lock().taken.get_mut(seat) {
            seat.task = Some(task.abort_handle());
        }
    }

    pub fn count(&self) -> usize {
        self.seats.lock().taken.len()
    }

    pub fn is_full(&self) -> bool {
        self.count() >= self.capacity
    }

    /// Closes the connection that has been silent longest, sparing messages if it can.
    pub fn evict_one(&self) {
        let mut seats = self.seats.lock();
        let open = seats.taken.iter_mut().map(|(_, seat)| seat).filter(|seat| seat.task.is_some());
        // A newcomer has had no time to start its message.
        let newcomers = Instant::now() - NEWCOMER_TIME;
        let victim = open.min_by_key(|seat| {
            (seat.mid_message || seat.last_active > newcomers, seat.last_active)
        });
        victim.and_then(|seat| seat.task.take()).inspect(|task| task.abort());
    }

    pub fn close_idle(&self) {
        let now = Instant::now();
        let mut seats = self.seats.lock();
        for (_, seat) in
            seats.taken.iter_mut().filter(|(_, seat)| now - seat.last_active > IDLE_LIMIT)
        {
            seat.task.take().inspect(|task| task.abort());
        }
    }

    /// Waits for messages in flight, and briefly for connections that may be about to start one.
    pub async fn drain(&self, limit: Duration) {
        const QUIET: Duration = Duration::from_secs(1);
        self.stopping.store(true, Ordering::Relaxed);
        let start = Instant::now();
        let is_busy = |seat: &Seat| seat.mid_message || seat.last_active.elapsed() < QUIET;
        while start.elapsed() < limit
            && self.seats.lock().taken.iter().any(|(_, seat)| is_busy(seat))
        {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

impl Ticket {
    /// Records activity. Returns false if the connection has grown past the shared budget.
    pub fn update(&self, mid_message: bool, held_bytes: usize) -> bool {
        let seats = &mut *self.connections.seats.lock();
        let seat = &mut seats.taken[self.seat];
        let charge = held_bytes.saturating_sub(ALLOWANCE_BYTES);
        let has_grown = charge > seat.charged;
        seats.charged = seats.charged - seat.charged + charge;
        (seat.charged, seat.mid_message, seat.last_active) = (charge, mid_message, Instant::now());
        !has_grown || seats.charged <= limits::BUFFERED_BYTES
    }

    pub fn is_stopping(&self) -> bool {
        self.connections.stopping.load(Ordering::Relaxed)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut seats = self.connections.seats.lock();
        seats.charged -= seats.taken.remove(self.seat).charged;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_frees_its_seat_and_its_memory_and_spares_the_others() {
        let (connections, (finish, finished)) =
            (Connections::new(10), tokio::sync::oneshot::channel());
        connections.spawn(|ticket| async move {
            ticket.update(true, limits::BUFFERED_BYTES);
            panic!("on purpose");
        });
        connections.spawn(|ticket| async move {
            tokio::task::yield_now().await;
            finish.send((ticket.connections.count(), ticket.update(true, 1 << 20))).unwrap();
        });
        assert_eq!(finished.await, Ok((1, true)));
    }
}
