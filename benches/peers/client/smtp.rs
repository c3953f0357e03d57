//! Just enough SMTP to see what a real MTA makes of one sender, and how soon.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Instant;

use super::{CLIENT_NAME, PATIENCE, RECIPIENT, Verdict, body, headers};
use crate::measure::{Outcome, ensure};
use crate::workload::senders::Sender;

/// Offers one message and checks its fate. Gives the seconds from MAIL to the last reply.
pub fn offer(server: SocketAddr, sender: &Sender) -> Outcome<f64> {
    let mut content = String::new();
    for (name, value) in headers(&sender.address) {
        content += &format!("{name}: {}\r\n", value.concat().replace('\n', "\r\n"));
    }
    content += &format!("\r\n{}.", body());

    let socket = TcpStream::connect(server)?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    let mut session = BufReader::new(socket);
    reply(&mut session)?;
    say(&mut session, &format!("HELO {CLIENT_NAME}"))?;

    let envelope = [format!("MAIL FROM:<{}>", sender.address), format!("RCPT TO:<{RECIPIENT}>")];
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

fn say(session: &mut BufReader<TcpStream>, command: &str) -> Outcome<String> {
    session.get_mut().write_all(format!("{command}\r\n").as_bytes())?;
    reply(session)
}

/// After HELO every reply is one line.
fn reply(session: &mut BufReader<TcpStream>) -> Outcome<String> {
    let mut line = String::new();
    session.read_line(&mut line)?;
    ensure!(line.starts_with(['2', '3', '5']), "the MTA answered {line:?}");
    Ok(line)
}
