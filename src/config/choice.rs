//! Settings with a few choices. They are read by serde, so that a bad one is reported with its
//! line, but not derived, so that letter case does not matter.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::verdict::Origin;

fn named<T: Copy, E: Error>(name: &str, choices: &[(&str, T)]) -> Result<T, E> {
    for &(known, value) in choices {
        if known.eq_ignore_ascii_case(name.trim()) {
            return Ok(value);
        }
    }
    let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
    Err(E::custom(format!("\"{name}\" is not one of {}", names.join(", "))))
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
    let headers = names.iter().map(|name| named(name, &choices)).collect::<Result<_, _>>()?;
    Ok(Some(headers))
}
