//! Carries bytes between a socket, its protocol and the judge.
//!
//! All connections share one thread, so none may keep it for long, or hold memory unaccounted.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::judging;
use super::stream::Stream;
use crate::daemon::Shared;
use crate::daemon::connections::Registration;
use crate::judge::Question;
use crate::protocol::{Session, Step};
use crate::rule::Reply;
use crate::verdict::Reference;

const BUFFER_BYTES: usize = 4096;
/// The most that the allocator hands out from its quickest lists.
const FIRST_BUFFER_BYTES: usize = 1024;
/// A connection that has more to do lets the others run after this long.
const TURN: Duration = Duration::from_micros(500);

pub fn converse(
    stream: Stream,
    session: impl Session,
    registration: Registration,
    shared: Arc<Shared>,
) -> impl Future<Output = ()> {
    let mut connection = Connection {
        stream,
        session,
        registration,
        shared,
        input: Vec::with_capacity(FIRST_BUFFER_BYTES),
        output: Vec::with_capacity(256),
        turn_started: Instant::now(),
    };
    async move {
        let Err(ending) = connection.serve().await;
        if let Ending::Fault(cause) = ending {
            connection.refuse_and_close(cause);
        }
    }
}

enum Ending {
    /// MTAs drop their connections at any point, so an I/O error is no more than this.
    Closed,
    Fault(&'static str),
}

struct Connection<P> {
    stream: Stream,
    session: P,
    registration: Registration,
    shared: Arc<Shared>,
    input: Vec<u8>,
    /// Sent after each answer, so that a client that does not read cannot make it grow.
    output: Vec<u8>,
    turn_started: Instant,
}

impl<P: Session> Connection<P> {
    async fn serve(&mut self) -> Result<Infallible, Ending> {
        let mut has_more = false;
        while self.stream.read(&mut self.input).await {
            if !has_more {
                self.turn_started = Instant::now();
            }
            has_more = self.input.len() == self.input.capacity();
            let has_answered = self.handle_input().await?;
            if self.input.is_empty() {
                self.input.shrink_to(BUFFER_BYTES);
                self.input.reserve(if has_more { BUFFER_BYTES } else { 0 });
            } else if self.input.len() == self.input.capacity() {
                self.input.reserve(BUFFER_BYTES);
            }
            self.account()?;
            if has_answered && self.registration.is_stopping() && !self.session.is_mid_message() {
                self.flush().await?;
                break;
            } else if !self.output.is_empty() {
                self.flush().await?;
            } else if !has_answered {
                self.stream.acknowledge();
            }
            if has_more {
                self.take_turns().await;
            }
            // After a message, the last words of an MTA that has gone are not worth a system call.
            if has_answered && !self.session.is_mid_message() && !self.stream.has_peer().await {
                break;
            }
        }
        Err(Ending::Closed)
    }

    /// Deals with every whole request. Returns true if the last was a question, now answered.
    async fn handle_input(&mut self) -> Result<bool, Ending> {
        let mut handled = 0;
        let mut has_answered = false;
        let mut next_pause = BUFFER_BYTES;
        loop {
            let input = &self.input[handled..];
            let step = self.session.advance(input, &mut self.output);
            if let Step::Handled(len) | Step::Ask(len, _) = step {
                tracing::debug!(
                    protocol = P::NAME,
                    connection = self.registration.number(),
                    request = P::name_of(&input[..len]),
                    "read a request"
                );
            }
            match step {
                Step::Handled(len) => {
                    handled += len;
                    has_answered = false;
                }
                Step::Ask(len, question) => {
                    handled += len;
                    // Boxed, so that a connection that is only waiting stays small.
                    Box::pin(self.answer(question)).await?;
                    has_answered = question != Question::Withheld;
                    next_pause = handled;
                }
                Step::NeedMore => break,
                Step::Quit => return self.flush().await.and(Err(Ending::Closed)),
                Step::Broken(cause) => return Err(Ending::Fault(cause)),
            }
            if handled >= next_pause && handled < self.input.len() {
                next_pause = handled + BUFFER_BYTES;
                self.take_turns().await;
            }
        }
        self.input.drain(..handled);
        Ok(has_answered)
    }

    async fn answer(&mut self, question: Question) -> Result<(), Ending> {
        let start = Instant::now();
        let abilities = self.session.abilities();
        let message = self.session.message();
        let mut answer = judging::answer(question, message, abilities, &self.shared, start).await;
        answer.add_reference();
        let latency = start.elapsed();

        tracing::debug!(
            protocol = P::NAME,
            connection = self.registration.number(),
            ?question,
            verdict = answer.verdict.name(),
            microseconds = latency.as_micros() as u64,
            "answering"
        );

        self.account()?;
        self.session.answer(question, &answer, &mut self.output);
        // What the MTA never heard was not done, and so is not logged.
        if let Err(ending) = self.flush().await {
            if !answer.groups.is_empty() {
                tracing::warn!("{}: the mail server hung up before it had its answer", P::NAME);
            }
            return Err(ending);
        }
        for (number, group) in answer.groups.iter().enumerate() {
            if number > 0 {
                self.take_turns().await;
            }
            self.shared.log.verdict(self.session.message(), &answer, group);
            self.shared.counters.record(&group.decision, latency);
            self.shared.lists.hits.record(&group.decision);
        }
        self.session.finish(question, &answer);
        Ok(())
    }

    async fn take_turns(&mut self) {
        if self.turn_started.elapsed() > TURN {
            tokio::task::yield_now().await;
            self.turn_started = Instant::now();
        }
    }

    fn account(&mut self) -> Result<(), Ending> {
        let buffers = self.input.capacity() + self.output.capacity();
        let held = buffers + self.session.message().held_bytes();
        if self.registration.update(self.turn_started, self.session.is_mid_message(), held) {
            Ok(())
        } else {
            Err(Ending::Fault("all connections together hold too much"))
        }
    }

    async fn flush(&mut self) -> Result<(), Ending> {
        let written = self.stream.write_all(&self.output).await;
        self.output.clear();
        self.output.shrink_to(BUFFER_BYTES);
        written.map_err(|_| Ending::Closed)
    }

    fn refuse_and_close(self, cause: &str) {
        let reference = Reference::random();
        tracing::warn!("{}: closing a connection: {cause} (ref {reference})", P::NAME);
        let Self { stream, mut output, .. } = self;
        let reply = Reply::new(451, &format!("4.3.0 The sender cannot be checked: {cause}"));
        P::refuse(&reply.with_reference(reference), &mut output);
        stream.write_last(&output);
    }
}
