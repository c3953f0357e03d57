//! Puts a question to the judge without holding up other mail.
//!
//! Nearly every question is answered at once on the serving thread. One that needs longer moves
//! to a worker, and one that outlasts the full budget, for work or for a store, is deferred.

use std::time::Instant;

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::timeout_at;

use crate::budget::{Budget, Exhausted};
use crate::daemon::Shared;
use crate::judge::{Abilities, Answer, Judge, Message, Question};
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
    let deadline = full.deadline().into();

    let at_once = judge.answer(question, message, abilities, retries, &brief);
    let answer = match timeout_at(deadline, at_once).await {
        Ok(Ok(answer)) => return answer,
        Ok(Err(Exhausted)) => match timeout_at(deadline, WORKERS.acquire()).await {
            Ok(permit) => {
                let mut moved = std::mem::take(message);
                let retries = retries.clone();
                let worker = tokio::task::spawn_blocking(move || {
                    let _permit = permit;
                    let at_length = judge.answer(question, &mut moved, abilities, &retries, &full);
                    let answer = Handle::current().block_on(timeout_at(deadline, at_length));
                    (answer.ok().and_then(Result::ok), moved)
                });
                let (answer, moved) = worker.await.expect("judging has panicked");
                *message = moved;
                answer
            }
            Err(_elapsed) => None,
        },
        Err(_elapsed) => None,
    };
    answer.unwrap_or_else(|| {
        Judge::answer_unjudged(question, message, Verdict::Defer, Reason::TooCostly)
    })
}
