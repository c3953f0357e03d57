//! What every private Postfix needs.
//!
//! The launchers differ. The tests run Debian's own layout and chroot in private namespaces, and
//! read mail from the queue. The benchmark runs the installed Postfix in memory, and discards mail.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// The lines of `main.cf` that take mail for any user at our.example, with no DNS and no pauses.
const BASE_SETTINGS: &str = "\
compatibility_level = 3.6
myhostname = mx.our.example
mydestination = our.example
mynetworks = 127.0.0.0/8
inet_protocols = ipv4
local_recipient_maps =
alias_maps =
smtpd_peername_lookup = no
in_flow_delay = 0
";

/// Writes `main.cf` with the base settings and `more`. Call it after writing any other `.cf` file.
pub fn configure(folder: &Path, more: &str) -> io::Result<()> {
    fs::write(folder.join("main.cf"), format!("{BASE_SETTINGS}{more}"))?;
    // Postfix sleeps until its settings are a few seconds old.
    let earlier = SystemTime::now() - Duration::from_secs(60);
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "cf") {
            File::open(path)?.set_modified(earlier)?;
        }
    }
    Ok(())
}
