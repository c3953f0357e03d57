//! Single, with ACLs, over TLS, and through a Sentinel failover.

use std::process::Command;

use crate::fleet::{follower, publisher, run_fleet};
use crate::server::{Server, documented_access, free_port, login};
use crate::support::{Site, finish, wait_until};

#[test]
#[ignore = "needs redis-server"]
fn a_single_server_with_the_documented_acls() {
    let server = Server::start(&documented_access());
    let secrets = Site::empty();
    secrets.write("password", "FOLLOWER-PASSWORD\r\n");
    let following = format!(
        "{}\nusername = 'follower'\npassword_file = '{}'",
        server.setting(),
        secrets.path("password").display()
    );
    let publishing =
        format!("url = 'redis://publisher:PUBLISHER-PASSWORD@127.0.0.1:{}/2'", server.port);
    assert_eq!(run_fleet(&publishing, &following.replacen("'\n", "/2'\n", 1), || {}), 0);
    publisher(&following, "", "a.test").run(&["publish", "local"]).assert(2, &["permission"]);
    publisher(&server.setting(), "", "a.test").run(&["publish", "local"]).assert(2, &["NOAUTH"]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_secret_can_be_a_credential_and_is_never_shown() {
    let server = Server::start("requirepass right-hunter2");
    let site =
        publisher(&format!("{}\npassword_credential = 'redis'", server.setting()), "", "a.test");
    site.run(&["run"]).assert(78, &["redis: cannot read /run/credentials/bloomgate.service/redis"]);
    site.write("redis", "right-hunter2");
    let mut command = site.command(&["publish", "local"]);
    command.env("CREDENTIALS_DIRECTORY", site.root());
    finish(command, b"").assert(0, &["published version"]);

    let url = format!("redis://:wrong-hunter2@127.0.0.1:{}", server.port);
    let site = publisher(&format!("url = '{url}'"), "", "a.test");
    let daemon = site.start();
    daemon.wait_for_stderr("cannot publish");
    let mut shown = vec![daemon.stderr(), daemon.status().to_string()];
    for broken in [
        format!("url = '{url}x'"),
        format!("url = {url}"),
        format!("cluster = '{url}'"),
        "password = 2hunter2".into(),
    ] {
        let output = follower(&broken).run(&["check", "a@a.test"]);
        output.assert(2, &["bloomgate.toml"]);
        shown.push(output.stderr);
    }
    assert!(shown.iter().all(|text| !text.contains("hunter2")), "{shown:#?}");
}

#[test]
#[ignore = "needs redis-server and openssl"]
fn tls_verifies_both_ends() {
    let keys = Site::empty();
    let certify = |name: &str, more: &str| {
        let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let mut command = Command::new("openssl");
        command.current_dir(keys.root()).args(
            format!("{new} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}")
                .split_whitespace(),
        );
        finish(command, b"").assert(0, &[]);
    };
    certify("ca", "");
    certify("stranger", "");
    certify(
        "host",
        "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
    let (folder, port) = (keys.root().display(), free_port());
    let _server = Server::start(&format!(
        "tls-port {port}\ntls-ca-cert-file {folder}/ca.pem\ntls-cert-file {folder}/host.pem\ntls-key-file {folder}/host.key"
    ));
    let settings = format!(
        "url = 'rediss://127.0.0.1:{port}'\nca_file = '{folder}/ca.pem'\ncert_file = '{folder}/host.pem'\nkey_file = '{folder}/host.key'"
    );
    assert_eq!(run_fleet(&settings, &settings, || {}), 0);
    for (right, wrong, cause) in [
        ("ca.pem", "stranger.pem", "certificate"),
        ("127.0.0.1", "localhost", "certificate"),
        ("'\nca", "/#insecure'\nca", "always verified"),
        ("rediss", "redis", "rediss://"),
    ] {
        follower(&settings.replace(right, wrong)).run(&["check", "a@a.test"]).assert(2, &[cause]);
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_sentinel_failover_gives_no_wrong_verdict() {
    let mut master = Server::start(&documented_access());
    let replica =
        Server::start(&format!("replicaof 127.0.0.1 {}\n{}", master.port, documented_access()));
    wait_until("replication", || {
        replica.ask::<String>("INFO replication").contains("master_link_status:up")
    });
    let sentinel = Server::start(&format!(
        "sentinel monitor lists 127.0.0.1 {} 1\nsentinel down-after-milliseconds lists 1000\n\
         sentinel auth-user lists admin\nsentinel auth-pass lists ADMIN-PASSWORD",
        master.port
    ));
    wait_until("the Sentinel", || {
        format!("{:?}", sentinel.ask::<redis::Value>("SENTINEL replicas lists")).contains("\"ok\"")
    });
    let settings = format!(
        "sentinels = ['redis://127.0.0.1:{}', '{}']\nmaster = 'lists'",
        free_port(),
        sentinel.url()
    );
    let [publishing, following] =
        ["publisher", "follower"].map(|user| format!("{settings}\n{}", login(user)));
    let deferred = run_fleet(&publishing, &following, || master.kill());
    assert!(deferred > 0 && replica.ask::<String>("INFO replication").contains("role:master"));
}

#[test]
#[ignore = "needs redis-server"]
fn a_user_without_a_password_is_not_taken_for_the_default_one() {
    let server = Server::start("user reader on nopass ~* +@read\nuser locked on >secret ~* +@all");
    let publish = |redis: &str| publisher(redis, "", "a.test").run(&["publish", "local"]);
    publish(&format!("{}\nusername = 'reader'", server.setting())).assert(2, &["permission"]);
    publish(&server.setting().replace("//", "//reader@")).assert(2, &["permission"]);
    publish(&format!("{}\nusername = 'locked'", server.setting())).assert(2, &["WRONGPASS"]);
    publish(&server.setting()).assert(0, &[]);
    follower(&format!("{}\nusername = 'reader'", server.setting()))
        .run(&["check", "x@a.test"])
        .assert(1, &["reject"]);
}
