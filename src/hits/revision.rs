//! Finds the entries that a new version of a list has brought.

use std::collections::HashSet;
use std::io;

use super::entry_id::EntryId;
use crate::limits::COUNTED_ENTRIES;
use crate::load::admit::LastGood;
use crate::parse::{Options, Parser};
use crate::store::disk::{DiskStore, PlacedChunk, StoredText};

/// A larger change is not looked into.
const MAX_CHANGED_BYTES: u64 = 512 << 10;

pub struct Revision {
    pub(super) version: String,
    /// An earlier version, and the entries that have come since. `None` if they are not known.
    pub(super) arrivals: Option<(String, HashSet<EntryId>)>,
}

impl Revision {
    pub fn between(old: Option<LastGood<'_>>, new: &DiskStore) -> Self {
        // The same text gives other entries under other settings.
        let Options { format, column, action, subdomains, .. } = new.options();
        let name = |id: &str| {
            format!("{id} {} {column:?} {} {subdomains}", format.name(), action.blocks())
        };
        let arrivals = |old: LastGood<'_>| {
            let changed = |ours, theirs| entries_not_in(ours, theirs, new.options()).ok().flatten();
            let came = changed(new.text(), old.text)?;
            let went = changed(old.text, new.text())?;
            Some((name(old.id), &came - &went))
        };
        let old = old.filter(|old| old.id != new.id());
        Self { version: name(new.id()), arrivals: old.and_then(arrivals) }
    }
}

/// The entries of the chunks that `theirs` lacks, unless those are too many.
fn entries_not_in(
    ours: &StoredText,
    theirs: &StoredText,
    options: &Options,
) -> io::Result<Option<HashSet<EntryId>>> {
    let chunks = ours.chunks_not_in(theirs);
    if chunks.iter().map(PlacedChunk::bytes).sum::<u64>() > MAX_CHANGED_BYTES {
        return Ok(None);
    }
    let mut entries = HashSet::new();
    let mut parser = Parser::new(options, ours.dialect());
    for chunk in chunks {
        chunk.visit_lines(&mut parser, |_, _, parsed| {
            let keys = parsed.keys_where(|key| !key.is_stand_in());
            entries.extend(keys.into_iter().map(|key| EntryId::on_line(parsed, key)));
            Ok(())
        })?;
        if entries.len() > COUNTED_ENTRIES / 2 {
            return Ok(None);
        }
    }
    Ok(Some(entries))
}
