//! Finds the one node of a Cluster that holds a list, and follows the list when it moves.
//!
//! The library's own client waits for every node, so one that is frozen would hold up all.

use futures_util::future::select_ok;
use redis::aio::ConnectionLike;
use redis::{Client, ConnectionAddr, Pipeline, RedisResult, Value, from_redis_value_ref};

use super::connect::Node;

/// A host and a port.
pub type Address = (String, u16);

/// Asks all nodes at once. Also gives those that the Cluster has now, replicas included.
pub async fn find_owner(
    mut seeds: Vec<Client>,
    known: &[Address],
    key: &str,
) -> RedisResult<(Node, Vec<Address>)> {
    for address in known {
        seeds.push(client_at(&seeds[0], address)?);
    }
    let ask = |client| {
        Box::pin(async move {
            let mut node = Node::connect(client).await?;
            let answers = send(&mut node, redis::pipe().get(key)).await?;
            Value::Array(answers).extract_error()?;
            let slots: Vec<Vec<Value>> =
                redis::cmd("CLUSTER").arg("SLOTS").query_async(&mut node.connection).await?;
            let servers = slots.iter().flat_map(|range| range.iter().skip(2));
            let mut addresses: Vec<_> = servers.filter_map(address_of).collect();
            addresses.sort_unstable();
            addresses.dedup();
            RedisResult::Ok((node, addresses))
        })
    };
    Ok(select_ok(seeds.into_iter().map(ask)).await?.0)
}

fn address_of(server: &Value) -> Option<Address> {
    let [host, port, ..] = server.as_sequence()? else { return None };
    Some((from_redis_value_ref(host).ok()?, from_redis_value_ref(port).ok()?))
}

/// Sends each command where the node says. If the list has moved for good, so does `node`.
pub async fn send(node: &mut Node, commands: &Pipeline) -> RedisResult<Vec<Value>> {
    let mut answers = node.connection.req_packed_commands(commands, 0, commands.len()).await?;
    let mut target = None;
    for (answer, command) in answers.iter_mut().zip(commands.cmd_iter()) {
        let Some((address, is_for_good)) = redirection(answer) else { continue };
        let target = match &mut target {
            Some(target) => target,
            None => target.insert(Node::connect(client_at(&node.client, &address)?).await?),
        };
        let mut again = redis::pipe();
        again.cmd("ASKING").add_command(command.clone());
        *answer = target.connection.req_packed_commands(&again, 1, 1).await?.remove(0);
        if is_for_good {
            *node = target.clone();
        }
    }
    Ok(answers)
}

/// Reads `MOVED SLOT HOST:PORT`, which gives true, or the same with `ASK`.
fn redirection(answer: &Value) -> Option<(Address, bool)> {
    let Value::ServerError(error) = answer else { return None };
    let is_for_good = error.code() == "MOVED";
    if !is_for_good && error.code() != "ASK" {
        return None;
    }
    let (host, port) = error.details()?.split_once(' ')?.1.rsplit_once(':')?;
    Some(((host.trim_matches(['[', ']']).into(), port.parse().ok()?), is_for_good))
}

/// Has the login and the certificates of `model`, and its host if the address names none.
fn client_at(model: &Client, (new_host, new_port): &Address) -> RedisResult<Client> {
    let info = model.get_connection_info();
    let mut address = info.addr().clone();
    if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } =
        &mut address
    {
        if !new_host.is_empty() {
            host.clone_from(new_host);
        }
        *port = *new_port;
    }
    Client::open(info.clone().set_addr(address))
}
