//! Fetches what a follower holds, on a connection of its own and a little at a time, so that no
//! look-up waits behind it: neither in Redis nor in the queue of a slow link.

use std::time::{Duration, Instant};

use redis::Pipeline;

use super::channel::{Channel, transfer_time};
use super::description::{PIECE_BYTES, piece_field};
use super::failure::FleetError;
use crate::store::redis::{Link, RedisFailure};

/// A batch may take this much longer than the link's round trip.
const QUEUEING_TIME: Duration = Duration::from_millis(50);
const MAX_BATCH_BYTES: usize = 512 << 10;
/// How often the connection for look-ups is tried meanwhile, and made again if need be.
const UPKEEP: Duration = Duration::from_millis(250);

pub struct Download<'a> {
    pub channel: &'a Channel,
    link: Link,
    batch_bytes: usize,
    round_trip: Duration,
    last_upkeep: Instant,
}

impl<'a> Download<'a> {
    pub fn start(channel: &'a Channel) -> Result<Self, FleetError> {
        Ok(Self {
            channel,
            link: channel.link.second()?,
            batch_bytes: PIECE_BYTES,
            round_trip: Duration::MAX,
            last_upkeep: Instant::now(),
        })
    }

    /// `bytes` is about how large it is.
    pub fn value(&mut self, key: &str, bytes: usize) -> Result<Vec<u8>, FleetError> {
        Ok(self.run(redis::pipe().get(key).to_owned(), bytes)?.remove(0))
    }

    pub fn field(&mut self, key: &str, field: &str, bytes: usize) -> Result<Vec<u8>, FleetError> {
        Ok(self.run(redis::pipe().hget(key, field).to_owned(), bytes)?.remove(0))
    }

    /// Each field comes with its size, and `take` gets its position and its value.
    pub fn fields(
        &mut self,
        key: &str,
        fields: &[(String, usize)],
        mut take: impl FnMut(usize, &[u8]) -> Result<(), FleetError>,
    ) -> Result<(), FleetError> {
        let mut next = 0;
        while next < fields.len() {
            let mut commands = redis::pipe();
            let mut bytes = 0;
            for (field, size) in &fields[next..] {
                if bytes > 0 && bytes + size > self.batch_bytes {
                    break;
                }
                commands.hget(key, field);
                bytes += size;
            }
            for value in self.run(commands, bytes)? {
                take(next, &value)?;
                next += 1;
            }
        }
        Ok(())
    }

    /// Fills the buffer from numbered fields.
    pub fn pieces(
        &mut self,
        key: &str,
        fields: &str,
        piece_bytes: usize,
        buffer: &mut [u8],
    ) -> Result<(), FleetError> {
        let mut pieces: Vec<_> = buffer.chunks_mut(piece_bytes).collect();
        let sized = |(number, piece): (_, &&mut [u8])| (piece_field(fields, number), piece.len());
        let fields: Vec<_> = pieces.iter().enumerate().map(sized).collect();
        self.fields(key, &fields, |number, value| {
            if value.len() != pieces[number].len() {
                return Err(RedisFailure::Damaged.into());
            }
            pieces[number].copy_from_slice(value);
            Ok(())
        })
    }

    fn run(&mut self, commands: Pipeline, bytes: usize) -> Result<Vec<Vec<u8>>, FleetError> {
        if self.last_upkeep.elapsed() > UPKEEP {
            let _ = self.channel.pointer();
            self.last_upkeep = Instant::now();
        }
        let start = Instant::now();
        let values: Vec<Option<Vec<u8>>> =
            pollster::block_on(self.link.query(commands, transfer_time(bytes)))?;
        self.adapt(start.elapsed(), values.iter().flatten().map(Vec::len).sum());
        let values: Option<_> = values.into_iter().collect();
        Ok(values.ok_or(RedisFailure::DataLost)?)
    }

    fn adapt(&mut self, time: Duration, bytes: usize) {
        self.round_trip = self.round_trip.min(time);
        let wanted = if time > self.round_trip + QUEUEING_TIME { bytes / 2 } else { bytes * 2 };
        self.batch_bytes = wanted.clamp(PIECE_BYTES, MAX_BATCH_BYTES);
    }
}
