//! Shows what a real MTA makes of one sender, and how soon.

use std::net::SocketAddr;
use std::time::Instant;

use super::{CLIENT_NAME, PATIENCE, RECIPIENT, Verdict, body, headers};
use crate::measure::{Outcome, ensure};
use crate::support::smtp::SmtpClient;
use crate::workload::senders::Sender;

/// Offers one message and checks its fate. Gives the seconds from MAIL to the last reply.
pub fn offer(server: SocketAddr, sender: &Sender) -> Outcome<f64> {
    offer_with_envelope(server, &sender.address, sender)
}

/// The same, where `sender` stands only in From.
pub fn offer_with_envelope(server: SocketAddr, envelope: &str, sender: &Sender) -> Outcome<f64> {
    let mut content = String::new();
    for (name, value) in headers(&sender.address) {
        content += &format!("{name}: {}\r\n", value.concat().replace('\n', "\r\n"));
    }
    content += &format!("\r\n{}.", body());

    let mut session = SmtpClient::connect(server, PATIENCE)?;
    say(&mut session, &format!("HELO {CLIENT_NAME}"))?;

    let envelope = [format!("MAIL FROM:<{envelope}>"), format!("RCPT TO:<{RECIPIENT}>")];
    let started = Instant::now();
    let mut verdict = Verdict::Accept;
    for command in [&envelope[0], &envelope[1], "DATA", &content] {
        if say(&mut session, command)?.starts_with('5') {
            verdict = Verdict::Reject;
            break;
        }
    }
    let seconds = started.elapsed().as_secs_f64();
    say(&mut session, "QUIT")?;
    verdict.check(sender)?;
    Ok(seconds)
}

/// A temporary error is no verdict, so it voids the figure.
fn say(session: &mut SmtpClient, command: &str) -> Outcome<String> {
    let reply = session.ask(command)?;
    ensure!(reply.starts_with(['2', '3', '5']), "the MTA answered {reply:?}");
    Ok(reply)
}
