//! Puts random mail to a daemon and to `check`, and compares what they say with the model.

use fastrand::Rng;
use serde_json::Value;

use super::{Mail, ModelList, VERDICTS, recipient};
use crate::support::milter::Milter;
use crate::support::{Daemon, policy};

/// How often each verdict was seen, so that a test can tell that it has met them all.
#[derive(Debug, Default)]
pub struct Seen([usize; VERDICTS.len()]);

impl Seen {
    fn add(&mut self, verdict: &str) {
        self.0[VERDICTS.iter().position(|known| *known == verdict).unwrap()] += 1;
    }

    pub fn assert_each(&self, at_least: usize) {
        assert!(self.0.iter().all(|&count| count >= at_least), "{self:?}");
    }
}

/// The daemon must be serving the list.
pub fn compare(list: &ModelList, daemon: &Daemon<'_>, rng: &mut Rng, seen: &mut Seen) {
    let [milter, policy] = ["milter", "policy"].map(|name| daemon.listener(name));
    for _ in 0..8 {
        seen.add(through_check(list, daemon, &Mail::random(rng).at_any_time(rng)));
    }
    for _ in 0..40 {
        seen.add(as_exim(list, &policy, &Mail::random(rng).perhaps_signed(rng)));
        let mail = Mail::random(rng);
        let expected: Vec<_> = mail.recipients.iter().map(|&to| list.judge(&mail, to).0).collect();
        let about = (mail.sender(), mail.login(), mail.client(), &mail.recipients);
        assert_eq!(
            through_milter(&milter, &mail, rng.u32(..)),
            expected,
            "{about:?}\n{}",
            list.text
        );
    }
}

fn through_check(list: &ModelList, daemon: &Daemon<'_>, mail: &Mail) -> &'static str {
    let (verdict, line) = list.judge(mail, mail.recipients[0]);
    let mut arguments = vec!["check", "--recipient", recipient(mail.recipients[0])];
    arguments.extend(["--client", mail.client(), "--at", mail.time()]);
    arguments.extend(mail.login().into_iter().flat_map(|login| ["--login", login]));
    let explained = daemon.site.run(&[&arguments[..], &[mail.sender()]].concat()).stdout;
    let context = format!("{arguments:?}\n{explained}\n{}", list.text);
    assert!(explained.starts_with(&format!("{}: {verdict}", mail.sender())), "{context}");

    arguments.extend(["--json", "-"]);
    let output = daemon.site.run_with_input(&arguments, mail.sender().as_bytes());
    let record: Value = serde_json::from_str(&output.stdout).unwrap();
    let found =
        (record["verdict"].as_str().unwrap(), record["line"].as_u64().map(|it| it as usize));
    assert_eq!(found, (verdict, line), "{context}");
    assert_eq!(output.code, i32::from(verdict != "accept"));
    verdict
}

fn as_exim(list: &ModelList, endpoint: &str, mail: &Mail) -> &'static str {
    let request = format!(
        "policy_context=exim|protocol_state=END-OF-MESSAGE|sender={}|recipients={}|\
         client_address={}|sasl_username={}|dkim_valid={}",
        mail.sender(),
        recipient(mail.recipients[0]),
        mail.client(),
        mail.login().unwrap_or_default(),
        mail.signer()
    );
    let (verdict, _) = list.judge(mail, mail.recipients[0]);
    assert_eq!(
        verdict_of(&policy::ask(endpoint, &request)),
        Some(verdict),
        "{request}\n{}",
        list.text
    );
    verdict
}

/// Tries again as a mail server would, until each recipient has its verdict.
fn through_milter(endpoint: &str, mail: &Mail, size: u32) -> Vec<&'static str> {
    let mut verdicts = vec![None; mail.recipients.len()];
    for _attempt in 0..=mail.recipients.len() {
        let mut milter = Milter::offering(endpoint, 6, 0x1f_ffff).with_client(mail.client());
        milter.macros('M', "{auth_authen}", mail.login().unwrap_or_default());
        let sender = format!("<{}>", mail.sender());
        milter.send(b'M', &[sender.as_bytes(), format!("SIZE={size}").as_bytes()]);
        let mut accepted = Vec::new();
        for (verdict, &to) in verdicts.iter_mut().zip(&mail.recipients).filter(|it| it.0.is_none())
        {
            match milter.rcpt(recipient(to)).as_str() {
                "accept" => accepted.push((verdict, recipient(to))),
                refusal => *verdict = verdict_of(refusal),
            }
        }
        if !accepted.is_empty() {
            let (answer, _) = milter.content("Subject: x\r\n\r\nHello\r\n", 100);
            for (verdict, to) in accepted {
                let is_removed = answer.contains(&format!("remove <{to}>"));
                *verdict = if is_removed { Some("discard") } else { verdict_of(&answer) };
            }
        }
    }
    verdicts.into_iter().map(|verdict| verdict.unwrap_or("still waiting")).collect()
}

/// `None` if the sender is only asked to try again.
fn verdict_of(answer: &str) -> Option<&'static str> {
    let answer = answer.to_lowercase();
    let marks = [
        ("550", "reject"),
        ("450", "defer"),
        ("discard", "discard"),
        ("hold", "hold"),
        ("x-bloomgate", "tag"),
        ("accept", "accept"),
        ("dunno", "accept"),
    ];
    let found = marks.into_iter().find(|(mark, _)| answer.contains(mark));
    found.map(|(_, verdict)| verdict).filter(|_| !answer.contains("4.5.3"))
}
