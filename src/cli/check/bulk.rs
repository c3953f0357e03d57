//! `bloomgate check -`: many senders, screened in batches on several threads.
//!
//! Verdicts come in the order of the input. A line that fills the buffer is an error.

use std::io::{self, Read, Write};

use super::checker::Checker;
use super::line;
use super::sender::sender_for;
use crate::address::{Address, Syntax};
use crate::cli::result::{CommandResult, Failure};
use crate::judge::Message;
use crate::limits::ADDRESS_BYTES;
use crate::parallel::{in_parallel, threads};
use crate::parse::decode::{BadBytes, as_utf8};
use crate::text::lossy_text;
use crate::verdict::Verdict;

const READ_BYTES: usize = 1 << 20;
/// Less than this is not worth a second thread.
const SHARE_BYTES: usize = 16 << 10;
const BATCH: usize = 1024;

struct CheckedLines {
    output: String,
    all_accepted: bool,
}

/// Each sender gets a line from each checker.
pub fn run(checkers: &[Checker<'_>]) -> CommandResult {
    let mut input = as_utf8(io::stdin().lock(), BadBytes::Keep);
    let mut buffer = vec![0; READ_BYTES];
    let mut filled = 0;
    let mut all_accepted = true;
    let threads = threads();
    // Whatever has arrived is answered at once, so that a script can ask line by line.
    loop {
        if filled == READ_BYTES {
            return Err(Failure::Message(
                "standard input has a line that is far too long for an address".into(),
            ));
        }
        let count = input.read(&mut buffer[filled..])?;
        filled += count;
        let whole = if count == 0 { filled } else { after_last_line(&buffer[..filled]) };
        for checked in check_in_shares(checkers, &buffer[..whole], threads) {
            io::stdout().write_all(checked.output.as_bytes())?;
            all_accepted &= checked.all_accepted;
        }
        if count == 0 {
            return Ok(all_accepted);
        }
        buffer.copy_within(whole..filled, 0);
        filled -= whole;
    }
}

/// Gives each thread about as much of the text, cut between lines.
fn check_in_shares(checkers: &[Checker<'_>], text: &[u8], threads: usize) -> Vec<CheckedLines> {
    let shares = threads.min(text.len() / SHARE_BYTES + 1);
    let share_bytes = text.len() / shares;
    let start = |share| {
        if share == shares { text.len() } else { after_last_line(&text[..share * share_bytes]) }
    };
    in_parallel(shares, |share| check_lines(checkers, &text[start(share)..start(share + 1)]))
}

fn after_last_line(text: &[u8]) -> usize {
    memchr::memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1)
}

fn check_lines(checkers: &[Checker<'_>], text: &[u8]) -> CheckedLines {
    let text = lossy_text(text);
    let mut output = String::with_capacity(2 * text.len());
    let mut all_accepted = true;
    let lines = text.split('\n').flat_map(|line| line.split('\r'));
    let lines: Vec<_> = lines.map(str::trim).filter(|line| !line.is_empty()).collect();
    let unlisted: Vec<_> =
        checkers.iter().map(|it| it.decide(&mut Message::default(), None)).collect();
    let mut addresses = vec![Address::default(); BATCH.min(lines.len())];
    for batch in lines.chunks(BATCH) {
        for (address, raw) in addresses.iter_mut().zip(batch) {
            address.set_from_envelope(&sender_for(raw));
        }
        let senders = &addresses[..batch.len()];
        let screen = |it: &Checker<'_>| it.judge.surely_unlisted(senders, it.recipient.as_ref());
        let clean: Vec<_> = checkers.iter().map(screen).collect();
        for (index, raw) in batch.iter().enumerate() {
            for ((checker, unlisted), clean) in checkers.iter().zip(&unlisted).zip(&clean) {
                let judged;
                let decision = if clean[index] && raw.len() <= ADDRESS_BYTES {
                    unlisted
                } else {
                    let mut message = Message::from_sender(&sender_for(raw), Syntax::Smtp);
                    judged = checker.decide(&mut message, None);
                    &judged
                };
                all_accepted &= decision.verdict == Verdict::Accept;
                line::push(&mut output, checker, raw, decision);
            }
        }
    }
    CheckedLines { output, all_accepted }
}
