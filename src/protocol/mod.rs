//! Bytes in, questions out; answers in, bytes out. No sockets.
//!
//! A protocol says what the MTA can do, and translates. It changes no verdict.

pub mod milter;
pub mod policy;

use crate::judge::{Abilities, Answer, Message, Question};
use crate::rule::Reply;
use crate::text::{lossy_text, shortened};

/// No queue id or client address is nearly this long.
const MAX_LABEL_BYTES: usize = 128;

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

    /// What kind of request this is, for the debug log.
    fn name_of(request: &[u8]) -> &str;

    fn message(&mut self) -> &mut Message;

    /// What the MTA lets us do about the question just asked.
    fn abilities(&self) -> Abilities;

    fn answer(&self, question: Question, answer: &Answer, output: &mut Vec<u8>);

    /// Moves on, once the answer has been sent and logged.
    fn finish(&mut self, question: Question, answer: &Answer);

    /// A last word before closing, so that an MTA set to fail open does not pass the mail.
    fn refuse(reply: &Reply, output: &mut Vec<u8>);

    /// True between the start and the end of a message.
    fn is_mid_message(&self) -> bool;
}

/// Undoes an MTA's escapes, each a mark and a byte's number in so many digits.
fn unescaped(mut text: &[u8], mark: u8, radix: u32, digits: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let [first, rest @ ..] = text {
        let number = rest.get(..digits).filter(|_| *first == mark);
        let escaped =
            number.and_then(|it| u8::from_str_radix(str::from_utf8(it).ok()?, radix).ok());
        bytes.push(escaped.unwrap_or(*first));
        text = if escaped.is_some() { &rest[digits..] } else { rest };
    }
    bytes
}

fn label(bytes: &[u8]) -> String {
    shortened(&lossy_text(bytes), MAX_LABEL_BYTES).into()
}
