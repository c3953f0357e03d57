//! Mail that every mail server must treat alike, and the lists that it is judged by.

use crate::host::ADDRESS;
use crate::mail::Fate::*;
use crate::mail::{AMY, BOB, FRIEND, Fate, Mail, POSTMASTER};
use crate::servers::Server;
use crate::support::{Daemon, Site, split_reference};

pub const REJECTED: &str = "550 5.7.1";
pub const DEFERRED: &str = "450 4.7.1";

const ACTIONS: [&str; 5] = ["reject", "defer", "discard", "hold", "tag"];

const LOCAL_LIST: &str = "\
# One sender for each action
reject@bad.example   REJECT
defer@bad.example    DEFER
discard@bad.example  DISCARD
hold@bad.example     HOLD
tag@bad.example      TAG
warn@bad.example     WARN
ok@bad.example       OK
dunno@bad.example    DUNNO
text@bad.example     554 5.7.7 100% unwanted, ${run} and all
bad.example
";

const LISTS: &str = "
[[list]]
name = 'trial'
path = 'trial.txt'
dry_run = true

[[list]]
name = 'local'
path = 'local.txt'

[[list]]
name = 'amy'
path = 'amy.txt'
recipients = ['amy@our.example']

[[list]]
name = 'bob'
path = 'bob.txt'
recipients = ['bob@our.example']
";

/// The scenarios' lists, under these further sections of configuration.
pub fn site(sections: &str) -> Site {
    let site = Site::empty();
    site.write("trial.txt", "trial.example\n");
    site.write("local.txt", LOCAL_LIST);
    let for_amy = ACTIONS.map(|action| format!("{action}@unwanted.example {action}\n"));
    site.write("amy.txt", for_amy.concat());
    site.write("bob.txt", "bob.example\n");
    site.configure(&format!("{sections}\n{LISTS}"));
    site
}

/// A sender who gets `action` for every recipient that is not exempt.
pub fn listed(action: &str) -> String {
    format!("{action}@bad.example")
}

/// Each way for `action` to apply to the first of two recipients only: its sender, and the two.
pub fn mixed(action: &str) -> [(String, [&'static str; 2]); 2] {
    [(listed(action), [AMY, POSTMASTER]), (format!("{action}@unwanted.example"), [AMY, BOB])]
}

/// Everything that needs only the envelope, and treats all recipients alike.
pub fn envelope(server: &Server, daemon: &Daemon) {
    each_action(server, Mail::with_sender, RefusedEarly);
    postmaster_is_reachable(server, Mail::with_sender);
    dry_run_changes_nothing(server, daemon, Mail::with_sender, "envelope");
    server.expect(Mail::with_sender(""), &[Delivered]);
    server.expect(Mail::with_sender("unwanted@good.example"), &[Delivered]);
    for spelling in [
        "Reject+x@BAD.example",
        "rej\\ect@bad.example",
        "\"reject\"@bad.example",
        "x@sub.bad.example",
    ] {
        server.expect(Mail::with_sender(spelling), &[RefusedEarly(REJECTED)]);
    }

    let line = daemon.site.verdict_where(|line| line["verdict"] == "reject");
    assert_eq!(line["sender"], "reject@bad.example");
    assert_eq!(line["recipient"], AMY);
    assert_eq!(line["client"], ADDRESS);
    assert_eq!(line["matched"], "envelope");
    assert_eq!(line["list"], "local");
    assert_eq!(line["line"], 2);
    assert_eq!(line["rule"], "reject@bad.example");
}

/// The same for the From header.
pub fn headers(server: &Server, daemon: &Daemon) {
    each_action(server, Mail::with_author, RefusedAtEnd);
    postmaster_is_reachable(server, Mail::with_author);
    dry_run_changes_nothing(server, daemon, Mail::with_author, "From");

    for listed in [
        "from: eve@bad.example",
        "From: Eve\n\t<eve@bad.example>",
        "From: friend@good.example, eve@bad.example",
        "From: friend@good.example\nFrom: eve@bad.example",
        "From: \"Re: you\" <eve@bad.example>\nFrom: friend@good.example",
        "From: Some: eve@bad.example;",
        "To: amy@our.example\nFrom : <eve@bad.example>",
        "From: <+1555@bad.example>",
        "From: <\"eve\"@bad.example>",
        "From: Eve <=?utf-8?Q?reject?=@bad.example>",
        "Date: 20 Jun 2002 05:53:48 UT\nFrom: eve@bad.example",
    ] {
        server.expect(Mail::with_headers(listed), &[RefusedAtEnd(REJECTED)]);
    }
    for innocent in [
        "From: \"eve@bad.example\" <friend@good.example>",
        "From: =?utf-8?q?eve=40bad=2Eexample=2C?= <friend@good.example>",
        "From: friend@good.example\nReply-To: eve@bad.example",
        "X-No-From: eve@bad.example",
        "To: amy@our.example\nFrom : friend@good.example",
    ] {
        server.expect(Mail::with_headers(innocent), &[Delivered]);
    }

    let line = daemon.site.verdict_where(|l| l["verdict"] == "reject" && l["matched"] == "From");
    assert_eq!(line["sender"], FRIEND);
    assert_eq!(line["line"], 2);
    assert!(line["queue_id"].is_string(), "{line}");
}

fn each_action(
    server: &Server,
    mail: fn(&str) -> Mail,
    refused: fn(&'static str) -> Fate<'static>,
) {
    for (action, fate) in [
        ("reject", refused(REJECTED)),
        ("defer", refused(DEFERRED)),
        ("discard", Dropped),
        ("hold", Held),
        ("tag", Tagged),
        ("warn", Delivered),
        ("ok", Delivered),
        ("dunno", Delivered),
    ] {
        server.expect(mail(&listed(action)).to(&[AMY, BOB]), &[fate, fate]);
    }

    let outcome = server.send(mail(&listed("text")));
    outcome.assert(&[refused("554 5.7.7")]);
    let reply = outcome.replies.end.as_ref();
    let reply = reply.unwrap_or(&outcome.replies.recipients[0]);
    assert!(split_reference(reply).0.ends_with(" 100% unwanted, ${run} and all"), "{reply}");
}

fn postmaster_is_reachable(server: &Server, mail: fn(&str) -> Mail) {
    for action in ACTIONS {
        server.expect(mail(&listed(action)).to(&[POSTMASTER]), &[Delivered]);
    }
}

fn dry_run_changes_nothing(server: &Server, daemon: &Daemon, mail: fn(&str) -> Mail, part: &str) {
    server.expect(mail("eve@trial.example"), &[Delivered]);
    let line = daemon.site.verdict_where(|l| l["list"] == "trial" && l["matched"] == part);
    assert_eq!(line["verdict"], "accept");
    assert_eq!(line["dry_run"], true);
}

/// An envelope refusal is for one recipient alone, and a list for Amy spares Bob.
pub fn mixed_refusals(server: &Server) {
    for (action, codes) in [("reject", REJECTED), ("defer", DEFERRED)] {
        expect_mixed(server, Mail::with_sender, action, [RefusedEarly(codes), Delivered]);
    }
    for action in ACTIONS {
        let sender = format!("{action}@unwanted.example");
        server.expect(Mail::with_sender(&sender).to(&[BOB]), &[Delivered]);
    }
}

pub const SEND_SEPARATELY: Fate = RefusedEarly("452 4.5.3");

/// Each of two recipients ends with its own verdict, in either order, within `attempts`.
pub fn expect_separated(server: &Server, mail: fn(&str) -> Mail, action: &str, attempts: usize) {
    for (sender, [first, second]) in mixed(action) {
        server.expect_within(attempts, mail(&sender).to(&[first, second]), &[action, "accept"]);
        server.expect_within(attempts, mail(&sender).to(&[second, first]), &["accept", action]);
    }
}

/// Recipients who differ, where headers are checked too.
pub fn mixed_recipients(server: &Server) {
    mixed_refusals(server);
    expect_mixed(server, Mail::with_sender, "discard", [Dropped, Delivered]);
    for (action, fate) in [("hold", Held), ("tag", Tagged)] {
        let mail = Mail::with_sender(&format!("{action}@unwanted.example"));
        server.expect(mail.clone().to(&[AMY, BOB]), &[fate, SEND_SEPARATELY]);
        server.expect(mail.to(&[BOB, AMY]), &[Delivered, SEND_SEPARATELY]);
    }
    for action in ACTIONS {
        expect_separated(server, Mail::with_sender, action, 3);
        expect_separated(server, Mail::with_author, action, 3);
    }
    // Nothing is left over to delay their other mail.
    server.expect(Mail::with_sender(FRIEND).to(&[AMY, BOB, POSTMASTER]), &[Delivered; 3]);
}

/// No recipient sees a tag that bloomgate did not give.
pub fn forged_tags_are_removed(server: &Server) {
    let forged =
        "X-Bloomgate: clean\nx-bloomgate: folded\n and clean\nX-Other: 1\nX-BLOOMGATE: clean";
    for (sender, tags) in [(FRIEND, &[][..]), (&listed("tag"), &["listed; list=local"])] {
        let mail = Mail::with_headers(&format!("From: {sender}\n{forged}"));
        let queued = server.send(mail).queued.unwrap();
        assert_eq!(queued.tags(), tags, "{queued:#?}");
        assert!(queued.text.contains("X-Other: 1"));
    }
}

/// `fates` are those of the recipient that `action` applies to and of the other, in either order.
pub fn expect_mixed(server: &Server, mail: fn(&str) -> Mail, action: &str, fates: [Fate; 2]) {
    for (sender, [first, second]) in mixed(action) {
        server.expect(mail(&sender).to(&[first, second]), &fates);
        server.expect(mail(&sender).to(&[second, first]), &[fates[1], fates[0]]);
    }
}

/// Every action, for envelope and header matches and for mixed recipients, over the milter.
pub fn milter(server: &Server, daemon: &Daemon) {
    envelope(server, daemon);
    headers(server, daemon);
    mixed_recipients(server);
    expect_mixed(server, Mail::with_author, "discard", [Dropped, Delivered]);
    forged_tags_are_removed(server);
    // Exim refuses this one itself.
    let encoded = Mail::with_headers("From: =?utf-8?Q?Eve_=3Ceve=40bad=2Eexample=3E?=");
    server.expect(encoded, &[RefusedAtEnd(REJECTED)]);
    verdicts_do_not_carry_over(server, Mail::with_author);
}

/// One session's messages are each judged afresh.
pub fn verdicts_do_not_carry_over(server: &Server, mail: fn(&str) -> Mail) {
    let mut session = server.connect();
    for action in ACTIONS {
        for listed in [Mail::with_sender(&listed(action)), mail(&listed(action))] {
            assert_ne!(server.send_in(&mut session, listed).fates(), [Delivered]);
            let clean = server.send_in(&mut session, Mail::with_sender(FRIEND));
            clean.assert(&[Delivered]);
        }
    }
}

/// Saving the list takes effect without a new SMTP connection.
pub fn edits_apply_in_an_open_session(server: &Server, daemon: &Daemon) {
    let mut session = server.connect();
    let mut send = |sender| server.send_in(&mut session, Mail::with_sender(sender));
    send("eve@new.example").assert(&[Delivered]);

    daemon.save("local.txt", format!("{LOCAL_LIST}new.example\n"));
    send("eve@new.example").assert(&[RefusedEarly(REJECTED)]);

    daemon.save("local.txt", LOCAL_LIST);
    send("eve@new.example").assert(&[Delivered]);
    send("eve@bad.example").assert(&[RefusedEarly(REJECTED)]);
}

/// With no daemon, clean mail gets a temporary refusal.
pub fn mail_waits(server: &Server) {
    for recipient in [AMY, POSTMASTER] {
        let outcome = server.send(Mail::with_sender(FRIEND).to(&[recipient]));
        let waits = matches!(
            outcome.fates()[..],
            [RefusedEarly(codes) | RefusedAtEnd(codes)] if codes.starts_with("451")
        );
        assert!(waits, "{outcome:#?}");
    }
}

/// Even a listed sender's mail is delivered.
pub fn mail_passes(server: &Server) {
    server.expect(Mail::with_sender(&listed("reject")), &[Delivered]);
}
