//! A throwaway view of the machine, in which a mail server has its usual paths and ports.

use std::fs;
use std::marker::PhantomData;
use std::path::Path;
use std::process::Command;

use crate::support::finish;

/// The host's address. It is not loopback, whose clients mail servers trust.
pub const ADDRESS: &str = "192.0.2.1";
pub const DOMAIN: &str = "our.example";

/// Private network, mount and host-name namespaces.
///
/// They belong to the thread that made them and to the processes that it starts, so a `Host`
/// cannot be sent to another thread. They vanish with the last of those.
pub struct Host(PhantomData<*const ()>);

impl Host {
    /// Moves this thread to a new host that has the files of the unpacked `server`, and under
    /// them Postfix's, which sends it mail.
    pub fn with(server: &str) -> Self {
        let unpacked = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/servers");
        assert!(unpacked.join(server).is_dir(), "no {server}: run scripts/test");
        let servers = if server == "postfix" { server.into() } else { format!("{server} postfix") };

        let namespaces = libc::CLONE_NEWNET | libc::CLONE_NEWNS | libc::CLONE_NEWUTS;
        // SAFETY: takes no pointers, and these flags leave memory and descriptors shared.
        #[allow(unsafe_code)]
        let failed = unsafe { libc::unshare(namespaces) } != 0;
        let error = std::io::Error::last_os_error();
        assert!(!failed, "making namespaces needs root: {error}");
        // The new mount namespace has a working folder of its own, too.
        std::env::set_current_dir(unpacked).unwrap();

        let host = Self(PhantomData);
        host.shell(&format!(
            "mount --make-rprivate /
            for folder in /run /var/spool /var/log; do
                mount -t tmpfs -o mode=755 tmpfs $folder
            done
            for folder in usr/bin usr/sbin usr/lib usr/libexec usr/share; do
                layers=
                for server in {servers}; do
                    [ ! -d $server/$folder ] || layers=$layers$server/$folder:
                done
                [ -z \"$layers\" ] || mount -t overlay -o lowerdir=$layers/$folder overlay /$folder
            done
            mkdir /run/etc /run/etc-work /run/packaged-etc
            mount -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc-work overlay /etc
            mount --bind {server}/etc /run/packaged-etc

            ip link set lo up
            ip address add {ADDRESS}/32 dev lo
            hostname mx.{DOMAIN}
            printf '127.0.0.1 localhost\n{ADDRESS} mx.{DOMAIN}\n' >/etc/hosts
            rm -f /etc/resolv.conf
            echo nameserver 127.0.0.1 >/etc/resolv.conf
            printf 'passwd: files\ngroup: files\nhosts: files\n' >/etc/nsswitch.conf"
        ));
        std::env::set_current_dir("/").unwrap();
        host.add_users(&["amy", "bob", "carl", "postmaster", "bloomgate"]);
        host
    }

    /// Hides the machine's own `/etc/NAME` under the one from the server's packages.
    pub fn use_packaged_configuration(&self, name: &str) {
        self.shell(&format!(
            "mkdir -p /etc/{name}
            mount -t tmpfs -o mode=755 tmpfs /etc/{name}
            cp -R /run/packaged-etc/{name} /etc"
        ));
    }

    /// Adds each missing user, with a group of the same name.
    pub fn add_users(&self, names: &[&str]) {
        for name in names {
            self.shell(&format!(
                "groupadd --force --system {name}
                getent passwd {name} || useradd --system --no-log-init --gid {name} {name}"
            ));
        }
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::write(path, contents).unwrap();
    }

    /// Runs a script that must succeed, and returns its output.
    pub fn shell(&self, script: &str) -> String {
        self.shell_with_input(script, "")
    }

    pub fn shell_with_input(&self, script: &str, input: &str) -> String {
        let output = finish(self.command(script), input.as_bytes());
        assert_eq!(output.code, 0, "{script}\n{}", output.stderr);
        output.stdout
    }

    pub fn command(&self, script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-ec", script]).env_clear();
        command.env("PATH", "/usr/sbin:/usr/bin");
        command
    }
}
