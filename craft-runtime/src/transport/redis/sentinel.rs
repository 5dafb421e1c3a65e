//! Asks Sentinel where the primary is, and how many replicas follow it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{RedisResult, pipe};
use tokio::time::{Instant, timeout};

use super::config::{Address, Config, Sentinel};
use super::dial;
use super::link::Link;
use crate::sync::lock;
use crate::transport::TransportError;

/// A view is replaced in the background after this long, and not used after twice that.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// A Sentinel pings every second.
const SILENT_AFTER_MILLIS: usize = 2000;

/// What Sentinel says of a primary, a replica or another Sentinel.
type Facts = HashMap<String, String>;

#[derive(Clone)]
pub(super) struct View {
    pub primary: Address,
    /// Replicas with `replica-announced no`. Sentinel may promote them, but only tells their number.
    pub unlisted: usize,
    listed: usize,
    healthy: usize,
    promoting: bool,
    /// A replica that seems to be down may be beyond a partition, and be promoted there.
    cut_off: bool,
    /// No Sentinel answered when a newer view was last sent for.
    outdated: bool,
}

#[derive(Default)]
pub(super) struct Watch {
    asking: tokio::sync::Mutex<Asking>,
    last: Mutex<Option<Sighting>>,
}

struct Sighting {
    view: View,
    at: Instant,
    /// When a newer one was last sent for.
    renewed_at: Instant,
}

#[derive(Default)]
struct Asking {
    /// The index of the Sentinel to ask first.
    node: usize,
    connection: Option<MultiplexedConnection>,
    /// The last answer, with when it came.
    answer: Option<(Instant, Result<View, TransportError>)>,
}

/// Waits for a Sentinel only after an idle time, and not while they are known to be silent.
pub(super) async fn recent_view(link: &Arc<Link>) -> Option<View> {
    let sentinel = link.config.sentinel.as_ref()?;
    let is_old = |last: &Sighting| !last.view.outdated && last.at.elapsed() > FRESH_FOR * 2;
    if lock(&link.failover.last).as_ref().is_some_and(is_old) {
        let _ = link.failover.ask(&link.config, sentinel).await;
    }
    let mut last = lock(&link.failover.last);
    let last = last.as_mut()?;
    if last.renewed_at.elapsed() > FRESH_FOR {
        last.renewed_at = Instant::now();
        let link = link.clone();
        tokio::spawn(async move {
            link.failover.ask(&link.config, link.config.sentinel.as_ref()?).await.ok()
        });
    }
    Some(last.view.clone())
}

impl Watch {
    /// Callers that wait at the same time share one answer.
    pub async fn ask(&self, config: &Config, sentinel: &Sentinel) -> Result<View, TransportError> {
        let arrived = Instant::now();
        let mut asking = self.asking.lock().await;
        if let Some((_, answer)) = asking.answer.as_ref().filter(|(at, _)| *at > arrived) {
            return answer.clone();
        }
        let answer = asking.ask_any(config, sentinel).await;
        let (at, mut last) = (Instant::now(), lock(&self.last));
        match (&answer, &mut *last) {
            (Ok(view), last) => *last = Some(Sighting { view: view.clone(), at, renewed_at: at }),
            (Err(_), Some(last)) => last.view.outdated = true,
            (Err(_), None) => {}
        }
        asking.answer = Some((at, answer.clone()));
        answer
    }
}

impl Asking {
    async fn ask_any(
        &mut self,
        config: &Config,
        sentinel: &Sentinel,
    ) -> Result<View, TransportError> {
        // One more try than there are Sentinels, since a kept connection may have gone stale.
        let mut tries = config.nodes.len() + usize::from(self.connection.is_some());
        let patience = config.timeout / config.nodes.len() as u32;
        // An answer says more than another Sentinel's silence.
        let mut refusal = None;
        loop {
            tries -= 1;
            let address = &config.nodes[self.node];
            let answer = timeout(patience, self.ask_one(config, address, sentinel)).await;
            match answer.unwrap_or_else(|silence| Err(dial::unreachable(address, silence))) {
                Ok(view) => return Ok(view),
                Err(error) if tries == 0 => return Err(refusal.unwrap_or(error)),
                Err(error) => refusal = refusal.or(error.is_permanent().then_some(error)),
            }
            self.node = (self.node + 1) % config.nodes.len();
        }
    }

    async fn ask_one(
        &mut self,
        config: &Config,
        address: &Address,
        sentinel: &Sentinel,
    ) -> Result<View, TransportError> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => dial::connection(config, address, &sentinel.login).await?,
        };
        let view = query(&mut connection, &sentinel.master).await;
        let view = view.map_err(|error| dial::failed(address, &sentinel.login, &error))?;
        let view = view.ok_or_else(|| {
            let master = &sentinel.master;
            TransportError::permanent(format!(
                "the Sentinel at {address} knows no master {master:?}"
            ))
        })?;
        self.connection = Some(connection);
        Ok(view)
    }
}

async fn query(connection: &mut MultiplexedConnection, master: &str) -> RedisResult<Option<View>> {
    let ask = |what: &str| redis::cmd("SENTINEL").arg(what).arg(master).take();
    let Some((host, port)): Option<(String, u16)> =
        ask("GET-MASTER-ADDR-BY-NAME").query_async(connection).await?
    else {
        return Ok(None);
    };
    let (primary, replicas, others): (
        RedisResult<Facts>,
        RedisResult<Vec<_>>,
        RedisResult<Vec<_>>,
    ) = pipe()
        .ignore_errors()
        .add_command(ask("MASTER"))
        .add_command(ask("REPLICAS"))
        .add_command(ask("SENTINELS"))
        .query_async(connection)
        .await?;
    Ok(Some(View::new(Address::new(&host, port), &primary?, &replicas?, others.ok().as_deref())))
}

impl View {
    /// `others` are the other Sentinels, unless an ACL forbids asking.
    fn new(
        address: Address,
        primary: &Facts,
        replicas: &[Facts],
        others: Option<&[Facts]>,
    ) -> Self {
        let is_healthy = |replica: &&Facts| {
            fact(replica, "flags") == "slave" && fact(replica, "master-link-status") == "ok"
        };
        // Late in a failover the address is the new primary's, and the facts are the old one's.
        let is_current = fact(primary, "ip") == address.host
            && number(primary, "port") == Some(address.port.into());
        // CKQUORUM would say so only after `down-after-milliseconds`, when the failover begins.
        let outvoted = others.is_none_or(|others| {
            others.iter().filter(|other| !is_heard(other, "sentinel")).count() * 2
                > others.len() + 1
        });
        Self {
            primary: address,
            unlisted: number(primary, "num-slaves").unwrap_or(0).saturating_sub(replicas.len()),
            listed: replicas.len(),
            healthy: replicas.iter().filter(is_healthy).count(),
            promoting: is_current && fact(primary, "flags").contains("failover_in_progress"),
            cut_off: outvoted || (is_current && !is_heard(primary, "master")),
            outdated: false,
        }
    }

    /// Those that follow, and one more if the primary may be replaced by one that does not.
    /// `online` is the primary's own count.
    pub fn replicas_to_await(&self, online: Option<usize>) -> usize {
        let following = online.unwrap_or(self.healthy + self.unlisted).max(self.healthy);
        let has_rival = self.promoting || (self.cut_off && self.listed + self.unlisted > following);
        (following + usize::from(has_rival)).max(self.outdated.into())
    }
}

fn fact<'a>(facts: &'a Facts, name: &str) -> &'a str {
    facts.get(name).map_or("", String::as_str)
}

fn number(facts: &Facts, name: &str) -> Option<usize> {
    fact(facts, name).parse().ok()
}

fn is_heard(facts: &Facts, role: &str) -> bool {
    fact(facts, "flags") == role
        && number(facts, "last-ok-ping-reply").is_some_and(|age| age < SILENT_AFTER_MILLIS)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRIMARY: &str = "flags=master";
    const UP: &str = "flags=slave";
    const GONE: &str = "flags=slave,disconnected";
    const UNLINKED: &str = "flags=slave master-link-status=err";
    const HEARD: &str = "flags=sentinel";
    const RESET: &str = "flags=sentinel,disconnected";
    const SILENT: &str = "flags=sentinel last-ok-ping-reply=4900";

    fn view(primary: &str, replicas: &[&str], others: Option<&[&str]>) -> View {
        let facts = |text: &&str| -> Facts {
            let all = format!("ip=a port=1 last-ok-ping-reply=900 master-link-status=ok {text}");
            let pairs = all.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.map(|(name, value)| (name.into(), value.into())).collect()
        };
        let each = |texts: &[&str]| Vec::from_iter(texts.iter().map(facts));
        let others = others.map(each);
        View::new(Address::new("a", 1), &facts(&primary), &each(replicas), others.as_deref())
    }

    #[test]
    fn a_replica_that_may_be_promoted_is_awaited() {
        let table: [(&str, &[&str], &[&str], usize); 14] = [
            (PRIMARY, &[], &[RESET, RESET], 0),
            (PRIMARY, &[UP, UP], &[HEARD, HEARD], 2),
            (PRIMARY, &[UP], &[RESET, RESET], 1),
            (PRIMARY, &[GONE], &[], 0),
            (PRIMARY, &[GONE], &[RESET], 0),
            (PRIMARY, &[GONE], &[HEARD, RESET], 0),
            (PRIMARY, &[GONE], &[RESET, RESET], 1),
            (PRIMARY, &[GONE], &[SILENT, SILENT], 1),
            (PRIMARY, &[UP, GONE], &[RESET, SILENT], 2),
            (PRIMARY, &[UNLINKED], &[HEARD, HEARD], 0),
            ("flags=master,disconnected", &[UNLINKED], &[HEARD, HEARD], 1),
            ("flags=master last-ok-ping-reply=4900", &[UNLINKED], &[HEARD, HEARD], 1),
            ("flags=master,failover_in_progress", &[UP], &[HEARD, HEARD], 2),
            ("flags=s_down,master,failover_in_progress port=2", &["flags=slave,promoted"], &[], 0),
        ];
        for (primary, replicas, others, expected) in table {
            let awaited = view(primary, replicas, Some(others)).replicas_to_await(None);
            assert_eq!(awaited, expected, "{primary} {replicas:?} {others:?}");
        }
    }

    #[test]
    fn what_sentinel_does_not_say_is_no_reason_to_wait_less() {
        assert_eq!(view(PRIMARY, &[GONE], None).replicas_to_await(None), 1);
        let unlisted = view("flags=master num-slaves=2", &[UP], Some(&[]));
        let awaited = [None, Some(2), Some(1), Some(0)].map(|n| unlisted.replicas_to_await(n));
        assert_eq!(awaited, [2, 2, 1, 1]);
    }
}
