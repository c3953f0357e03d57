//! Finds the server that holds a list, and connects to it. Time limits are the caller's.

use std::path::Path;

use futures_util::future::select_ok;
use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::sentinel::{SentinelClientBuilder, SentinelServerType};
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo,
    IntoConnectionInfo, RedisResult, TlsCertificates, TlsMode,
};

use super::cluster;
use super::failure::RedisFailure;
use crate::config::{Password, Redis, Topology};

/// A user with `nopass` takes any password, but with none the library would not log in at all.
const NO_PASSWORD: &str = "";

/// A connection, and the way to make another.
#[derive(Clone)]
pub struct Node {
    pub client: Client,
    pub connection: MultiplexedConnection,
}

impl Node {
    pub async fn connect(client: Client) -> RedisResult<Self> {
        let own_deadlines =
            AsyncConnectionConfig::new().set_response_timeout(None).set_connection_timeout(None);
        let connection =
            client.get_multiplexed_async_connection_with_config(&own_deadlines).await?;
        Ok(Self { client, connection })
    }
}

/// Says what is wrong with the URLs, secrets or certificates.
pub fn check(settings: &Redis) -> Result<(), RedisFailure> {
    clients(settings).map(drop)
}

/// `key` is one of the list's, and `known` are further nodes of a Cluster. Also gives the nodes
/// that the Cluster has now.
pub async fn connect(
    settings: &Redis,
    key: &str,
    known: &[cluster::Address],
) -> Result<(Node, Vec<cluster::Address>), RedisFailure> {
    let mut clients = clients(settings)?;
    let client = match &settings.topology {
        Topology::Single(_) => clients.remove(0),
        Topology::Cluster(_) => return Ok(cluster::find_owner(clients, known, key).await?),
        Topology::Sentinel { master, .. } => {
            let password = reveal(settings.password.as_ref())?;
            let certificates = certificates(settings)?;
            // All at once, so that a frozen Sentinel costs no time.
            let ask = |sentinel| {
                let sentinel = Client::get_connection_info(sentinel);
                let (password, certificates) = (password.as_deref(), certificates.as_ref());
                Box::pin(find_master(sentinel, master, settings, password, certificates))
            };
            select_ok(clients.iter().map(ask)).await?.0
        }
    };
    Ok((Node::connect(client).await?, Vec::new()))
}

fn clients(settings: &Redis) -> Result<Vec<Client>, RedisFailure> {
    let nodes = nodes(settings)?;
    let certificates = certificates(settings)?;
    let client = |node| match &certificates {
        Some(certificates) => Client::build_with_tls(node, certificates.clone()),
        None => Client::open(node),
    };
    Ok(nodes.into_iter().map(client).collect::<RedisResult<_>>()?)
}

fn reveal(secret: Option<&Password>) -> Result<Option<String>, RedisFailure> {
    let Some(secret) = secret else { return Ok(None) };
    secret.reveal().map(Some).map_err(RedisFailure::UnreadablePassword)
}

/// The addresses in the settings, each with the credentials that it takes.
fn nodes(settings: &Redis) -> Result<Vec<ConnectionInfo>, RedisFailure> {
    let password = reveal(settings.password.as_ref())?;
    let (urls, username, password) = match &settings.topology {
        Topology::Single(url) => (std::slice::from_ref(url), settings.username.as_ref(), password),
        Topology::Cluster(urls) => (&urls[..], settings.username.as_ref(), password),
        Topology::Sentinel { sentinels, .. } => {
            (&sentinels[..], None, reveal(settings.sentinel_password.as_ref())?)
        }
    };
    let node = |url: &String| {
        let node = url.as_str().into_connection_info().map_err(|_| RedisFailure::BadUrl)?;
        if matches!(node.addr(), ConnectionAddr::TcpTls { insecure: true, .. }) {
            return Err(RedisFailure::InsecureTls);
        }
        let mut login = node.redis_settings().clone().set_skip_set_lib_name();
        if let Some(username) = username {
            login = login.set_username(username);
        }
        if let Some(password) = &password {
            login = login.set_password(password);
        } else if login.username().is_some() && login.password().is_none() {
            login = login.set_password(NO_PASSWORD);
        }
        Ok(node.set_redis_settings(login).set_tcp_settings(tcp()))
    };
    urls.iter().map(node).collect()
}

fn tcp() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

fn certificates(settings: &Redis) -> Result<Option<TlsCertificates>, RedisFailure> {
    let read = |path: &Path| {
        std::fs::read(path).map_err(|error| RedisFailure::UnreadableCertificate {
            path: path.into(),
            cause: error.to_string(),
        })
    };
    let root_cert = settings.ca_file.as_deref().map(read).transpose()?;
    let client_tls = match &settings.identity {
        Some((cert, key)) => {
            Some(ClientTlsConfig { client_cert: read(cert)?, client_key: read(key)? })
        }
        None => None,
    };
    if root_cert.is_none() && client_tls.is_none() {
        return Ok(None);
    }
    Ok(Some(TlsCertificates { client_tls, root_cert }))
}

/// The master is reached with the scheme and the database of the Sentinel's URL.
async fn find_master(
    sentinel: &ConnectionInfo,
    master: &str,
    settings: &Redis,
    password: Option<&str>,
    certificates: Option<&TlsCertificates>,
) -> RedisResult<Client> {
    let login = sentinel.redis_settings();
    let mut builder =
        SentinelClientBuilder::new([sentinel.addr().clone()], master, SentinelServerType::Master)?
            .set_client_to_redis_db(login.db())
            .set_client_to_redis_tcp_settings(tcp());
    if let Some(username) = &settings.username {
        builder = builder.set_client_to_redis_username(username);
    }
    if let Some(password) = password.or(settings.username.as_ref().map(|_| NO_PASSWORD)) {
        builder = builder.set_client_to_redis_password(password);
    }
    if let Some(username) = login.username() {
        builder = builder.set_client_to_sentinel_username(username);
    }
    if let Some(password) = login.password() {
        builder = builder.set_client_to_sentinel_password(password);
    }
    if matches!(sentinel.addr(), ConnectionAddr::TcpTls { .. }) {
        builder = builder.set_client_to_redis_tls_mode(TlsMode::Secure);
    }
    if let Some(certificates) = certificates {
        builder = builder
            .set_client_to_redis_certificates(certificates.clone())
            .set_client_to_sentinel_certificates(certificates.clone());
    }
    builder.build()?.async_get_client().await
}
