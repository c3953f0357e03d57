//! Regular expressions as keys: Postfix's and rspamd's `/expression/flags`, and bare ones.

use super::options::{Dialect, Format};
use super::problem::Problem;
use super::quotes::closing;
use crate::rule::{can_match_address, check_expression};

/// Flags that make no difference to a match on one address that ignores case.
const FLAGS: &str = "im";
const RSPAMD_FLAGS: &str = "imsuOrAL";

/// Exim's expressions start with `^`, and may stand between two `\N`.
pub fn starts(line: &str) -> bool {
    line.starts_with(['/', '^']) || line.starts_with("\\N")
}

/// The expression that starts the line, and the text after it.
pub fn split(line: &str, dialect: Dialect) -> Result<(&str, &str), Problem> {
    let (source, rest) =
        if line.starts_with('/') { between_slashes(line, dialect)? } else { bare(line) };
    if source.is_empty() {
        let fix = "write comments with #";
        return Err(Problem::not_understood(line, "is an empty expression", fix));
    }
    Ok((source, rest))
}

fn between_slashes(line: &str, dialect: Dialect) -> Result<(&str, &str), Problem> {
    let Some(end) = closing(line.as_bytes(), 0, b'/') else {
        let fix = "close the expression with /, or write a comment with #";
        return Err(Problem::not_understood(line, "has no closing slash", fix));
    };
    let after = &line[end + 1..];
    let (flags, rest) = after.split_once([' ', '\t']).unwrap_or((after, ""));
    let are_among = |known: &str| flags.chars().all(|flag| known.contains(flag));
    let fix = "write /expression/, then the action";
    if are_among(if dialect == Dialect::Rspamd { RSPAMD_FLAGS } else { FLAGS }) {
        Ok((&line[1..end], rest))
    } else if are_among(RSPAMD_FLAGS) {
        Err(Problem::needs(Format::Rspamd, line, "has a flag as in an rspamd map", fix))
    } else {
        let cause = "has a flag or a second pattern that is not supported";
        Err(Problem::not_understood(line, cause, fix))
    }
}

/// A bare expression ends at white space that is not escaped or in a class.
fn bare(line: &str) -> (&str, &str) {
    let bytes = line.as_bytes();
    let mut end = 0;
    while end < bytes.len() && !bytes[end].is_ascii_whitespace() {
        end = match bytes[end] {
            b'\\' => end + 2,
            b'[' => closing(bytes, end, b']').map_or(bytes.len(), |close| close + 1),
            _ => end + 1,
        };
    }
    let (mut source, rest) = line.split_at(end.min(line.len()));
    // Exim ends a look-up file's key with a colon.
    if !is_header_rule(source) {
        source = source.strip_suffix(':').unwrap_or(source);
    }
    (source.trim_start_matches("\\N").trim_end_matches("\\N"), rest)
}

/// Fails if `/expression/` cannot be used, and gives a warning if it is of no use.
pub fn check(key: &str) -> Result<Option<Problem>, Problem> {
    let source = &key[1..key.len() - 1];
    if is_header_rule(source) {
        let cause = "is a rule for a header line, but expressions see only the address";
        let fix = "leave it in the mail server's header_checks, or match the address alone";
        return Err(Problem::not_understood(key, cause, fix));
    }
    if let Err(cause) = check_expression(key) {
        let cause = format!("is not a usable regular expression: {cause}");
        let fix = "correct it; back-references and look-around are not supported";
        return Err(Problem::not_understood(key, &cause, fix));
    }
    if can_match_address(key) {
        return Ok(None);
    }
    let fix = "make it fit the whole of bob@spam.example, in lower case; the null sender is <>";
    Ok(Some(Problem::warning(key, "matches no ordinary address", fix)))
}

/// True if the expression starts with a header's name, or a choice of them, and a colon.
fn is_header_rule(source: &str) -> bool {
    // As in (?:a|b) and (?i:a).
    let opens_group =
        |before: &str| before.trim_end_matches(['i', 'm', 's', 'u', 'x', '-']).ends_with("(?");
    let mut colons = source.match_indices(':').map(|(at, _)| &source[..at]);
    let Some(name) = colons.find(|before| !opens_group(before)) else { return false };
    let name = name.replace("\\s", "");
    name.contains(|c: char| c.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-^(|)?:.*+ ".contains(&byte))
}

/// True for a key that has marks of a regular expression, which no address or glob has.
pub fn lacks_slashes(key: &str) -> bool {
    let marks =
        ["\\.", "\\@", "\\d", "\\w", "@.*", "@.+", "@(", ")?", ")*", ")+", "]+", "]*", "]{"];
    let has_choice = key.contains('(') && key.contains('|');
    let has_class = key.match_indices('[').any(|(at, _)| at > 0 && !key[..at].ends_with('@'))
        || (key.starts_with('[') && key.contains("]@"));
    !key.contains(['"', ':'])
        && key.contains(['@', '.'])
        && (has_choice
            || has_class
            || key.ends_with('$')
            || [".*", ".+", ".?"].iter().any(|start| key.starts_with(start))
            || marks.iter().any(|mark| key.contains(mark)))
}

pub fn needs_slashes(key: &str) -> Problem {
    let cause = "looks like a regular expression without slashes";
    Problem::needs(Format::Regex, key, cause, "write it between slashes")
}
