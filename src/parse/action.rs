//! The value after a key: an action in the words of Postfix or Sendmail, or rspamd's score.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::conditions;
use super::options::{Dialect, Format};
use super::problem::{Problem, Topic};
use crate::rule::{Action, Reply};

const WORDS: [(&str, Action); 16] = [
    ("reject", Action::Reject),
    ("ok", Action::Allow),
    ("defer", Action::Defer),
    ("discard", Action::Discard),
    ("hold", Action::Hold),
    ("quarantine", Action::Hold),
    ("tag", Action::Tag),
    ("warn", Action::Warn),
    ("block", Action::Reject),
    ("deny", Action::Reject),
    ("allow", Action::Allow),
    ("accept", Action::Allow),
    ("relay", Action::Allow),
    ("permit", Action::Allow),
    ("dunno", Action::Dunno),
    ("skip", Action::Dunno),
];

/// Postfix's actions and restrictions that have no counterpart here.
const POSTFIX_WORDS: [&str; 6] = ["bcc", "filter", "info", "prepend", "redirect", "sleep"];
const POSTFIX_WORDS_WITH_UNDERSCORE: &str = "
    defer_if_permit defer_if_reject warn_if_reject
    check_address_map check_policy_service
    permit_auth_destination permit_dnswl_client permit_inet_interfaces permit_mx_backup
    permit_mynetworks permit_naked_ip_address permit_rhswl_client permit_sasl_authenticated
    permit_tls_all_clientcerts permit_tls_clientcerts
    reject_authenticated_sender_login_mismatch reject_invalid_helo_hostname reject_invalid_hostname
    reject_known_sender_login_mismatch reject_maps_rbl reject_multi_recipient_bounce
    reject_non_fqdn_helo_hostname reject_non_fqdn_hostname reject_non_fqdn_recipient
    reject_non_fqdn_sender reject_plaintext_session reject_rbl reject_rbl_client
    reject_rhsbl_client reject_rhsbl_helo reject_rhsbl_recipient reject_rhsbl_reverse_client
    reject_rhsbl_sender reject_sender_login_mismatch reject_unauth_destination
    reject_unauth_pipelining reject_unauthenticated_sender_login_mismatch reject_unknown_client
    reject_unknown_client_hostname reject_unknown_helo_hostname reject_unknown_hostname
    reject_unknown_recipient_domain reject_unknown_reverse_client_hostname
    reject_unknown_sender_domain reject_unlisted_recipient reject_unlisted_sender
    reject_unverified_recipient reject_unverified_sender";

const WRITE_AN_ACTION: &str =
    "write REJECT, DEFER, DISCARD, HOLD, TAG, WARN, OK or DUNNO, or put # before a note";

/// An action as written on a line.
pub struct Written<'a> {
    pub action: Action,
    pub code: Option<u16>,
    pub text: &'a str,
}

impl<'a> Written<'a> {
    pub fn plain(action: Action) -> Self {
        Self { action, code: None, text: "" }
    }

    fn with_code((code, text): (u16, &'a str)) -> Self {
        let action = if code < 500 { Action::Defer } else { Action::Reject };
        Self { action, code: Some(code), text }
    }
}

/// The action that a value names, if it names one. An error skips the line.
#[inline]
pub fn read<'a>(
    value: &'a str,
    dialect: Dialect,
    warnings: &mut Vec<Problem>,
) -> Result<Option<Written<'a>>, Problem> {
    if value.is_empty() {
        return Ok(None);
    }
    if dialect == Dialect::Rspamd {
        if known(value).is_some_and(|written| !written.action.blocks()) {
            let cause = "is a symbol in an rspamd map, so the entry takes the list's action";
            warnings.push(Problem::warning(value, cause, "put the sender in a list that allows"));
        }
        return check_rspamd_value(value).map(|()| None);
    }
    match known(value) {
        Some(written) => Ok(Some(written)),
        None => {
            postfix_meaning(value, dialect, warnings).map(|action| Some(Written::plain(action)))
        }
    }
}

/// True if the text starts with an action of ours or of Postfix.
pub fn starts_with_action(text: &str) -> bool {
    !text.is_empty() && (known(text).is_some() || is_postfix_word(split_action(text).0))
}

/// True if the text starts with what may follow a key: a condition or an action.
pub fn starts_with_value(text: &str) -> bool {
    starts_with_action(text) || conditions::starts(text)
}

/// The reply for an action with the code and text of a [`Written`].
pub fn reply(action: Action, code: Option<u16>, text: &str) -> Option<Reply> {
    match text.split_once(':') {
        Some((status, rest)) if Reply::is_status(status) => {
            let rest = unquoted(rest);
            let words = Reply::split_code(rest).map_or(rest, |(_, words)| words);
            Reply::for_action(action, code, &format!("{status} {words}"))
        }
        _ => Reply::for_action(action, code, text),
    }
}

fn known(text: &str) -> Option<Written<'_>> {
    let text = unquoted(text);
    let (word, rest) = split_action(text);
    if let Some(&(_, action)) = WORDS.iter().find(|(name, _)| word.eq_ignore_ascii_case(name)) {
        return Some(Written { action, code: None, text: rest });
    }
    if word.eq_ignore_ascii_case("error") && text[word.len()..].starts_with(':') {
        return Some(sendmail_error(unquoted(rest)));
    }
    let coded = Reply::split_code(text).filter(|(_, text)| !text.is_empty());
    coded.map(Written::with_code)
}

/// What follows Sendmail's `ERROR:`. A status before the code comes back as a code's text,
/// which [`reply`] sorts out.
fn sendmail_error(value: &str) -> Written<'_> {
    let (first, rest) = split_action(value);
    if Reply::is_status(first) {
        let usual = if first.starts_with('4') { 450 } else { 550 };
        let code = Reply::split_code(unquoted(rest)).map_or(usual, |(code, _)| code);
        return Written::with_code((code, value));
    }
    Written::with_code(Reply::split_code(value).unwrap_or((550, value)))
}

/// Postfix's own words always keep their meaning, and all others only in its dialect.
fn postfix_meaning(
    value: &str,
    dialect: Dialect,
    warnings: &mut Vec<Problem>,
) -> Result<Action, Problem> {
    let (word, _) = split_action(value);
    if is_postfix_word(word) || (dialect == Dialect::Postfix && is_identifier(word)) {
        let cause = "is carried out only by Postfix, so the entry acts as DUNNO";
        let warning = Problem::warning(word, cause, WRITE_AN_ACTION);
        warnings.push(Problem { topic: Topic::ActsAsDunno, ..warning });
        return Ok(Action::Dunno);
    }
    if dialect != Dialect::Postfix || !is_digits(value) {
        return Err(not_an_action(value));
    }
    if Reply::split_code(value).is_some() {
        let cause = "is digits alone, which allows the sender, as in Postfix";
        let fix = "write OK to allow, or add a text after the code to refuse";
        warnings.push(Problem::warning(value, cause, fix));
    }
    Ok(Action::Allow)
}

#[cold]
fn not_an_action(value: &str) -> Problem {
    let (word, rest) = split_action(value);
    let is_symbol = is_identifier(word) && !word.contains(char::is_lowercase);
    if Reply::split_code(value).is_some() {
        let cause = "is a code without a text, and digits alone allow only with \
                     `format = \"postfix\"`";
        Problem::not_understood(value, cause, "add a text to refuse, or write OK to allow")
    } else if is_digits(value) {
        let cause = "is digits alone, which is an allow with `format = \"postfix\"` and a score \
                     with `format = \"rspamd\"`";
        // Postfix's numbers are time stamps.
        let topic = if value.len() <= 2 { Topic::Needs(Format::Rspamd) } else { Topic::General };
        Problem { topic, ..Problem::not_understood(value, cause, WRITE_AN_ACTION) }
    } else if score(value).is_some() || (is_symbol && score(split_action(rest).0).is_some()) {
        Problem::needs(Format::Rspamd, value, "looks like a score", WRITE_AN_ACTION)
    } else if value.contains('<') && value.contains('@') {
        let fix =
            format!("{WRITE_AN_ACTION}; if the line is a name and an address, quote the name");
        Problem::not_understood(value, "follows a key, but is an unknown action", fix)
    } else if is_identifier(word) && rest.is_empty() {
        let cause = "is an unknown action; a restriction class needs `format = \"postfix\"`, and \
                     a symbol `format = \"rspamd\"`";
        Problem::not_understood(word, cause, WRITE_AN_ACTION)
    } else {
        Problem::not_understood(value, "is an unknown action", WRITE_AN_ACTION)
    }
}

/// A multimap's value is `SYMBOL`, `score`, `SYMBOL:score` or `SYMBOL:score:options`.
fn check_rspamd_value(value: &str) -> Result<(), Problem> {
    let mut fields = unquoted(value).split([':', ' ', '\t']);
    if fields.find_map(score).is_some_and(|score| score <= 0.0) {
        let cause = "is a score that does not count against the sender";
        return Err(Problem::ignored(value, cause, "put the sender in a list that allows"));
    }
    Ok(())
}

fn score(text: &str) -> Option<f64> {
    text.parse().ok().filter(|score: &f64| score.is_finite())
}

fn split_action(text: &str) -> (&str, &str) {
    match text.bytes().position(|byte| matches!(byte, b':' | b',') || byte.is_ascii_whitespace()) {
        Some(end) => (&text[..end], text[end + 1..].trim_ascii()),
        None => (text, ""),
    }
}

fn unquoted(text: &str) -> &str {
    let inner = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
    inner.unwrap_or(text).trim_ascii()
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_identifier(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic())
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn is_postfix_word(word: &str) -> bool {
    static KNOWN: LazyLock<HashSet<&str>> =
        LazyLock::new(|| POSTFIX_WORDS_WITH_UNDERSCORE.split_whitespace().collect());
    if !word.contains('_') {
        return POSTFIX_WORDS.iter().any(|known| word.eq_ignore_ascii_case(known));
    }
    let word = word.to_ascii_lowercase();
    let is_table_check = word.starts_with("check_") && word.ends_with("_access");
    is_table_check || KNOWN.contains(word.as_str())
}
