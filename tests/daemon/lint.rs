//! `lint`, and the warnings at load.

use crate::support::{Site, numbered_list};

#[test]
fn each_problem_has_its_line_cause_and_fix() {
    let problems = [
        ("192.0.2.7 REJECT", "is an IP address"),
        ("0123456789abcdef0123456789abcdef", "is a hash"),
        ("127.0.0.1 localhost", "name for this machine"),
        ("Connect:relay.test OK", "something other than a sender"),
        ("!pal@x.test", "negated"),
        ("https://junk.test/", "is a URL"),
        ("bob@junk..test", "not a valid address"),
        ("bob@junk,test", "not all addresses"),
        ("“bob@junk.test”", "typographic"),
        ("/(a)\\1/ REJECT", "backreferences"),
        ("/open@x.test", "no closing slash"),
        ("// a note", "empty expression"),
        ("*", "not an address or a domain"),
        ("co.uk", "write .co.uk"),
        ("a.test 550", "digits alone"),
        ("b.test REJCT", "unknown action"),
        ("b.test 4.5", "format = \"rspamd\""),
        ("/b/iu", "format = \"rspamd\""),
        ("b.test lenient", "format = \"postfix\""),
        (".*@b.test", "format = \"regex\""),
        ("b\\.test", "format = \"regex\""),
        ("/^b\\.test$/", "matches no ordinary address"),
        ("/^From:.*@b/ REJECT", "header line"),
        ("required_score 5", "is a setting"),
        ("||b.test^", "Adblock"),
        ("\x1eis fine\x1eb.test", "control character"),
        ("user2+x@list.test FILTER smtp:a", "hides the block of user2@list.test on line 3"),
        ("user1@list.test OK", "line 2 has the same entry and wins with reject"),
        ("gmail.com", "feed = true"),
        ("casino.*", "has no @"),
        (".c.test REJECT", "matches nothing in Postfix"),
        ("  e.test", "only continues the line before"),
    ];
    let lines: Vec<_> = problems.iter().map(|(line, _)| *line).collect();
    let site = Site::with_list(numbered_list(0..30) + &lines.join("\n"));
    let output = site.run(&["lint"]);
    output.assert(1, &["32 problems"]);
    for ((number, found), (_, cause)) in (31..).zip(output.stdout.lines()).zip(problems) {
        assert!(
            found.starts_with(&format!("list.txt:{number}: "))
                && found.contains(cause)
                && found.contains("; "),
            "{found}"
        );
    }
}

#[test]
fn an_entry_that_an_earlier_list_allows_is_named() {
    let site = Site::with_list("pal.test OK\nboss@firm.test OK\n");
    site.write("later.txt", "firm.test\nann@x.pal.test\n");
    site.configure("[[list]]\npath = 'list.txt'\n[[list]]\npath = 'later.txt'");
    site.run(&["lint"]).assert(
        1,
        &["later.txt:2: \"ann@x.pal.test\" is overridden", "list list, line 1", "1 problem"],
    );
    site.configure(
        "[[list]]\npath = 'list.txt'\nrecipients = ['amy@']\n[[list]]\npath = 'later.txt'",
    );
    site.run(&["lint"]).assert(0, &["no problems"]);
}

#[test]
fn a_pattern_that_will_lose_is_named() {
    let site = Site::with_list(
        "shop.test\n/^order-[0-9]+@shop\\.test$/ OK\nbill*@*.shop.test OK\n/^promo/\n/^promo-eu@/ OK\n\
         invoice-*@shop.test OK\n/^news[0-9]+@/\nnews7@jxqzw.invalid OK\n*@casino.*\ncasino.test OK\n",
    );
    site.run(&["lint"]).assert(
        1,
        &[
            "list.txt:2:",
            "list.txt:3:",
            "loses to line 1 (shop.test)",
            "list.txt:5:",
            "line 4",
            "3 problems",
        ],
    );
}

#[test]
fn keys_that_are_dead_in_a_postfix_table_are_named() {
    let site =
        Site::with_list("@a.test REJECT\n*.b.test REJECT\n.c.test REJECT # meant\nd.test OK\n");
    site.run(&["lint", "list.txt"]).assert(1, &["list.txt:1:", "list.txt:2:", "2 problems"]);
    site.write("list.txt", "@a.test REJECT\n*.b.test DEFER\n.c.test\n");
    site.run(&["lint", "list.txt"]).assert(0, &[]);
    site.run(&["lint", "absent.txt"]).assert(2, &["No such file"]);
}

#[test]
fn warnings_at_load_are_capped_and_lint_shows_all() {
    let site = Site::with_list(numbered_list(0..500) + &"nonsense\n".repeat(300));
    let daemon = site.start();
    assert_eq!(daemon.stderr().matches("skipped").count(), 20);
    daemon.wait_for_stderr("280 more warnings, and 300 lines not understood");
    assert_eq!(site.run(&["lint"]).stdout.matches("skipped").count(), 300);
}
