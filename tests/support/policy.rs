//! A client of the policy protocol.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

pub fn open(endpoint: &str) -> TcpStream {
    TcpStream::connect(endpoint.trim_start_matches("inet:")).unwrap()
}

/// The answer, without a refusal's reference.
pub fn ask(endpoint: &str, attributes: &str) -> String {
    without_reference(&ask_raw(endpoint, attributes))
}

pub fn without_reference(answer: &str) -> String {
    let is_refusal = answer.trim_start_matches("action=").starts_with(['4', '5']);
    if is_refusal { super::split_reference(answer).0 } else { answer }.into()
}

/// Asks as Exim does: one connection a request, half-closed. Attributes are separated by `|`.
pub fn ask_raw(endpoint: &str, attributes: &str) -> String {
    let mut stream = open(endpoint);
    write!(stream, "request=smtpd_access_policy\n{}\n\n", attributes.replace('|', "\n")).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer.strip_prefix("action=").unwrap().strip_suffix("\n\n").unwrap().into()
}
