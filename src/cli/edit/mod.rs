//! The commands that edit a list: `block`, `allow`, `unblock` and `prune`.

pub mod add;
mod apply;
pub mod remove;
mod verdicts;

use super::{Failure, lists};
use crate::config::{Config, ListSettings};
use crate::edit::EditError;
use crate::parse::Format;

#[derive(clap::Args)]
pub struct ListChoice {
    /// The list to edit [default: the first that is a file of lines, in force for everyone, and not a feed]
    #[arg(long = "in", value_name = "LIST")]
    name: Option<String>,
}

impl ListChoice {
    fn find<'a>(&self, config: &'a Config) -> Result<&'a ListSettings, Failure> {
        if let Some(name) = &self.name {
            let list = config.list(name)?;
            return check_editable(list).map(|()| &**list);
        }
        let editable = config.lists.iter().filter(|list| check_editable(list).is_ok());
        match editable.min_by_key(|list| list.dry_run || list.recipients.is_some()) {
            Some(list) => Ok(list),
            None => {
                let first = config.lists.first().and_then(|list| check_editable(list).err());
                let cause = first.map(|cause| format!(": {cause}")).unwrap_or_default();
                Err(Failure::Message(format!("there is no list that can be edited{cause}")))
            }
        }
    }
}

fn check_editable(list: &ListSettings) -> Result<(), Failure> {
    let options = &lists::file_of(list)?.options;
    let cause = if options.feed {
        "is a feed, whose next download would undo the change".into()
    } else if options.format != Format::Lines {
        format!("has the format \"{}\", and only \"lines\" can be edited", options.format.name())
    } else {
        return Ok(());
    };
    Err(Failure::Message(format!("list {} {cause}", list.name)))
}

impl From<EditError> for Failure {
    fn from(error: EditError) -> Self {
        Self::Message(error.to_string())
    }
}

/// A condition's value, which must not run on into the rest of its line.
fn one_word(text: &str) -> Result<String, &'static str> {
    let has_break = text.contains(|c: char| c.is_whitespace() || c.is_control());
    if text.is_empty() || has_break || text.ends_with(',') {
        return Err("give one value without spaces, and repeat the option for more");
    }
    Ok(text.into())
}
