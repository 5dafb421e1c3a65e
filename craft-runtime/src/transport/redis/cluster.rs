//! What a node of a Cluster says of the others.

use super::config::Address;
use crate::transport::TransportError;

/// The address of a node that `from` has named.
pub(super) fn locate(named: Address, from: &Address) -> Result<Address, TransportError> {
    match &*named.host {
        // A node that does not know its own name leaves the host out.
        "" => Ok(Address { port: named.port, ..from.clone() }),
        "?" => Err(TransportError::permanent(format!(
            "Redis at {from} knows no host name of the node with port {}; \
             set cluster-announce-hostname on every node",
            named.port
        ))),
        _ => Ok(named),
    }
}

/// A line of CLUSTER NODES.
struct Node<'a> {
    id: &'a str,
    flags: Vec<&'a str>,
    follows: &'a str,
    is_connected: bool,
    owes_a_pong: bool,
    has_slots: bool,
}

impl<'a> Node<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let words = Vec::from_iter(line.split_whitespace());
        let [id, _, flags, follows, ping_sent, _, _, link, ref slots @ ..] = words[..] else {
            return None;
        };
        Some(Self {
            id,
            flags: flags.split(',').collect(),
            follows,
            is_connected: link == "connected",
            owes_a_pong: ping_sent != "0",
            has_slots: !slots.is_empty(),
        })
    }

    fn is(&self, flag: &str) -> bool {
        self.flags.contains(&flag)
    }
}

/// Those that are `online`, and one more if a replica that is not may be promoted by primaries that
/// this node does not hear. `None` if the node is itself a replica.
pub(super) fn replicas_to_await(nodes: &str, online: Option<usize>) -> Option<usize> {
    let nodes = Vec::from_iter(nodes.lines().filter_map(Node::parse));
    let me = nodes.iter().find(|node| node.is("myself") && node.is("master"))?;
    // It takes a majority to call a node failed, so a partition does not.
    let replicas = || nodes.iter().filter(|node| node.follows == me.id && !node.is("fail"));
    let following = online.unwrap_or_else(|| replicas().filter(|node| node.is_connected).count());
    let voters = || nodes.iter().filter(|node| node.has_slots);
    let unheard = voters().filter(|node| !node.is_connected || node.owes_a_pong).count();
    Some(following + usize::from(unheard * 2 > voters().count() && replicas().count() > following))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_that_may_be_promoted_is_awaited() {
        let (heard, reset, silent) = ("0 9 2 connected", "0 9 2 disconnected", "8 7 2 connected");
        let table = [
            ("master", "slave", [heard, heard, heard], Some(1), Some(1)),
            ("master", "slave", [heard, heard, heard], None, Some(1)),
            ("master", "slave", [heard, reset, reset], Some(1), Some(1)),
            ("master", "slave", [reset, heard, reset], Some(0), Some(0)),
            ("master", "slave", [reset, heard, heard], None, Some(0)),
            ("master", "slave", [reset, reset, silent], Some(0), Some(1)),
            ("master", "slave,fail?", [silent, silent, silent], Some(0), Some(1)),
            ("master", "slave,fail", [reset, reset, reset], Some(0), Some(0)),
            ("slave", "master", [heard, heard, heard], Some(0), None),
        ];
        for (me, replica, [r, x, y], online, expected) in table {
            let nodes = format!(
                "me a:1@2 myself,{me} - 0 0 1 connected 2-16383\nr b:1@2 {replica} me {r}\n\
                 x c:1@2 master - {x} 0\ny d:1@2 master - {y} 1\n"
            );
            assert_eq!(replicas_to_await(&nodes, online), expected, "{nodes}");
        }
    }
}
