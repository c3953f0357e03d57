//! Settings, from a TOML file or from flags, validated once.
//!
//! [`Setup::load`] gives a whole [`Config`], or a [`ConfigError`] for the first thing that is wrong.
//! It opens no list and no password file. Each table has a module, which holds the table as
//! written (`Raw…`), its validated form, and its defaults.

mod choice;
mod dns;
mod endpoint;
mod file;
mod invalid;
mod key_set;
mod listen;
mod lists;
mod log;
mod matching;
mod mode;
mod networks;
mod redis;
mod setup;
mod state_dir;
mod validated;

pub use endpoint::Endpoint;
pub use invalid::ConfigError;
pub use key_set::parse_key_set;
pub use listen::Listen;
pub use lists::{ListFile, ListSettings, Source};
pub use log::{LogFile, LogFormat, LogSettings, VerdictLog};
pub use matching::Matching;
pub use networks::Networks;
pub use redis::{Password, Redis, Topology, UnreadablePassword, without_credentials};
pub use setup::Setup;
pub use validated::Config;
