//! A connection to a single server, to a Sentinel's master or to a Cluster.
//!
//! Its I/O runs on one thread of its own, so that callers need no particular runtime.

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
    IntoConnectionInfo, Pipeline, RedisError, RedisResult, TlsCertificates, TlsMode,
};
use tokio::runtime::{Builder, Handle};

use crate::config::{Redis, Secret, Topology};
use crate::store::StoreError;

const CONNECT_TIME: Duration = Duration::from_secs(2);
/// A deposed master may keep answering, so the Sentinels are asked again this often.
const MASTER_TERM: Duration = Duration::from_secs(10);

static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime =
        Builder::new_current_thread().enable_all().build().expect("cannot start a runtime");
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});

#[derive(Clone)]
enum Connection {
    Node(MultiplexedConnection),
    Cluster(ClusterConnection),
}

pub struct Link {
    settings: Arc<Redis>,
    /// The connection and when it was made, or why there is none.
    connection: Mutex<Result<(Connection, Instant), StoreError>>,
}

impl From<RedisError> for StoreError {
    fn from(error: RedisError) -> Self {
        format!("Redis: {}", crate::config::without_credentials(&error.to_string())).into()
    }
}

async fn within<T: Send + 'static>(
    limit: Duration,
    job: impl Future<Output = Result<T, StoreError>> + Send + 'static,
) -> Result<T, StoreError> {
    match RUNTIME.spawn(async move { tokio::time::timeout(limit, job).await }).await {
        Ok(Ok(outcome)) => outcome,
        _ => Err("Redis does not answer".into()),
    }
}

impl Link {
    /// Says what is wrong with the URLs, secrets or certificates, but makes no connection yet.
    pub fn new(settings: &Arc<Redis>) -> Result<Arc<Self>, StoreError> {
        let (nodes, certificates) = (nodes(settings)?, certificates(settings)?);
        if let Some(certificates) = certificates {
            Client::build_with_tls(nodes[0].clone(), certificates)?;
        }
        let connection = Mutex::new(Err("Redis is not connected".into()));
        Ok(Arc::new(Self { settings: settings.clone(), connection }))
    }

    /// Runs commands on the connection that there is. It never waits for a new one.
    pub async fn query<T>(&self, commands: Pipeline, limit: Duration) -> Result<T, StoreError>
    where
        T: FromRedisValue + Send + 'static,
    {
        let (connection, _) = self.connection.lock().clone()?;
        within(limit, async move {
            Ok(match connection {
                Connection::Node(mut node) => commands.query_async(&mut node).await?,
                Connection::Cluster(mut cluster) => commands.query_async(&mut cluster).await?,
            })
        })
        .await
    }

    /// Runs commands and blocks. It connects if need be, and starts afresh after any failure.
    pub fn run<T: FromRedisValue + Send + 'static>(
        &self,
        commands: Pipeline,
        limit: Duration,
    ) -> Result<T, StoreError> {
        let has_masters = matches!(self.settings.topology, Topology::Sentinel { .. });
        let age = self.connection.lock().as_ref().ok().map(|(_, made)| made.elapsed());
        if age.is_none_or(|age| has_masters && age > MASTER_TERM) {
            let made = pollster::block_on(within(CONNECT_TIME, connect(self.settings.clone())));
            let mut connection = self.connection.lock();
            // Without the Sentinels, the master that still answers is the best there is.
            *connection = made
                .or_else(|error| connection.clone().map(|(old, _)| old).map_err(|_| error))
                .map(|new| (new, Instant::now()));
        }
        let outcome = pollster::block_on(self.query(commands, limit));
        outcome.inspect_err(|error| *self.connection.lock() = Err(error.clone()))
    }
}

fn reveal(secret: Option<&Secret>) -> Result<Option<String>, StoreError> {
    Ok(secret.map(Secret::reveal).transpose()?)
}

/// The addresses in the settings, each with the credentials that it takes.
fn nodes(settings: &Redis) -> Result<Vec<ConnectionInfo>, StoreError> {
    let password = reveal(settings.password.as_ref())?;
    let (urls, username, password) = match &settings.topology {
        Topology::Single(url) => (std::slice::from_ref(url), settings.username.as_ref(), password),
        Topology::Cluster(urls) => (&urls[..], settings.username.as_ref(), password),
        Topology::Sentinel { sentinels, .. } => {
            (&sentinels[..], None, reveal(settings.sentinel_password.as_ref())?)
        }
    };
    let node = |url: &String| {
        let unusable =
            "a URL is not of the form redis://HOST:PORT, rediss://HOST:PORT or unix:///PATH";
        let node = url.as_str().into_connection_info().map_err(|_| unusable)?;
        if matches!(node.addr(), ConnectionAddr::TcpTls { insecure: true, .. }) {
            return Err(
                "certificates are always verified; name your own authority with `ca_file`".into()
            );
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

fn certificates(settings: &Redis) -> Result<Option<TlsCertificates>, StoreError> {
    let read = |path: &Path| {
        std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
    };
    let root_cert = settings.ca_file.as_deref().map(read).transpose()?;
    let client_tls = match &settings.identity {
        Some((cert, key)) => {
            Some(ClientTlsConfig { client_cert: read(cert)?, client_key: read(key)? })
        }
        None => None,
    };
    Ok((root_cert.is_some() || client_tls.is_some())
        .then_some(TlsCertificates { client_tls, root_cert }))
}

async fn connect(settings: Arc<Redis>) -> Result<Connection, StoreError> {
    let (mut nodes, certificates) = (nodes(&settings)?, certificates(&settings)?);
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
            return Ok(Connection::Cluster(builder.build()?.get_async_connection().await?));
        }
    };
    let own_deadlines =
        AsyncConnectionConfig::new().set_response_timeout(None).set_connection_timeout(None);
    Ok(Connection::Node(client.get_multiplexed_async_connection_with_config(&own_deadlines).await?))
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
    type Setter = fn(SentinelClientBuilder, &str) -> SentinelClientBuilder;
    let logins: [(_, Setter); 4] = [
        (settings.username.as_deref(), |builder, name| builder.set_client_to_redis_username(name)),
        (password, |builder, password| builder.set_client_to_redis_password(password)),
        (login.username(), |builder, name| builder.set_client_to_sentinel_username(name)),
        (login.password(), |builder, password| builder.set_client_to_sentinel_password(password)),
    ];
    for (value, set) in logins {
        builder = value.into_iter().fold(builder, set);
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
