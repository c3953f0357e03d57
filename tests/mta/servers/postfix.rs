//! Postfix with Debian's own `master.cf`, and so in a chroot.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{Server, files_in, name_of};
use crate::host::{ADDRESS, DOMAIN, Host};
use crate::mail::{Mail, Queued};
use crate::support::peers;

/// A host with Postfix's users, files and queue.
pub fn host() -> Host {
    let host = Host::with("postfix");
    host.add_users(&["postfix", "postdrop"]);
    host.use_packaged_configuration("postfix");
    configure(&host, "");
    host.shell(
        "cp /usr/share/postfix/master.cf.dist /etc/postfix/master.cf
        cp /usr/share/postfix/dynamicmaps.cf /etc/postfix
        install -d -o postfix /run/postfix
        cd /var/spool
        install -d postfix postfix/pid
        cd postfix
        install -d -o postfix -m 700 incoming active deferred hold bounce defer trace \
            flush corrupt private
        install -d -o postfix -g postdrop -m 730 maildrop public",
    );
    host
}

/// Writes `main.cf`, with these lines added. Holding a `Host` proves that `/etc` is private.
fn configure(_host: &Host, settings: &str) {
    // Without the queue manager, accepted mail stays in the incoming queue.
    let settings = format!(
        "master_service_disable = qmgr.unix
hash_queue_names = defer
data_directory = /run/postfix
maillog_file = /var/log/postfix.log
myorigin = {DOMAIN}
recipient_delimiter = +
smtpd_authorized_xclient_hosts = {ADDRESS}
{settings}"
    );
    peers::postfix::configure("/etc/postfix".as_ref(), &settings).unwrap();
}

/// Starts Postfix with these lines added to `main.cf`.
pub fn start<'a>(host: &'a Host, settings: &str) -> Server<'a> {
    configure(host, settings);
    Server::start(host, "/usr/lib/postfix/sbin/master", read_queue)
}

/// Hands `mail` over as a local program does.
pub fn submit(host: &Host, mail: &Mail) {
    let command = format!("sendmail -f '{}' {}", mail.sender, mail.recipients.join(" "));
    host.shell_with_input(&command, &mail.text());
}

/// Whether local submissions are waiting to be taken in.
pub fn has_waiting_submissions() -> bool {
    !files_in("/var/spool/postfix/maildrop", |_| true).is_empty()
}

fn read_queue(host: &Host) -> Vec<Queued> {
    let mut messages = Vec::new();
    // Released mail goes to `deferred`.
    for queue in ["incoming", "hold", "deferred"] {
        for path in files_in(&format!("/var/spool/postfix/{queue}"), |_| true) {
            // Postfix makes a queue file executable once it is complete.
            if !fs::metadata(&path).is_ok_and(|file| file.permissions().mode() & 0o100 != 0) {
                continue;
            }
            let text = host.shell(&format!("exec postcat {}", path.display()));
            let recipients = text.lines().filter_map(|l| l.strip_prefix("recipient: "));
            messages.push(Queued {
                id: name_of(&path),
                held: queue == "hold",
                recipients: recipients.map(str::to_owned).collect(),
                text,
                file: path,
            });
        }
    }
    messages
}
