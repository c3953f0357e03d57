//! Gives random tables to Postfix's `check_sender_access` and to bloomgate, and compares.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::mail::{Fate, Mail, Outcome};
use crate::postfix_milter;
use crate::servers::postfix;
use crate::smtp::Session;
use crate::support::Site;

const SEED: u64 = 0x5eed;
const TABLES: u16 = 40;
const SENDERS_PER_TABLE: usize = 30;
/// Table `n` is served on this port plus `n`, with no milter.
const FIRST_PORT: u16 = 2500;

// So few names that most senders meet several entries, and precedence decides.
const LOCAL_PARTS: &[&str] = &["eve", "eve+news", "eve+shop", "joe", "joe+news", "j.oe"];
const DOMAINS: &[&str] = &[
    "bad.example",
    "mail.bad.example",
    "eu.mail.bad.example",
    "notbad.example",
    "bad.test",
    "mail.bad.test",
];
const ACTIONS: &[&str] = &[
    "OK",
    "DUNNO",
    "REJECT",
    "REJECT Go away",
    "REJECT Go\n  away",
    "550 5.7.1 Not here",
    "554 No",
    "DEFER",
    "DEFER Later",
    "450 Later",
    "DISCARD",
    "HOLD Have a look",
    "WARN Noted",
    "550 Please write to <eve@bad.test>",
    "REJECT Ask Joe Help <joe@bad.example>, or eve@mail.bad.test",
    "450 4.7.1 See \"the rules\" (eve@bad.example) [bad.test]",
    "REJECT \"Eve\" <eve@notbad.example>; joe@bad.test",
    "DEFER Write to\n  joe@mail.bad.example",
    "554 An open \" or ( or <\n\t<joe@notbad.example>",
    "HOLD Show to <eve@bad.example>",
    "INFO From <joe@bad.test>",
];
/// These mean the same only with `format = "postfix"`.
const POSTFIX_ONLY_ACTIONS: &[&str] = &["1700000000", "550"];

#[test]
#[ignore = "needs root and Postfix"]
fn hash_tables_give_the_same_verdicts() {
    compare("hash", "lines", hash_key);
}

#[test]
#[ignore = "needs root and Postfix"]
fn hash_tables_give_the_same_verdicts_in_the_postfix_format() {
    compare("hash", "postfix", hash_key);
}

#[test]
#[ignore = "needs root and Postfix"]
fn regexp_tables_give_the_same_verdicts() {
    compare("regexp", "lines", regexp_key);
}

fn compare(kind: &str, format: &str, key: fn(&mut Rng) -> String) {
    let mut rng = Rng::with_seed(SEED);
    let mut actions = ACTIONS.to_vec();
    if format == "postfix" {
        actions.extend(POSTFIX_ONLY_ACTIONS);
    }
    let tables: Vec<String> = (0..TABLES).map(|_| table(&mut rng, key, &actions)).collect();

    let host = postfix::host();
    for (port, table) in (FIRST_PORT..).zip(&tables) {
        let path = format!("/etc/postfix/access{port}");
        host.write(&path, table);
        if kind == "hash" {
            host.shell(&format!("touch -d '1 minute ago' /etc/postfix/main.cf; postmap {path}"));
        }
        let service = format!(
            "{port} inet n - y - - smtpd -o smtpd_milters= -o cleanup_service_name=unfiltered
  -o {{ smtpd_sender_restrictions = check_sender_access {kind}:{path} }}\n"
        );
        host.shell_with_input("cat >>/etc/postfix/master.cf", &service);
    }
    // The usual cleanup service may put mail to `non_smtpd_milters`.
    let cleanup = "unfiltered unix n - y - 0 cleanup -o non_smtpd_milters=\n";
    host.shell_with_input("cat >>/etc/postfix/master.cf", cleanup);

    let site = Site::empty();
    site.write("access", "");
    // Postfix's tables see the envelope alone.
    site.configure(&format!(
        "[listen]\n[[list]]\npath = 'access'\nformat = '{format}'\nheaders = []"
    ));
    let _daemon = site.start();
    let server = postfix::start(&host, &postfix_milter::main_cf());

    let mut seen = BTreeSet::new();
    let mut texts_with_addresses = 0;
    for (port, table) in (FIRST_PORT..).zip(&tables) {
        site.write("access", table);
        assert_eq!(site.run(&["reload"]).code, 0);
        for _ in 0..SENDERS_PER_TABLE {
            let mail = Mail::with_sender(&sender(&mut rng));
            let theirs = server.send_in(&mut Session::open(port), mail.clone());
            let ours = server.send(mail.clone());
            assert_eq!(verdict(&ours), verdict(&theirs), "for <{}> in:\n{table}", mail.sender);
            seen.insert(verdict(&theirs));
            if let Some(text) = own_text(&theirs) {
                let reply = &ours.replies.recipients[0];
                assert!(reply.contains(&text), "{reply} lacks {text}, in:\n{table}");
                texts_with_addresses += usize::from(text.contains('@'));
            }
        }
    }
    assert_eq!(Vec::from_iter(seen), ["accept", "defer", "discard", "hold", "reject"]);
    assert!(texts_with_addresses > 50, "{texts_with_addresses}");
}

/// The text that the table gave Postfix's refusal, with single spaces.
fn own_text(outcome: &Outcome) -> Option<String> {
    let (_, text) = outcome.replies.recipients[0].split_once("Sender address rejected: ")?;
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    (text != "Access denied").then_some(text)
}

/// Leaves out the exact codes: a plain `REJECT` is 554 in Postfix and 550 here.
fn verdict(outcome: &Outcome) -> &'static str {
    match outcome.fates()[..] {
        [Fate::RefusedEarly(codes)] if codes.starts_with('5') => "reject",
        [Fate::RefusedEarly(codes)] if codes.starts_with("450") => "defer",
        [Fate::Dropped] => "discard",
        [Fate::Held] => "hold",
        [Fate::Delivered] => "accept",
        _ => panic!("no table asks for this: {outcome:#?}"),
    }
}

fn table(rng: &mut Rng, key: fn(&mut Rng) -> String, actions: &[&'static str]) -> String {
    let mut text = String::new();
    for _ in 0..12 {
        text += pick(rng, &["", "", "", "\n", "# A comment\n"]);
        text += &key(rng);
        text += pick(rng, &[" ", "\t", "    ", "\n\t"]);
        let action = pick(rng, actions);
        text += &in_any_case(rng, action);
        text += "\n";
    }
    text
}

fn hash_key(rng: &mut Rng) -> String {
    let key = match rng.u8(..12) {
        0 => "<>".to_owned(),
        1 => pick(rng, &["example", "test"]).to_owned(),
        2..=3 => format!("{}@", pick(rng, LOCAL_PARTS)),
        4..=6 => pick(rng, DOMAINS).to_owned(),
        _ => address(rng),
    };
    in_any_case(rng, &key)
}

fn regexp_key(rng: &mut Rng) -> String {
    let local_part = regex_syntax::escape(pick(rng, LOCAL_PARTS));
    let domain = regex_syntax::escape(pick(rng, DOMAINS));
    match rng.u8(..5) {
        0 => format!("/^{local_part}@/"),
        1 => format!("/@{domain}$/"),
        2 => format!("/[@.]{domain}$/"),
        3 => format!("/^(EVE|joe)\\+[[:alpha:]]+@{domain}$/"),
        _ => format!("/^{local_part}@.*{domain}$/"),
    }
}

fn sender(rng: &mut Rng) -> String {
    if rng.u8(..20) == 0 {
        return String::new();
    }
    let address = address(rng);
    in_any_case(rng, &address)
}

fn address(rng: &mut Rng) -> String {
    format!("{}@{}", pick(rng, LOCAL_PARTS), pick(rng, DOMAINS))
}

fn in_any_case(rng: &mut Rng, text: &str) -> String {
    match rng.u8(..4) {
        0 => text.to_uppercase(),
        1 => text.to_lowercase(),
        _ => text.to_owned(),
    }
}

fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[rng.usize(..choices.len())]
}
