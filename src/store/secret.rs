//! Keys for the hashes that place entries, so that nobody can choose entries that collide.

use rustix::io::retry_on_intr;
use rustix::rand::{GetRandomFlags, getrandom};

/// 128 random bits from the operating system.
pub fn random_secret() -> [u64; 2] {
    let mut secret = [0; 2];
    // A request of up to 256 bytes is always filled whole.
    retry_on_intr(|| getrandom(bytemuck::bytes_of_mut(&mut secret), GetRandomFlags::empty()))
        .expect("Linux has had getrandom since 3.17");
    secret
}
