//! A connection to the server that holds a list: a single one, a Sentinel's master or a node of a
//! Cluster.
//!
//! Its I/O runs on one thread of its own, so that callers need no particular runtime. Every
//! call has a time limit, and only [`Link::run`] connects.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::{FromRedisValue, Pipeline, RedisError, Value};
use tokio::runtime::Handle;

use super::cluster;
use super::connect::{self, Node};
use super::failure::RedisFailure;
use crate::config::{Redis, Topology};
use crate::parallel::background_runtime;

const CONNECT_TIME: Duration = Duration::from_secs(2);
/// A deposed master may keep answering, so the Sentinels are asked again this often.
const MASTER_TERM: Duration = Duration::from_secs(10);

static RUNTIME: LazyLock<Handle> = LazyLock::new(background_runtime);

pub struct Link {
    settings: Arc<Redis>,
    /// One of the list's keys.
    key: String,
    /// The connection and when it was made, or why there is none.
    connection: Mutex<Result<(Node, Instant), RedisFailure>>,
    /// What a Cluster last said of itself, for when no configured node answers.
    cluster_nodes: Mutex<Vec<cluster::Address>>,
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
    pub fn new(settings: &Arc<Redis>, key: String) -> Result<Arc<Self>, RedisFailure> {
        connect::check(settings)?;
        Ok(Arc::new(Self {
            settings: settings.clone(),
            key,
            connection: Mutex::new(Err(RedisFailure::NotConnected)),
            cluster_nodes: Mutex::default(),
        }))
    }

    /// Another connection to the same server, for what must not hold up the commands on this one.
    pub fn second(&self) -> Result<Self, RedisFailure> {
        let (Node { client, .. }, _) = self.connection.lock().clone()?;
        let connecting = within(CONNECT_TIME, async { Ok(Node::connect(client).await?) });
        Ok(Self {
            settings: self.settings.clone(),
            key: self.key.clone(),
            connection: Mutex::new(Ok((pollster::block_on(connecting)?, Instant::now()))),
            cluster_nodes: Mutex::default(),
        })
    }

    /// Runs commands on the connection that there is. It never waits for a new one.
    pub async fn query<T>(&self, commands: Pipeline, limit: Duration) -> Result<T, RedisFailure>
    where
        T: FromRedisValue + Send + 'static,
    {
        let (mut node, _) = self.connection.lock().clone()?;
        if !matches!(self.settings.topology, Topology::Cluster(_)) {
            let answer = async move { Ok(commands.query_async(&mut node.connection).await?) };
            return within(limit, answer).await;
        }
        let asked = node.client.get_connection_info().addr().clone();
        let sending = async move { Ok((cluster::send(&mut node, &commands).await?, node)) };
        let (answers, owner) = within(limit, sending).await?;
        if *owner.client.get_connection_info().addr() != asked {
            *self.connection.lock() = Ok((owner, Instant::now()));
        }
        let answers = Value::Array(answers).extract_error()?;
        Ok(T::from_redis_value(answers).map_err(RedisError::from)?)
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
        let (settings, key) = (self.settings.clone(), self.key.clone());
        let known = self.cluster_nodes.lock().clone();
        let connecting = async move { connect::connect(&settings, &key, &known).await };
        let attempt = pollster::block_on(within(CONNECT_TIME, connecting));
        let mut connection = self.connection.lock();
        match (attempt, &mut *connection) {
            (Ok((new, cluster_nodes)), _) => {
                *connection = Ok((new, Instant::now()));
                *self.cluster_nodes.lock() = cluster_nodes;
            }
            // Without the Sentinels, the master that still answers is the best there is.
            (Err(_), Ok((_, made))) => *made = Instant::now(),
            (Err(failure), Err(_)) => *connection = Err(failure),
        }
    }
}
