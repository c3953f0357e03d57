//! Takes set-up snippets from the manual, so that the tests run what users copy.

use std::fs;
use std::path::Path;

/// The `N` code blocks under `heading` in `docs/PAGE.md`.
pub fn snippets<const N: usize>(page: &str, heading: &str) -> [String; N] {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("docs/{page}.md"));
    let text = fs::read_to_string(path).unwrap();
    let section = text
        .split("\n## ")
        .find_map(|section| section.strip_prefix(&format!("{heading}\n")))
        .unwrap_or_else(|| panic!("{page}.md has no section {heading:?}"));

    let fenced = section.split("```").skip(1).step_by(2);
    let blocks: Vec<String> =
        fenced.map(|block| block.split_once('\n').unwrap().1.to_owned()).collect();
    blocks
        .try_into()
        .unwrap_or_else(|found| panic!("expected {N} blocks under {heading:?}: {found:#?}"))
}
