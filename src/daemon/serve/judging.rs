//! Puts a question to the judge without holding up other mail.
//!
//! Nearly every question is answered at once on the serving thread. One that needs longer moves
//! to a worker, and one that outlasts the full budget, for work or for a store, is deferred.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::timeout_at;

use crate::budget::{Budget, Exhausted};
use crate::daemon::Shared;
use crate::judge::{Abilities, Answer, Judge, Message, Question, Retries};
use crate::verdict::{Reason, Verdict};

/// Enough that a few costly messages leave room for others, and few enough to leave the serving
/// thread its share of the processor.
static WORKERS: Semaphore = Semaphore::const_new(4);

pub async fn answer(
    question: Question,
    message: &mut Message,
    abilities: Abilities,
    shared: &Shared,
    start: Instant,
) -> Answer {
    let judge = shared.lists.judge();
    let retries = &shared.transactions.retries;
    let brief = Budget::brief(start);
    let full = Budget::full(start);

    let at_once =
        within(&full, pin!(judge.answer(question, message, abilities, retries, &brief))).await;
    let answer = match at_once {
        Some(Ok(answer)) => return answer,
        Some(Err(Exhausted)) => {
            // Boxed, so that its size is no cost to other mail.
            Box::pin(on_worker(judge, question, message, abilities, retries.clone(), full)).await
        }
        None => None,
    };
    answer.unwrap_or_else(|| {
        Judge::answer_unjudged(question, message, Verdict::Defer, Reason::TooCostly)
    })
}

async fn on_worker(
    judge: Arc<Judge>,
    question: Question,
    message: &mut Message,
    abilities: Abilities,
    retries: Arc<Retries>,
    budget: Budget,
) -> Option<Answer> {
    let permit = within(&budget, pin!(WORKERS.acquire())).await?;
    let mut moved = std::mem::take(message);
    let worker = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        let answer = {
            let answer = pin!(judge.answer(question, &mut moved, abilities, &retries, &budget));
            Handle::current().block_on(within(&budget, answer))
        };
        (answer, moved)
    });
    let answer;
    (answer, *message) = worker.await.expect("judging has panicked");
    answer?.ok()
}

/// Gives `None` at the budget's deadline. Work that never waits, as most, costs no timer.
async fn within<F: Future>(budget: &Budget, mut work: Pin<&mut F>) -> Option<F::Output> {
    if let Poll::Ready(output) = poll_fn(|context| Poll::Ready(work.as_mut().poll(context))).await {
        return Some(output);
    }
    Box::pin(timeout_at(budget.deadline().into(), work)).await.ok()
}
