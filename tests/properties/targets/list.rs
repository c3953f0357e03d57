//! What must hold for any list file.

use std::io::Read;

use bloomgate::parse::{Context, Format, Lines, Options, Parser, Text};
use bloomgate::store::chunk::Chunker;

use super::is_printable;

/// Text reads the same in chunks as whole. The first byte picks the format and how often the
/// rest is repeated, so that short inputs reach the chunker too.
pub fn list(data: &[u8]) {
    let Some((&choice, text)) = data.split_first() else { return };
    let format = [Format::Lines, Format::Lines, Format::Csv, Format::Json][usize::from(choice % 4)];
    let repeated = text.repeat(if choice < 240 { 1 } else { 30_000 / (text.len() + 30) + 1 });
    let options = Options { format, feed: choice & 4 != 0, ..Options::default() };
    let Ok(Text { mut reader, dialect }) =
        Text::open(&repeated[..], &options, &std::env::temp_dir())
    else {
        return;
    };
    let mut whole = Vec::new();
    reader.read_to_end(&mut whole).unwrap();
    let mut parser = Parser::new(&options, dialect);
    let mut expected = Lines::new(&whole, dialect, Context::default());
    let (mut chunker, mut parsed_bytes) = (Chunker::new(&whole[..], dialect), 0);
    while let Some(cut) = chunker.next(None).unwrap() {
        for line in Lines::new(cut.text, dialect, cut.context) {
            let twin = expected.next().unwrap();
            assert_eq!(
                (line.text, line.continued, line.flaw),
                (twin.text, twin.continued, twin.flaw)
            );
            if parsed_bytes <= text.len() {
                let parsed = parser.parse(&line);
                let replies =
                    parsed.entries().filter_map(|entry| parsed.rule(entry, 1, &options).reply);
                replies.for_each(|reply| assert!(is_printable(reply.as_str().as_bytes())));
                parsed_bytes += line.text.len() + 1;
            }
        }
    }
    assert!(expected.next().is_none());
}
