//! Exim with Debian's own configuration template, queueing only.

use std::path::PathBuf;

use super::{Server, files_in, name_of, read_text};
use crate::host::{ADDRESS, DOMAIN, Host};
use crate::mail::Queued;

const QUEUE: &str = "/var/spool/exim4/input";

/// Lets anyone log in. The template ends in its section of authenticators.
const AUTHENTICATOR: &str = "
anyone:
  driver = plaintext
  public_name = PLAIN
  server_condition = yes
  server_set_id = $auth2
";

pub fn host() -> Host {
    let host = Host::with("exim");
    host.add_users(&["Debian-exim"]);
    host.use_packaged_configuration("exim4");
    host.write("/etc/mailname", format!("{DOMAIN}\n"));
    host.write("/etc/aliases", "");
    host.write(
        "/etc/exim4/update-exim4.conf.conf",
        format!(
            "dc_eximconfig_configtype=internet
dc_other_hostnames={DOMAIN}
dc_local_interfaces={ADDRESS}
dc_minimaldns=false
dc_use_split_config=false
"
        ),
    );
    host.shell_with_input("cat >>/etc/exim4/exim4.conf.template", AUTHENTICATOR);
    host.shell(&format!(
        "install -d -o Debian-exim -g Debian-exim /var/log/exim4 /run/exim4 /var/spool/exim4 {QUEUE}"
    ));
    host
}

/// Starts Exim with these local macros.
pub fn start<'a>(host: &'a Host, macros: &str) -> Server<'a> {
    host.write("/etc/exim4/exim4.conf.localmacros", macros);
    host.shell("update-exim4.conf --output /etc/exim4/exim4.conf");
    Server::start(host, "exim4 -bdf -odq", read_queue)
}

/// A message's `-H` file has its options, then its recipients, an empty line and its headers.
fn read_queue(_: &Host) -> Vec<Queued> {
    let read = |file: PathBuf| {
        let text = read_text(&file);
        // `XX` is the empty set of recipients already served. A count follows it.
        let recipients = text.lines().skip_while(|line| *line != "XX").skip(2);
        let recipients = recipients.take_while(|line| !line.is_empty());
        Queued {
            id: name_of(&file).trim_end_matches("-H").into(),
            held: text.contains("\n-frozen "),
            recipients: recipients.map(str::to_owned).collect(),
            text,
            file,
        }
    };
    let files = files_in(QUEUE, |name| name.ends_with("-H"));
    files.into_iter().map(read).collect()
}
