//! A postmaster's jobs from start to finish, through Postfix.

use crate::mail::Fate::*;
use crate::mail::{AMY, BOB, Mail};
use crate::postfix_milter::main_cf;
use crate::scenarios::REJECTED;
use crate::servers::postfix;
use crate::support::{Site, numbered_list, split_reference, wait_for};

fn site(list: &str) -> Site {
    let site = Site::with_list(list);
    site.configure("[listen]\n[[list]]\nname = 'local'\npath = 'list.txt'");
    site
}

#[test]
#[ignore = "needs root and Postfix"]
fn the_sender_of_a_mail_is_blocked_for_a_month_and_then_for_all_but_one() {
    let (host, site) = (postfix::host(), site("# Blocked senders"));
    let _daemon = site.start();
    let server = postfix::start(&host, &main_cf());
    let complaint = Mail::with_author("Eve+1@spam.example");
    site.write("complaint.eml", complaint.text());
    server.expect(complaint, &[Delivered]);

    site.run(&["block", "--message", "complaint.eml", "--for", "30d"]).assert(0, &[]);
    server.expect(Mail::with_author("eve+2@spam.example"), &[RefusedAtEnd(REJECTED)]);
    server.expect(Mail::with_author("other@spam.example"), &[Delivered]);

    let mail = || Mail::with_sender("eve@spam.example").to(&[AMY, BOB]);
    site.run(&["allow", "eve@spam.example", "--to", BOB]).assert(0, &[]);
    server.expect(mail(), &[RefusedEarly(REJECTED), Delivered]);
    site.run(&["unblock", "eve@spam.example"]).assert(0, &[]);
    server.expect(mail(), &[Delivered, Delivered]);
}

#[test]
#[ignore = "needs root and Postfix"]
fn a_bounce_leads_to_its_entry_after_the_log_has_been_rotated() {
    let (host, site) = (postfix::host(), site("spam.example\nsupplier.example\n"));
    let _daemon = site.start();
    let server = postfix::start(&host, &main_cf());
    let outcome = server.send(Mail::with_sender("100%s@supplier.example"));
    let (reply, reference) = split_reference(outcome.replies.recipients[0].trim_end());
    assert_eq!(reply, "550 5.7.1 Mail from 100%s@supplier.example is not accepted");
    wait_for("the line", || site.verdicts().pop());
    host.shell(&format!("cd {} && gzip --suffix .1.gz verdicts.log", site.root().display()));
    server.expect(Mail::with_sender("a@spam.example"), &[RefusedEarly(REJECTED)]);

    site.run(&["report", "--ref", reference])
        .assert(0, &[r#""line":2,"rule":"supplier.example""#, "1 verdict: 1 reject"]);
}

#[test]
#[ignore = "needs root and Postfix"]
fn a_feed_is_tried_on_last_weeks_mail() {
    let (host, site) = (postfix::host(), site(""));
    let _daemon = site.start();
    let server = postfix::start(&host, &main_cf());
    server.expect(Mail::with_author("ads@news.example").to(&[AMY, BOB]), &[Delivered, Delivered]);
    server.expect(Mail::with_sender("a@supplier.example"), &[Delivered]);
    wait_for("both lines", || site.verdicts().get(1).cloned());

    site.configure("[[list]]\npath = 'feed.txt'\nfeed = true\ndry_run = true");
    site.write("download", "news.example\nspam.example\n");
    let outcome = ["2 of 3 logged", "2  accept to reject: news.example (list feed)"];
    site.run(&["update", "feed", "download", "--dry-run"]).assert(0, &outcome);
    site.run(&["update", "feed", "download"]).assert(0, &[]);
    site.run(&["report", "--replay", "--since", "7d"]).assert(0, &outcome);
}

#[test]
#[ignore = "needs root and Postfix"]
fn a_bad_update_is_undone() {
    let (host, site) = (postfix::host(), site("spam.example\n"));
    let _daemon = site.start();
    let server = postfix::start(&host, &main_cf());
    site.write("download", numbered_list(0..100) + "supplier.example\n");
    site.run(&["update", "local", "download"]).assert(0, &[]);
    server.expect(Mail::with_sender("a@supplier.example"), &[RefusedEarly(REJECTED)]);

    site.run(&["rollback", "local"]).assert(0, &[]);
    server.expect(Mail::with_sender("a@supplier.example"), &[Delivered]);
    server.expect(Mail::with_sender("a@spam.example"), &[RefusedEarly(REJECTED)]);
}

#[test]
#[ignore = "needs root and Postfix"]
fn entries_that_never_match_are_found_and_removed() {
    let (host, site) = (postfix::host(), site("spam.example\ngone.example\nnews.example\n"));
    let daemon = site.start();
    let server = postfix::start(&host, &main_cf());
    // The daemon is stopped after the mail, so the span ends there however slow the test is.
    std::thread::sleep(std::time::Duration::from_secs(12));
    server.expect(Mail::with_sender("a@spam.example"), &[RefusedEarly(REJECTED)]);
    server.expect(Mail::with_author("a@news.example"), &[RefusedAtEnd(REJECTED)]);
    daemon.stop();

    let unused = site.run(&["show", "--unused", "10s"]).stdout;
    let rules: Vec<_> = unused.lines().map(|line| line.split('\t').nth(2).unwrap()).collect();
    assert_eq!(rules, ["gone.example"]);
    site.run(&["unblock", rules[0]]).assert(0, &[]);
    let _daemon = site.start();
    server.expect(Mail::with_sender("a@gone.example"), &[Delivered]);
    site.run(&["show", "spam", "--json"]).assert(0, &[r#""hits":1"#]);
}
