//! Clients that put mail to a filter, and fail on a wrong verdict.

pub mod milter;
pub mod policy;
pub mod smtp;
pub mod traffic;

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, fs::File};

use crate::measure::{Outcome, ensure};
use crate::workload::senders::{RECIPIENT, Sender};

pub const CLIENT_NAME: &str = "relay.sender.example";
pub const CLIENT_ADDRESS: &str = "192.0.2.7";
pub const QUEUE_ID: &str = "4F2A81C0D3";
pub const BODY_BYTES: usize = 4096;

/// The longest that anything may take. Loading 100M entries has to fit.
pub const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub enum Endpoint {
    Unix(PathBuf),
    Tcp(SocketAddr),
}

impl Endpoint {
    pub fn loopback() -> Outcome<Self> {
        Ok(Self::Tcp(free_port()?))
    }

    /// A blocking socket with no options set, as the MTAs leave theirs.
    pub fn connect(&self) -> io::Result<File> {
        let socket: OwnedFd = match self {
            Self::Unix(path) => UnixStream::connect(path)?.into(),
            Self::Tcp(address) => TcpStream::connect(address)?.into(),
        };
        Ok(socket.into())
    }

    pub fn is_listening(&self) -> bool {
        self.connect().is_ok()
    }
}

/// The notation that bloomgate and Postfix share.
impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unix(path) => write!(formatter, "unix:{}", path.display()),
            Self::Tcp(address) => write!(formatter, "inet:{address}"),
        }
    }
}

pub fn free_port() -> Outcome<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Accept,
    Reject,
}

impl Verdict {
    pub fn due_to(sender: &Sender) -> Self {
        if sender.listed { Self::Reject } else { Self::Accept }
    }

    pub fn check(self, sender: &Sender) -> Outcome<()> {
        let due = Self::due_to(sender);
        ensure!(self == due, "WRONG VERDICT for {}: {self:?}, not {due:?}", sender.address);
        Ok(())
    }
}

/// One client's side of a protocol. It never waits to read, so one thread can drive many.
trait Client {
    fn send(&mut self, envelope: &str, from: &str, recipient: &str) -> Outcome<()>;
    /// What to poll for the answer.
    fn socket(&self) -> &File;
    /// Takes what has arrived and carries on; gives the verdict once there is one.
    fn advance(&mut self) -> Outcome<Option<Verdict>>;
}

/// A connection and what has been read from it.
struct Link {
    socket: File,
    received: Vec<u8>,
}

impl Link {
    fn open(endpoint: &Endpoint) -> Outcome<Self> {
        Ok(Self { socket: endpoint.connect()?, received: Vec::new() })
    }

    fn write(&mut self, bytes: &[u8]) -> Outcome<()> {
        Ok(self.socket.write_all(bytes)?)
    }

    fn read(&mut self) -> Outcome<()> {
        let mut buffer = [0; 1024];
        let length = self.socket.read(&mut buffer)?;
        ensure!(length > 0, "the filter hung up before its verdict");
        self.received.extend_from_slice(&buffer[..length]);
        Ok(())
    }
}

/// Ten ordinary headers.
fn headers(from: &str) -> [(&'static str, [&str; 3]); 10] {
    let fixed = |value| [value, "", ""];
    [
        (
            "Received",
            fixed(
                "from app.sender.example (app.sender.example [192.0.2.9])\n\tby relay.sender.example with ESMTP id 7C1B2;\n\tMon, 2 Mar 2026 10:00:00 +0000",
            ),
        ),
        ("Date", fixed("Mon, 2 Mar 2026 10:00:00 +0000")),
        ("From", ["Sales Desk <", from, ">"]),
        ("To", fixed(RECIPIENT)),
        ("Subject", fixed("Your order has been sent")),
        ("Message-ID", ["<20260302100000.", from, ">"]),
        ("MIME-Version", fixed("1.0")),
        ("Content-Type", fixed("text/plain; charset=us-ascii")),
        ("Content-Transfer-Encoding", fixed("7bit")),
        ("X-Mailer", fixed("Shop 4.2")),
    ]
}

fn body() -> String {
    const LINE: &str = "The parcel left our warehouse today and is now on its way out.\r\n";
    LINE.repeat(BODY_BYTES / LINE.len())
}
