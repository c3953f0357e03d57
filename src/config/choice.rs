//! Settings with a few choices. They are read by serde, so that a bad one is reported with its
//! line, but not derived, so that letter case does not matter.

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use tracing::Level;

use super::LogFormat;
use crate::verdict::Origin;

fn named<T: Copy, E: Error>(name: &str, choices: &[(&str, T)]) -> Result<T, E> {
    let chosen = choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
    chosen.map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        E::custom(format!("\"{name}\" is not one of {}", names.join(", ")))
    })
}

pub fn one_of<'de, D: Deserializer<'de>, T: Copy>(
    input: D,
    choices: &[(&str, T)],
) -> Result<Option<T>, D::Error> {
    named(&String::deserialize(input)?, choices).map(Some)
}

pub fn headers<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Vec<Origin>>, D::Error> {
    let choices = Origin::HEADERS.map(|header| (header.name(), header));
    let names = Vec::<String>::deserialize(input)?;
    names.iter().map(|name| named(name, &choices)).collect::<Result<_, _>>().map(Some)
}

pub fn log_format<'de, D: Deserializer<'de>>(input: D) -> Result<Option<LogFormat>, D::Error> {
    one_of(input, &[("text", LogFormat::Text), ("json", LogFormat::Json)])
}

pub fn log_level<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Level>, D::Error> {
    let levels = [
        ("error", Level::ERROR),
        ("warn", Level::WARN),
        ("warning", Level::WARN),
        ("info", Level::INFO),
        ("debug", Level::DEBUG),
    ];
    one_of(input, &levels)
}
