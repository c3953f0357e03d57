//! Accepts connections, and carries bytes between a socket, its protocol and the judge.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};

use super::connections::Ticket;
use super::listen::Socket;
use super::{Shared, log, metrics};
use crate::judge::Question;
use crate::protocol::milter::Milter;
use crate::protocol::policy::Policy;
use crate::protocol::{Session, Step};
use crate::rule::Reply;

const BUFFER_BYTES: usize = 4096;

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

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {
    const IS_TCP: bool;

    /// Called after a read that gets no answer.
    fn acknowledge(&self) {}
}

impl Stream for UnixStream {
    const IS_TCP: bool = false;
}

impl Stream for TcpStream {
    const IS_TCP: bool = true;

    /// MTAs hold back their next write until this one is acknowledged, which would take 40 ms.
    fn acknowledge(&self) {
        let _ = rustix::net::sockopt::set_tcp_quickack(self, true);
    }
}

pub async fn accept_all(socket: Socket, service: Service, shared: Arc<Shared>) -> io::Result<()> {
    let mut last_complaint: Option<Instant> = None;
    let mut complain = |cause: &dyn std::fmt::Display| {
        if last_complaint.is_none_or(|last| last.elapsed().as_secs() >= 10) {
            tracing::warn!("{}: closing idle connections to make room: {cause}", service.name());
            last_complaint = Some(Instant::now());
        }
    };
    let (tcp, unix) = match socket {
        Socket::Tcp(socket) => (Some(TcpListener::from_std(socket)?), None),
        Socket::Unix(socket) => (None, Some(UnixListener::from_std(socket)?)),
    };
    loop {
        let accepted = match (&tcp, &unix) {
            (Some(tcp), _) => tcp.accept().await.map(|(stream, _)| start(stream, service, &shared)),
            (_, Some(unix)) => {
                unix.accept().await.map(|(stream, _)| start(stream, service, &shared))
            }
            _ => return Ok(()),
        };
        if let Some(error) =
            accepted.err().filter(|error| error.kind() != io::ErrorKind::ConnectionAborted)
        {
            complain(&error);
            shared.connections.evict_one();
            tokio::time::sleep(Duration::from_millis(2)).await;
        } else if shared.connections.is_full() {
            complain(&"the limit on connections is reached");
            shared.connections.evict_one();
            tokio::task::yield_now().await;
        }
    }
}

fn start<S: Stream>(stream: S, service: Service, shared: &Arc<Shared>) {
    let (connections, shared) = (&shared.connections, shared.clone());
    match service {
        Service::Milter => {
            connections.spawn(|ticket| converse(stream, Milter::new(S::IS_TCP), ticket, shared))
        }
        Service::Policy => connections
            .spawn(|ticket| converse(stream, Policy::new(shared.fates.clone()), ticket, shared)),
        Service::Metrics => connections.spawn(|ticket| metrics::answer(stream, ticket, shared)),
    }
}

/// An I/O error only ends the connection: MTAs drop theirs at any point.
async fn converse<S: Stream, P: Session>(
    mut stream: S,
    mut session: P,
    ticket: Ticket,
    shared: Arc<Shared>,
) {
    let (mut input, mut output) = (Vec::with_capacity(BUFFER_BYTES), Vec::with_capacity(256));
    let mut is_open = true;
    while is_open && stream.read_buf(&mut input).await.is_ok_and(|count| count > 0) {
        let mut handled = 0;
        let mut fault = loop {
            match session.advance(&input[handled..], &mut output) {
                Step::Handled(len) => handled += len,
                Step::Ask(len, question) => {
                    handled += len;
                    ticket.update(true, input.capacity() + session.message().held_bytes());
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
