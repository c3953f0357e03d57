//! Just enough of an SMTP client.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::host::ADDRESS;
use crate::mail::Mail;

pub struct Session(BufReader<TcpStream>);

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
        let stream = TcpStream::connect((address, port)).unwrap();
        let patience = Duration::from_secs(60);
        stream.set_read_timeout(Some(patience)).unwrap();
        let mut session = Self(BufReader::new(stream));
        let greeting = session.reply();
        assert!(is_positive(&greeting), "{greeting}");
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
        let line = format!("{command}\r\n");
        self.0.get_mut().write_all(line.as_bytes()).unwrap();
        self.reply()
    }

    fn reply(&mut self) -> String {
        loop {
            let mut line = String::new();
            self.0.read_line(&mut line).unwrap();
            match line.as_bytes().get(3) {
                Some(b'-') => {}
                Some(b' ') => return line.trim_end().to_owned(),
                _ => panic!("not an SMTP reply: {line:?}"),
            }
        }
    }
}
