//! Accepts connections, and carries bytes between a socket, its protocol and the judge.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::connections::Ticket;
use super::stream::Stream;
use super::{Shared, log, metrics};
use crate::judge::Question;
use crate::protocol::milter::Milter;
use crate::protocol::policy::Policy;
use crate::protocol::{Session, Step};
use crate::rule::Reply;

const BUFFER_BYTES: usize = 4096;

/// What outlives a connection.
pub type Transactions = Arc<parking_lot::Mutex<crate::protocol::policy::Fates>>;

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
            connections.spawn(|ticket| converse(stream, Milter::new(is_tcp), ticket, shared))
        }
        Service::Policy => connections.spawn(|ticket| {
            converse(stream, Policy::new(shared.transactions.clone()), ticket, shared)
        }),
        Service::Metrics => connections.spawn(|ticket| metrics::answer(stream, ticket, shared)),
    }
}

/// An I/O error only ends the connection: MTAs drop theirs at any point.
async fn converse<P: Session>(stream: Stream, mut session: P, ticket: Ticket, shared: Arc<Shared>) {
    let (mut input, mut output) = (Vec::with_capacity(BUFFER_BYTES), Vec::with_capacity(256));
    let mut is_open = true;
    while is_open && stream.read(&mut input).await {
        let mut handled = 0;
        let mut fault = loop {
            match session.advance(&input[handled..], &mut output) {
                Step::Handled(len) => handled += len,
                Step::Ask(len, question) => {
                    handled += len;
                    // Boxed, so that a connection that is only waiting stays small.
                    Box::pin(decide(&mut session, question, &mut output, &shared)).await;
                    is_open = !ticket.is_stopping() || session.is_mid_message();
                }
                Step::NeedMore => break None,
                Step::Quit => {
                    is_open = false;
                    break None;
                }
                Step::Broken(cause) => break Some(cause),
            }
        };
        input.drain(..handled);
        if input.is_empty() {
            input.shrink_to(BUFFER_BYTES);
        } else if input.len() == input.capacity() {
            input.reserve(BUFFER_BYTES);
        }
        let held = input.capacity() + output.len() + session.message().held_bytes();
        if !ticket.update(session.is_mid_message(), held) {
            fault = fault.or(Some("all connections together hold too much"));
        }
        if let Some(cause) = fault {
            tracing::warn!("{}: closing a connection: {cause}", P::NAME);
            P::refuse(
                &Reply::new(451, &format!("4.3.0 The sender cannot be checked: {cause}")),
                &mut output,
            );
            is_open = false;
        }
        if output.is_empty() {
            if is_open {
                stream.acknowledge();
            }
        } else {
            is_open &= stream.write_all(&output).await.is_ok();
            output.clear();
            output.shrink_to(BUFFER_BYTES);
        }
    }
}

async fn decide(
    session: &mut impl Session,
    question: Question,
    output: &mut Vec<u8>,
    shared: &Shared,
) {
    let start = Instant::now();
    let mut decision = shared.lists.judge().decide(question, session.message()).await;
    if session.review(question, &mut decision) {
        log::verdict(question, session.message(), &decision);
        shared.counters.record(&decision, start.elapsed());
    }
    session.answer(question, &decision, output);
}
