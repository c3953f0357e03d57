//! List files, turned into entries with line-numbered complaints.
//!
//! Every format first becomes UTF-8 [`Text`]. [`Lines`] cuts that into logical lines, and
//! [`Parser`] reads each one without regard to the others. A line gives the entries that it
//! names or a [`Problem`], and only a file that cannot be a list at all gives a [`TextError`].

mod action;
mod cautions;
mod cells;
mod conditions;
mod continuation;
mod csv;
pub mod decode;
mod diagnosis;
mod expression;
mod fields;
mod grammar;
mod json;
mod key;
mod lines;
mod mailbox;
mod options;
mod parsed;
mod parser;
mod plain;
mod problem;
mod quotes;
mod source;
mod spamassassin;
mod window;

pub use decode::TextError;
pub use diagnosis::likely_cause;
pub use lines::{Context, Line, Lines};
pub use options::{Column, Dialect, Format, Options};
pub use parsed::{Parsed, Wording};
pub use parser::Parser;
pub use problem::{Problem, Severity, Topic};
pub use quotes::{comment_of, is_blank_or_comment, without_comment};
pub use source::Text;
pub use window::Window;

#[cfg(test)]
mod tests;
