//! The first exchange, in which we choose from what the MTA offers.

use super::packet;

// What we may do to a message.
pub const ADD_HEADERS: u32 = 0x01;
pub const ADD_RECIPIENTS: u32 = 0x04;
pub const DELETE_RECIPIENTS: u32 = 0x08;
pub const CHANGE_HEADERS: u32 = 0x10;
pub const QUARANTINE: u32 = 0x20;
const CHOOSE_MACROS: u32 = 0x100;

// Which commands are left out, and which get no answer.
const NO_HELO: u32 = 0x02;
const NO_BODY: u32 = 0x10;
const NO_END_OF_HEADERS: u32 = 0x40;
const NO_UNKNOWN: u32 = 0x100;
const NO_DATA: u32 = 0x200;
pub const NO_REPLY_TO_HEADER: u32 = 0x80;
pub const NO_REPLY_TO_CONNECT: u32 = 0x1000;
pub const NO_REPLY_TO_MAIL: u32 = 0x4000;
/// We may decline the rest of a body.
pub const SKIP: u32 = 0x400;
/// A header's value starts right after its colon, both ways.
pub const HEADER_LEADING_SPACE: u32 = 0x10_0000;

/// The macros wanted at connect, HELO, MAIL, RCPT, DATA, end of message and end of headers.
/// For an empty list Sendmail sends nothing, and Postfix its defaults.
const MACROS: [&str; 7] = [
    "",
    "",
    "i v {client_addr} {client_port} {daemon_port} {auth_authen} {mail_addr}",
    "i {rcpt_addr}",
    "",
    "i",
    "",
];

/// What is fixed when a connection opens.
#[derive(Clone, Copy, Default)]
pub struct Terms {
    pub is_tcp: bool,
    /// Some entry has `signed=`.
    pub may_need_bodies: bool,
}

#[derive(Clone, Copy)]
pub struct Agreement {
    actions: u32,
    flags: u32,
}

impl Agreement {
    /// Reads the MTA's offer and writes our answer.
    pub fn negotiate(
        offer: &[u8],
        terms: Terms,
        output: &mut Vec<u8>,
    ) -> Result<Self, &'static str> {
        let [version, actions, flags, ..] = offer.as_chunks::<4>().0 else {
            return Err("the negotiation is cut short");
        };
        let version = u32::from_be_bytes(*version).min(6);
        if version < 2 {
            return Err("the protocol version is below 2");
        }
        let wanted = ADD_HEADERS
            | CHANGE_HEADERS
            | ADD_RECIPIENTS
            | DELETE_RECIPIENTS
            | QUARANTINE
            | CHOOSE_MACROS;
        let actions = u32::from_be_bytes(*actions) & wanted;

        let skipped = NO_HELO | NO_UNKNOWN;
        // A body cannot be asked for, only declined: by a verdict at the end of the headers.
        let bodies = if terms.may_need_bodies {
            SKIP | HEADER_LEADING_SPACE
        } else {
            NO_BODY | NO_END_OF_HEADERS
        };
        let unanswered = NO_REPLY_TO_CONNECT | NO_REPLY_TO_MAIL | NO_REPLY_TO_HEADER;
        // Over TCP, Postfix's lone macro packet for a skipped DATA would wait 40 ms for its ACK.
        let data_stage = if terms.is_tcp { 0 } else { NO_DATA };
        let flags = u32::from_be_bytes(*flags) & (skipped | bodies | unanswered | data_stage);

        let mut body = Vec::with_capacity(160);
        body.extend([version, actions, flags].map(u32::to_be_bytes).as_flattened());
        if actions & CHOOSE_MACROS != 0 {
            for (stage, names) in (0u32..).zip(MACROS) {
                body.extend(stage.to_be_bytes());
                body.extend_from_slice(names.as_bytes());
                body.push(0);
            }
        }
        packet::push(output, b'O', &[&body]);
        Ok(Self { actions, flags })
    }

    pub fn allows(self, action: u32) -> bool {
        self.actions & action != 0
    }

    pub fn has(self, flag: u32) -> bool {
        self.flags & flag != 0
    }
}
