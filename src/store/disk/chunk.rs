//! Chunks of about 2 KB: the unit in which text is compared, checked and read.
//!
//! Cuts fall between logical lines and depend on the text alone, so an edit changes only the
//! chunks that it touches.

use std::io::{self, Read};

use bytemuck::{Pod, Zeroable};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::parse::{Context, Dialect, Lines, Window};

const MIN_BYTES: usize = 1 << 10;
/// A chunk ends with the line that passes this size.
pub const MAX_BYTES: usize = 16 << 10;
/// Past the minimum, a line ends its chunk with a chance of its length in this many bytes.
const MEAN_EXTRA_BYTES: u64 = 1 << 10;

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Chunk {
    pub hash: u64,
    /// Bytes and line feeds before it in its segment.
    pub offset: u64,
    pub lines_before: u64,
    pub len: u32,
    pub context: Context,
    pub entries: u32,
    pub good_lines: u32,
    pub bad_lines: u32,
    pub problems: u32,
}

const _: () = assert!(size_of::<Chunk>() == 48, "every release must read the chunk table");

/// What parsing a stretch of text has found.
#[derive(Clone, Copy, Debug, Default)]
pub struct LineCounts {
    pub entries: u64,
    /// Lines that are understood, whether they give entries or not.
    pub good_lines: u64,
    pub bad_lines: u64,
    pub problems: u64,
}

impl LineCounts {
    pub(super) fn add(&mut self, chunk: &Chunk) {
        self.entries += u64::from(chunk.entries);
        self.good_lines += u64::from(chunk.good_lines);
        self.bad_lines += u64::from(chunk.bad_lines);
        self.problems += u64::from(chunk.problems);
    }
}

impl Chunk {
    pub fn hash(text: &[u8], context: Context) -> u64 {
        xxh3_64_with_seed(text, bytemuck::cast::<_, u32>(context).into())
    }
}

pub struct CutChunk<'a> {
    pub text: &'a [u8],
    pub context: Context,
    pub hash: u64,
}

pub struct Chunker<R> {
    window: Window<R>,
    dialect: Dialect,
    context: Context,
}

impl<R: Read> Chunker<R> {
    pub fn new(reader: R, dialect: Dialect) -> Self {
        Self {
            window: Window::new(reader, MAX_BYTES + Lines::LOOKAHEAD + 1),
            dialect,
            context: Context::default(),
        }
    }

    /// The next chunk. `expected` is what came next in an earlier version, with the chunk after
    /// it; if the text still holds it, the search for the cut is saved.
    pub fn next(&mut self, expected: Option<&[Chunk; 2]>) -> io::Result<Option<CutChunk<'_>>> {
        let context = self.context;
        let view = self.window.view()?;
        if view.is_empty() {
            return Ok(None);
        }
        if let Some([chunk, following]) = expected
            && let Some((text, rest)) = view.split_at_checked(chunk.len as usize)
            && Lines::surely_starts_anew(rest, self.dialect)
            && Chunk::hash(text, context) == chunk.hash
        {
            self.context = following.context;
            let text = self.window.take(chunk.len as usize);
            return Ok(Some(CutChunk { text, context, hash: chunk.hash }));
        }

        let mut lines = Lines::new(view, self.dialect, context);
        while let Some(line) = lines.next() {
            let size = lines.position();
            if size >= MIN_BYTES && (size >= MAX_BYTES || is_cut_point(line.text)) {
                break;
            }
        }
        self.context = lines.context();
        let len = lines.position();
        let text = self.window.take(len);
        Ok(Some(CutChunk { text, context, hash: Chunk::hash(text, context) }))
    }
}

#[inline]
fn is_cut_point(line: &[u8]) -> bool {
    xxh3_64(line) % MEAN_EXTRA_BYTES < line.len() as u64
}

/// Cuts a text as a build would, and visits each chunk with the parser's state at its start.
pub fn visit_chunks(
    reader: impl Read,
    dialect: Dialect,
    mut visit: impl FnMut(&[u8], Context),
) -> io::Result<()> {
    let mut chunker = Chunker::new(reader, dialect);
    while let Some(cut) = chunker.next(None)? {
        visit(cut.text, cut.context);
    }
    Ok(())
}
