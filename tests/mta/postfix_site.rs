//! The manual's recipes for a Postfix that also has other milters, filters, redirects and hosts.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::{fs, io, thread};

use crate::host::Host;
use crate::mail::Fate::*;
use crate::mail::{AMY, BOB, FRIEND, Mail};
use crate::postfix_milter::main_cf;
use crate::scenarios::{self, REJECTED, listed};
use crate::servers::relay::{self, Relay};
use crate::servers::{Server, postfix};
use crate::support::manual::snippets;
use crate::support::{Site, wait_for, wait_until};

const INBOX: &str = "/var/spool/inbox";

/// Starts a Postfix that puts all mail that it delivers, bounces too, in [`INBOX`].
fn start_delivering<'a>(host: &'a Host, settings: &str, services: &str) -> Server<'a> {
    host.shell(&format!("install -d -o nobody {INBOX}"));
    let store =
        format!("store unix - n n - - pipe user=nobody argv=/usr/bin/dd of={INBOX}/${{user}}\n");
    host.shell_with_input("cat >>/etc/postfix/master.cf", &(store + services));
    let delivering = "master_service_disable =
local_transport = store
default_transport = store
store_destination_recipient_limit = 1
smtp_dns_support_level = disabled
non_smtpd_milters = $smtpd_milters
";
    postfix::start(host, &(main_cf() + delivering + settings))
}

/// Waits for the mail of `user`, and returns its tags. Nobody else may have any.
fn take_delivery(user: &str) -> Vec<String> {
    let path = format!("{INBOX}/{user}");
    let is_whole = |text: &String| text.contains("Hello.");
    let text = wait_for("a delivery", || fs::read_to_string(&path).ok().filter(is_whole));
    wait_until("an empty queue", || {
        fs::read_dir("/var/spool/postfix/active").unwrap().count() == 0
    });
    fs::remove_file(path).unwrap();
    assert_eq!(fs::read_dir(INBOX).unwrap().count(), 0);
    text.lines().filter_map(|line| line.strip_prefix("X-Bloomgate: ")).map(String::from).collect()
}

/// A filter on port 10024 that passes everything on to port 10025.
fn start_smtp_filter() {
    fn forward(mut from: TcpStream, mut to: TcpStream) {
        thread::spawn(move || {
            let _ = io::copy(&mut from, &mut to);
            to.shutdown(Shutdown::Write)
        });
    }
    let listener = TcpListener::bind("127.0.0.1:10024").unwrap();
    thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            let server = TcpStream::connect("127.0.0.1:10025").unwrap();
            forward(client.try_clone().unwrap(), server.try_clone().unwrap());
            forward(server, client);
        }
    });
}

/// Mail that comes back from a filter or a redirect for `user` gets no second verdict.
fn is_judged_once(host: &Host, server: &Server, to: &'static str, user: &str) {
    let send = |mail: Mail| {
        let end = server.connect().send(&mail.to(&[to])).end.unwrap();
        end.split_once("queued as ").unwrap().1.to_owned()
    };
    send(Mail::with_author(&listed("tag")));
    assert_eq!(take_delivery(user), ["listed; list=local"]);

    let held = send(Mail::with_author(&listed("hold")));
    host.shell(&format!("postsuper -H {held}; postqueue -f"));
    assert!(take_delivery(user).is_empty());

    // Nothing is bounced for a logged-in user, whom only the first pass knows to be exempt.
    let mut session = server.connect();
    session.expect("XCLIENT LOGIN=amy", "220");
    session.hello();
    session.send(&Mail::with_sender(&listed("reject")).to(&[to]));
    assert!(take_delivery(user).is_empty());
}

#[test]
#[ignore = "needs root and Postfix"]
fn held_mail_has_been_through_the_other_milters() {
    let [milters] = snippets("postfix", "Beside other milters");
    let (host, site) = (postfix::host(), scenarios::site("[listen]"));
    // The scanner is a second bloomgate, whose log shows what it was asked about.
    let scanner = Site::with_list("virus.example");
    scanner.configure("[listen]\nmilter = 'inet:127.0.0.1:11332'\n[[list]]\npath = 'list.txt'");
    let _daemons = (site.start(), scanner.start());
    let server = postfix::start(&host, &(main_cf() + &milters));

    let mut mail = Mail::with_sender(&listed("hold"));
    server.expect(mail.clone(), &[Held]);
    scanner.verdict_where(|line| line["from"] == FRIEND);
    mail.headers = "From: eve@virus.example".into();
    server.expect(mail, &[RefusedAtEnd(REJECTED)]);
}

#[test]
#[ignore = "needs root and Postfix"]
fn mail_from_a_pipe_filter_is_judged_once() {
    let (host, site) = (postfix::host(), scenarios::site("[listen]"));
    let _daemon = site.start();
    let services = "filter unix - n n - - pipe user=nobody null_sender=
    argv=/usr/sbin/sendmail -G -i -f ${sender} -- ${recipient}\n";
    allow_submissions(&host);
    host.shell("postconf -P smtp/inet/content_filter=filter:");
    is_judged_once(&host, &start_delivering(&host, "", services), AMY, "amy");
}

/// Lets any user run `sendmail`, although the unpacked `postdrop` is not setgid.
fn allow_submissions(host: &Host) {
    host.shell("chmod 733 /var/spool/postfix/maildrop; chmod 711 /var/spool/postfix/public");
}

#[test]
#[ignore = "needs root and Postfix"]
fn a_redirect_does_not_meet_the_lists_of_its_target() {
    let (host, site) = (postfix::host(), scenarios::site("[listen]"));
    let _daemon = site.start();
    // Bob's mail is passed on to Amy, as a Sieve redirect does it.
    let services = format!(
        "redirect unix - n n - - pipe user=nobody argv=/usr/sbin/sendmail -i -f ${{sender}} {AMY}\n"
    );
    allow_submissions(&host);
    let settings = format!("transport_maps = inline:{{ {BOB}=redirect: }}\n");
    let server = start_delivering(&host, &settings, &services);
    is_judged_once(&host, &server, BOB, "amy");
    server.connect().send(&Mail::with_sender("reject@unwanted.example").to(&[BOB]));
    assert!(take_delivery("amy").is_empty());
}

#[test]
#[ignore = "needs root and Postfix"]
fn mail_from_an_smtp_filter_is_judged_once() {
    let [listener] = snippets("postfix", "With a content filter");
    let (host, site) = (postfix::host(), scenarios::site("[listen]"));
    let _daemon = site.start();
    start_smtp_filter();
    let server = start_delivering(&host, "content_filter = smtp:[127.0.0.1]:10024\n", &listener);
    is_judged_once(&host, &server, AMY, "amy");
}

#[test]
#[ignore = "needs root and Postfix"]
fn every_action_is_carried_out_behind_a_before_queue_filter() {
    let [listeners] = snippets("postfix", "With a before-queue filter");
    let (host, site) = (postfix::host(), scenarios::site("[listen]"));
    let daemon = site.start();
    start_smtp_filter();
    host.shell_with_input("postconf -MX smtp/inet; cat >>/etc/postfix/master.cf", &listeners);
    let server = postfix::start(&host, &main_cf());
    scenarios::headers(&server, &daemon);
    scenarios::mixed_recipients(&server);
    scenarios::forged_tags_are_removed(&server);
}

#[test]
#[ignore = "needs root and Postfix"]
fn the_log_says_when_a_before_queue_filter_withholds_the_message() {
    let [make_folder, unix_listener, unix_main_cf] =
        snippets("postfix", "Milter over a Unix socket");
    let host = postfix::host();
    host.shell(&make_folder);
    start_smtp_filter();
    let listener =
        "127.0.0.1:10025 inet n - y - - smtpd -o smtpd_milters= -o smtpd_proxy_filter=\n";
    host.shell_with_input("cat >>/etc/postfix/master.cf", listener);
    for (listen, main_cf) in [("[listen]".into(), main_cf()), (unix_listener, unix_main_cf)] {
        let site = scenarios::site(&listen);
        let _daemon = site.start();
        let server = postfix::start(&host, &(main_cf + "smtpd_proxy_filter = 127.0.0.1:10024\n"));
        server.expect(Mail::with_sender(&listed("hold")), &[Delivered]);
        let line = site.verdict_where(|line| line["action"] == "hold");
        assert_eq!(line["verdict"], "accept");
        assert!(line["reason"].as_str().unwrap().contains("did not show the message"), "{line}");
    }
}

#[test]
#[ignore = "needs root and Postfix"]
fn mail_through_a_backup_mx_is_judged_there_alone() {
    let [exempt] = snippets("postfix", "Forwarding and a backup MX");
    let (host, site) = (postfix::host(), scenarios::site(&format!("[listen]\n{exempt}")));
    let backup_site = scenarios::site("[listen]\nmilter = 'inet:127.0.0.1:8894'");
    let _daemons = (site.start(), backup_site.start());
    let server = postfix::start(&host, &main_cf());
    let backup = Relay::start(&host, &main_cf().replace("8895", "8894"));
    let next_arrival = || wait_for("mail from the backup", || server.take_queued());

    let replies = backup.offer(&Mail::with_author(&listed("reject")));
    assert!(replies.end.unwrap().starts_with(REJECTED));
    backup.submit(&Mail::with_author(&listed("tag")));
    assert_eq!(next_arrival().tags(), ["listed; list=local"]);

    let held = backup.submit(&Mail::with_author(&listed("hold")));
    host.shell(&format!("postsuper -c {} -H {held}", relay::CONFIGURATION));
    backup.try_again();
    assert_eq!(next_arrival().fate(), Delivered);
    server.expect(Mail::with_author(&listed("hold")), &[Held]);
}
