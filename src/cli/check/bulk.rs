//! `bloomgate check -`: many senders, screened in batches on several threads.

use std::io::{self, Read, Write};

use super::{Checker, line, sender_for};
use crate::address::{Address, Syntax};
use crate::cli::{Failure, Outcome, decoded};
use crate::judge::Message;
use crate::limits::ADDRESS_BYTES;
use crate::parallel::{in_parallel, threads};
use crate::verdict::Verdict;

const READ_BYTES: usize = 1 << 20;
/// Less than this is not worth a second thread.
const SHARE_BYTES: usize = 16 << 10;
const BATCH: usize = 1024;

pub fn run(checker: &Checker<'_>) -> Outcome {
    let mut input = decoded(io::stdin().lock());
    let (mut buffer, mut filled, mut all_accepted) = (vec![0; READ_BYTES], 0, true);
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
        let shares = threads.min(whole / SHARE_BYTES + 1);
        let cut = |share| {
            if share == shares { whole } else { after_last_line(&buffer[..whole / shares * share]) }
        };
        for (text, accepted) in
            in_parallel(shares, |share| check_lines(checker, &buffer[cut(share)..cut(share + 1)]))
        {
            io::stdout().write_all(text.as_bytes())?;
            all_accepted &= accepted;
        }
        if count == 0 {
            return Ok(all_accepted);
        }
        buffer.copy_within(whole..filled, 0);
        filled -= whole;
    }
}

fn after_last_line(text: &[u8]) -> usize {
    memchr::memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1)
}

fn check_lines(checker: &Checker<'_>, text: &[u8]) -> (String, bool) {
    let text = std::str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Into::into);
    let (mut out, mut all_accepted) = (String::with_capacity(2 * text.len()), true);
    let lines = text.split('\n').flat_map(|line| line.split('\r'));
    let lines: Vec<_> = lines.map(str::trim).filter(|line| !line.is_empty()).collect();
    let unlisted = checker.decide(&mut Message::default(), None);
    let mut addresses = vec![Address::default(); BATCH.min(lines.len())];
    for batch in lines.chunks(BATCH) {
        for (address, raw) in addresses.iter_mut().zip(batch) {
            address.set_from_envelope(&sender_for(raw));
        }
        let senders = &addresses[..batch.len()];
        let clean = checker.judge.surely_unlisted(senders, checker.recipient.as_ref());
        for (raw, is_clean) in batch.iter().zip(clean) {
            if is_clean && raw.len() <= ADDRESS_BYTES {
                line::push(&mut out, checker, raw, &unlisted);
            } else {
                let mut message = Message::from_sender(&sender_for(raw), Syntax::Smtp);
                let decision = checker.decide(&mut message, None);
                all_accepted &= decision.verdict == Verdict::Accept;
                line::push(&mut out, checker, raw, &decision);
            }
        }
    }
    (out, all_accepted)
}
