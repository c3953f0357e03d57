//! Signs mail with dkimpy, and serves the keys with dnsmasq on loopback.

use std::fs::File;
use std::net::UdpSocket;
use std::process::{Child, Command};

use super::{Site, finish, wait_for};

/// Takes the key's file, then `name=value` for each argument of `dkim.sign`.
const SIGN: &str = "
import sys, dkim
options = dict(word.encode().split(b'=') for word in sys.argv[2:])
text = sys.stdin.buffer.read()
signer = dkim.DKIM(text, signature_algorithm=options.get(b'a', b'rsa-sha256'))
signer.should_not_sign = set()
names = options.get(b'h', b'from:subject').split(b':')
header = signer.sign(options.get(b's', b'rsa'), options[b'd'], open(sys.argv[1], 'rb').read(),
    canonicalize=tuple(options.get(b'c', b'relaxed/relaxed').split(b'/')),
    include_headers=names, length=b'l' in options)
sys.stdout.buffer.write(header + text)
";

/// These publish the selectors `rsa`, `ed` and `short`. Under silent.example no answer ever comes,
/// other names under .example do not exist, and the server refuses all else.
const DOMAINS: [&str; 4] =
    ["partner.example", "news.partner.example", "other.example", "our.example"];

pub struct Signers {
    folder: Site,
    server: Child,
    pub port: u16,
    _silent_upstream: UdpSocket,
}

impl Signers {
    pub fn start() -> Self {
        // Another test may take the port between its discovery and its use.
        wait_for("a free port", || {
            let port = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            Self::start_on(port)
        })
    }

    /// Gives `None` if the port is taken.
    pub fn start_on(port: u16) -> Option<Self> {
        let folder = Site::empty();
        let shell = |script: &str| {
            let mut command = Command::new("sh");
            command.args(["-ec", script]).current_dir(folder.root());
            let output = finish(command, b"");
            assert_eq!(output.code, 0, "{output:?}");
            output.stdout
        };
        let rsa_key = |selector, bits| {
            shell(&format!(
                "openssl genrsa -traditional -out {selector}.key {bits}
                printf 'v=DKIM1; p='; openssl rsa -in {selector}.key -pubout -outform DER | base64 -w0"
            ))
        };
        let records = [
            ("rsa", rsa_key("rsa", 2048)),
            ("short", rsa_key("short", 768)),
            ("ed", shell("dknewkey --ktype ed25519 ed >&2; cat ed.dns")),
        ];

        let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
        let mut command = Command::new("dnsmasq");
        command.args(["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts"]);
        command.args(["--listen-address=127.0.0.1", "--bind-interfaces", "--log-queries"]);
        command.args(["--log-facility=-", "--local=/example/", &format!("--port={port}")]);
        let silent_port = silent.local_addr().unwrap().port();
        command.arg(format!("--server=/silent.example/127.0.0.1#{silent_port}"));
        for domain in DOMAINS {
            for (selector, record) in &records {
                command
                    .arg(format!("--txt-record={selector}._domainkey.{domain},{}", record.trim()));
            }
        }
        command.stderr(File::create(folder.path("dns.log")).unwrap());
        let server = command.spawn().expect("dnsmasq is not installed");
        let mut signers = Self { folder, server, port, _silent_upstream: silent };
        let has_started = wait_for("dnsmasq", || match signers.server.try_wait().unwrap() {
            Some(_) => Some(false),
            None => signers.folder.read("dns.log").contains("started").then_some(true),
        });
        has_started.then_some(signers)
    }

    /// The table that points bloomgate here.
    pub fn settings(&self) -> String {
        format!("[dns]\nservers = ['127.0.0.1:{}']\n", self.port)
    }

    /// The names that have been asked for.
    pub fn queries(&self) -> Vec<String> {
        let log = self.folder.read("dns.log");
        let queries = log.lines().filter_map(|line| line.split_once("query[")?.1.split(' ').nth(1));
        queries.map(str::to_lowercase).collect()
    }

    /// `tags` are as in a signature, such as `d=partner.example c=simple/simple l=`.
    pub fn sign(&self, text: &str, tags: &str) -> String {
        let key = ["ed", "short"].into_iter().find(|key| tags.contains(&format!("s={key}")));
        // Debian's own Python has Debian's modules.
        let mut command = Command::new("/usr/bin/python3");
        command.args(["-c", SIGN]).arg(self.folder.path(&format!("{}.key", key.unwrap_or("rsa"))));
        command.args(tags.split(' '));
        let output = finish(command, text.as_bytes());
        assert_eq!(output.code, 0, "{}", output.stderr);
        output.stdout
    }
}

impl Drop for Signers {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
