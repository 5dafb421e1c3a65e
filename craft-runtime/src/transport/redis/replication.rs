//! Redis replicates after it replies, so a failover would lose what only the old primary has.
//! A publish waits for the URL's `replicas`; under Sentinel, by default, for every healthy one.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::config::{Address, Config};
use super::link::Link;
use super::raw::{Raw, Token, split_error};
use super::{dial, sentinel};
use crate::transport::TransportError;

/// Sentinel's view is looked at again after this long.
const STEP: Duration = Duration::from_millis(100);

pub(super) fn is_awaited(config: &Config) -> bool {
    config.sentinel.is_some() || config.replicas.is_some()
}

/// Waits until the replicas have all that was written on `raw`.
pub(super) async fn wait(
    link: &Arc<Link>,
    address: &Address,
    raw: &mut Raw,
) -> Result<(), TransportError> {
    let (started, broken) = (Instant::now(), |error| dial::unreachable(address, error));
    loop {
        let view = sentinel::recent_view(link);
        if view.as_ref().is_some_and(|view| view.primary != *address) {
            return Err(TransportError::transient("Sentinel has named another primary"));
        }
        let Some(wanted @ 1..) = link.config.replicas.or(view.map(|view| view.replicas_to_await))
        else {
            return Ok(());
        };
        raw.queue(&[
            b"WAIT",
            wanted.to_string().as_bytes(),
            STEP.as_millis().to_string().as_bytes(),
        ]);
        raw.flush(STEP).await.map_err(broken)?;
        let error = match raw.reply().await.map_err(broken)? {
            Token::Integer(acked) if acked >= wanted as i64 => return Ok(()),
            Token::Integer(_) if started.elapsed() < link.config.timeout => continue,
            Token::Error(reply) => {
                let (code, detail) = split_error(&reply);
                dial::refused(address, code, detail).to_string()
            }
            _ => format!("fewer than {wanted} replica(s) of Redis confirmed the event"),
        };
        return Err(TransportError::transient(error));
    }
}
