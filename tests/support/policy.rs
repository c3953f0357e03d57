//! A client of the policy protocol.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

pub fn open(endpoint: &str) -> TcpStream {
    TcpStream::connect(endpoint.trim_start_matches("inet:")).unwrap()
}

/// Asks as Exim does: one connection a request, half-closed. Attributes are separated by `|`.
pub fn ask(endpoint: &str, attributes: &str) -> String {
    let mut stream = open(endpoint);
    write!(stream, "request=smtpd_access_policy\n{}\n\n", attributes.replace('|', "\n")).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer.strip_prefix("action=").unwrap().strip_suffix("\n\n").unwrap().into()
}
