//! The fuzzers' properties, on seeded mutations of a few sound inputs.

mod grammar;
mod targets;

fn mutations(property: fn(&[u8]), rounds: usize, seeds: &[&[u8]]) {
    let mut rng = fastrand::Rng::with_seed(10);
    for _ in 0..rounds {
        let mut input = seeds[rng.usize(..seeds.len())].to_vec();
        for _ in 0..rng.usize(..5) {
            let (at, donor) = (rng.usize(..input.len()), seeds[rng.usize(..seeds.len())]);
            let start = rng.usize(..donor.len());
            let piece = &donor[start..rng.usize(start..donor.len()) + 1];
            match rng.u8(..4) {
                0 => input[at] = rng.u8(..),
                1 => input[at] = piece[0],
                2 => drop(input.splice(at..at, piece.iter().copied())),
                _ => {
                    drop(input.splice(at..input.len().min(at + piece.len()), piece.iter().copied()))
                }
            }
        }
        if std::panic::catch_unwind(|| property(&input)).is_err() {
            panic!("the input was b\"{}\"", input.escape_ascii());
        }
    }
}

#[test]
fn milter() {
    let session = |packets: &[&str]| -> Vec<u8> {
        packets
            .iter()
            .flat_map(|packet| [&(packet.len() as u32).to_be_bytes(), packet.as_bytes()].concat())
            .collect()
    };
    let remote = session(&[
        "Chost\x004\0\x19192.0.2.1\0",
        "DMi\0AB\0{mail_addr}\0a@hold.test\0",
        "M<a@junk.test>\0",
        "R<b@our.test>\0",
        "R<postmaster>\0",
        "LFrom\0tag@x.test\0",
        "E",
        "A",
        "Q",
    ]);
    let local = session(&[
        "Ma@void.test\0",
        "Rb@our.test\0",
        "Rabuse@our.test\0",
        "T",
        "LFrom\0\"x\" (y) <a@junk.test>\0",
        "E",
        "K",
    ]);
    mutations(targets::milter, 30_000, &[&remote, &local]);
}

#[test]
fn policy() {
    let postfix = b"protocol_state=RCPT\ninstance=1\nsender=a@hold.test\nrecipient=b@our.test\n\ninstance=1\nsender=a@void.test\n\n";
    let exim = b"protocol_state=END-OF-MESSAGE\r\nsender=\"a\"@junk.test\r\nrecipients=a@b, \"c,\"@d\r\nheader_from=tag@x\r\n\r\n";
    mutations(targets::policy, 30_000, &[postfix, exim]);
}

#[test]
fn address() {
    let seeds = [
        "\"A \\\" b\" (c (d)) <@e,@f:G.h+i@[IPv6:::1]>",
        "Team: =?a?q?b?= É\u{301}ς@Bücher。test.;",
        "SRS1=a=b.c==d=e=f.g=prvs=h=i@j!k",
    ];
    mutations(targets::address, 100_000, &seeds.map(str::as_bytes));
}

#[test]
fn list() {
    let lines = b"a@x.test OK\n*@y*.test\n # c\n  550 5.1.1 text\nif /a/\n/b+/i ERROR:4.2.2:\"450 x\"\nendif\nA <b@c.d>; e@f.g\r\n";
    let [once, postfix, often] = [0, 1, 240].map(|choice| [&[choice], &lines[..]].concat());
    mutations(
        targets::list,
        8000,
        &[
            &once,
            &often,
            &postfix,
            b"\x00x.test to=a@b.test, \"c d\"@e.test,\n .f.test until=2027-03-01\n OK\nlogin:a@b\n",
            b"\x08*@x.t* client=[::1]/9 signed=@p.test until=2027-03-01T10:00:00+01:00 450 x\n",
            b"\x02/a+@/iu SYMBOL:3\nx.test -1\n",
            b"\x03.*@x\\.test$\n^[a b]+@ OK\n",
            b"\x04id;mail\n1;\"a@x.test\"\n2;\"b\nc\";y.test\n",
            b"\x05[\"a@x.test\", [1],\n\"\\u00e9.test\"]",
            b"\x05{\"l\": [{\"e\": \"a@x.test\"}, {\"e\": \"y.test\", \"ok\": true}]}",
        ],
    );
}

#[test]
fn undamaged_state_reopens() {
    targets::state(b"\x02");
}

#[test]
fn state() {
    mutations(
        targets::state,
        3000,
        &[b"\0\x09\0\0", b"\x01\0\x99\x07", b"\x02\0\x10\xff\x02\0\x01", b"\x03\x01\x20\x09"],
    );
}

#[test]
fn edit() {
    let files: [&[u8]; 3] = [
        b"# c\r\na.test  # why\r\n B@a.test to=amy@our.test,bob@our.test\r\n   DEFER later\r\nc.test",
        b"0.0.0.0 x.test a.test y.test\nb@a.test until=2001-01-01 OK\nif /a/\n/b/ TAG\nendif\n",
        b"A <b@a.test>; c@d.test\nblacklist_from b@a.test *@e.test\na.test to=amy@our.test OK\n",
    ];
    let seeds: Vec<_> =
        (0..32).flat_map(|choice| files.map(|file| [&[choice], file].concat())).collect();
    mutations(targets::edit, 6000, &Vec::from_iter(seeds.iter().map(Vec::as_slice)));
}

#[test]
fn a_followers_saved_copy_reopens() {
    (0..3).for_each(|part| targets::fleet(&[part]));
}

#[test]
fn fleet() {
    mutations(
        targets::fleet,
        3000,
        &[b"\0\x01\0\x07", b"\x01\x01\x90\x02\0\x10\xff", b"\x02\0\x0e\x09"],
    );
}
