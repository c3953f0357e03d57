//! A packet is a big-endian length, a command byte and data, whose fields end in NUL.

pub fn push(output: &mut Vec<u8>, command: u8, pieces: &[&[u8]]) {
    let len = 1 + pieces.iter().map(|piece| piece.len()).sum::<usize>();
    output.extend((len as u32).to_be_bytes());
    output.push(command);
    for piece in pieces {
        output.extend_from_slice(piece);
    }
}

/// The first field, and the data after it.
#[inline]
pub fn split_field(data: &[u8]) -> (&[u8], &[u8]) {
    // Most fields are too short to be worth fetching the code for a search.
    let (start, rest) = data.split_at(data.len().min(64));
    let in_rest = || Some(start.len() + memchr::memchr(0, rest)?);
    match start.iter().position(|&byte| byte == 0).or_else(in_rest) {
        Some(end) => (&data[..end], &data[end + 1..]),
        None => (data, &[]),
    }
}
