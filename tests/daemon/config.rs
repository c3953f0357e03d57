//! Settings that cannot work get one clear message.

use std::net::TcpListener;
use std::process::Command;

use crate::support::{BINARY, Site, finish};

#[test]
fn a_bad_setting_names_the_file_the_key_and_the_cause() {
    let site = Site::with_list("junk.test");
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let busy = format!("[listen]\nmilter = 'inet:{}'", busy.local_addr().unwrap());
    for (more, key, cause) in [
        ("acton = 'hold'", "acton", "unknown field"),
        ("action = 'block'", "action", "not one of reject, defer"),
        ("action = “hold”", "action", "typographic quote"),
        ("feed = 'yes'", "feed", "expected a boolean"),
        ("feed = true\naction = 'allow'", "action", "a feed cannot allow"),
        ("reply = '450 later'", "reply", "4NN"),
        ("column = 2", "column", "needs format"),
        ("recipients = ['our example']", "recipients", "is not an address"),
        ("recipients = ['info']", "recipients", "is not an address"),
        ("publish = true", "publish", "[redis]"),
        ("[[list]]\npath = 'other/list.csv'", "name", "also named \"list\""),
        ("[[list]]\npath = 'absent.txt'", "absent.txt", "No such file"),
        ("[filter]\nfalse_positive_rate = 1", "false_positive_rate", "between"),
        ("[match]\nheaders = ['To']", ":5: headers", "not one of From"),
        ("[match]\nexempt_clients = ['192.0.2']", "exempt_clients", "not a network"),
        ("[listen]\nmilter = '8895'", "listen.milter", "inet:HOST:PORT"),
        ("[listen]\nmilter = 'unix:list.txt'", "listen.milter", "not a socket"),
        ("[log]\nfile = 'no/such/log'", "log.file", "No such file"),
        (&busy, "listen.milter", "in use"),
    ] {
        site.configure(&format!("[[list]]\npath = 'list.txt'\n{more}"));
        let output = site.run(&["run"]);
        output.assert(78, &["bloomgate.toml", key, cause]);
        assert_eq!(
            output.stderr.lines().filter(|line| line.contains(cause)).count(),
            1,
            "{output:?}"
        );
    }
    site.write("bloomgate.toml", "");
    site.run(&["run"]).assert(78, &["add [[list]]"]);
}

#[test]
fn a_configuration_saved_on_windows_means_the_same() {
    let site = Site::with_list("junk.test");
    let text = "\u{feff}\r\n[[list]]\r\npath = \"list.txt\"\r\naction = \"DEFER\" # née\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        site.write("bloomgate.toml", bytes);
        site.run(&["check", "a@junk.test"]).assert(1, &["a@junk.test: defer"]);
    }
}

#[test]
fn paths_start_at_the_configurations_folder_and_the_example_is_clean() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/config/bloomgate.toml");
    let run = |args: &[&str]| {
        let mut command = Command::new(BINARY);
        command.current_dir("/").args(["-c", example]).args(args);
        finish(command, b"")
    };
    run(&["lint"]).assert(0, &["no problems"]);
    run(&["check", "eve@bad.example"]).assert(1, &["reject"]);
}

#[test]
fn flags_stand_in_for_a_configuration() {
    let site = Site::with_list("junk.test");
    let deep = "folder/".repeat(30);
    let command = |args: &[&str]| {
        let mut command = Command::new(BINARY);
        command
            .current_dir(site.root())
            .env("XDG_STATE_HOME", site.path(&deep))
            .args(args)
            .args(["--list", "list.txt"]);
        command
    };
    let _daemon = site.spawn(command(&["run", "--listen", "unix:m.sock"])).ready();
    finish(command(&["status"]), b"").assert(0, &["list list (list.txt)", "unix:m.sock"]);
    finish(command(&["run", "--listen", "unix:n.sock"]), b"").assert(78, &["already running"]);
}
