//! Builds a segment from the chunks that a comparison finds new.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::thread;

use parking_lot::Mutex;

use super::LoadError;
use super::compare::{Batch, Comparison};
use super::spill::Spill;
use crate::bloom::{BloomFilter, KeyHash};
use crate::parallel::in_parallel;
use crate::parse::{Dialect, Lines, Options, Parser};
use crate::rule::{Action, Kind, Patterns};
use crate::store::chunk::Chunk;
use crate::store::index::{Index, IndexHash, IndexWriter, PARTITIONS, Secret, Slot};
use crate::store::segment::{Contents, Draft, Segment};

/// A smaller filter would give a few unlucky senders a false positive in every version.
const MIN_FILTER_KEYS: u64 = 1000;

pub struct Plan<'a> {
    pub options: &'a Options,
    pub dialect: Dialect,
    pub secret: Secret,
    pub rate: f64,
    pub threads: usize,
    pub scratch: &'a Path,
}

/// What one thread has made of its batches.
struct Harvest<'a> {
    chunks: Vec<Chunk>,
    slots: Spill<'a, Slot>,
    /// Kept until the number of keys, and so the filter's size, is known.
    hashes: Spill<'a, KeyHash>,
    keys: u64,
    contents: Contents,
    patterns: Vec<u64>,
    globs: usize,
    expressions: usize,
}

impl<'a> Harvest<'a> {
    fn gather<R: Read>(
        plan: &Plan<'a>,
        comparison: &Mutex<Comparison<'_, R>>,
        file: &File,
    ) -> Result<Self, LoadError> {
        let mut harvest = Self {
            chunks: Vec::new(),
            slots: Spill::new(plan.scratch, PARTITIONS, 4096),
            hashes: Spill::new(plan.scratch, 1, 16_384),
            keys: 0,
            contents: Contents::default(),
            patterns: Vec::new(),
            globs: 0,
            expressions: 0,
        };
        let (mut parser, mut batch) = (Parser::new(plan.options, plan.dialect), Batch::default());
        while comparison.lock().next_batch(&mut batch)? {
            let start = batch.chunks[0].offset;
            file.write_all_at(&batch.text, start)?;
            for chunk in &batch.chunks {
                let text = &batch.text[(chunk.offset - start) as usize..][..chunk.len as usize];
                harvest.add_chunk(*chunk, text, &mut parser, plan)?;
                Patterns::check_counts(harvest.globs, harvest.expressions)
                    .map_err(LoadError::Refused)?;
            }
        }
        Ok(harvest)
    }

    fn add_chunk(
        &mut self,
        mut chunk: Chunk,
        text: &[u8],
        parser: &mut Parser<'_>,
        plan: &Plan<'_>,
    ) -> io::Result<()> {
        for line in Lines::new(text, plan.dialect, chunk.context) {
            let (parsed, offset) = (parser.parse(&line), chunk.offset + line.start as u64);
            // A feed whose entries all turn into DUNNO has lost them, as far as the guard goes.
            let is_void = plan.options.feed && parsed.wording.action == Action::Dunno;
            chunk.entries += if is_void { 0 } else { parsed.entries().len() as u32 };
            chunk.problems += parsed.problems.len() as u32;
            if parsed.is_bad() {
                chunk.bad_lines += 1;
            } else if parsed.entries().len() > 0 {
                chunk.good_lines += 1;
            }
            for (kind, key) in parsed.entries() {
                self.contents.kinds.insert(kind);
                self.contents.actions |= 1 << parsed.wording.action as u8;
                if kind.is_pattern() {
                    self.globs += usize::from(kind == Kind::Glob);
                    self.expressions += usize::from(kind == Kind::Expression);
                    self.patterns.push(offset);
                    continue;
                }
                let hash = IndexHash::of(key, plan.secret);
                self.slots
                    .push(hash.partition(), Slot::new(hash, offset, parsed.wording.action))?;
                self.hashes.push(0, KeyHash::of(key.as_bytes()))?;
                self.keys += 1;
            }
        }
        self.chunks.push(chunk);
        Ok(())
    }
}

/// Gives nothing if the comparison ran over its budget.
pub fn build<R: Read + Send>(
    plan: &Plan<'_>,
    comparison: &Mutex<Comparison<'_, R>>,
    file: File,
) -> Result<Option<Segment>, LoadError> {
    let harvests = in_parallel(plan.threads, |_| Harvest::gather(plan, comparison, &file));
    let harvests = harvests.into_iter().collect::<Result<Vec<_>, _>>()?;
    if comparison.lock().is_over_budget() {
        return Ok(None);
    }
    let text_len = comparison.lock().new_bytes();
    let (filter, index) = if plan.threads == 1 {
        (fill_filter(&harvests, plan.rate), write_index(&harvests, &file, text_len))
    } else {
        thread::scope(|scope| {
            let index = scope.spawn(|| write_index(&harvests, &file, text_len));
            let filter = fill_filter(&harvests, plan.rate);
            (filter, index.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    };
    let mut draft = Draft {
        file,
        chunks: Vec::new(),
        secret: plan.secret,
        contents: Contents::default(),
        index: index?,
        patterns: Vec::new(),
        filter: filter?,
    };
    for harvest in harvests {
        draft.chunks.extend(harvest.chunks);
        draft.patterns.extend(harvest.patterns);
        draft.contents = draft.contents.union(harvest.contents);
    }
    draft.chunks.sort_by_key(|chunk| chunk.offset);
    draft.patterns.dedup();
    Ok(Some(Segment::finish(draft)?))
}

fn fill_filter(harvests: &[Harvest<'_>], rate: f64) -> io::Result<BloomFilter> {
    let keys: u64 = harvests.iter().map(|harvest| harvest.keys).sum();
    let mut filter = BloomFilter::new(keys.max(MIN_FILTER_KEYS), rate);
    for harvest in harvests {
        harvest.hashes.visit(0, |hashes| filter.insert_all(hashes.iter().copied()))?;
    }
    Ok(filter)
}

fn write_index(harvests: &[Harvest<'_>], file: &File, offset: u64) -> io::Result<Index> {
    let (mut index, mut slots) = (IndexWriter::new(file, offset), Vec::new());
    for partition in 0..PARTITIONS {
        slots.clear();
        for harvest in harvests {
            harvest.slots.visit(partition, |block| slots.extend_from_slice(block))?;
        }
        slots.sort_unstable();
        slots.dedup();
        index.append(partition, &slots)?;
    }
    index.finish()
}
