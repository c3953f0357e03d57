//! Names the code that derives a list's tables, so that tables from other code are built again.

use std::path::{Path, PathBuf};
use std::{fs, io};

use xxhash_rust::xxh3::Xxh3Default;

fn main() -> io::Result<()> {
    let mut files = Vec::new();
    // A package that is built as a dependency may come without its lock file.
    for input in ["src", "Cargo.lock"].map(Path::new).into_iter().filter(|path| path.exists()) {
        println!("cargo::rerun-if-changed={}", input.display());
        collect(input, &mut files)?;
    }
    files.sort();
    let mut hash = Xxh3Default::new();
    for file in files {
        hash.update(&fs::read(file)?);
    }
    println!("cargo::rustc-env=BLOOMGATE_SOURCE_HASH={:016x}", hash.digest());
    Ok(())
}

fn collect(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if path.is_dir() {
        for entry in fs::read_dir(path)? {
            collect(&entry?.path(), files)?;
        }
    } else if path.is_file() && path.extension().is_some_and(|end| end == "rs" || end == "lock") {
        files.push(path.into());
    }
    Ok(())
}
