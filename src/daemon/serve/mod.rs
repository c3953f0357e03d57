//! Accepts connections, and hands each to its protocol.

mod connection;
mod judging;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::stream::Stream;
use super::{Shared, metrics};
use crate::blocklist::CurrentVersion;
use crate::protocol::milter::{Milter, Terms};
use crate::protocol::policy::Policy;
use connection::converse;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Milter,
    Policy,
    Metrics,
}

impl Service {
    pub fn name(self) -> &'static str {
        ["milter", "policy", "metrics"][self as usize]
    }
}

pub async fn accept_all(
    socket: OwnedFd,
    is_tcp: bool,
    service: Service,
    shared: Arc<Shared>,
) -> io::Result<()> {
    let mut last_complaint: Option<Instant> = None;
    let mut make_room = |cause: &dyn std::fmt::Display| {
        if last_complaint.is_none_or(|last| last.elapsed().as_secs() >= 10) {
            tracing::warn!("{}: closing idle connections to make room: {cause}", service.name());
            last_complaint = Some(Instant::now());
        }
        shared.connections.evict_one();
    };
    let listener = Stream::new(socket, is_tcp)?;
    loop {
        if let Err(error) = listener.accept().await.map(|stream| start(stream, service, &shared)) {
            make_room(&error);
            tokio::time::sleep(Duration::from_millis(2)).await;
        } else if shared.connections.is_full() {
            make_room(&"the limit on connections is reached");
            tokio::task::yield_now().await;
        }
    }
}

fn start(stream: Stream, service: Service, shared: &Arc<Shared>) {
    let (connections, shared, is_tcp) = (&shared.connections, shared.clone(), stream.is_tcp);
    match service {
        Service::Milter => {
            let milter =
                Milter::new(Terms { is_tcp, may_need_bodies: CurrentVersion::any_has_signed() });
            connections.spawn(|registration| converse(stream, milter, registration, shared));
        }
        Service::Policy => connections.spawn(|registration| {
            converse(
                stream,
                Policy::new(shared.transactions.open_messages.clone()),
                registration,
                shared,
            )
        }),
        Service::Metrics => {
            connections.spawn(|registration| metrics::answer(stream, registration, shared))
        }
    }
}
