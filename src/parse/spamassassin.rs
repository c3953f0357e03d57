//! The first words of lines in a SpamAssassin configuration.

use crate::rule::{Action, is_public_suffix};

/// Its other settings have an underscore.
const ONE_WORD_SETTINGS: &str = "askdns body describe else full header include lang loadplugin \
    meta mimeheader priority rawbody report reuse score shortcircuit tflags tryplugin uri \
    uridnsbl uridnssub urirhsbl urirhssub";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyword {
    /// Senders follow. They take this action, or else the list's.
    Senders(Option<Action>),
    Setting,
}

/// `has_action` says whether an action starts `rest`.
pub fn keyword(word: &str, rest: &str, has_action: bool) -> Option<Keyword> {
    if !word.starts_with(|c: char| c.is_ascii_alphabetic())
        || !word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        || rest.starts_with('=')
    {
        return None;
    }
    let is_setting = match word.to_ascii_lowercase().as_str() {
        name if rest.is_empty() => name == "else" || name.starts_with("clear_"),
        "blacklist_from" | "blocklist_from" => return Some(Keyword::Senders(None)),
        "whitelist_from" | "welcomelist_from" => {
            return Some(Keyword::Senders(Some(Action::Allow)));
        }
        name if name.contains('_') => true,
        // As a name, such a word has a capital.
        name if name != word => false,
        name if has_action && is_public_suffix(name) => false,
        _ => ONE_WORD_SETTINGS.split_ascii_whitespace().any(|setting| setting == word),
    };
    is_setting.then_some(Keyword::Setting)
}
