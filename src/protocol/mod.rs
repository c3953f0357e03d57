//! Bytes in, questions out; decisions in, bytes out. No sockets.

pub mod milter;
pub mod policy;

use crate::judge::{Message, Question};
use crate::rule::Reply;
use crate::verdict::Decision;

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// The input holds no whole request.
    NeedMore,
    /// This many bytes were dealt with.
    Handled(usize),
    /// This many bytes ended in a question about [`Session::message`].
    Ask(usize, Question),
    Quit,
    /// The peer broke the protocol or a limit, and the connection must close.
    Broken(&'static str),
}

/// One connection's side of a protocol.
pub trait Session {
    const NAME: &str;

    /// Deals with the first request in `input`. After `NeedMore`, the same bytes come again,
    /// with more behind them.
    fn advance(&mut self, input: &[u8], output: &mut Vec<u8>) -> Step;

    fn message(&mut self) -> &mut Message;

    /// Fits the decision to what the protocol can carry out. Returns true if it is to be logged.
    fn review(&mut self, question: Question, decision: &mut Decision) -> bool;

    fn answer(&mut self, question: Question, decision: &Decision, output: &mut Vec<u8>);

    /// A last word before closing, so that an MTA set to fail open does not pass the mail.
    fn refuse(reply: &Reply, output: &mut Vec<u8>);

    /// True between the start and the end of a message.
    fn is_mid_message(&self) -> bool;
}
