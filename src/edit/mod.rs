//! Adds entries to a list's file and removes them, keeping every other byte.
//!
//! A [`Plan`] is made from the loaded version of the file, and written as a draft. The parser stays
//! the only reader of lines: each changed line is parsed again, and so is the draft, and whatever
//! reads otherwise than planned is an error. Nothing here touches the file itself.

mod cut;
mod difference;
mod draft;
mod line_entries;
mod new_line;
mod plan;

pub use difference::Difference;
pub use line_entries::Key;
pub use new_line::{NewLine, Terms, keys_named, scopes_named};
pub use plan::{Change, Plan};

#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error("{cause}; {fix}")]
    NotAnEntry { cause: String, fix: String },
    #[error("it is not UTF-8 with LF or CRLF line ends; save it as that, or edit it by hand")]
    Encoding,
    #[error("line {0} also holds other entries, which cannot be kept; edit it by hand")]
    Inseparable(u64),
    #[error(
        "the change would make another line read differently; look for an indented line after the \
         entry, or an `if` without its `endif`"
    )]
    DisturbsOthers,
    #[error("{0}")]
    Io(#[from] std::io::Error),
}
