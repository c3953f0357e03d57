//! What must hold for any list file.

use std::io::Read;

use bloomgate::parse::{Context, Dialect, Format, Lines, Options, Parsed, Parser, Severity, Text};
use bloomgate::rule::{Action, Kind};
use bloomgate::store::disk::visit_chunks;

use super::is_printable;

/// Text reads the same in chunks as whole, and each line keeps [`check_line`]. The first byte
/// picks the settings and how often the rest is repeated, so that short inputs reach the chunker.
pub fn list(data: &[u8]) {
    let Some((&choice, text)) = data.split_first() else { return };
    let format = Format::ALL[usize::from(choice % 8) % Format::ALL.len()];
    let repeated = text.repeat(if choice < 240 { 1 } else { 30_000 / (text.len() + 30) + 1 });
    let options = Options { format, feed: choice & 8 != 0, ..Options::default() };
    let Ok(mut opened) = Text::open(&repeated[..], &options, &std::env::temp_dir()) else { return };
    let dialect = opened.dialect;
    let mut whole = Vec::new();
    opened.reader.read_to_end(&mut whole).unwrap();
    let mut parser = Parser::new(&options, dialect);
    let mut trusting = Parser::trusting(&options, dialect);
    let mut expected = Lines::new(&whole, dialect, Context::default());
    let mut parsed_bytes = 0;
    visit_chunks(&whole[..], dialect, |chunk, context| {
        for line in Lines::new(chunk, dialect, context) {
            let twin = expected.next().unwrap();
            assert_eq!(
                (line.text, line.continued, line.flaw),
                (twin.text, twin.continued, twin.flaw)
            );
            if parsed_bytes <= text.len() {
                check_line(line.text, parser.parse(&line), trusting.parse(&line), &options);
                parsed_bytes += line.text.len() + 1;
            }
        }
    })
    .unwrap();
    assert!(expected.next().is_none());
}

/// `at_hit` is the line as a look-up reads it again.
fn check_line(text: &[u8], parsed: &Parsed, at_hit: &Parsed, options: &Options) {
    if parsed.entries().len() == 0 {
        let text = text.trim_ascii();
        let has_content = text.first().is_some_and(|&byte| byte.is_ascii_graphic() && byte != b'#');
        let is_reported =
            parsed.problems.iter().any(|problem| problem.severity != Severity::Warning);
        assert!(is_reported || !has_content, "a line is dropped in silence");
        return;
    }
    assert!(parsed.entries().eq(at_hit.entries()) && parsed.wording == at_hit.wording);
    assert!(parsed.scopes().eq(at_hit.scopes()) && parsed.conditions == at_hit.conditions);
    if let Some(conditions) = &parsed.conditions {
        // The log and `show` write conditions as a line would have them.
        let mut parser = Parser::new(options, Dialect::Lines);
        let line = format!("a@b.test {conditions}");
        assert_eq!(parser.parse_value(line.as_bytes()).conditions, parsed.conditions, "{line}");
    }
    assert!(!options.feed || !parsed.is_for_some_mail());
    for entry in parsed.keys_where(|_| true) {
        let rule = parsed.rule(entry, 1, options);
        assert_eq!(rule.reply.is_some(), matches!(rule.action, Action::Reject | Action::Defer));
        assert!(rule.reply.iter().all(|reply| is_printable(reply.as_str().as_bytes())));
        if options.feed && rule.action != Action::Dunno {
            assert!(matches!(rule.action, Action::Reject | Action::Warn));
            assert!(!matches!(
                rule.kind,
                Kind::Null | Kind::Local | Kind::TaggedLocal | Kind::Login
            ));
        }
    }
}
