//! Turns a list's file into a version, says whether that may go live, and replaces the file.
//!
//! A load gives a whole version or a [`LoadError`], and never changes the version that serves.
//! How a version lies on disk is known only to [`crate::store::disk`].

pub mod admit;
mod approval;
mod complaints;
mod failure;
mod fingerprint;
pub mod hidden;
mod loader;
mod progress;
pub mod replace;
mod stamp;
mod state_dir;
mod update_history;
mod version;

pub use complaints::{Complaint, Complaints, overruled};
pub use failure::{LoadError, Loss, Refusal};
pub use fingerprint::release_fingerprint;
pub use loader::Loader;
pub use progress::LoadProgress;
pub use stamp::Stamp;
pub use state_dir::{list_folder, remove_former_folders};
pub use update_history::{UpdateHistory, UpdateRefusal};
pub use version::{Saved, Version};

#[cfg(test)]
mod tests;
