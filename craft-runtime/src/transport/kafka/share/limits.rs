//! The settings of a group that a share group cannot honour.

use std::time::Duration;

use crate::transport::TransportError;
use crate::transport::kafka::config::ShareLimits;
use crate::{Group, Start};

/// Names every such setting at once, each with its cure.
pub(in crate::transport::kafka) fn check(
    group: &Group,
    broker: &ShareLimits,
) -> Result<(), TransportError> {
    let ShareLimits { lock, deliveries, start } = *broker;
    let delays =
        (1..group.max_deliveries.min(deliveries)).map(|attempt| group.delay_after(attempt));
    let longest_delay = delays.max().unwrap_or(Duration::ZERO);
    let mut faults = Vec::new();
    if group.ordered {
        faults.push("it has no order, so remove `ordered()` or `share()`".into());
    }
    if group.max_deliveries >= deliveries {
        faults.push(format!(
            "the broker drops an event after {deliveries} deliveries and the last is kept for the \
             dead letter, so set `max_deliveries({})` or less (or, if the broker's limit is \
             higher, give it as `share_deliveries` in the URL)",
            deliveries - 1
        ));
    }
    if group.timeout.saturating_add(longest_delay) >= lock {
        faults.push(format!(
            "the broker takes an event back after {lock:?}, so `timeout` ({:?}) and the longest of \
             `redelivery_delays` ({longest_delay:?}) must add up to less (or, if the broker's lock \
             is longer, give it as `share_lock` in the URL)",
            group.timeout
        ));
    }
    if group.start != start {
        let reset = if group.start == Start::Oldest { "earliest" } else { "latest" };
        faults.push(format!(
            "the broker decides where it starts, so set `start(Start::{start:?})` (or set the \
             group's share.auto.offset.reset to {reset} at the broker, and give \
             `share_start={reset}` in the URL)"
        ));
    }
    match faults.is_empty() {
        true => Ok(()),
        false => Err(TransportError::permanent(format!(
            "the share group {} cannot honour its settings: {}",
            group.name,
            faults.join("; ")
        ))),
    }
}
