//! Counts open connections and their memory, and closes idle ones to make room for mail.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use slab::Slab;

use super::serve::Signals;
use crate::limits;

/// An MTA says nothing while a slow client sends a message. libmilter waits 7,210 s.
const IDLE_LIMIT: Duration = Duration::from_secs(3 * 3600);
const NEWCOMER_TIME: Duration = Duration::from_millis(100);
/// What each connection may hold even when the shared budget is spent: an ordinary message.
const ALLOWANCE_BYTES: usize = 16 << 10;

struct Entry {
    /// `None` once it has been told to close.
    task: Option<Arc<Signals>>,
    last_active: Instant,
    mid_message: bool,
    charged: usize,
}

#[derive(Default)]
struct Table {
    entries: Slab<Entry>,
    charged: usize,
}

pub struct Connections {
    table: Mutex<Table>,
    capacity: usize,
    stopping: AtomicBool,
}

/// A connection's place, given up when dropped.
pub struct Registration {
    connections: Arc<Connections>,
    key: usize,
}

impl Connections {
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { table: Mutex::default(), capacity, stopping: AtomicBool::new(false) })
    }

    pub fn register(self: &Arc<Self>, task: Arc<Signals>) -> Registration {
        let key = self.table.lock().entries.insert(Entry {
            task: Some(task),
            last_active: Instant::now(),
            mid_message: false,
            charged: 0,
        });
        Registration { connections: self.clone(), key }
    }

    pub fn count(&self) -> usize {
        self.table.lock().entries.len()
    }

    pub fn is_full(&self) -> bool {
        self.count() >= self.capacity
    }

    /// Closes the connection that has been silent longest, sparing messages if it can.
    pub fn evict_one(&self) {
        let mut table = self.table.lock();
        let open =
            table.entries.iter_mut().map(|(_, entry)| entry).filter(|entry| entry.task.is_some());
        // A newcomer has had no time to start its message.
        let newcomers = Instant::now() - NEWCOMER_TIME;
        let victim = open.min_by_key(|entry| {
            (entry.mid_message || entry.last_active > newcomers, entry.last_active)
        });
        if let Some(task) = victim.and_then(|entry| entry.task.take()) {
            task.abort();
        }
    }

    pub fn close_idle(&self) {
        let now = Instant::now();
        let mut table = self.table.lock();
        for (_, entry) in
            table.entries.iter_mut().filter(|(_, entry)| now - entry.last_active > IDLE_LIMIT)
        {
            if let Some(task) = entry.task.take() {
                task.abort();
            }
        }
    }

    /// Waits for messages in flight, and briefly for connections that may be about to start one.
    pub async fn drain(&self, limit: Duration) {
        const QUIET: Duration = Duration::from_secs(1);
        self.stopping.store(true, Ordering::Relaxed);
        let start = Instant::now();
        let is_busy = |entry: &Entry| entry.mid_message || entry.last_active.elapsed() < QUIET;
        while start.elapsed() < limit
            && self.table.lock().entries.iter().any(|(_, entry)| is_busy(entry))
        {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

impl Registration {
    /// Records activity. Returns false if the connection has grown past the shared budget.
    pub fn update(&self, now: Instant, mid_message: bool, held_bytes: usize) -> bool {
        let table = &mut *self.connections.table.lock();
        let entry = &mut table.entries[self.key];
        let charge = held_bytes.saturating_sub(ALLOWANCE_BYTES);
        let has_grown = charge > entry.charged;
        table.charged = table.charged - entry.charged + charge;
        entry.charged = charge;
        entry.mid_message = mid_message;
        entry.last_active = now;
        !has_grown || table.charged <= limits::BUFFERED_BYTES
    }

    /// Tells it from the other connections that are open.
    pub fn number(&self) -> u64 {
        self.key as u64
    }

    pub fn is_stopping(&self) -> bool {
        self.connections.stopping.load(Ordering::Relaxed)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut table = self.connections.table.lock();
        table.charged -= table.entries.remove(self.key).charged;
    }
}
