//! `block`, `allow`, `unblock`, `prune` and `rollback`.

mod hazards;
mod random;

use jiff::{SignedDuration, Timestamp, Zoned};

use crate::support::milter::CLEAN;
use crate::support::{Site, numbered_list};

/// Runs a command whose arguments hold no spaces, and compares the file afterwards.
#[track_caller]
fn assert_edit(before: &str, command: &str, after: &str) {
    let site = Site::with_list(before);
    let output = site.run(&command.split(' ').collect::<Vec<_>>());
    assert_eq!((output.code, site.read("list.txt").as_str()), (0, after), "{output:?}");
}

#[track_caller]
fn assert_refused(site: &Site, args: &[&str], cause: &str) {
    let before = std::fs::read(site.path("list.txt")).unwrap();
    site.run(args).assert(2, &[cause]);
    assert!(std::fs::read(site.path("list.txt")).unwrap() == before, "{args:?} changed the file");
}

#[test]
fn each_change_is_served_by_the_time_the_command_ends() {
    let site = Site::with_list("old.test\nolder.test\n");
    let daemon = site.start();
    let mut milter = daemon.milter();
    site.run(&["block", "Spam.test"]).assert(0, &["list local: added Spam.test"]);
    assert!(milter.refuses("bob@spam.test") && !milter.refuses(CLEAN));
    site.run(&["allow", "bob@spam.test"]).assert(0, &["added bob@spam.test OK"]);
    assert!(!milter.refuses("bob@spam.test") && milter.refuses("eve@spam.test"));
    // This leaves less than half of the entries.
    site.run(&["unblock", "spam.test", "old.test", "older.test"])
        .assert(0, &["removed from line 3: spam.test REJECT"]);
    assert!(!milter.refuses("eve@spam.test"));
    site.run(&["rollback", "local"]).assert(0, &["4 entries"]);
    assert!(milter.refuses("eve@spam.test"));
}

#[test]
fn a_new_entry_follows_the_files_line_ends_and_never_joins_the_last_line() {
    assert_edit("", "block b.test", "b.test\n");
    assert_edit("a.test", "block b.test", "a.test\nb.test\n");
    assert_edit("# é\r\na.test", "block b.test", "# é\r\na.test\r\nb.test\r\n");
    assert_edit("\u{feff}a.test\n", "unblock a.test", "\u{feff}");
    assert_edit("a.test", "block b.test B.test c.test", "a.test\nb.test\nc.test\n");
}

#[test]
fn options_become_conditions_and_an_action() {
    assert_edit(
        "",
        "block b.test --to amy@our.test --to x.test --until 2999-01-01 --action HOLD",
        "b.test to=amy@our.test,x.test until=2999-01-01 HOLD\n",
    );
    assert_edit(
        "",
        "allow b.test --signed p.test --client 192.0.2.0/24",
        "b.test client=192.0.2.0/24 signed=p.test OK\n",
    );
    let site = Site::with_list("");
    site.run(&["block", "b.test", "--for", "30d"]).assert(0, &[]);
    for (hours, code) in [(30 * 24 - 2, 1), (30 * 24 + 2, 0)] {
        let time = Timestamp::now() + SignedDuration::from_hours(hours);
        site.run(&["check", "b.test", "--at", &time.to_string()]).assert(code, &[]);
    }
}

#[test]
fn an_equal_entry_is_replaced_where_it_stands() {
    assert_edit(
        "  A.test  # why\n  z.test\n",
        "block a.test --action hold",
        "  a.test HOLD  # why\n  z.test\n",
    );
    assert_edit("a.test OK # a partner\n", "block a.test", "a.test\n");
    assert_edit("/^a/ OK\n/b/ OK\n", "block /^a/", "/^a/\n/b/ OK\n");
    assert_edit("a.test REJECT go away\n", "block a.test", "a.test REJECT go away\n");
    assert_edit("a.test OK\na.test\na.test OK\n", "block a.test", "a.test\n");
    assert_edit("a.test until=2999-01-01\n", "block a.test", "a.test\n");
    assert_edit("a.test signed=p.test OK\n", "block a.test", "a.test signed=p.test OK\na.test\n");
    let suspended = "a.test\na.test until=2999-01-01 OK\n";
    assert_edit("a.test\n", "allow a.test --until 2999-01-01", suspended);
}

#[test]
fn other_entries_on_a_line_stay_as_they_were_typed() {
    for (before, after) in [
        ("B@x.test, c@x.test HOLD # note\n", "c@x.test HOLD # note\n"),
        ("a@x.test;b@x.test;c@x.test\r\n", "a@x.test;c@x.test\r\n"),
        ("a@x.test, b@x.test (Bob) # one, two\n", "a@x.test # one, two\n"),
        (
            "Al <a@x.test>, \"Doe, Bob\" <b@x.test>, Cy <c@x.test>\n",
            "Al <a@x.test>, Cy <c@x.test>\n",
        ),
        ("Bob <b@x.test>; Cy <c@x.test>\n", "Cy <c@x.test>\n"),
        ("blacklist_from b@x.test *@y.test b@x.test\n", "blacklist_from *@y.test\n"),
        ("b@x.test\n# kept\n  REJECT go away\nc.test\n", "# kept\nc.test\n"),
        ("SRS0=ab=cd=x.test=b@forwarder.test\nc.test\n", "c.test\n"),
        ("b@x.test OK\n# b@x.test\n", "b@x.test OK\n# b@x.test\n"),
    ] {
        assert_edit(before, "unblock b@x.test", after);
    }
    assert_edit("0.0.0.0 a.test b.test\n", "unblock a.test", "0.0.0.0 b.test\n");
    assert_edit(
        "Jo.Doe@googlemail.com\nbücher.test\n",
        "unblock jodoe@gmail.com xn--bcher-kva.test",
        "",
    );
    assert_edit(
        "a@x.test, b@x.test to=amy@our.test, bob@our.test HOLD\n",
        "unblock b@x.test --to Amy@our.test",
        "a@x.test to=amy@our.test, bob@our.test HOLD\nb@x.test to=bob@our.test HOLD\n",
    );
}

#[test]
fn a_note_stays_a_comment_on_its_line() {
    let site = Site::with_list("");
    let mut command = site.command(&["block", "b.test", "--note", "x\ngood.test \"\u{1b}[2J"]);
    assert!(command.env("SUDO_USER", "amy").output().unwrap().status.success());
    let text = site.read("list.txt");
    assert!(text.starts_with("b.test  # x") && text.lines().count() == 1, "{text}");
    assert!(text.contains(&format!("(amy, {}", Zoned::now().year())) && !text.contains('\u{1b}'));
    let reply = site.run(&["check", "--json", "b.test"]);
    assert!(reply.code == 1 && !reply.stdout.contains("amy"), "{reply:?}");
    site.run(&["check", "good.test"]).assert(0, &[]);
}

#[test]
fn what_the_commands_write_passes_lint() {
    let site = Site::with_list("");
    site.run(&["allow", "@partner.test", ".sub.test", "order-*@shop.test"]).assert(0, &[]);
    site.run(&["block", ".spam.test", "--action", "tag"]).assert(0, &[]);
    site.run(&["lint"]).assert(0, &[]);
}

#[test]
fn a_saved_mail_gives_its_author_and_nobody_else() {
    let site = Site::with_list("");
    let mail = |from: &str| format!("Return-Path: <b@esp.test>\nFrom: {from}\n\nHello\n");
    for (from, blocked) in [
        ("\"boss@our.test\" <Eve+7@spam.test>", "eve@spam.test"),
        ("*@shared.test", "\"*\"@shared.test"),
        ("\"x OK #\"@shared.test", "\"x OK #\"@shared.test"),
        ("#x@shared.test", "#x@shared.test"),
    ] {
        site.run_with_input(&["block", "--message", "-"], mail(from).as_bytes()).assert(0, &[]);
        site.run(&["check", blocked]).assert(1, &[]);
    }
    site.run(&["check", "boss@our.test", "b@esp.test", "amy@shared.test"]).assert(0, &[]);
    site.write("two.eml", mail("a@x.test, b@x.test"));
    assert_refused(&site, &["block", "--message", "two.eml"], "a@x.test, b@x.test");
    assert_refused(&site, &["block", "two.eml"], "--message two.eml");
}

#[test]
fn anything_but_an_entry_is_refused_with_the_cause() {
    let site = Site::with_list("a.test\n");
    for entry in
        ["b.test OK", "b.test\nc.test", "b.test # x", "b.test to=x.test", "", "#", "a@b.test,"]
    {
        assert_refused(&site, &["block", "fine.test", entry], "is not just a sender");
    }
    assert_refused(&site, &["block", "nonsense"], "\"nonsense\"");
    assert_refused(&site, &["block", "b.test", "--to", "amy@our.test OK"], "without spaces");
    assert_refused(&site, &["block", "b.test", "--to", "amy"], "is not a recipient");
    assert_refused(&site, &["allow", "b.test", "--client", "near"], "is not an IP address");
    assert_refused(&site, &["block", "b.test", "--for", "0d"], "such as 12h");
    assert_refused(&site, &["block", "b.test", "--until", "2001-01-01"], "has passed");
}

#[test]
fn a_protected_domain_or_a_public_suffix_needs_force() {
    let site = Site::with_list("");
    for entry in ["gmail.com", "*@GMail.com", "*@gmail.*", "xyz", ".co.uk", "*@*.com", "/./"] {
        assert_refused(&site, &["block", entry], "--force");
    }
    site.run(&["block", "bob@gmail.com", "order-*@gmail.com"]).assert(0, &[]);
    site.run(&["block", "--force", "xyz"]).assert(0, &[]);
    site.run(&["check", "a@b.xyz"]).assert(1, &[]);
    site.run(&["unblock", "xyz"]).assert(0, &[]);
    site.run(&["check", "a@b.xyz"]).assert(0, &[]);
}

#[test]
fn a_command_says_what_still_decides_otherwise() {
    let site = Site::with_list("spam.test\nbob@spam.test\nnews.test to=amy@our.test\n");
    site.write("first.txt", "partner.test OK\n");
    site.configure("[[list]]\npath = 'first.txt'\n[[list]]\nname = 'local'\npath = 'list.txt'");
    let run = |args: &[&str]| site.run(&[args, &["--in", "local"]].concat());
    run(&["block", "eve@partner.test"]).assert(0, &["still let through", "first.txt:1"]);
    run(&["unblock", "bob@spam.test"]).assert(1, &["still blocked", "list.txt:1, rule spam.test"]);
    run(&["unblock", "news.test"]).assert(0, &["no such block", "`--to amy@our.test` removes"]);
    assert_eq!(run(&["block", "login:carl", "new.test"]).stderr, "");
}

#[test]
fn the_list_is_the_first_of_lines_that_is_in_force_for_everyone() {
    let site = Site::with_list("");
    for name in ["feed.txt", "sheet.csv", "trial.txt", "amy.txt"] {
        site.write(name, "a.test\n");
    }
    let fixed = "[[list]]\npath = 'feed.txt'\nfeed = true\n[[list]]\npath = 'sheet.csv'\n";
    site.configure(fixed);
    assert_refused(&site, &["block", "b.test"], "no list that can be edited");
    site.configure(&format!(
        "{fixed}[[list]]\npath = 'trial.txt'\ndry_run = true\n\
         [[list]]\npath = 'amy.txt'\nrecipients = ['amy@our.test']\n\
         [[list]]\npath = 'list.txt'\naction = 'allow'"
    ));
    assert_refused(&site, &["block", "b.test", "--in", "feed"], "is a feed");
    assert_refused(&site, &["block", "b.test", "--in", "sheet"], "format \"csv\"");
    site.run(&["block", "b.test"]).assert(0, &[]);
    assert_eq!(site.read("list.txt"), "b.test REJECT\n");
    assert_eq!(site.run(&["block", "c.test", "--in", "amy"]).stderr, "");
}

#[test]
fn prune_removes_only_what_has_lapsed() {
    let lasting = "# head\nb.test until=2999-01-01\nc.test until=soon\nd.test # until=2001-01-01\n";
    assert_edit(&format!("a.test until=2001-01-01 OK # why\n{lasting}"), "prune", lasting);
    assert_edit(lasting, "prune", lasting);
}

#[test]
fn rollback_undoes_a_command_and_a_second_one_loses_no_hand_edit() {
    let site = Site::with_list("# by hand\r\na.test");
    assert_refused(&site, &["rollback", "local"], "no earlier file");
    let daemon = site.start();
    for _ in 0..2 {
        let download = numbered_list(0..100);
        site.run_with_input(&["update", "local", "-"], download.as_bytes()).assert(0, &[]);
    }
    site.append("list.txt", "later.test\n");
    site.run(&["rollback", "local"]).assert(0, &["1 entry"]);
    assert_eq!(site.read("list.txt"), "# by hand\r\na.test");
    assert!(daemon.milter().refuses("x@a.test"));
    site.run(&["rollback", "local"]).assert(0, &["101 entries"]);
    assert_eq!(site.read("list.txt"), numbered_list(0..100) + "later.test\n");
}

#[test]
fn a_feed_that_grew_by_mistake_can_be_rolled_back_or_repaired() {
    let site = Site::empty();
    site.configure("[[list]]\npath = 'feed.txt'\nfeed = true");
    let daemon = site.start();
    let update = |entries| {
        site.run_with_input(&["update", "feed", "-"], numbered_list(0..entries).as_bytes())
    };
    update(100).assert(0, &[]);
    update(1000).assert(0, &[]);
    site.run(&["rollback", "feed"]).assert(0, &["100 entries"]);
    assert!(!daemon.milter().refuses("user500@list.test"));
    update(1000).assert(0, &[]);
    update(20).assert(1, &["from 1,000 to 20"]);
    update(400).assert(1, &["from 1,000 to 400"]);
    update(103).assert(0, &["103 entries"]);
    assert!(!daemon.milter().refuses("user500@list.test"));
    update(110).assert(0, &[]);
    update(54).assert(1, &["from 110 to 54"]);
}
