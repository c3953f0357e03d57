//! The lists being served, and all that keeps them current.
//!
//! | Module | Job |
//! |---|---|
//! | `pool`, `workers` | The few threads that all lists share |
//! | `served` | One list's live version and status |
//! | `lists` | All of them, as connections and `status` see them |
//! | `keeper` | One list's job on a pool |
//! | `route`, `activity`, `watch` | inotify's events → what is known of a file's writer |
//! | `settle` | May the file be read, and how much of it |
//! | `read`, `saver`, `versions`, `file` | A file → a version that is served and saved |
//! | `follower`, `publisher` | From Redis, and to it |
//! | `supervisor` | New settings replace old ones, whole or not at all |

mod activity;
mod file;
mod follower;
mod keeper;
mod lists;
mod pool;
mod publisher;
mod read;
mod route;
mod saver;
mod served;
mod settle;
mod supervisor;
mod versions;
mod watch;
mod workers;

pub use lists::Lists;
pub use supervisor::Supervisor;
