//! One list for many hosts: publishing to Redis, and following it.
//!
//! A publication is one hash with a random id. It holds the buckets, the filters in pieces and a
//! description, so it is evicted, replicated and deleted whole. A pointer names the current one.
//!
//! A publication that fails leaves the pointer as it was, and a fetch gives all of one or nothing.

mod channel;
mod description;
mod failure;
mod follow;
mod publish;
mod records;

pub use channel::{Channel, CurrentPublication};
pub use failure::FleetError;
pub use follow::Publication;
pub use publish::publish;
