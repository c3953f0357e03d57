//! Opens a file of text that the command line names.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::result::{Failure, file_error};
use crate::parse::decode::{BadBytes, as_utf8};

/// The name of standard input.
pub const STDIN: &str = "-";

pub fn open(path: &Path) -> Result<impl Read + use<>, Failure> {
    let file: Box<dyn Read> = if path.as_os_str() == STDIN {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).map_err(|error| file_error(path, error))?)
    };
    Ok(as_utf8(file, BadBytes::Keep))
}
