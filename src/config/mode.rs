//! A file's permissions, as `chmod` takes them.

use super::invalid::InvalidKey;

pub fn parse_mode(key: &str, text: &str) -> Result<u32, InvalidKey> {
    match u32::from_str_radix(text, 8) {
        Ok(mode) if mode <= 0o777 => Ok(mode),
        _ => Err(InvalidKey::new(key, format!("\"{text}\" is not a mode such as \"0660\""))),
    }
}
