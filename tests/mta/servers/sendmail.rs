//! Sendmail with a small `sendmail.mc`, queueing only.

use super::{Server, files_in, name_of, read_text};
use crate::host::{DOMAIN, Host};
use crate::mail::Queued;

const QUEUE: &str = "/var/spool/mqueue";

pub fn host() -> Host {
    let host = Host::with("sendmail");
    host.use_packaged_configuration("mail");
    host.write("/etc/mail/service.switch", "hosts files\n");
    host.shell(&format!("install -d -m 700 {QUEUE}"));
    host
}

/// Starts Sendmail with these lines added to `sendmail.mc`.
pub fn start<'a>(host: &'a Host, settings: &str) -> Server<'a> {
    // The load limits are raised because parallel tests make a busy machine.
    let sendmail_mc = format!(
        "include(`/usr/share/sendmail/cf/m4/cf.m4')
OSTYPE(`linux')
define(`confDELIVERY_MODE', `queueonly')
define(`QUEUE_DIR', `{QUEUE}')
define(`confPID_FILE', `/run/sendmail.pid')
define(`confSERVICE_SWITCH_FILE', `/etc/mail/service.switch')
define(`confTO_IDENT', `0')
define(`confQUEUE_LA', `1000')
define(`confREFUSE_LA', `1000')
undefine(`ALIAS_FILE')
FEATURE(`accept_unresolvable_domains')
FEATURE(`nocanonify')
LOCAL_DOMAIN(`{DOMAIN}')
{settings}
MAILER(`local')
MAILER(`smtp')
"
    );
    host.shell_with_input("m4 >/etc/mail/sendmail.cf", &sendmail_mc);
    Server::start(host, "/usr/libexec/sendmail/sendmail -bD", read_queue)
}

/// A message's control file is named `qf...`, or `hf...` in quarantine.
fn read_queue(_: &Host) -> Vec<Queued> {
    let mut messages = Vec::new();
    for prefix in ["qf", "hf"] {
        for path in files_in(QUEUE, |name| name.starts_with(prefix)) {
            let text = read_text(&path);
            messages.push(Queued {
                id: name_of(&path)[prefix.len()..].into(),
                held: prefix == "hf",
                recipients: text.lines().filter_map(recipient).collect(),
                text,
                file: path,
            });
        }
    }
    messages
}

/// Reads a line such as `rRFC822; amy@our.example`, which names a recipient as the client did.
fn recipient(line: &str) -> Option<String> {
    line.strip_prefix("rRFC822; ").map(String::from)
}
