use super::*;

fn envelope(raw: &str) -> String {
    Address::from_envelope(raw).to_string()
}

fn header(value: &str) -> Vec<String> {
    let addresses = header_addresses(value, 100).unwrap();
    addresses.iter().map(Address::to_string).collect()
}

#[test]
fn envelope_spellings_that_mtas_accept_are_one_address() {
    for raw in [
        "kim@post.test",
        "<KIM@Post.TEST>",
        "< kim@post.test >",
        "<<kim@post.test>>",
        "Kim<kim@post.test>",
        "<Kim Lee <kim@post.test>>",
        "<kim(note)@post.test>",
        "<kim@(a (nested) note)post.test>",
        "<kim @ post . test>",
        "<kim@post.test;>",
        "<kim@post.test,>",
        "<kim@post.test..>",
        "<@one.test,@two.test:kim@post.test>",
        "<\"kim\"@post.test>",
        "<k\\im@post.test>",
        "<kim@\"post.test\">",
        "<kim@post\\.test>",
        "<team:kim@post.test;>",
        "<post.test!kim>",
        "<\"kim@post.test\">",
        "<kim@ｐｏｓｔ。test>",
    ] {
        assert_eq!(envelope(raw), "kim@post.test", "{raw}");
    }
}

#[test]
fn unusual_envelopes_keep_their_meaning() {
    for (raw, expected) in [
        ("<>", "<>"),
        ("", "<>"),
        ("< >", "<>"),
        ("<Postmaster>", "postmaster"),
        ("<\"a b\"@x.test>", "\"a b\"@x.test"),
        ("<\"a>b\"@x.test>", "\"a>b\"@x.test"),
        ("<a@y.test@x.test>", "\"a@y.test\"@x.test"),
        ("<@x.test>", "\"\"@x.test"),
        ("<a@[IPv6:2001:DB8:0::1]>", "a@[ipv6:2001:db8::1]"),
        ("<RE\u{301}MI@Bücher.test>", "rémi@xn--bcher-kva.test"),
        ("<ΟΔΟΣ@x.test>", "οδοσ@x.test"),
        ("<a@\u{fffd}.Bücher.test>", "a@\u{fffd}.xn--bcher-kva.test"),
    ] {
        assert_eq!(envelope(raw), expected);
    }
}

#[test]
fn a_header_cannot_hide_an_address() {
    for value in [
        "kim@post.test",
        "Kim <kim@post.test>",
        "\"Lee, Kim\"\n\t<kim@post.test>",
        "=?utf-8?q?K=C3=ADm?= <kim@post.test>",
        "=?utf-8?q?\"?= <kim@post.test> \"",
        "\"kim\"@post.test",
        "<\"k\\im\"@post.test>",
        "kim@(x)post.test",
        "<@relay.test:kim@post.test>",
        "Kim Lee kim@post.test",
        "Dr. kim@post.test",
        "\"Kim Lee\"kim@post.test",
        "Kim <kim@post.test",
        "\"Kim <kim@post.test>",
        "(Kim <kim@post.test>",
        "Kim <amy@ok.test> <kim@post.test>",
        "kim@post.test <amy@ok.test>",
        "'kim@post.test'",
        "Kim . kim@post.test",
        "kim@post.test .NET team",
        "Kim\u{fffd}kim@post.test\u{fffd}",
        "«kim@post.test»",
        "Kim \\<kim@post.test\\>",
        "kim@post.test?subject=x",
        "<\u{200b}kim@post.test>",
        "Kim [mailto:kim@post.test]",
        "Kim\u{a0}kim@post.test",
        "Team: amy@ok.test, kim@post.test;",
        "kim@post.test@ok.test",
        "<kim@post.test\0>",
    ] {
        assert!(header(value).contains(&"kim@post.test".into()), "{value}");
    }
}

#[test]
fn names_comments_and_routes_are_not_addresses() {
    for value in [
        "\"kim@post.test\" <amy@ok.test>",
        "\"Kim \\\"<kim@post.test>\" <amy@ok.test>",
        "amy@ok.test (kim@post.test)",
        "amy@ok.test (on (behalf of) <kim@post.test>)",
        "=?utf-8?q?kim=40post.test?= <amy@ok.test>",
        "=?utf-8?q?kim@post.test?= <amy@ok.test>",
        "Deals @ post.test <amy@ok.test>",
        "Support@Work <amy@ok.test>",
        "Promo @ Shop, Inc <amy@ok.test>",
        "Promo @ post.test [News] <amy@ok.test>",
        "@post.test <amy@ok.test>",
        "<@post.test,@relay.test:amy@ok.test>",
    ] {
        assert_eq!(header(value), ["amy@ok.test"], "{value}");
    }
    for value in ["", "nobody:;", "<>", "word (kim@post.test)"] {
        assert!(header(value).is_empty(), "{value}");
    }
}

#[test]
fn encoded_words_are_decoded_where_a_reader_would_see_an_address() {
    for value in [
        "=?utf-8?Q?Kim_=3Ckim=40post=2Etest=3E?=",
        "=?UTF-8?B?S2ltIDxraW1AcG9zdC50ZXN0Pg==?=",
        "=?utf-8?q?Kim_=3Ckim=40po?=\n =?iso-8859-1?q?st.test=3E?=",
        "\"=?utf-8?q?Kim_=3Ckim=40post.test=3E?=\"",
        "=?utf-8?q?kim=40post.test?= <>",
        "=?utf-16le?q?k=00i=00m=00?==?utf-8?q?=40post.test?=",
        "Kim <=?utf-8?Q?kim?=@post.test>",
        "Kim <=?utf-8?q?k?= =?utf-8?q?im?=@post.test>",
        "<k=?utf-8?q?im?=@post.test>",
        "<\"=?utf-8?q?kim?=\"@post.test>",
        "<kim@=?utf-8?q?post.test?=>",
        "amy@ok.test, <kim@post.=?utf-8?q?test?=>",
    ] {
        assert!(header(value).contains(&"kim@post.test".into()), "{value}");
    }
    for value in [
        "=?utf-8?q?Kim_=3Ckim=40post.test=3E?=<amy@ok.test>",
        "=?utf-8?q?Kim_=3Ckim=40post.test=3E?= amy@ok.test",
        "=?utf-8?q?Kim_=3Ckim=40post.test=3E?= <=?utf-8?q?amy?=@ok.test>",
        "=?utf-8?q?=22kim=40post.test=22_=3Camy=40ok.test=3E?=",
    ] {
        assert_eq!(header(value), ["amy@ok.test"], "{value}");
    }
}

#[test]
fn header_fields_end_at_the_first_line_that_is_none() {
    let text = b"Date: 1 UT\r\nFrom : a\r\n\tb\r\nEmpty:\nnot a field: x\nTo: c\n";
    let fields: Vec<_> = header_fields(text).collect();
    let expected: [(&[u8], &[u8]); 3] =
        [(b"Date", b" 1 UT\r"), (b"From", b" a\r\n\tb\r"), (b"Empty", b"")];
    assert_eq!(fields, expected);
}

#[test]
fn a_header_past_the_limit_is_refused() {
    let value = "<a@x.test>, ".repeat(4);
    assert!(header_addresses(&value, 4).is_ok());
    assert_eq!(header_addresses(&value, 3), Err(TooManyAddresses));
}

#[test]
fn forwarders_yield_the_original_sender() {
    let originals = |local: &str| -> Vec<String> {
        let originals = Address::new(local, "relay.test").originals();
        originals.map(|address| address.to_string()).collect()
    };
    for local in [
        "SRS0=hhhh=TT=post.test=kim",
        "srs0+h+hh=072=post.test=kim",
        "SRS1=gggg=hop.test==hhhh=TT=post.test=kim",
        "SRS1-gggg=hop.test=+hhhh=TT=post.test=kim",
        "amy+SRS=hh+hh=TT=post.test=kim",
        "prvs=1234abcdef=SRS0=hhhh=TT=post.test=kim",
    ] {
        assert_eq!(originals(local), ["kim@post.test"], "{local}");
    }
    assert_eq!(
        originals("SRS0=h=T=hop.test=amy+SRS=h=T=post.test=a=b"),
        ["amy+srs=h=t=post.test=a=b@hop.test", "a=b@post.test"]
    );
    for local in ["SRS0=hhhh=TT=1=opaque", "bounces+SRS=hhhhh=TT", "amy+caf_=kim=post.test"] {
        assert!(originals(local).is_empty(), "{local}");
    }
}

#[test]
fn bounce_tags_are_dropped() {
    for local in [
        "prvs=1234abcdef=kim+x",
        "prvs=kim+x=1234abcdef",
        "btv1==123abc456de==kim+x",
        "msprvs1=20730abc-1234=kim+x",
    ] {
        let address = Address::new(local, "post.test");
        assert_eq!((address.mailbox(), address.untagged()), ("kim+x", Some("kim")));
    }
    assert_eq!(Address::new("+44", "post.test").untagged(), None);
    assert_eq!(Address::new("prvs=kim", "post.test").mailbox(), "prvs=kim");
}

#[test]
fn in_random_text_the_parser_makes_up_no_address_and_hides_none() {
    let pieces = [
        "kim",
        "post.test",
        "kim@post.test",
        "<amy@ok.test>",
        "@",
        ".",
        "\"",
        "<",
        ">",
        "(",
        ")",
        " ",
        ",",
        ":",
        ";",
        "\\",
        "é",
        "=?a?q?b?=",
        "[",
        "]",
        "\n ",
        "'",
    ];
    let mut rng = fastrand::Rng::with_seed(2);
    let mut well_formed = 0;
    for _ in 0..200_000 {
        let text: String = (0..rng.usize(..7)).map(|_| rng.choice(pieces).unwrap()).collect();
        let scanned = scan::header(&text, 100).unwrap();
        let parsed = header::parsed_addresses(&text);
        let read = header_addresses(&text, 100).unwrap();
        let is_read = |address: &Address| read.contains(address) || address.local().is_empty();
        assert!(scanned.iter().all(is_read), "{text:?}: {read:?}");
        for address in &parsed {
            let is_written = text.to_lowercase().contains(&address.to_string());
            assert!(read.contains(address) && is_written, "{text:?}: {address}");
        }
        well_formed += parsed.len();
        let address = Address::from_envelope(&text);
        assert_eq!(Address::new(address.local(), address.domain()), address);
    }
    assert!(well_formed > 1000);
}

#[test]
fn invisible_marks_do_not_hide_a_unicode_domain() {
    for marks in ["\u{61c}".into(), "\u{202e}".into(), "\u{200b}".repeat(100)] {
        let address = Address::from_envelope(&format!("a@bü{marks}cher.test"));
        assert_eq!(address.domain(), "xn--bcher-kva.test");
    }
}
