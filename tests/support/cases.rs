//! Lists with the verdicts that they must give, from a local file and from Redis alike.

use super::milter::{CLEAN, Milter, RECIPIENT};

pub struct Case {
    pub name: &'static str,
    /// More keys for the `[[list]]` that reads the file.
    pub options: &'static str,
    pub list: &'static str,
    /// An envelope sender, or `From: value`, and how the answer starts.
    pub expected: &'static [(&'static str, &'static str)],
}

const NO: &str = "550 5.7.1 ";
const YES: &str = "accept";

pub const CASES: &[Case] = &[
    Case {
        name: "addresses match whole, in any spelling",
        options: "",
        list: "ann@junk.test\nnews+7@esp.test\nRe\u{301}mi@Bücher.test.\n\"odd one\"@junk.test\nlit@[192.0.2.9]\n",
        expected: &[
            ("ANN+x@Junk.Test.", NO),
            ("\"ann\"(c)@junk.test", NO),
            ("@hop.test:ann@junk.test", NO),
            ("prvs=0123abcdef=ann@junk.test", NO),
            ("joann@junk.test", YES),
            ("a.nn@junk.test", YES),
            ("ann@x.junk.test", YES),
            ("ann@junk.test.example", YES),
            ("news+7@esp.test", NO),
            ("news+8@esp.test", YES),
            ("news@esp.test", YES),
            ("RÉMI@xn--bcher-kva.test", NO),
            ("remi@bücher.test", YES),
            ("\"odd\\ one\"@junk.test", NO),
            ("lit@[192.0.2.9]", NO),
            ("", YES),
        ],
    },
    Case {
        name: "domain forms stop at labels",
        options: "",
        list: "whole.test\n@one.test\n*@two.test\n.under.test\n*.below.test\n*@*.deep.test\nun_der.test\n",
        expected: &[
            ("a@whole.test", NO),
            ("a@x.y.whole.test", NO),
            ("a@unwhole.test", YES),
            ("a@one.test", NO),
            ("a@x.one.test", YES),
            ("a@two.test", NO),
            ("a@x.two.test", YES),
            ("a@under.test", YES),
            ("a@x.under.test", NO),
            ("a@below.test", YES),
            ("a@x.below.test", NO),
            ("a@deep.test", YES),
            ("a@x.y.deep.test", NO),
            ("a@un_der.test", NO),
            ("\"a@whole.test\"@else.test", YES),
        ],
    },
    Case {
        name: "subdomains can be turned off",
        options: "subdomains = false",
        list: "whole.test\n.under.test\n",
        expected: &[("a@whole.test", NO), ("a@x.whole.test", YES), ("a@x.under.test", NO)],
    },
    Case {
        name: "the most specific entry wins, and then the first",
        options: "",
        list: "*@firm.* OK\nsales@ DEFER\nfirm.test\n@firm.test OK\nlab.firm.test DUNNO\n\
               bad@firm.test\nbad+ok@firm.test OK\ntwice@x.test OK\ntwice@x.test\n<> 554 no bounces\n",
        expected: &[
            ("a@firm.test", YES),
            ("a@x.firm.test", NO),
            ("a@x.lab.firm.test", YES),
            ("sales@lab.firm.test", YES),
            ("sales+q@firm.example", "450 4.7.1 "),
            ("bad+x@firm.test", NO),
            ("bad+ok@firm.test", YES),
            ("twice@x.test", YES),
            ("", "554 5.7.1 no bounces"),
        ],
    },
    Case {
        name: "Gmail is aliased between full addresses only",
        options: "",
        list: "not.real.q7@googlemail.com\n@gmail.com DEFER\nd.ot@\n",
        expected: &[
            ("n.otrealq7+x@gmail.com", NO),
            ("other.q7@gmail.com", "450"),
            ("other.q7@googlemail.com", YES),
            ("d.ot@googlemail.com", NO),
            ("dot@googlemail.com", YES),
        ],
    },
    Case {
        name: "every address is judged on its own",
        options: "",
        list: "junk.test\npal.test OK\nSRS0=aa=bb=far.test=zed@relay.test\n",
        expected: &[
            ("SRS0=hh=tt=junk.test=ann@pal.test", NO),
            ("SRS0=hh=tt=pal.test=boss@junk.test", NO),
            ("SRS1=g=relay.test==hh=tt=junk.test=ann@pal.test", NO),
            ("SRS0=cc=dd=far.test=zed@relay.test", NO),
            ("SRS0=cc=dd=far.test=amy@relay.test", YES),
            ("From: boss@pal.test, Ann <ann@junk.test>", NO),
            ("From: \"Ann <ann@junk.test>", NO),
            ("From: \"ann\"@junk.test", NO),
            ("From: \"ann@junk.test\" <boss@pal.test>", YES),
            ("From: boss@pal.test (ann@junk.test)", YES),
            ("From: ", YES),
        ],
    },
    Case {
        name: "globs and expressions go in file order",
        options: "",
        list: "ok-?@x.test OK\n/^ok-[0-9]+@/ DEFER\n*@casino.*\n*@münze.*\n/a #b\\/c@/i\n^exim.*@x\\.test$\nlotto*@\n",
        expected: &[
            ("ok-1@x.test", YES),
            ("OK-12@x.test", "450"),
            ("a@casino.test", NO),
            ("a@casinos.test", YES),
            ("a@xn--mnze-0ra.test", NO),
            ("\"a #b/c\"@x.test", NO),
            ("exim1@x.test", NO),
            ("prvs=0123abcdef=lotto9@y.test", NO),
            ("xlotto@y.test", YES),
        ],
    },
    Case {
        name: "each action has its effect",
        options: "",
        list: "a.test reject 100% né\nb.test 421 4.3.2 bye\nc.test DISCARD\nd.test Quarantine\ne.test TAG\n\
               f.test WARN\ng.test 550\nh.test REDIRECT <x@y.test>\ni.test 550 24 hours\ntest REJECT\n",
        expected: &[
            ("x@a.test", "550 5.7.1 100%% n?"),
            ("x@b.test", "421 4.3.2 bye"),
            ("x@c.test", "discard"),
            ("x@d.test", "hold listed; list=local | accept"),
            ("x@e.test", "add X-Bloomgate: listed; list=local | accept"),
            ("x@f.test", YES),
            ("x@g.test", NO),
            ("x@h.test", YES),
            ("x@i.test", "550 5.7.1 24 hours"),
            ("x@j.test", NO),
        ],
    },
    Case {
        name: "a list has its own action and reply",
        options: "action = 'defer'\nreply = '451 4.7.0 Ask us first'",
        list: "a.test\nb.test REJECT\n",
        expected: &[("x@a.test", "451 4.7.0 Ask us first"), ("x@b.test", NO)],
    },
    Case {
        name: "a bare public suffix covers only itself",
        options: "",
        list: "Email\nco.uk\n.xyz\nclub REJECT\ngithub.io\n",
        expected: &[
            ("a@made-up.email", YES),
            ("a@made-up.co.uk", YES),
            ("a@co.uk", NO),
            ("a@made-up.xyz", NO),
            ("a@made-up.club", NO),
            ("a@made-up.github.io", NO),
        ],
    },
    Case {
        name: "a feed is not trusted with much",
        options: "feed = true",
        list: "outlook.com\nmade-up-q7@outlook.com\nmail.amazon.com\nsales@\n*@*.xyz\n/\\.club$/\n/./\n*@yaho?.com\n/\\.(co|org)\\.uk$/\n*@*.i?\n*@casino.*\n\
               junk.test DISCARD\nsub.junk.test OK\nloud.test 421 their words\n",
        expected: &[
            ("made-up-q7@outlook.com", NO),
            ("made-up-q8@outlook.com", YES),
            ("sales@mail.amazon.com", YES),
            ("sales@else.test", YES),
            ("a@made-up.xyz", YES),
            ("a@made-up.club", YES),
            ("a@made-up.org.uk", YES),
            ("a@made-up.it", YES),
            ("a@casino.org.uk", NO),
            ("made-up-q7@yahoo.com", YES),
            ("a@junk.test", NO),
            ("a@sub.junk.test", YES),
            ("a@loud.test", "550 5.7.1 Mail from"),
        ],
    },
    Case {
        name: "other tools' files load as they are",
        options: "",
        list: "From:a.test ERROR:\"550 Go away\"\nfrom:b.test\tERROR:4.2.2:\"450 Full\"\nTo:c.test REJECT\n\
               blocklist_from *@d.test x@e.test\nwelcomelist_from pal@d.test\n127.0.0.1 f.test g.test # ads\n\
               h.test\n# why\n\n\t550 over\n  two lines\ni.test\n  permit_mynetworks\nif /j/\n/j\\.test/ REJECT\nendif\n\
               !/k/ REJECT\n\"Lee, Kim\" <kim@l.test>; Dr. Who <who@l.test>, bo@l.test\nm.test:\n\
               n.test REJECT ask <help@our.test>\n192.0.2.7 o.test\n",
        expected: &[
            ("x@a.test", "550 5.7.1 Go away"),
            ("x@b.test", "450 4.2.2 Full"),
            ("x@c.test", YES),
            ("x@d.test", NO),
            ("pal@d.test", YES),
            ("x@e.test", NO),
            ("x@g.test", NO),
            ("x@h.test", "550 5.7.1 over two lines"),
            ("x@i.test", YES),
            ("x@j.test", YES),
            ("kim@l.test", NO),
            ("who@l.test", NO),
            ("bo@l.test", NO),
            ("x@m.test", NO),
            ("x@n.test", "550 5.7.1 ask <help@our.test>"),
            ("help@our.test", YES),
            ("x@o.test", YES),
        ],
    },
    Case {
        name: "names are not actions, and conditional rules are not in force",
        options: "",
        list: "  Bob <a@x.test>\n  \"OK Magazine\" <b@x.test>\nifplugin Some::Plugin\nblacklist_from c@x.test\nendif\n\
               if @d@\n/^d@/ REJECT\nendif\ne\u{200b}ve@x.test\nf.test\ng.test\nh.test\n",
        expected: &[
            ("a@x.test", NO),
            ("b@x.test", NO),
            ("c@x.test", YES),
            ("d@x.test", YES),
            ("e\u{200b}ve@x.test", NO),
        ],
    },
    Case {
        name: "a spreadsheet's column is found",
        options: "format = 'csv'",
        list: "Senders we block;;\r\n;;\r\nWhen;Sender;Note\r\n1.2.2026;a@x.test;\"two\r\nlines\"\r\n2.2.2026;y.test;J.Smith\r\n",
        expected: &[("a@x.test", NO), ("a@sub.y.test", NO), ("a@j.smith", YES)],
    },
    Case {
        name: "a JSON array loads",
        options: "format = 'json'",
        list: "[\"a@x.test\", 7, null,\n [\"b@x.test\"], \"b\\u00fccher.test\", \"\"]",
        expected: &[("a@x.test", NO), ("b@x.test", YES), ("a@xn--bcher-kva.test", NO)],
    },
    Case {
        name: "an address in a reply or a note is never the key",
        options: "",
        list: "club 550 Ask <help@our.test>\nA.Test Go away, write to <desk@our.test>\n\
               b.test REJCT see <info@our.test>\nreport_contact Admin <root@our.test>\n\
               c.test 450 \"Ask us\" at\n  <it@our.test>\nAnn Lee <ann@d.test>\n",
        expected: &[
            ("x@made-up.club", "550 5.7.1 Ask <help@our.test>"),
            ("x@a.test", YES),
            ("x@b.test", YES),
            ("x@c.test", "450 4.7.1 \"Ask us\" at <it@our.test>"),
            ("ann@d.test", NO),
            ("help@our.test", YES),
            ("desk@our.test", YES),
            ("info@our.test", YES),
            ("root@our.test", YES),
            ("it@our.test", YES),
        ],
    },
    Case {
        name: "everyday words are actions, and other words change nothing",
        options: "",
        list: "junk.test\na@junk.test Block\nb@junk.test ALLOW\nc@junk.test accept\nd@x.test deny\n\
               e@junk.test fraud\nf@junk.test 20\ng@junk.test reject_unknown_sender_domain\nh@x.test 30d\n",
        expected: &[
            ("a@junk.test", NO),
            ("b@junk.test", YES),
            ("c@junk.test", YES),
            ("d@x.test", NO),
            ("e@junk.test", NO),
            ("f@junk.test", NO),
            ("g@junk.test", YES),
            ("h@x.test", YES),
        ],
    },
    Case {
        name: "a Postfix table keeps its classes, numbers and continuations",
        options: "format = 'Postfix'",
        list: "junk.test REJECT\na@junk.test lenient\nb@junk.test 1700000000\nc@junk.test\n  lenient\n",
        expected: &[
            ("x@junk.test", NO),
            ("a@junk.test", YES),
            ("b@junk.test", YES),
            ("c@junk.test", YES),
        ],
    },
    Case {
        name: "an rspamd map has symbols and scores",
        options: "format = 'rspamd'",
        list: "/^promo@/iu 2.5\na.test BAD_SENDER:4\n  b.test 550\nc.test GOOD:-3\nd.test -0.5\ne.test DISCARD\n",
        expected: &[
            ("promo@x.test", NO),
            ("x@a.test", NO),
            ("x@b.test", NO),
            ("x@c.test", YES),
            ("x@d.test", YES),
            ("x@e.test", NO),
        ],
    },
    Case {
        name: "expressions need no slashes in their own format",
        options: "format = 'regex'",
        list: "^pal@ OK\n.*@a\\.test$ # why\n  [^ ]+-bulk@\n/@b\\./\n",
        expected: &[
            ("pal@a.test", YES),
            ("x@a.test", NO),
            ("x-bulk@y.test", NO),
            ("x@b.test", NO),
            ("x@c.test", YES),
        ],
    },
    Case {
        name: "a SpamAssassin configuration gives its senders",
        options: "",
        list: "required_score 5\nuse_bayes 1\nscore BAYES_00 0\nreport_safe 0\nok_locales all\n\
               header L From =~ /x\\.test/\ndescribe L Ask <help@our.test>\nifplugin A::B\n\
               shortcircuit L on\nendif\nwhitelist_from pal@a.test\n  blacklist_from *@a.test\n",
        expected: &[
            ("x@a.test", NO),
            ("pal@a.test", YES),
            ("help@our.test", YES),
            ("x@x.test", YES),
        ],
    },
    Case {
        name: "Exim's expressions work, and header rules do not",
        options: "",
        list: "^$\n^.*@a\\.test$:\n/^Subject:.*pills|rolex/ REJECT\n",
        expected: &[("", NO), ("x@a.test", NO), ("rolex@b.test", YES)],
    },
    Case {
        name: "a feed lists neither bounces nor local parts",
        options: "feed = true",
        list: "<>\n^$\n/^<>$/\ninfo@\nnews+x@*\n/^sales@/\nhelp@*.*\nlotto*@*\n",
        expected: &[
            ("", YES),
            ("info@x.test", YES),
            ("news+x@x.test", YES),
            ("sales@x.test", YES),
            ("help@x.test", YES),
            ("lotto7@x.test", NO),
        ],
    },
    Case {
        name: "a row that allows never blocks",
        options: "format = 'csv'\ncolumn = 'sender'",
        list: "Sender,Rule,Blocked\na.test,Block,yes\nb.test,White-list,\nc.test,\"Allow, a partner\",\nd.test,,FALSE\n",
        expected: &[("x@a.test", NO), ("x@b.test", YES), ("x@c.test", YES), ("x@d.test", YES)],
    },
    Case {
        name: "JSON objects give the field that holds entries",
        options: "format = 'json'",
        list: r#"{"next": "api.test", "errors": [], "data": [{"id": 1, "who": "a@x.test"},
               {"who": "b@x.test", "rule": "ALLOW"}, {"who": "c@x.test", "allowed": true}, {"who": "y.test"}]}"#,
        expected: &[
            ("a@x.test", NO),
            ("b@x.test", YES),
            ("c@x.test", YES),
            ("a@y.test", NO),
            ("a@api.test", YES),
        ],
    },
    Case {
        name: "a JSON field can be named",
        options: "format = 'json'\ncolumn = 'e-mail'",
        list: r#"[{"by": "kim@our.test", "Email": "a@x.test"}]"#,
        expected: &[("a@x.test", NO), ("kim@our.test", YES)],
    },
];

impl Case {
    pub fn verify(&self, milter: &mut Milter) {
        for (input, expected) in self.expected {
            let answer = match input.strip_prefix("From: ") {
                Some(from) => milter.message(CLEAN, from, &[RECIPIENT]),
                None => milter.sender(input),
            };
            assert!(answer.starts_with(expected), "{}: {input} gave {answer}", self.name);
        }
    }
}
