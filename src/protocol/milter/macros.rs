//! What the MTA says about a message beside its commands.

use super::packet::split_field;
use crate::limits;
use crate::protocol::label;
use crate::text::{lossy_text, shortened};

/// What the macros before MAIL have said.
#[derive(Default)]
pub struct MailMacros {
    pub queue_id: String,
    pub sender: String,
    pub login: Vec<u8>,
    pub has_daemon_port: Option<bool>,
    pub has_client_port: Option<bool>,
}

impl MailMacros {
    pub fn note(&mut self, name: &[u8], value: &[u8]) {
        let is_port = !matches!(value, b"" | b"0");
        match name {
            b"i" | b"{i}" => self.queue_id = label(value),
            b"{auth_authen}" => self.login = value[..value.len().min(limits::ADDRESS_BYTES)].into(),
            b"{mail_addr}" => {
                self.sender = shortened(&lossy_text(value), limits::ADDRESS_BYTES).into_owned();
            }
            b"{daemon_port}" => self.has_daemon_port = Some(is_port),
            b"{client_port}" => self.has_client_port = Some(is_port),
            _ => {}
        }
    }
}

/// Each name and its value.
pub fn pairs(mut data: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        if data.is_empty() {
            return None;
        }
        let (name, after) = split_field(data);
        let value;
        (value, data) = split_field(after);
        Some((name, value))
    })
}

pub fn client_address(bytes: &[u8]) -> String {
    label(bytes.strip_prefix(b"IPv6:").unwrap_or(bytes))
}
