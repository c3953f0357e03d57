//! Looks up the signers' keys, and verifies. Nothing touches DNS before the first message that
//! needs it.

use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::join_all;
use mail_auth::hickory_resolver::config::{
    NameServerConfig, ResolveHosts, ResolverConfig, ResolverOpts,
};
use mail_auth::hickory_resolver::net::NetError;
use mail_auth::hickory_resolver::system_conf::read_system_conf;
use mail_auth::{AuthenticatedMessage, DkimResult, MessageAuthenticator};
use parking_lot::Mutex;

use super::text::SignedText;
use super::{Signature, Validity};

/// For all of a message's keys. It leaves time to answer within the full budget.
const DNS_TIME: Duration = Duration::from_secs(3);
/// A forger chooses the selectors, and so could fill any cache.
const CACHED_ANSWERS: u64 = 1000;

#[derive(Debug, thiserror::Error)]
enum DnsFailure {
    #[error("the system's resolvers cannot be used: {0}")]
    NoResolver(#[from] NetError),
    #[error("DNS has not answered in {} s", DNS_TIME.as_secs())]
    TimedOut,
    #[error("{0}")]
    Reported(mail_auth::Error),
}

pub struct Verifier {
    /// Empty for the system's.
    servers: Vec<SocketAddr>,
    /// Dropped after a failure, so that a changed resolv.conf is read.
    resolver: Mutex<Option<MessageAuthenticator>>,
}

impl Verifier {
    pub fn new(servers: Vec<SocketAddr>) -> Self {
        Self { servers, resolver: Mutex::default() }
    }

    /// All keys are looked up at once, so that one slow answer does not spoil another signature.
    pub(super) async fn verify(&self, text: &mut SignedText) -> Vec<Signature> {
        let mut signatures = std::mem::take(&mut text.passed_over);
        let messages = text.finish();
        let outcomes = join_all(messages.iter().map(|message| self.verify_one(message))).await;
        for (message, outcome) in messages.iter().zip(outcomes) {
            let validity = outcome.unwrap_or_else(|failure| {
                *self.resolver.lock() = None;
                Validity::Unknown(failure.to_string().into())
            });
            signatures.push(Signature::new(&message.dkim_headers[0].header.d, validity));
        }
        signatures
    }

    async fn verify_one(&self, message: &AuthenticatedMessage<'_>) -> Result<Validity, DnsFailure> {
        let resolver = self.resolver()?;
        let outputs = tokio::time::timeout(DNS_TIME, resolver.verify_dkim(message)).await;
        match outputs.map_err(|_| DnsFailure::TimedOut)?[0].result() {
            DkimResult::Pass => Ok(Validity::Valid),
            DkimResult::TempError(error) => Err(DnsFailure::Reported(error.clone())),
            DkimResult::Neutral(error) | DkimResult::Fail(error) | DkimResult::PermError(error) => {
                Ok(Validity::Invalid(error.to_string().into()))
            }
            DkimResult::None => Ok(Validity::Invalid("it cannot be read".into())),
        }
    }

    fn resolver(&self) -> Result<MessageAuthenticator, NetError> {
        let mut resolver = self.resolver.lock();
        if let Some(resolver) = &*resolver {
            return Ok(resolver.clone());
        }
        let config = match &self.servers[..] {
            [] => read_system_conf()?.0,
            servers => ResolverConfig::from_name_servers(servers.iter().map(name_server).collect()),
        };
        let mut options = ResolverOpts::default();
        options.use_hosts_file = ResolveHosts::Never;
        options.cache_size = CACHED_ANSWERS;
        // One server that is down must not use up the time of the others.
        options.num_concurrent_reqs = config.name_servers().len();
        Ok(resolver.insert(MessageAuthenticator::new(config, options)?).clone())
    }
}

fn name_server(address: &SocketAddr) -> NameServerConfig {
    let mut server = NameServerConfig::udp_and_tcp(address.ip());
    for connection in &mut server.connections {
        connection.port = address.port();
    }
    server
}
