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
pub fn split_field(data: &[u8]) -> (&[u8], &[u8]) {
    match memchr::memchr(0, data) {
        Some(end) => (&data[..end], &data[end + 1..]),
        None => (data, &[]),
    }
}
