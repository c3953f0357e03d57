//! Random lists with conditions, and the verdict that docs/conditions.md gives, found the slow way.

pub mod interfaces;

use fastrand::Rng;

/// Each sender with the keys that match it, in the manual's order. Patterns of one rank share a place.
const SENDERS: [(&str, &[&[&str]]); 4] = [
    (
        "eve+x@m.bad.test",
        &[
            &["eve+x@m.bad.test"],
            &["eve@m.bad.test"],
            &["e*@m.bad.test"],
            &["@m.bad.test"],
            &["m.bad.test"],
            &[".bad.test"],
            &["bad.test"],
            &["eve@"],
            &["/^eve/", "*@*bad.t*"],
        ],
    ),
    ("joe@bad.test", &[&["joe@bad.test"], &["@bad.test"], &["bad.test"], &["*@*bad.t*"]]),
    ("eve@ok.test", &[&["ok.test"], &["eve@"], &["/^eve/"]]),
    ("ida@clean.test", &[]),
];
const LOGINS: [(&str, &[&[&str]]); 3] = [
    ("Carl@Our.test", &[&["login:carl@our.test"], &["login:carl"]]),
    ("carl", &[&["login:carl"]]),
    ("dora", &[&["login:dora"]]),
];
/// Each recipient with the values of `to=` for its address, and those for its domain.
const RECIPIENTS: [(&str, [&[&str]; 2]); 5] = [
    ("amy@our.test", [&["amy@our.test"], &["@our.test", "our.test"]]),
    ("Amy+x@our.test", [&["amy+x@our.test", "amy@our.test"], &["@our.test", "our.test"]]),
    ("bob@our.test", [&["bob@our.test"], &["@our.test", "our.test"]]),
    ("amy@sub.our.test", [&[], &[".our.test", "our.test"]]),
    ("postmaster@our.test", [&[], &["@our.test", "our.test"]]),
];
const SCOPES: [&str; 7] = [
    "amy@our.test",
    "amy+x@our.test",
    "bob@our.test",
    "@our.test",
    "our.test",
    ".our.test",
    "x.test",
];
/// Each client with the networks that hold it.
const CLIENTS: [(&str, &[&str]); 3] = [
    ("192.0.2.1", &["192.0.2.0/24", "192.0.2.1"]),
    ("192.0.2.200", &["192.0.2.0/24"]),
    ("2001:db8::1", &["2001:db8::/32"]),
];
/// Each signer with the values of `signed=` that name it.
const SIGNERS: [(&str, &[&str]); 3] = [
    ("", &[]),
    ("pal.test", &["pal.test", "@pal.test"]),
    ("m.pal.test", &["pal.test", ".pal.test"]),
];
/// In order. Every one of these holds at the moments up to its own position in [`MOMENTS`].
const EXPIRIES: [&str; 3] = ["2001-03-01", "2001-03-02T10:00:00+02:00", "2999-01-01"];
const MOMENTS: [&str; 4] =
    ["2001-03-01T23:59:59Z", "2001-03-02T00:00:00Z", "2001-03-02T08:00:00Z", "2999-01-02"];
/// The position in [`MOMENTS`] that is like the present.
const PRESENT: usize = 2;
const ACTIONS: [(&str, Option<&str>); 8] = [
    ("", Some("reject")),
    ("OK", Some("accept")),
    ("OK", Some("accept")),
    ("TAG", Some("tag")),
    ("HOLD", Some("hold")),
    ("DISCARD", Some("discard")),
    ("DEFER", Some("defer")),
    ("DUNNO", None),
];
pub const VERDICTS: [&str; 6] = ["accept", "tag", "hold", "discard", "defer", "reject"];

struct Entry {
    key: &'static str,
    to: Vec<&'static str>,
    until: Option<usize>,
    clients: Vec<&'static str>,
    signers: Vec<&'static str>,
    action: (&'static str, Option<&'static str>),
}

pub struct Mail {
    sender: usize,
    login: Option<usize>,
    client: usize,
    signer: usize,
    moment: usize,
    pub recipients: Vec<usize>,
}

fn some_of(rng: &mut Rng, one_in: u8, choices: &[&'static str]) -> Vec<&'static str> {
    let count = if rng.u8(..one_in) == 0 { rng.usize(1..=2) } else { 0 };
    rng.choose_multiple(choices.iter().copied(), count)
}

impl Entry {
    fn random(rng: &mut Rng) -> Self {
        let subjects = if rng.u8(..8) == 0 { &LOGINS[..] } else { &SENDERS[..3] };
        let (_, keys) = rng.choice(subjects).unwrap();
        Self {
            key: rng.choice(keys.concat()).unwrap(),
            to: some_of(rng, 2, &SCOPES),
            until: (rng.u8(..3) == 0).then(|| rng.usize(..EXPIRIES.len())),
            clients: some_of(rng, 4, &["192.0.2.0/24", "192.0.2.1", "2001:db8::/32"]),
            signers: some_of(rng, 4, &["pal.test", "@pal.test", ".pal.test"]),
            action: rng.choice(ACTIONS).unwrap(),
        }
    }

    fn line(&self, rng: &mut Rng) -> String {
        let until: Vec<_> = self.until.iter().map(|&until| EXPIRIES[until]).collect();
        let all = [
            ("to", &self.to),
            ("until", &until),
            ("client", &self.clients),
            ("signed", &self.signers),
        ];
        let given = all.iter().filter(|(_, values)| !values.is_empty());
        let comma = rng.choice([",", ", "]).unwrap();
        let mut words: Vec<_> =
            given.map(|(name, values)| format!("{name}={}", values.join(comma))).collect();
        rng.shuffle(&mut words);
        format!("{} {} {}\n", self.key, words.join("\t"), self.action.0)
    }

    fn has_conditions(&self) -> bool {
        self.until.is_some() || !self.clients.is_empty() || !self.signers.is_empty()
    }

    fn holds(&self, mail: &Mail) -> bool {
        let allows = |named: &[&str], met: &[&str]| {
            named.is_empty() || met.iter().any(|it| named.contains(it))
        };
        self.until.is_none_or(|until| mail.moment <= until)
            && allows(&self.clients, CLIENTS[mail.client].1)
            && allows(&self.signers, SIGNERS[mail.signer].1)
    }
}

impl Mail {
    /// Unsigned mail at the present, to one or more recipients.
    pub fn random(rng: &mut Rng) -> Self {
        let count = rng.usize(1..=3);
        Self {
            sender: rng.usize(..SENDERS.len()),
            login: (rng.u8(..5) == 0).then(|| rng.usize(..LOGINS.len())),
            client: rng.usize(..CLIENTS.len()),
            signer: 0,
            moment: PRESENT,
            recipients: rng.choose_multiple(0..RECIPIENTS.len(), count),
        }
    }

    pub fn at_any_time(self, rng: &mut Rng) -> Self {
        Self { moment: rng.usize(..MOMENTS.len()), ..self }
    }

    pub fn perhaps_signed(self, rng: &mut Rng) -> Self {
        Self { signer: rng.usize(..SIGNERS.len()), ..self }
    }

    pub fn sender(&self) -> &'static str {
        SENDERS[self.sender].0
    }

    pub fn login(&self) -> Option<&'static str> {
        self.login.map(|login| LOGINS[login].0)
    }

    pub fn client(&self) -> &'static str {
        CLIENTS[self.client].0
    }

    pub fn signer(&self) -> &'static str {
        SIGNERS[self.signer].0
    }

    pub fn time(&self) -> &'static str {
        MOMENTS[self.moment]
    }
}

pub fn recipient(number: usize) -> &'static str {
    RECIPIENTS[number].0
}

pub struct ModelList {
    entries: Vec<Entry>,
    pub text: String,
}

impl ModelList {
    pub fn random(rng: &mut Rng) -> Self {
        let entries: Vec<_> = (0..rng.usize(5..60)).map(|_| Entry::random(rng)).collect();
        let text = entries.iter().map(|entry| entry.line(rng)).collect();
        Self { entries, text }
    }

    /// The position of the entry that wins.
    fn winner(&self, mail: &Mail, recipient: usize) -> Option<usize> {
        let keys = match mail.login {
            Some(login) => LOGINS[login].1,
            None if RECIPIENTS[recipient].0.starts_with("postmaster") => &[],
            None => SENDERS[mail.sender].1,
        };
        let [own_address, own_domain] = RECIPIENTS[recipient].1;
        for scopes in [own_address, own_domain, &[""]] {
            for equals in keys {
                for scope in scopes {
                    let counts = |entry: &Entry| {
                        let is_for_scope =
                            entry.to.contains(scope) || (entry.to.is_empty() && scope.is_empty());
                        is_for_scope && equals.contains(&entry.key) && entry.holds(mail)
                    };
                    let Some(first) = self.entries.iter().position(counts) else { continue };
                    let goes_before = |entry: &Entry| {
                        counts(entry)
                            && entry.key == self.entries[first].key
                            && entry.has_conditions()
                    };
                    return self.entries.iter().position(goes_before).or(Some(first));
                }
            }
        }
        None
    }

    /// The verdict, and the line that is behind it.
    pub fn judge(&self, mail: &Mail, recipient: usize) -> (&'static str, Option<usize>) {
        let winner = self.winner(mail, recipient);
        let verdict = winner.and_then(|winner| self.entries[winner].action.1);
        (verdict.unwrap_or("accept"), winner.map(|winner| winner + 1))
    }
}
