//! How the tests and the benchmark both set up Postfix and Redis, and speak SMTP.
//!
//! The benchmark includes this folder by its path, so it uses only `std`. Nothing here panics or
//! owns a process: a test fails at once, while the benchmark voids one row and goes on.

pub mod postfix;
pub mod redis;
pub mod smtp;
