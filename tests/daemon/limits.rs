//! Past a limit comes a clear refusal, and other mail still flows.

use bloomgate::bloom::{BloomFilter, KeyHash};
use bloomgate::limits;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::support::milter::{CLEAN, Milter, RECIPIENT, connect, packet};
use crate::support::{Daemon, Site, wait_until};

/// Starts the daemon under a shell's `ulimit`.
fn start_limited<'a>(site: &'a Site, limit: &str) -> Daemon<'a> {
    site.spawn(site.limited_command(limit, "run")).ready()
}

/// 300 MB of data, which a daemon that kept what it was sent would pass.
const MEMORY_CAP: &str = "-d 300000";

#[test]
fn padding_does_not_smuggle_a_listed_sender_through() {
    let site = Site::with_list("junk.test");
    let daemon = start_limited(&site, MEMORY_CAP);
    let mut milter = daemon.milter();
    let addresses =
        |count: usize| (0..count).map(|n| format!("u{n}@ok.test, ")).collect::<String>();
    assert_eq!(milter.message(CLEAN, &addresses(limits::HEADER_ADDRESSES), &[RECIPIENT]), "accept");
    for (padding, refusal) in [
        (addresses(limits::HEADER_ADDRESSES - 1), "550"),
        ("(".repeat(200_000), "550"),
        (format!("\"{} ", "\\\"".repeat(100_000)), "550"),
        (format!("x@{}ok.test,", "a.".repeat(2000)), "550"),
        (
            addresses(limits::HEADER_ADDRESSES),
            "552 5.3.4 Refused: a header holds too many addresses",
        ),
        (" ".repeat(limits::HEADER_BYTES), "552 5.3.4 Refused: an address header is too long"),
        (
            "x".repeat(limits::ADDRESS_BYTES),
            "552 5.3.4 Refused: an address in a header is too long",
        ),
    ] {
        let from = format!("{padding}a@junk.test");
        assert!(milter.message(CLEAN, &from, &[RECIPIENT]).starts_with(refusal), "{refusal}");
        assert_eq!(milter.message(CLEAN, &from, &["postmaster"]), "accept");
    }
    assert!(milter.sender(&format!("a@{}junk.test", "a.".repeat(2000))).starts_with("550"));
    assert!(milter.sender(&format!("a@{}junk.test", "a.".repeat(9000))).starts_with("552"));

    for (name, refusal) in [("X-Padding", "550"), ("From", "552")] {
        milter.mail(format!("<{CLEAN}>"));
        milter.rcpt(RECIPIENT);
        (0..50_000).for_each(|_| milter.header(name, ""));
        milter.header("From", "a@junk.test");
        assert!(milter.end().starts_with(refusal), "{name}");
    }
}

#[test]
fn recipients_past_the_limit_are_deferred() {
    let site = Site::with_list("junk.test");
    let daemon = site.start();
    let mut milter = daemon.milter();
    milter.mail(format!("<{CLEAN}>"));
    (0..limits::RECIPIENTS)
        .for_each(|n| assert_eq!(milter.rcpt(&format!("r{n}@our.test")), "accept"));
    assert!(milter.rcpt(RECIPIENT).starts_with("452 4.5.3"));
    milter.header("From", "a@junk.test");
    assert!(milter.end().starts_with("550"));
    site.verdict_where(|line| line["more_recipients"].as_u64() > Some(49_000));
}

#[test]
fn an_oversized_request_is_refused_before_it_is_read() {
    let site = Site::with_list("junk.test");
    let daemon = start_limited(&site, MEMORY_CAP);
    let mut milter = daemon.milter();
    milter.socket.write_all(b"\xff\xff\xff\xffL").unwrap();
    assert_eq!(milter.answer(), "451 4.3.0 The sender cannot be checked: a packet is too long");
    assert_eq!(milter.answer(), "closed");

    let (mut policy, mut answer) = (connect(&daemon.listener("policy")), String::new());
    policy.write_all(&vec![b'x'; limits::REQUEST_BYTES + 1]).unwrap();
    policy.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("action=451 4.3.0"), "{answer}");
}

#[test]
fn connections_together_cannot_hold_more_than_the_budget() {
    let site = Site::with_list("junk.test");
    let daemon = start_limited(&site, MEMORY_CAP);
    let endpoint = daemon.listener("milter");
    let unfinished =
        [&(limits::REQUEST_BYTES as u32).to_be_bytes()[..], &vec![b'L'; limits::REQUEST_BYTES - 1]]
            .concat();
    let hog = |_| {
        let mut milter = Milter::open(&endpoint);
        let _ = milter.socket.write_all(&unfinished);
        milter
    };
    let _hogs: Vec<_> = (0..400).map(hog).collect();
    daemon.wait_for_stderr("all connections together hold too much");
    let mut milter = daemon.milter();
    assert!(milter.refuses("a@junk.test") && !milter.refuses(CLEAN));
}

#[test]
fn five_thousand_idle_and_dribbling_connections_do_not_stop_mail() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let site = Site::with_list("junk.test");
    let daemon = start_limited(&site, "-S -n 1024");
    let endpoint = daemon.listener("milter");
    let mut crowd: Vec<_> = (0..5000).map(|_| Milter::open(&endpoint)).collect();
    crowd.iter_mut().step_by(2).for_each(|milter| milter.socket.write_all(&[0]).unwrap());
    assert_eq!(daemon.status()["connections"], 5000);
    assert!(daemon.milter().refuses("a@junk.test") && crowd[1].refuses("a@junk.test"));
    drop(crowd);
    wait_until("the connections to close", || daemon.status()["connections"] == 0);
}

#[test]
fn when_descriptors_run_out_idle_connections_make_way() {
    let site = Site::with_list("junk.test");
    let daemon = start_limited(&site, "-n 128");
    let endpoint = daemon.listener("milter");
    let _crowd: Vec<_> = (0..300).map(|_| connect(&endpoint)).collect();
    assert!(daemon.milter().refuses("a@junk.test"));
    daemon.save("list.txt", "new.test");
    assert!(daemon.milter().refuses("a@new.test"));
    daemon.wait_for_stderr("closing idle connections");
}

#[test]
fn a_million_equal_entries_load_and_the_first_wins() {
    let site =
        Site::with_list("same@x.test REJECT\nsame@x.test OK\n".repeat(500_000) + "last@x.test\n");
    let daemon = start_limited(&site, MEMORY_CAP);
    let mut milter = daemon.milter();
    assert!(
        milter.refuses("last@x.test")
            && !milter.refuses("other@x.test")
            && milter.refuses("same@x.test")
    );
    assert_eq!(site.verdict_where(|line| line["sender"] == "same@x.test")["line"], 1);
    daemon.wait_for_stderr("line 1 has the same entry");
}

/// Pairs of 32-byte texts. murmur3 cannot tell apart the keys made of one text from each pair.
///
/// Each pair starts with 16 random bytes a side. Each further word is then searched for, so that
/// the half of the hash's state that it feeds comes out equal on both sides.
fn colliding_pairs(count: usize) -> Vec<[String; 2]> {
    const FACTORS: [u64; 2] = [0x87c3_7b91_1142_53d5, 0x4cf5_ad43_2745_937f];
    const ALPHABET: &[u8] = b"abcdefghijklmnopqrstuvwxyz0123456789-_$%&~{}|'`";
    let inverse =
        |odd: u64| (0..6).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))));
    let (inverses, word_turns, state_turns) = (FACTORS.map(inverse), [31, 33], [27, 31]);
    let sum = |state: [u64; 2], half: usize, word: u64| {
        let mixed = word
            .wrapping_mul(FACTORS[half])
            .rotate_left(word_turns[half])
            .wrapping_mul(FACTORS[1 - half]);
        (state[half] ^ mixed).rotate_left(state_turns[half]).wrapping_add(state[1 - half])
    };
    let word_for = |state: [u64; 2], half: usize, sum: u64| {
        let mixed = sum.wrapping_sub(state[1 - half]).rotate_right(state_turns[half]) ^ state[half];
        mixed
            .wrapping_mul(inverses[1 - half])
            .rotate_right(word_turns[half])
            .wrapping_mul(inverses[half])
    };
    let mut rng = fastrand::Rng::with_seed(4);
    let mut random = || {
        u64::from_le_bytes(rng.u64(..).to_le_bytes().map(|byte| ALPHABET[usize::from(byte % 32)]))
    };
    let mut states = [[0; 2]; 2];
    let mut pair = |_| {
        let mut texts = [String::new(), String::new()];
        for (half, is_searched) in [(0, false), (1, false), (0, true), (1, true)] {
            let words = loop {
                let word = random();
                let twin = if is_searched {
                    word_for(states[1], half, sum(states[0], half, word))
                } else {
                    random()
                };
                if twin.to_le_bytes().iter().all(|byte| ALPHABET.contains(byte)) {
                    break [word, twin];
                }
            };
            for ((state, text), word) in states.iter_mut().zip(&mut texts).zip(words) {
                state[half] = sum(*state, half, word)
                    .wrapping_mul(5)
                    .wrapping_add([0x52dc_e729, 0x3849_5ab5][half]);
                text.extend(word.to_le_bytes().map(char::from));
            }
        }
        texts
    };
    (0..count).map(&mut pair).collect()
}

#[test]
fn keys_with_one_murmur3_hash_are_told_apart() {
    let pairs = colliding_pairs(15);
    let key = |bits: usize| {
        (0..15).map(|bit| &*pairs[bit][bits >> bit & 1]).chain(["@x.test"]).collect::<String>()
    };
    let mut filter = BloomFilter::new(1000, 1e-9);
    filter.insert(KeyHash::of(key(0).as_bytes()));
    assert!((0..1 << 15).all(|bits| filter.might_contain(KeyHash::of(key(bits).as_bytes()))));

    let site =
        Site::with_list((0..1 << 15).step_by(2).map(|bits| key(bits) + "\n").collect::<String>());
    let daemon = start_limited(&site, MEMORY_CAP);
    let mut milter = daemon.milter();
    (0..1 << 15).step_by(37).for_each(|bits| assert_eq!(milter.refuses(&key(bits)), bits % 2 == 0));
}

#[test]
fn patterns_past_their_limits_are_refused() {
    let globs = |count| (0..count).map(|n| format!("*@d{n}.*\n")).collect::<String>();
    let site = Site::with_list(globs(limits::GLOBS));
    site.run(&["check", "a@d99999.test"]).assert(1, &["list.txt:100000"]);
    site.write("list.txt", globs(limits::GLOBS + 1));
    site.run(&["run"]).assert(78, &["limit of 100,000 globs"]);
    site.write("list.txt", "/a/\n".repeat(limits::EXPRESSIONS + 1));
    site.run(&["run"]).assert(78, &["limit of 10,000 regular expressions"]);
    site.write(
        "list.txt",
        format!("/(a{{1000}}){{1000}}/\n{}*@x.test\n/(a*)*b@/\n", "a".repeat(3000)),
    );
    site.run(&["lint"]).assert(
        1,
        &["list.txt:1: skipped", "size limit", "list.txt:2: skipped", "limit of 2048 bytes"],
    );
    site.run(&["check", &format!("{}@x.test", "a".repeat(4000))]).assert(0, &[]);
}

#[test]
fn connections_that_never_read_their_answers_hold_little() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let site = Site::with_list(format!("junk.test REJECT {}", "x".repeat(370)));
    let daemon = start_limited(&site, "-d 120000");
    let endpoint = daemon.listener("milter");
    let burst = [packet(b'M', &[b"<a@junk.test>"]), packet(b'R', &[]).repeat(800)].concat();
    let deaf = |_| {
        let mut milter = Milter::open(&endpoint);
        milter.socket.write_all(&burst).unwrap();
        milter
    };
    let mut crowd: Vec<_> = (0..600).map(deaf).collect();
    assert!(!daemon.milter().refuses(CLEAN));
    assert!((0..800).all(|_| crowd[0].answer().starts_with("550")));
}

#[test]
fn a_message_that_costs_too_much_is_deferred_while_other_mail_flows() {
    let expression = |number| format!("/([a-z]{{1,{number}}}x?){{80}}[0-9][@.]/\n");
    let site = Site::with_list((60..90).map(expression).collect::<String>());
    let daemon = site.start();
    let mut costly = daemon.milter();
    let addresses = (0..60).map(|number| format!("{}@d{number}.test,", "a".repeat(4000)));
    costly.mail(format!("<{CLEAN}>"));
    assert_eq!(costly.rcpt(RECIPIENT), "accept");
    costly.header("From", addresses.collect::<String>());
    costly.send(b'E', &[]);

    assert!(!daemon.milter().refuses(CLEAN));
    assert!(costly.answer().starts_with("451 4.3.0"));
    let deferred = site.verdict_where(|line| line["verdict"] == "defer");
    assert_eq!(deferred["reason"], "the message takes too long to check");
    assert_eq!(site.verdicts()[0]["verdict"], "accept");
}
