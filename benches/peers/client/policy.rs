//! Postfix's side of the policy protocol: one request a message, on a connection that is kept.

use std::fs::File;

use super::{CLIENT_ADDRESS, CLIENT_NAME, Client, Endpoint, Link, Verdict};
use crate::measure::{Failure, Outcome};

pub struct PolicyClient {
    link: Link,
    requests: u64,
}

impl PolicyClient {
    pub fn connect(endpoint: &Endpoint) -> Outcome<Self> {
        Ok(Self { link: Link::open(endpoint)?, requests: 0 })
    }
}

impl Client for PolicyClient {
    /// The protocol carries no headers.
    fn send(&mut self, envelope: &str, _from: &str, recipient: &str) -> Outcome<()> {
        self.requests += 1;
        let request = format!(
            "request=smtpd_access_policy\nprotocol_state=RCPT\nprotocol_name=ESMTP\n\
             client_address={CLIENT_ADDRESS}\nclient_name={CLIENT_NAME}\nclient_port=32513\n\
             reverse_client_name={CLIENT_NAME}\nserver_address=192.0.2.25\nserver_port=25\n\
             helo_name={CLIENT_NAME}\nsender={envelope}\nrecipient={recipient}\n\
             recipient_count=0\nqueue_id=\ninstance=1a2b.69a55f20.{:x}.0\nsize=0\netrn_domain=\n\
             stress=\nsasl_method=\nsasl_username=\nsasl_sender=\nccert_subject=\nccert_issuer=\n\
             ccert_fingerprint=\nccert_pubkey_fingerprint=\nencryption_protocol=\n\
             encryption_cipher=\nencryption_keysize=0\npolicy_context=\n\n",
            self.requests
        );
        self.link.write(request.as_bytes())
    }

    fn socket(&self) -> &File {
        &self.link.socket
    }

    fn advance(&mut self) -> Outcome<Option<Verdict>> {
        self.link.read()?;
        let verdict = match self.link.received.strip_suffix(b"\n\n") {
            None => return Ok(None),
            Some(b"action=DUNNO") => Verdict::Accept,
            Some(answer) if answer.starts_with(b"action=5") => Verdict::Reject,
            Some(answer) => {
                return Err(Failure(format!("WRONG VERDICT: {}", answer.escape_ascii())));
            }
        };
        self.link.received.clear();
        Ok(Some(verdict))
    }
}
