//! An SMTP session that sends whole messages, and keeps the replies.

use std::time::Duration;

use crate::host::ADDRESS;
use crate::mail::Mail;
use crate::support::peers::smtp::SmtpClient;

pub struct Session(SmtpClient);

/// The last line of each of the server's replies to one message.
#[derive(Debug)]
pub struct Replies {
    /// One for each recipient. A refusal of the sender stands for them all.
    pub recipients: Vec<String>,
    /// To the final dot, if any recipient was accepted.
    pub end: Option<String>,
}

pub fn is_positive(reply: &str) -> bool {
    reply.starts_with('2')
}

impl Session {
    pub fn open(port: u16) -> Self {
        Self::open_at(ADDRESS, port)
    }

    pub fn open_at(address: &str, port: u16) -> Self {
        let client = SmtpClient::connect((address, port), Duration::from_secs(60)).unwrap();
        let mut session = Self(client);
        session.hello();
        session
    }

    pub fn hello(&mut self) {
        self.expect("EHLO client.example", "250");
    }

    pub fn expect(&mut self, command: &str, code: &str) {
        let reply = self.ask(command);
        assert!(reply.starts_with(code), "{command}: {reply}");
    }

    pub fn send(&mut self, mail: &Mail) -> Replies {
        let utf8 = if mail.sender.is_ascii() { "" } else { " SMTPUTF8" };
        let sender = self.ask(&format!("MAIL FROM:<{}>{utf8}", mail.sender));
        let mut recipients = Vec::new();
        for recipient in &mail.recipients {
            recipients.push(if is_positive(&sender) {
                self.ask(&format!("RCPT TO:<{recipient}>"))
            } else {
                sender.clone()
            });
        }

        let end = if recipients.iter().any(|reply| is_positive(reply)) {
            Some(self.data(mail))
        } else {
            self.expect("RSET", "250");
            None
        };
        Replies { recipients, end }
    }

    /// The reply to the final dot, or the refusal of DATA.
    pub fn data(&mut self, mail: &Mail) -> String {
        let reply = self.ask("DATA");
        if !reply.starts_with("354") {
            self.expect("RSET", "250");
            return reply;
        }
        self.ask(&format!("{}.", mail.text().replace('\n', "\r\n")))
    }

    pub fn ask(&mut self, command: &str) -> String {
        self.0.ask(command).unwrap()
    }
}
