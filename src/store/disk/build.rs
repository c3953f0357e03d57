//! Builds a segment from the chunks that a comparison finds new.
//!
//! Threads write and parse the text a batch at a time. Index and filter follow once every key is
//! known. After an error the file is of no use.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::thread;

use parking_lot::Mutex;

use super::chunk::Chunk;
use super::compare::{BuildError, ChunkBatch, Comparison};
use super::excerpt::{self, Excerpt};
use super::index::{Index, IndexHash, IndexSecret, IndexSlot, IndexWriter, PARTITIONS};
use super::segment::{Contents, Segment, SegmentDraft};
use super::stored_text::PlacedChunk;
use crate::bloom::{BloomFilter, KeyHash};
use crate::parallel::{in_parallel, joined};
use crate::parse::{Dialect, Lines, Options, Parsed, Parser};
use crate::rule::{Action, Kind, Patterns, feed};
use crate::store::spill::Spill;

/// A smaller filter would give a few unlucky senders a false positive in every version.
const MIN_FILTER_KEYS: u64 = 1000;

pub struct BuildPlan<'a> {
    pub options: &'a Options,
    pub dialect: Dialect,
    pub secret: IndexSecret,
    pub rate: f64,
    pub threads: usize,
    pub scratch: &'a Path,
}

/// What one thread has made of its batches.
struct WorkerOutput<'a> {
    chunks: Vec<Chunk>,
    slots: Spill<'a, IndexSlot>,
    /// Kept until the number of keys, and so the filter's size, is known.
    hashes: Spill<'a, KeyHash>,
    keys: u64,
    contents: Contents,
    patterns: Vec<u64>,
    signed: Vec<u64>,
    /// The chunks that have lines in need of excerpts.
    long_chunks: Vec<Chunk>,
    globs: usize,
    expressions: usize,
    scratch: Vec<u8>,
}

impl<'a> WorkerOutput<'a> {
    fn gather<R: Read>(
        plan: &BuildPlan<'a>,
        comparison: &Mutex<&mut Comparison<'_, R>>,
        file: &File,
    ) -> Result<Self, BuildError> {
        let mut output = Self {
            chunks: Vec::new(),
            slots: Spill::new(plan.scratch, PARTITIONS, 4096),
            hashes: Spill::new(plan.scratch, 1, 16_384),
            keys: 0,
            contents: Contents::default(),
            patterns: Vec::new(),
            signed: Vec::new(),
            long_chunks: Vec::new(),
            globs: 0,
            expressions: 0,
            scratch: Vec::new(),
        };
        let mut parser = Parser::new(plan.options, plan.dialect);
        let mut batch = ChunkBatch::default();
        while comparison.lock().next_batch(&mut batch)? {
            let start = batch.chunks[0].offset;
            file.write_all_at(&batch.text, start)?;
            for chunk in &batch.chunks {
                let text = &batch.text[(chunk.offset - start) as usize..][..chunk.len as usize];
                output.add_chunk(*chunk, text, &mut parser, plan)?;
                Patterns::check_counts(output.globs, output.expressions)
                    .map_err(BuildError::TooManyPatterns)?;
            }
        }
        Ok(output)
    }

    fn add_chunk(
        &mut self,
        mut chunk: Chunk,
        text: &[u8],
        parser: &mut Parser<'_>,
        plan: &BuildPlan<'_>,
    ) -> io::Result<()> {
        let mut needs_excerpts = false;
        for line in Lines::new(text, plan.dialect, chunk.context) {
            let parsed = parser.parse(&line);
            let action = parsed.wording.action;
            let offset = chunk.offset + line.start as u64;
            if !plan.options.feed || feed::counts(action) {
                chunk.entries += parsed.entries().len() as u32;
            }
            chunk.problems += parsed.problems.len() as u32;
            if parsed.is_bad() {
                chunk.bad_lines += 1;
            } else if parsed.entries().len() > 0 || !parsed.problems.is_empty() {
                chunk.good_lines += 1;
            }
            if parsed.entries().len() == 0 {
                continue;
            }
            self.contents.insert(parsed);
            if parsed.conditions.as_ref().is_some_and(|it| !it.signers.is_empty()) {
                self.signed.push(chunk.offset);
            }
            let has_excerpts = excerpt::is_needed(&line, &chunk);
            let keys_before = self.keys;
            self.add_keys(parsed, offset, has_excerpts, plan.secret)?;
            needs_excerpts |= has_excerpts && self.keys > keys_before;
        }
        self.signed.dedup();
        self.chunks.push(chunk);
        if needs_excerpts {
            self.long_chunks.push(chunk);
        }
        Ok(())
    }

    #[inline]
    fn add_keys(
        &mut self,
        parsed: &Parsed,
        offset: u64,
        has_excerpts: bool,
        secret: IndexSecret,
    ) -> io::Result<()> {
        let mut number = 0;
        parsed.visit_keys(|key| {
            let target = if has_excerpts { excerpt::slot_offset(offset, number) } else { offset };
            number += 1;
            if key.kind.is_pattern() {
                self.globs += usize::from(key.kind == Kind::Glob && !key.is_stand_in());
                self.expressions += usize::from(key.kind == Kind::Expression && !key.is_stand_in());
                self.patterns.push(offset);
                return Ok(());
            }
            // Different recipients share a stand-in, so their actions are no disagreement.
            let action = if key.is_stand_in() { Action::Reject } else { parsed.wording.action };
            let stored = key.stored(&mut self.scratch);
            let hash = IndexHash::of(stored, secret).with_conditions(parsed.conditions.is_some());
            self.keys += 1;
            self.slots.push(hash.partition(), IndexSlot::new(hash, target, action))?;
            self.hashes.push(0, KeyHash::of(stored))
        })
    }
}

/// Returns `None` if the comparison ran over its budget.
pub fn build_segment<R: Read + Send>(
    plan: &BuildPlan<'_>,
    comparison: &mut Comparison<'_, R>,
    file: File,
) -> Result<Option<Segment>, BuildError> {
    let shared = Mutex::new(comparison);
    let outputs = in_parallel(plan.threads, |_| WorkerOutput::gather(plan, &shared, &file));
    let outputs = outputs.into_iter().collect::<Result<Vec<_>, _>>()?;
    let comparison = shared.into_inner();
    if comparison.is_over_budget() {
        return Ok(None);
    }
    let text_len = comparison.new_bytes();
    let (filter, index) = if plan.threads == 1 {
        (fill_filter(&outputs, plan.rate), write_index(&outputs, &file, text_len))
    } else {
        thread::scope(|scope| {
            let index = scope.spawn(|| write_index(&outputs, &file, text_len));
            let filter = fill_filter(&outputs, plan.rate);
            (filter, joined(index))
        })
    };
    let index = index?;
    let mut draft = SegmentDraft {
        file,
        end: index.end(),
        chunks: Vec::new(),
        secret: plan.secret,
        contents: Contents::default(),
        index,
        patterns: Vec::new(),
        signed: Vec::new(),
        excerpts: Vec::new(),
        filter: filter?,
    };
    for output in outputs {
        write_excerpts(&mut draft, &output.long_chunks, plan)?;
        draft.chunks.extend(output.chunks);
        draft.patterns.extend(output.patterns);
        draft.signed.extend(output.signed);
        draft.contents = draft.contents.union(output.contents);
    }
    draft.chunks.sort_by_key(|chunk| chunk.offset);
    draft.excerpts.sort_by_key(|place| place.slot_offset);
    draft.patterns.dedup();
    Ok(Some(Segment::finish(draft)?))
}

/// The chunks are parsed a second time, since their excerpts have no place in the file before.
fn write_excerpts(
    draft: &mut SegmentDraft,
    chunks: &[Chunk],
    plan: &BuildPlan<'_>,
) -> io::Result<()> {
    let mut parser = Parser::new(plan.options, plan.dialect);
    for chunk in chunks {
        PlacedChunk::alone(&draft.file, chunk).visit_lines(
            &mut parser,
            |number, line, parsed| {
                if excerpt::is_needed(line, chunk) {
                    let offset = chunk.offset + line.start as u64;
                    let end = &mut draft.end;
                    let places = Excerpt::append_all(
                        &draft.file,
                        end,
                        offset,
                        number,
                        parsed,
                        plan.options,
                    )?;
                    draft.excerpts.extend(places);
                }
                Ok(())
            },
        )?;
    }
    Ok(())
}

fn fill_filter(outputs: &[WorkerOutput<'_>], rate: f64) -> io::Result<BloomFilter> {
    let keys: u64 = outputs.iter().map(|output| output.keys).sum();
    let mut filter = BloomFilter::new(keys.max(MIN_FILTER_KEYS), rate);
    for output in outputs {
        output.hashes.visit(0, |hashes| filter.insert_all(hashes.iter().copied()))?;
    }
    Ok(filter)
}

fn write_index(outputs: &[WorkerOutput<'_>], file: &File, offset: u64) -> io::Result<Index> {
    let mut index = IndexWriter::new(file, offset);
    let mut slots = Vec::new();
    for partition in 0..PARTITIONS {
        slots.clear();
        for output in outputs {
            output.slots.visit(partition, |block| slots.extend_from_slice(block))?;
        }
        slots.sort_unstable();
        slots.dedup();
        index.append(partition, &slots)?;
    }
    index.finish()
}
