//! Files as people really save them give the clean file's result, or a message with the cause.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;

use crate::support::{Site, numbered_list};

const SENDERS: [&str; 4] = ["ann@junk.test", "x@bücher.test", "bo@junk.test", "amy@ok.test"];

fn site_for(name: &str, options: &str, contents: &[u8]) -> Site {
    let site = Site::empty();
    site.write(name, contents);
    site.configure(&format!("[[list]]\npath = '{name}'\n{options}"));
    site
}

/// The line that lists each of the senders, or 0.
fn lines_of(name: &str, options: &str, contents: &[u8]) -> Vec<u64> {
    let output =
        site_for(name, options, contents).run(&[&["check", "--json"], &SENDERS[..]].concat());
    assert_ne!(output.code, 2, "{output:?}");
    let line = |json: &str| {
        let verdict: Value = serde_json::from_str(json).unwrap();
        verdict["line"].as_u64().filter(|_| verdict["verdict"] == "reject").unwrap_or(0)
    };
    output.stdout.lines().map(line).collect()
}

fn ways_of_saving(text: &str) -> Vec<Vec<u8>> {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    vec![
        text.into(),
        text.trim_end().into(),
        text.to_uppercase().into(),
        text.replace('\n', "\r").into(),
        text.replace('\n', " \t\n").into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into(),
    ]
}

#[test]
fn encodings_line_ends_and_case_do_not_matter() {
    for (name, options, text, expected) in [
        ("l.txt", "", "ann@junk.test\n\n bücher.test # note\nBo <bo@junk.test>\n", [1, 3, 4, 0]),
        (
            "l.txt",
            "",
            "\u{200e}ann@junk.test\u{a0}\nbücher.test\u{a0}REJECT\n\u{feff}mailto:bo@junk.test\n",
            [1, 2, 3, 0],
        ),
        (
            "l.txt",
            "",
            "Blocked senders:\n  ann@junk.test\n  bücher.test\n\tbo@junk.test\n",
            [2, 3, 4, 0],
        ),
        ("l.CSV", "", "ann@junk.test\nbücher.test\n\n\"bo@junk.test\"\n", [1, 2, 4, 0]),
        (
            "l.csv",
            "",
            "id,email,note\n1,ann@junk.test,\"a, b\"\n,,\n2,bücher.test\n3, bo@junk.test ,x,y\n",
            [2, 4, 5, 0],
        ),
        (
            "l.csv",
            "",
            "sep=;\nOur list\n\nId;Email\n1,5;ann@junk.test\n2;bücher.test\n3;bo@junk.test\n",
            [5, 6, 7, 0],
        ),
        (
            "l.tsv",
            "",
            "ann@junk.test\t\"two\nlines\"\nbücher.test\tj.doe\nbo@junk.test\t\n",
            [1, 3, 4, 0],
        ),
        (
            "l.csv",
            "column = 'email'",
            "Email\nBy,E-Mail\namy@ok.test,ann@junk.test\namy@ok.test,bücher.test\n",
            [3, 4, 0, 0],
        ),
        (
            "l.csv",
            "column = 2",
            "amy@ok.test;ann@junk.test\namy@ok.test;bo@junk.test\n",
            [1, 0, 2, 0],
        ),
        (
            "l.Json",
            "",
            "[\n  \"ann@junk.test\", \"bücher.test\",\n\n  \"bo@junk.test\"\n]\n",
            [2, 2, 4, 0],
        ),
        (
            "l.json",
            "",
            "{\"list\": [\n{\"email\": \"ann@junk.test\"},\n{\"email\": \"bo@junk.test\"}]}\n",
            [2, 0, 3, 0],
        ),
        (
            "l.map",
            "format = 'rspamd'",
            "ann@junk.test 3\n bücher.test SYM\namy@ok.test -1\n",
            [1, 2, 0, 0],
        ),
        ("l.txt", "format = 'regex'", "^ann@\n\n@bücher\\.test$\n", [1, 3, 0, 0]),
    ] {
        for contents in ways_of_saving(text) {
            assert_eq!(
                lines_of(name, options, &contents),
                expected,
                "{:?}",
                String::from_utf8_lossy(&contents)
            );
        }
    }
}

#[test]
fn one_bad_byte_spoils_at_most_its_line() {
    let long = format!("ann@junk.test\n{} amy@ok.test\nbo@junk.test\n", "x".repeat(200_000));
    for (name, contents, line_of_bo) in [
        (
            "l.txt",
            &b"ann@junk.test # caf\xe9 \0\r amy@ok.test\n\xffamy@ok.test\nbo@junk.test\n"[..],
            3,
        ),
        ("l.txt", long.as_bytes(), 3),
        ("l.csv", long.as_bytes(), 3),
        ("l.csv", b"ann@junk.test,caf\xe9\nx\xff@y.test,\nbo@junk.test,\n", 3),
        ("l.csv", b"ann@junk.test,\"unclosed\nbo@junk.test,x\nc@junk.test,\"y\"\n", 2),
        ("l.csv", b"\"ann@junk.test\nbo@junk.test\n", 2),
        (
            "l.json",
            b"[\"ann@junk.test\",\n\"\xff@y.test\", \"a\x01@y.test\",\n\"bo@junk.test\"]",
            3,
        ),
    ] {
        assert_eq!(lines_of(name, "", contents), [1, 0, line_of_bo, 0], "{name}");
    }
}

#[test]
fn no_csv_row_is_silently_dead_or_turned_into_a_block() {
    let site = site_for("l.csv", "", b"1,<>\n2,*casino*\n3,ann@junk.test\n4,amy@ok.test,OK\n");
    site.run(&["lint"]).assert(1, &["l.csv:4: skipped", "may be an exception", "3 entries"]);
    let site =
        site_for("l.csv", "column = 'email'", b"day,email\n1,ann@junk.test\n2;bo@junk.test\n");
    site.run(&["lint"]).assert(1, &["l.csv:3: skipped", "lacks the column"]);
    site_for("l.csv", "", b"Our list\nday,email\n").run(&["lint"]).assert(0, &["0 entries"]);
}

#[test]
fn a_list_that_allows_takes_no_row_that_blocks() {
    let site = site_for("l.csv", "action = 'allow'", b"amy@ok.test,Allow\nann@junk.test,Block\n");
    site.run(&["lint"]).assert(1, &["l.csv:2: skipped", "says block", "1 entry"]);
}

#[test]
fn control_bytes_in_a_cell_stay_text() {
    let json = br#"["\u001eis not a string\u001ex", "a@x.test\u001fb@x.test"]"#;
    let output = site_for("l.json", "", json).run(&["lint"]);
    output.assert(1, &["0 entries: 2 problems"]);
    assert_eq!(output.stdout.matches("holds a control character").count(), 2);
}

#[test]
fn no_format_is_suggested_without_evidence() {
    for (opening, line) in [
        ("[Adblock Plus 2.0]\n", "||junk.test^$third-party,script\n"),
        (
            "require [\"fileinto\", \"reject\"];\n",
            "if address :is \"from\" \"a@x.test\" { discard; }\n",
        ),
        ("", ":0\n* ^From:.*(a|b)@x.test\n/dev/null\n"),
        ("blocked:\n", "  - {address: a@x.test, since: 2026}\n"),
        ("", "a@x.test 30d\n"),
    ] {
        let text = opening.to_string() + &line.repeat(9);
        let output = site_for("l.txt", "", text.as_bytes()).run(&["lint"]);
        output.assert(1, &["refused", "not understood"]);
        assert!(!output.stdout.contains("format ="), "{output:?}");
    }
}

#[test]
fn update_unpacks_gzip_and_refuses_a_cut_download() {
    let site = Site::with_list("old.test\n");
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(numbered_list(0..500).as_bytes()).unwrap();
    let packed = encoder.finish().unwrap();
    site.write("cut.gz", &packed[..packed.len() - 4]);
    site.run(&["update", "local", "cut.gz"]).assert(2, &["cut.gz", "gzip"]);
    assert_eq!(site.read("list.txt"), "old.test\n");
    site.run_with_input(&["update", "local", "-"], &packed).assert(0, &["500 entries"]);
    assert_eq!(site.read("list.txt"), numbered_list(0..500));
}

#[test]
fn a_file_that_cannot_be_used_is_refused_with_its_cause() {
    let no_bom: Vec<u8> = numbered_list(0..9).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let late_column = numbered_list(0..20_000) + ",amy@ok.test\n";
    let (deep, huge) = ("[".repeat(100_000), format!("[\"{}\"]", "x".repeat(2 << 20)));
    let numbers = format!("[{}1]", "7,".repeat(9));
    for (name, options, contents, cause) in [
        ("l.txt", "", &b"\n <HTML lang=en>\n"[..], "HTML page"),
        ("l.csv", "", b"<!doctype html>", "HTML page"),
        ("l.csv", "", b"PK\x03\x04", "spreadsheet"),
        ("l.txt", "", b"\x1f\x8b\x08", "gzip"),
        ("l.txt", "", &no_bom, "UTF-16 without a BOM"),
        ("l.csv", "", &no_bom, "UTF-16 without a BOM"),
        ("l.txt", "", &b"a@x.test\t2026-01-01\n".repeat(9), "format = \"csv\""),
        (
            "l.csv",
            "",
            b"From,To\na@x.test,b@y.test\n",
            "`column` to one of 1 (\"From\"), 2 (\"To\")",
        ),
        ("l.csv", "", late_column.as_bytes(), "several columns"),
        ("l.csv", "column = 'mail'", b"id,sender\n1,a@x.test\n", "no column named \"mail\""),
        ("l.csv", "", b"Owner,amy@ok.test\nName,E-Mail\nAnn,a@x.test\n", "above the header"),
        ("l.csv", "", b"Site,our.test\nDatum,Absender\n2026,a@x.test\n", "above the header"),
        (
            "l.csv",
            "",
            b"192.0.2.1,amy@ok.test\n192.0.2.2,amy@ok.test\na@x.test,amy@ok.test\n",
            "several columns",
        ),
        ("l.csv", "", b"{\"error\":\"rate limit\"}", "no column holds"),
        ("l.csv", "column = 3", b"1,a@x.test\n", "only 2"),
        ("l.csv", "", b"a,b\n1,2\n3,4\n", "no column holds"),
        ("l.txt", "", b"<?xml version='1.0'?>\n<senders/>", "an XML document"),
        ("l.txt", "", &b"a.test 3.5\n".repeat(9), "format = \"rspamd\""),
        ("l.txt", "", &b".*@a\\.test\n".repeat(9), "format = \"regex\""),
        ("l.json", "", br#"{"error": "rate limit"}"#, "no JSON array"),
        ("l.json", "", br#"{"a": ["a.test"], "b": ["b.test"]}"#, "several arrays"),
        ("l.json", "", br#"{"a": [], "b": {"c": ["c.test"]}}"#, "second JSON object"),
        ("l.json", "", br#"{"allowlist": ["a.test"]}"#, "named \"allowlist\""),
        ("l.json", "", br#"[{"from": "a@x.test", "to": "b@x.test"}]"#, "one of \"from\", \"to\""),
        ("l.json", "column = 'mail'", br#"[{"from": "a@x.test"}]"#, "no field named \"mail\""),
        ("l.json", "", b"[\"a.test\",\n\"b.te", "line 2"),
        ("l.json", "", numbers.as_bytes(), "is not a string"),
        ("l.json", "", deep.as_bytes(), "recursion limit"),
        ("l.json", "", huge.as_bytes(), "limit of 1 MB"),
    ] {
        site_for(name, options, contents).run(&["run"]).assert(78, &[name, cause]);
    }
}
