//! Text from mail or a list, turned into canonical addresses.
//!
//! Nothing here fails: an MTA has already accepted the text, so whatever can be read is judged.

mod canonical;
mod encoded;
mod envelope;
mod header;
mod lexer;
mod recipient;
mod rewrite;
mod scan;
mod side;
mod spelling;

pub use canonical::{Address, NULL_SENDER, Syntax};
pub use envelope::without_brackets;
pub use header::{header_addresses, header_fields};
pub use recipient::{Readings, Recipient};
pub use scan::TooManyAddresses;
pub use spelling::{MAX_DOMAIN, is_atom_byte, push_domain, push_folded};

#[cfg(test)]
mod tests;
