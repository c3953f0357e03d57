//! A slow link in front of a server: all connections share one queue in each direction.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

struct Direction {
    bytes_per_second: f64,
    /// When all that is queued will have been sent, and how much that is in all.
    queue: Mutex<(Instant, usize)>,
}

impl Direction {
    fn carry(&self, mut from: &TcpStream, mut to: &TcpStream) {
        // As large as a router's buffer, so that a burst holds up what comes after it.
        let mut buffer = vec![0; 1 << 20];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let mut queue = self.queue.lock().unwrap();
            let time = Duration::from_secs_f64(count as f64 / self.bytes_per_second);
            let arrival = queue.0.max(Instant::now()) + time;
            *queue = (arrival, queue.1 + count);
            drop(queue);
            sleep(arrival.saturating_duration_since(Instant::now()));
            if to.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    }
}

pub struct Relay {
    port: u16,
    /// The port that new connections go to.
    pub target: Arc<AtomicU16>,
    directions: [Arc<Direction>; 2],
}

impl Relay {
    pub fn start(target: u16, bytes_per_second: f64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let direction =
            |()| Arc::new(Direction { bytes_per_second, queue: (Instant::now(), 0).into() });
        let relay = Self {
            port: listener.local_addr().unwrap().port(),
            target: Arc::new(target.into()),
            directions: [(); 2].map(direction),
        };
        let (target, directions) = (relay.target.clone(), relay.directions.clone());
        spawn(move || {
            for client in listener.incoming().flatten() {
                let address = ("127.0.0.1", target.load(Ordering::Relaxed));
                let Ok(server) = TcpStream::connect(address) else { continue };
                let ends = Arc::new([client, server]);
                for (from, direction) in directions.clone().into_iter().enumerate() {
                    let ends = ends.clone();
                    ends[from].set_nodelay(true).unwrap();
                    spawn(move || direction.carry(&ends[from], &ends[1 - from]));
                }
            }
        });
        relay
    }

    pub fn setting(&self) -> String {
        format!("url = 'redis://127.0.0.1:{}'", self.port)
    }

    /// In both directions together.
    pub fn bytes(&self) -> usize {
        self.directions.iter().map(|direction| direction.queue.lock().unwrap().1).sum()
    }
}
