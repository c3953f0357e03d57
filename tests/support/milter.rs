//! A milter client that speaks as an MTA does, and follows the negotiated flags.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::time::Duration;

pub const RECIPIENT: &str = "amy@our.example";
pub const CLEAN: &str = "clean@harmless.invalid";

pub trait Socket: Read + Write + Send {}
impl<S: Read + Write + Send> Socket for S {}

/// Connects to `inet:HOST:PORT` or `unix:PATH`.
pub fn connect(endpoint: &str) -> Box<dyn Socket> {
    let patience = Some(Duration::from_secs(60));
    if let Some(path) = endpoint.strip_prefix("unix:") {
        let stream = UnixStream::connect(path).unwrap();
        stream.set_read_timeout(patience).unwrap();
        return Box::new(stream);
    }
    let stream = TcpStream::connect(endpoint.trim_start_matches("inet:")).unwrap();
    stream.set_read_timeout(patience).unwrap();
    stream.set_nodelay(true).unwrap();
    Box::new(stream)
}

pub fn packet(command: u8, fields: &[&[u8]]) -> Vec<u8> {
    let data: Vec<u8> = fields.iter().flat_map(|field| [field, &b"\0"[..]].concat()).collect();
    [&(data.len() as u32 + 1).to_be_bytes()[..], &[command], &data].concat()
}

pub struct Milter {
    pub socket: Box<dyn Socket>,
    pub version: u32,
    pub flags: u32,
    /// That of the last refusal, which [`Self::answer`] leaves out.
    pub last_reference: String,
}

impl Milter {
    pub fn open(endpoint: &str) -> Self {
        Self::offering(endpoint, 6, 0x1f_ffff).with_client("192.0.2.1")
    }

    pub fn offering(endpoint: &str, version: u32, flags: u32) -> Self {
        Self::offering_actions(endpoint, version, 0x1ff, flags)
    }

    pub fn offering_actions(endpoint: &str, version: u32, actions: u32, flags: u32) -> Self {
        let mut milter =
            Self { socket: connect(endpoint), version, flags, last_reference: String::new() };
        let offer = [version, actions, flags].map(u32::to_be_bytes).concat();
        milter.socket.write_all(&[&[0, 0, 0, 13, b'O'][..], &offer].concat()).unwrap();
        let (command, data) = milter.read().unwrap();
        assert_eq!(command, b'O');
        let word = |index: usize| u32::from_be_bytes(data.as_chunks().0[index]);
        (milter.version, milter.flags) = (word(0), word(2));
        milter
    }

    pub fn with_client(mut self, address: &str) -> Self {
        let place = [b"4\x30\x39", address.as_bytes()].concat();
        self.event(b'C', &[b"client.test", &place], 0x1000);
        self
    }

    /// Gives nothing once the daemon has closed the connection.
    pub fn read(&mut self) -> Option<(u8, Vec<u8>)> {
        let mut len = [0; 4];
        self.socket.read_exact(&mut len).ok()?;
        let mut body = vec![0; u32::from_be_bytes(len) as usize];
        self.socket.read_exact(&mut body).ok()?;
        Some((body.remove(0), body))
    }

    /// A failed write shows in the answer that follows.
    pub fn send(&mut self, command: u8, fields: &[&[u8]]) {
        let _ = self.socket.write_all(&packet(command, fields));
    }

    fn event(&mut self, command: u8, fields: &[&[u8]], no_reply: u32) {
        self.send(command, fields);
        if self.flags & no_reply == 0 {
            assert_eq!(self.answer(), "accept");
        }
    }

    /// `accept`, `discard`, a reply or `closed`, after any changes, all separated by ` | `.
    pub fn answer(&mut self) -> String {
        let mut parts = Vec::new();
        loop {
            let (command, data) = self.read().unwrap_or_default();
            let text = String::from_utf8_lossy(&data).trim_end_matches('\0').replace('\0', ": ");
            parts.push(match command {
                b'c' => "accept".into(),
                b'a' => "accept early".into(),
                b's' => "skip".into(),
                b'd' => "discard".into(),
                b'y' => {
                    let (reply, reference) = super::split_reference(&text);
                    self.last_reference = reference.into();
                    reply.into()
                }
                b'h' => format!("add {text}"),
                b'q' => format!("hold {text}"),
                b'-' => format!("remove {text}"),
                b'm' => format!(
                    "unset {} {}",
                    String::from_utf8_lossy(&data[4..]).trim_end_matches('\0'),
                    data[3]
                ),
                0 => "closed".into(),
                _ => panic!("unexpected answer {command}"),
            });
            if !b"hq-m".contains(&command) {
                return parts.join(" | ");
            }
        }
    }

    pub fn macros(&mut self, stage: char, name: &str, value: &str) {
        self.send(b'D', &[format!("{stage}{name}").as_bytes(), value.as_bytes()]);
    }

    /// Sends the sender exactly as given.
    pub fn mail(&mut self, sender: impl AsRef<[u8]>) {
        self.event(b'M', &[sender.as_ref(), b"SIZE=100"], 0x4000);
    }

    pub fn rcpt(&mut self, recipient: &str) -> String {
        self.send(b'R', &[format!("<{recipient}>").as_bytes()]);
        self.answer()
    }

    pub fn header(&mut self, name: &str, value: impl AsRef<[u8]>) {
        self.event(b'L', &[name.as_bytes(), value.as_ref()], 0x80);
    }

    pub fn end(&mut self) -> String {
        self.send(b'E', &[]);
        self.answer()
    }

    /// Sends a whole message as far as the daemon wants it, in pieces of this size. Gives the last
    /// answer, and how many bytes of the body were sent.
    pub fn content(&mut self, text: &str, piece_bytes: usize) -> (String, usize) {
        let (headers, body) = text.split_once("\r\n\r\n").unwrap();
        let headers = headers.replace("\r\n ", "\n ").replace("\r\n\t", "\n\t");
        for (name, value) in headers.split("\r\n").map(|field| field.split_once(':').unwrap()) {
            let keeps_space = self.flags & 0x10_0000 != 0;
            self.header(name, if keeps_space { value } else { &value[1..] });
        }
        if self.flags & 0x40 == 0 {
            self.send(b'N', &[]);
            match self.answer() {
                answer if answer == "accept" => {}
                last => return (last, 0),
            }
        }
        let mut sent = 0;
        let is_wanted = self.flags & 0x10 == 0;
        for piece in body.as_bytes().chunks(piece_bytes).filter(|_| is_wanted) {
            let len = (piece.len() as u32 + 1).to_be_bytes();
            self.socket.write_all(&[&len[..], b"B", piece].concat()).unwrap();
            sent += piece.len();
            match self.answer().as_str() {
                "accept" => {}
                "skip" => break,
                last => return (last.into(), sent),
            }
        }
        (self.end(), sent)
    }

    /// The answer at the end, or the refusal of the last recipient if all were refused.
    pub fn message(&mut self, sender: &str, from: &str, recipients: &[&str]) -> String {
        self.mail(format!("<{sender}>"));
        let mut answers: Vec<_> = recipients.iter().map(|recipient| self.rcpt(recipient)).collect();
        if !answers.iter().any(|answer| answer == "accept") {
            self.send(b'A', &[]);
            return answers.pop().unwrap();
        }
        self.header("Subject", "A test");
        self.header("From", from);
        self.end()
    }

    pub fn sender(&mut self, sender: &str) -> String {
        self.message(sender, CLEAN, &[RECIPIENT])
    }

    /// True for a 5NN and false for an accept. Anything else fails the test.
    pub fn refuses(&mut self, sender: &str) -> bool {
        let answer = self.sender(sender);
        assert!(answer == "accept" || answer.starts_with('5'), "{sender}: {answer}");
        answer != "accept"
    }
}
