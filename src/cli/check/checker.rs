//! The judge, with the circumstances and the output format that the user asked for.

use std::net::IpAddr;
use std::sync::Arc;

use jiff::Timestamp;

use crate::address::Recipient;
use crate::config::Config;
use crate::judge::{Judge, Message, TraceStep};
use crate::verdict::Decision;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputFormat {
    Text,
    Json,
}

#[derive(Clone)]
pub struct Checker<'a> {
    pub config: &'a Config,
    pub judge: Arc<Judge>,
    pub recipient: Option<Recipient>,
    /// Other recipients are being checked too, so the output has to tell them apart.
    pub names_recipient: bool,
    pub client: Option<IpAddr>,
    pub login: String,
    pub time: Option<Timestamp>,
    pub format: OutputFormat,
}

impl Checker<'_> {
    pub fn decide(&self, message: &mut Message, trace: Option<&mut Vec<TraceStep>>) -> Decision {
        message.client = self.client.map(|client| client.to_string()).unwrap_or_default();
        message.set_login(&self.login);
        message.time = self.time;
        self.judge.decide(message, self.recipient.as_ref(), trace)
    }
}
