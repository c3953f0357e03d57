//! A second Postfix sends and retries random mail. Each recipient must end with the verdict that
//! a simple model gives it alone.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::host::Host;
use crate::mail::{Mail, Queued, person};
use crate::servers::relay::{Attempt, Relay};
use crate::servers::{Server, exim, postfix, sendmail};
use crate::support::{Daemon, Site, wait_for};

const MESSAGES: usize = 60;
const SENDERS: usize = 12;
const PEOPLE: [&str; 4] = ["amy", "bob", "carl", "postmaster"];
/// From the least to the most severe.
const VERDICTS: [&str; 6] = ["accept", "tag", "hold", "discard", "defer", "reject"];

/// Each is a pattern in which `*` stands for a name.
const PLAIN: &[&str] = &["*@our.example", "*@Our.EXAMPLE"];
const ROUTED: &[&str] =
    &["*%our.example@our.example", "our.example!*@our.example", "*+x@our.example"];

/// What a mail server and its protocol can do.
struct Setting {
    checks_headers: bool,
    takes_routes: bool,
    /// It tells bloomgate who a recipient really is.
    resolves_recipients: bool,
    /// It is told to tag before all recipients are known.
    tags_early: bool,
    /// It drops a recipient at `RCPT`, before a header can refuse the mail.
    discards_early: bool,
}

/// Each list's action by sender: one list for each person but postmaster, then one for everyone.
struct Model(Vec<(&'static str, BTreeMap<usize, &'static str>)>);

struct Sent {
    mail: Mail,
    id: String,
    sender: usize,
    author: usize,
}

impl Model {
    fn random(rng: &mut Rng) -> Self {
        let list = |name| {
            let mut entries = BTreeMap::new();
            // Sender 0 is on no list.
            for sender in 1..SENDERS {
                if rng.u8(..100) < if name == "everyone" { 25 } else { 45 } {
                    entries.insert(sender, rng.choice(VERDICTS).unwrap());
                }
            }
            (name, entries)
        };
        Self(["amy", "bob", "carl", "everyone"].map(list).into())
    }

    fn site(&self, listen: &str) -> Site {
        let site = Site::empty();
        let mut configuration = listen.to_owned();
        for (name, entries) in &self.0 {
            let line = |(sender, action): (_, &&str)| {
                format!("s{sender}.example {}\n", action.replace("accept", "OK"))
            };
            site.write(&format!("{name}.txt"), entries.iter().map(line).collect::<String>());
            configuration += &format!("\n[[list]]\npath = '{name}.txt'\n");
            if *name != "everyone" {
                configuration += &format!("recipients = ['{name}@our.example']\n");
            }
        }
        site.configure(&configuration);
        site
    }

    /// The severity of the first of the named lists that has the sender, and that list.
    fn first_match(&self, lists: &[&str], sender: usize) -> (usize, &'static str) {
        let mut applying = self.0.iter().filter(|(name, _)| lists.contains(name));
        let found = applying.find_map(|(name, entries)| Some((*entries.get(&sender)?, *name)));
        let (verdict, list) = found.unwrap_or(("accept", ""));
        (VERDICTS.iter().position(|&known| known == verdict).unwrap(), list)
    }

    fn verdict(&self, recipient: &str, senders: &[usize], setting: &Setting) -> &'static str {
        let name = person(recipient);
        let is_certain = setting.resolves_recipients || !recipient.contains(['%', '!']);
        let severity = |lists: &[&str]| {
            senders.iter().map(|&sender| self.first_match(lists, sender).0).max().unwrap()
        };
        VERDICTS[match (name, is_certain) {
            ("postmaster", _) if !recipient.contains(['%', '!']) => 0,
            (_, true) => severity(&[name, "everyone"]),
            (_, false) => severity(&[name, "everyone"]).max(severity(&["everyone"])),
        }]
    }
}

fn random_mail(rng: &mut Rng, number: usize, padding: usize, setting: &Setting) -> Sent {
    // Half the mail is told apart only by its header.
    let sender = if rng.bool() && setting.checks_headers { 0 } else { rng.usize(..SENDERS) };
    let author = rng.usize(..SENDERS);
    let mut people = PEOPLE.to_vec();
    rng.shuffle(&mut people);
    people.truncate(rng.usize(1..=4).max(rng.usize(1..=4)));
    let spell = |name| {
        let is_routed = setting.takes_routes && rng.u8(..4) == 0;
        let spelling = rng.choice(if is_routed { ROUTED } else { PLAIN }).unwrap();
        &*spelling.replace('*', name).leak()
    };
    let mail = Mail {
        sender: format!("eve@s{sender}.example"),
        headers: format!("From: Eve <eve@s{author}.example>\nMessage-ID: <m{number:04}@test>"),
        recipients: people.into_iter().map(spell).collect(),
        body: "Hello, and hello again.\n".repeat(padding + 1),
    };
    Sent { mail, id: String::new(), sender, author }
}

fn is_settled(attempts: &[Attempt]) -> bool {
    attempts.iter().any(|attempt| attempt.status != "deferred" || is_listed_defer(attempt))
}

fn is_listed_defer(attempt: &Attempt) -> bool {
    attempt.reply.contains("450 4.7.1")
}

struct Trial<'a> {
    model: &'a Model,
    setting: Setting,
    server: Server<'a>,
    relay: Relay<'a>,
    daemon: Daemon<'a>,
    rng: Rng,
}

impl Trial<'_> {
    fn restart_daemon(mut self) -> Self {
        let site = self.daemon.site;
        // A kill, since a stop would first let messages in flight finish.
        drop(self.daemon);
        self.daemon = site.start();
        self
    }

    /// With `is_rough`, the daemon is killed under way.
    fn run(mut self, is_rough: bool) -> Self {
        let mut sent = Vec::new();
        for number in 0..MESSAGES {
            let padding = if is_rough { MESSAGES + number } else { number };
            let mut message = random_mail(&mut self.rng, number, padding, &self.setting);
            message.id = self.relay.submit(&message.mail);
            sent.push(message);
            if is_rough && number % 20 == 10 {
                self = self.restart_daemon();
            }
        }
        let mut keys = Vec::new();
        let mut to_defer = BTreeSet::new();
        for message in &sent {
            for recipient in &message.mail.recipients {
                let key = (message.id.clone(), person(recipient));
                let senders = [message.sender, message.author];
                if self.setting.checks_headers
                    && self.model.verdict(recipient, &senders, &self.setting) == "defer"
                {
                    to_defer.insert(key.clone());
                }
                keys.push(key);
            }
        }
        let mut round = 1;
        let attempts = loop {
            let attempts = wait_for("each waiting recipient to be tried", || {
                let attempts = self.relay.attempts();
                let is_tried = |own: &Vec<Attempt>| {
                    own.len() >= round || own.last().is_some_and(|last| last.status != "deferred")
                };
                keys.iter().all(|key| attempts.get(key).is_some_and(is_tried)).then_some(attempts)
            });
            self.relay.wait_until_idle();
            // After a restart, one that is to be deferred may hear only 452.
            let is_waiting =
                |key: &&_| !(is_settled(&attempts[*key]) || is_rough && to_defer.contains(*key));
            let Some(waiting) = keys.iter().find(is_waiting) else {
                break attempts;
            };
            round += 1;
            let message = sent.iter().find(|message| message.id == waiting.0).unwrap();
            assert!(
                round < 30,
                "{waiting:?} waits for ever: {:?} {:?}",
                message.mail,
                attempts[waiting]
            );
            if is_rough && round % 2 == 0 && round < 6 {
                self = self.restart_daemon();
            }
            self.relay.try_again();
        };
        let queue = self.server.take_queue();
        let retried = sent.iter().enumerate().filter(|(number, message)| {
            let id = format!("<m{number:04}@test>");
            let copies: Vec<_> = queue.iter().filter(|copy| copy.text.contains(&id)).collect();
            self.verify(message, &copies, &attempts, is_rough) > 1
        });
        assert!(retried.count() >= 5, "too little of the mail had recipients who differ");
        self.relay.drop_waiting_mail();
        self
    }

    /// The recipient's verdict, and what the envelope says unless that settles it at `RCPT`.
    fn expected(&self, message: &Sent, recipient: &str) -> (&'static str, Option<&'static str>) {
        let Self { model, setting, .. } = self;
        let by_envelope = model.verdict(recipient, &[message.sender], setting);
        let is_final = ["defer", "reject"].contains(&by_envelope)
            || (by_envelope == "discard" && setting.discards_early);
        let verdict = if setting.checks_headers && !is_final {
            model.verdict(recipient, &[message.sender, message.author], setting)
        } else {
            by_envelope
        };
        (verdict, (!is_final).then_some(by_envelope))
    }

    /// Returns how many attempts the message took.
    fn verify(
        &self,
        message: &Sent,
        copies: &[&Queued],
        attempts: &BTreeMap<(String, &'static str), Vec<Attempt>>,
        is_rough: bool,
    ) -> usize {
        let Self { model, setting, .. } = self;
        let mut verdicts = BTreeSet::new();
        let mut at_rcpt = BTreeSet::new();
        let mut taken = 0;
        for recipient in &message.mail.recipients {
            let name = person(recipient);
            let own = &attempts[&(message.id.clone(), name)];
            let is_own = |copy: &&&Queued| copy.recipients.iter().any(|to| person(to) == name);
            let copies: Vec<_> = copies.iter().filter(is_own).collect();
            let last = own.last().unwrap();
            let result = match (last.status.as_str(), &copies[..]) {
                ("sent", [copy]) => copy.fate().settled(),
                ("sent", []) => "discard".into(),
                ("bounced", []) if last.reply.contains("550 5.7.1") => "reject".into(),
                ("deferred", []) => "defer".into(),
                _ => "lost, or delivered twice".into(),
            };
            let (expected, undecided) = self.expected(message, recipient);
            // The sender hears the refusal of the message for a recipient that was dropped, too.
            let by_all = model.verdict(recipient, &[message.sender, message.author], setting);
            let expected =
                if setting.discards_early && result == by_all { by_all } else { expected };
            assert_eq!(result, expected, "{recipient}: {:#?} {own:#?} {copies:#?}", message.mail);
            for tag in copies.iter().flat_map(|copy| copy.tags()) {
                let list = tag.strip_prefix("listed; list=").unwrap();
                assert!([name, "everyone", "*"].contains(&list), "{name} sees {tag}");
            }

            verdicts.insert(expected);
            let (_, list) = model.first_match(&[name, "everyone"], message.sender);
            if let Some(by_envelope) = undecided {
                let is_named = setting.tags_early && by_envelope == "tag";
                at_rcpt.insert((by_envelope, if is_named { list } else { "" }));
            }
            taken = taken.max(own.iter().position(is_listed_defer).map_or(own.len(), |at| at + 1));
        }
        let allowed = match verdicts.len() {
            _ if is_rough => usize::MAX,
            1 if at_rcpt.len() <= 1 => 1,
            groups => groups.max(at_rcpt.len()) + 1,
        };
        assert!(taken <= allowed, "{taken} attempts for {verdicts:?}: {:#?}", message.mail);
        taken
    }
}

fn send_random_mail<'a>(
    host: &'a Host,
    listen: &str,
    setting: Setting,
    start: impl FnOnce() -> Server<'a>,
) {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut rng = Rng::with_seed(seed);
    let model = Model::random(&mut rng);
    let site = model.site(listen);
    let daemon = site.start();
    let trial = Trial {
        model: &model,
        setting,
        server: start(),
        relay: Relay::start(host, ""),
        daemon,
        rng,
    };
    trial.run(false).run(true);
}

const MILTER: Setting = Setting {
    checks_headers: true,
    takes_routes: true,
    resolves_recipients: true,
    tags_early: false,
    discards_early: false,
};

#[test]
#[ignore = "needs root and Postfix"]
fn to_postfix_with_the_milter() {
    let host = postfix::host();
    let start = || postfix::start(&host, &crate::postfix_milter::main_cf());
    send_random_mail(&host, "[listen]", MILTER, start);
}

#[test]
#[ignore = "needs root and Postfix"]
fn to_postfix_with_the_policy_service() {
    let [listen, main_cf] = crate::postfix_policy::over_tcp();
    let host = postfix::host();
    let setting =
        Setting { checks_headers: false, resolves_recipients: false, tags_early: true, ..MILTER };
    send_random_mail(&host, &listen, setting, || postfix::start(&host, &main_cf));
}

#[test]
#[ignore = "needs root, Postfix and Sendmail"]
fn to_sendmail() {
    let host = sendmail::host();
    let start = || sendmail::start(&host, &crate::sendmail::over_tcp());
    send_random_mail(&host, "[listen]", MILTER, start);
}

#[test]
#[ignore = "needs root, Postfix and Exim"]
fn to_exim() {
    let [listen] = crate::support::manual::snippets("exim", "Turn the listener on");
    let host = exim::host();
    let setting =
        Setting { takes_routes: false, discards_early: true, resolves_recipients: false, ..MILTER };
    send_random_mail(&host, &listen, setting, || crate::exim::start(&host, ""));
}
