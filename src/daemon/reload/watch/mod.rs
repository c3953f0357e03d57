//! Follows what writers do to list files, and wakes the lists concerned.
//!
//! One inotify instance watches each file for opens, writes and closes. Such a watch stays with
//! the inode, so a second one watches the folders for names that come and go. It does not ask for
//! writes, so a log in the same folder costs nothing. It does ask for opens and closes, since a
//! new file can be finished, or rewritten, before it has a watch of its own.
//!
//! If inotify fails, no event comes, and polling finds the edit.

mod inotify;
mod interests;
mod subscription;

pub use subscription::{Subscription, Watch};
