//! A connection to a single server, to a Sentinel's master or to a Cluster.
//!
//! Its I/O runs on one thread of its own, so that callers need no particular runtime. Every
//! call has a time limit, and only [`Link::run`] connects.

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClientBuilder;
use redis::cluster_async::ClusterConnection;
use redis::io::tcp::TcpSettings;
use redis::sentinel::{SentinelClientBuilder, SentinelServerType};
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, FromRedisValue,
    IntoConnectionInfo, Pipeline, RedisResult, TlsCertificates, TlsMode,
};
use tokio::runtime::Handle;

use super::failure::RedisFailure;
use crate::config::{Password, Redis, Topology};
use crate::parallel::background_runtime;

const CONNECT_TIME: Duration = Duration::from_secs(2);
/// A deposed master may keep answering, so the Sentinels are asked again this often.
const MASTER_TERM: Duration = Duration::from_secs(10);

static RUNTIME: LazyLock<Handle> = LazyLock::new(background_runtime);

#[derive(Clone)]
enum RedisConnection {
    Node(MultiplexedConnection),
    Cluster(ClusterConnection),
}

pub struct Link {
    settings: Arc<Redis>,
    /// The connection and when it was made, or why there is none.
    connection: Mutex<Result<(RedisConnection, Instant), RedisFailure>>,
}

async fn within<T: Send + 'static>(
    limit: Duration,
    job: impl Future<Output = Result<T, RedisFailure>> + Send + 'static,
) -> Result<T, RedisFailure> {
    match RUNTIME.spawn(async move { tokio::time::timeout(limit, job).await }).await {
        Ok(Ok(outcome)) => outcome,
        _ => Err(RedisFailure::TimedOut),
    }
}

impl Link {
    /// Says what is wrong with the URLs, secrets or certificates, but makes no connection yet.
    pub fn new(settings: &Arc<Redis>) -> Result<Arc<Self>, RedisFailure> {
        let nodes = nodes(settings)?;
        if let Some(certificates) = certificates(settings)? {
            Client::build_with_tls(nodes[0].clone(), certificates)?;
        }
        let connection = Mutex::new(Err(RedisFailure::NotConnected));
        Ok(Arc::new(Self { settings: settings.clone(), connection }))
    }

    /// Runs commands on the connection that there is. It never waits for a new one.
    pub async fn query<T>(&self, commands: Pipeline, limit: Duration) -> Result<T, RedisFailure>
    where
        T: FromRedisValue + Send + 'static,
    {
        let (connection, _) = self.connection.lock().clone()?;
        within(limit, async move {
            Ok(match connection {
                RedisConnection::Node(mut node) => commands.query_async(&mut node).await?,
                RedisConnection::Cluster(mut cluster) => commands.query_async(&mut cluster).await?,
            })
        })
        .await
    }

    /// Runs commands and blocks. It connects if need be, and starts afresh after any failure.
    pub fn run<T: FromRedisValue + Send + 'static>(
        &self,
        commands: Pipeline,
        limit: Duration,
    ) -> Result<T, RedisFailure> {
        if self.needs_connecting() {
            self.reconnect();
        }
        let outcome = pollster::block_on(self.query(commands, limit));
        if let Err(failure) = &outcome {
            *self.connection.lock() = Err(failure.clone());
        }
        outcome
    }

    fn needs_connecting(&self) -> bool {
        let has_sentinels = matches!(self.settings.topology, Topology::Sentinel { .. });
        match &*self.connection.lock() {
            Ok((_, made)) => has_sentinels && made.elapsed() > MASTER_TERM,
            Err(_) => true,
        }
    }

    fn reconnect(&self) {
        let attempt = pollster::block_on(within(CONNECT_TIME, connect(self.settings.clone())));
        let mut connection = self.connection.lock();
        match (attempt, &mut *connection) {
            (Ok(new), _) => *connection = Ok((new, Instant::now())),
            // Without the Sentinels, the master that still answers is the best there is.
            (Err(_), Ok((_, made))) => *made = Instant::now(),
            (Err(failure), Err(_)) => *connection = Err(failure),
        }
    }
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

async fn connect(settings: Arc<Redis>) -> Result<RedisConnection, RedisFailure> {
    let mut nodes = nodes(&settings)?;
    let certificates = certificates(&settings)?;
    let client = match (&settings.topology, certificates) {
        (Topology::Single(_), None) => Client::open(nodes.remove(0))?,
        (Topology::Single(_), Some(certificates)) => {
            Client::build_with_tls(nodes.remove(0), certificates)?
        }
        (Topology::Sentinel { master, .. }, certificates) => {
            let password = reveal(settings.password.as_ref())?;
            // All at once, so that a frozen Sentinel costs no time.
            let ask = |sentinel| {
                Box::pin(find_master(
                    sentinel,
                    master,
                    &settings,
                    password.as_deref(),
                    certificates.as_ref(),
                ))
            };
            futures_util::future::select_ok(nodes.iter().map(ask)).await?.0
        }
        (Topology::Cluster(_), certificates) => {
            let mut builder = ClusterClientBuilder::new(nodes).tcp_settings(tcp());
            builder = builder
                .retries(3)
                .min_retry_wait(10)
                .max_retry_wait(100)
                .connection_timeout(Duration::from_secs(1));
            if let Some(certificates) = certificates {
                builder = builder.certs(certificates);
            }
            return Ok(RedisConnection::Cluster(builder.build()?.get_async_connection().await?));
        }
    };
    let own_deadlines =
        AsyncConnectionConfig::new().set_response_timeout(None).set_connection_timeout(None);
    Ok(RedisConnection::Node(
        client.get_multiplexed_async_connection_with_config(&own_deadlines).await?,
    ))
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
    if let Some(password) = password {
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
