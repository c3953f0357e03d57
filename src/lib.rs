//! Keeps listed senders out of a mail server.
//!
//! Each module uses only those above it.
//!
//! | Module | Job |
//! |---|---|
//! | [`limits`], [`text`], `parallel` | Bounds on input; untrusted text made safe to write; threads |
//! | [`budget`], `recent` | The time that a verdict may take; a map that forgets |
//! | [`address`] | Text from mail or a list → canonical address |
//! | [`bloom`] | Guava's Bloom filter |
//! | [`rule`] | What an entry matches and what it does |
//! | [`signature`] | A message's DKIM signatures → the domains that vouch for it |
//! | [`verdict`] | The outcome that the protocols, the log and `check` share |
//! | [`parse`] | File → entries, with line-numbered complaints |
//! | [`config`] | TOML → validated settings |
//! | [`store`] | Exact look-ups, on disk or in Redis; `store::disk` alone knows the saved format |
//! | [`blocklist`] | One immutable version of a list: filter, then store |
//! | [`load`] | A list's file → a version; whether it may go live; replacing the file |
//! | [`edit`] | Entries to add or remove → the new text of a list's file |
//! | [`hits`] | How often each entry has matched |
//! | [`fleet`] | Publishes to Redis, and follows it |
//! | [`judge`] | Message and lists → verdict |
//! | [`protocol`] | Bytes ↔ questions and answers: milter, policy |
//! | [`daemon`] | Sockets, watching, logs, metrics, systemd |
//! | [`cli`] | One file a command |

pub mod address;
pub mod blocklist;
pub mod bloom;
pub mod budget;
pub mod cli;
pub mod config;
pub mod daemon;
pub mod edit;
pub mod fleet;
pub mod hits;
pub mod judge;
pub mod limits;
pub mod load;
mod parallel;
pub mod parse;
pub mod protocol;
mod recent;
pub mod rule;
pub mod signature;
pub mod store;
pub mod text;
pub mod verdict;
