//! Just enough of an SMTP client: one command, then one reply.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

pub struct SmtpClient(BufReader<TcpStream>);

impl SmtpClient {
    /// Fails unless the server's greeting is positive. `timeout` applies to each read.
    pub fn connect(server: impl ToSocketAddrs, timeout: Duration) -> io::Result<Self> {
        let stream = TcpStream::connect(server)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(timeout))?;
        let mut client = Self(BufReader::new(stream));
        let greeting = client.reply()?;
        if !greeting.starts_with('2') {
            return Err(io::Error::other(format!("the server's greeting is {greeting:?}")));
        }
        Ok(client)
    }

    /// Gives the last line of the reply.
    pub fn ask(&mut self, command: &str) -> io::Result<String> {
        self.0.get_mut().write_all(format!("{command}\r\n").as_bytes())?;
        self.reply()
    }

    fn reply(&mut self) -> io::Result<String> {
        loop {
            let mut line = String::new();
            self.0.read_line(&mut line)?;
            match line.as_bytes().get(3) {
                Some(b'-') => {}
                Some(b' ') => return Ok(line.trim_end().to_owned()),
                _ => return Err(io::Error::other(format!("not an SMTP reply: {line:?}"))),
            }
        }
    }
}
