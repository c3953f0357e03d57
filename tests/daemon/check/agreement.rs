//! `check`, its explanation and the milter give one verdict, on random lists and mail.

use fastrand::Rng;
use serde_json::Value;

use crate::support::Site;

const LOCAL_PARTS: &[&str] = &["ann", "ann+x", "bo", "order-1"];
const DOMAINS: &[&str] = &["a.test", "sub.a.test", "b.test", "gmail.com"];
const ACTIONS: &[&str] = &["", "OK", "OK", "DUNNO", "WARN", "TAG", "HOLD", "DISCARD", "DEFER"];
const RECIPIENTS: &[&str] =
    &["amy@our.test", "bob@our.test", "postmaster@our.test", "amy%our.test@our.test", "amy"];
/// From the least to the most severe.
const VERDICTS: [&str; 6] = ["accept", "tag", "hold", "discard", "defer", "reject"];

fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    rng.choice(choices).unwrap()
}

fn address(rng: &mut Rng) -> String {
    let (local, domain) = (pick(rng, LOCAL_PARTS), pick(rng, DOMAINS));
    match rng.u8(..8) {
        0 => format!("SRS0=hh=tt={domain}={local}@{}", pick(rng, DOMAINS)),
        _ => format!("{local}@{domain}"),
    }
}

fn entry(rng: &mut Rng) -> String {
    let (local, domain) = (pick(rng, LOCAL_PARTS), pick(rng, DOMAINS));
    let key = match rng.u8(..8) {
        0 => domain.into(),
        1 => format!("@{domain}"),
        2 => format!("{local}@"),
        3 => format!("{}*@{domain}", &local[..1]),
        4 => format!("{local}@*.test"),
        5 => format!("/^{}/", &local[..2]),
        _ => format!("{local}@{domain}"),
    };
    format!("{key} {}\n", pick(rng, ACTIONS))
}

fn random_site(rng: &mut Rng) -> Site {
    let site = Site::empty();
    let mut configuration = String::new();
    for list in 0..4 {
        site.write(&format!("{list}.txt"), (0..3).map(|_| entry(rng)).collect::<String>());
        configuration += &format!("[[list]]\npath = '{list}.txt'\n");
        for setting in [
            "dry_run = true",
            "feed = true",
            "recipients = ['amy@our.test']",
            pick(rng, &["headers = []", "headers = ['From', 'Reply-To']"]),
        ] {
            if rng.u8(..4) == 0 {
                configuration += &format!("{setting}\n");
            }
        }
    }
    site.configure(&configuration);
    site
}

/// The most severe of the rules that the explanation says decide, and their places.
fn explained(text: &str) -> (&'static str, Vec<&str>) {
    let winners = text.lines().filter_map(|line| line.trim().strip_suffix(": wins"));
    let severity = |line: &str| VERDICTS.iter().position(|verdict| line.ends_with(verdict));
    let worst = winners.clone().filter_map(severity).max().unwrap_or(0);
    let places = winners.filter(|line| severity(line) == Some(worst));
    (VERDICTS[worst], places.map(|line| line.split_once(": ").unwrap().0).collect())
}

#[test]
fn on_random_lists_and_mail() {
    let mut rng = Rng::with_seed(7);
    let mut seen = [0; 6];
    for _ in 0..25 {
        let site = random_site(&mut rng);
        let daemon = site.start();
        let mut milter = daemon.milter();
        for number in 0..12 {
            let sender = address(&mut rng);
            let from = if rng.bool() { sender.clone() } else { address(&mut rng) };
            let headers = [("From", format!("Someone <{from}>")), ("Reply-To", address(&mut rng))];
            let recipient = pick(&mut rng, RECIPIENTS);

            milter.macros('M', "i", &number.to_string());
            milter.mail(format!("<{sender}>"));
            let is_refused_early = milter.rcpt(recipient) != "accept";
            if !is_refused_early {
                headers.iter().for_each(|(name, value)| milter.header(name, value));
                milter.end();
            }
            let logged = site.verdict_where(|line| line["queue_id"] == *number.to_string());

            // A refusal at RCPT comes before the headers.
            let shown = if is_refused_early { &[][..] } else { &headers };
            let lines = shown.iter().map(|(name, value)| format!("{name}: {value}\n"));
            site.write("mail.eml", format!("Subject: x\n{}", lines.collect::<String>()));
            let check = ["check", "--message", "mail.eml", "--recipient", recipient, &sender];
            let text = site.run(&check).stdout;
            let json = site.run(&[&check[..], &["--json"]].concat()).stdout;
            let checked: Value = serde_json::from_str(&json).unwrap();

            for field in ["verdict", "filter", "matched", "list", "line", "rule", "dry_run"] {
                assert_eq!(checked[field], logged[field], "{field}: {logged}\n{text}");
            }
            let (verdict, places) = explained(&text);
            assert_eq!(logged["verdict"], verdict, "{text}");
            assert!(text.starts_with(&format!("{sender}: {verdict}")), "{text}");
            if verdict != "accept" {
                let place = format!("{}.txt:{}", logged["list"].as_str().unwrap(), logged["line"]);
                assert!(places.contains(&place.as_str()), "{logged}\n{text}");
            }
            seen[VERDICTS.iter().position(|&known| known == verdict).unwrap()] += 1;
        }
    }
    assert!(seen.iter().all(|&count| count >= 3), "{seen:?}");
}
