//! The judge, with the recipient and the output format that the user asked for.

use crate::address::Recipient;
use crate::config::Config;
use crate::judge::{Judge, Message, TraceStep};
use crate::verdict::Decision;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputFormat {
    Text,
    Json,
}

pub struct Checker<'a> {
    pub config: &'a Config,
    pub judge: Judge,
    pub recipient: Option<Recipient>,
    pub format: OutputFormat,
}

impl Checker<'_> {
    pub fn decide(&self, message: &mut Message, trace: Option<&mut Vec<TraceStep>>) -> Decision {
        self.judge.decide(message, self.recipient.as_ref(), trace)
    }
}
