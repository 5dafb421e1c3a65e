//! The listeners of an order service: a ledger, and a mailer whose first try always fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use craft_runtime::SubscribeError;
use craft_runtime::prelude::*;

craft_runtime::include_design!();

/// Books orders, several at once.
pub const LEDGER: Group = Group::new("order-ledger").concurrency(8);
/// Sends receipts, in order.
pub const RECEIPTS: Group = Group::new("order-receipts");

/// Subscribes every listener of the service.
pub fn register(bus: &Bus) -> Result<(), SubscribeError> {
    orders::Placed.subscribe_with(bus, LEDGER, bus.clone(), book)?;
    let mail_server_awake = Arc::new(AtomicBool::new(false));
    orders::Booked.subscribe(bus, RECEIPTS, move |order| async move {
        if !mail_server_awake.swap(true, Ordering::SeqCst) {
            println!("receipts: the mail server timed out on {}; craft will retry", order.order_id);
            return Err(Failure::retryable("the mail server timed out"));
        }
        println!("receipts: mailed {}", order.order_id);
        Ok(())
    })
}

/// Books an order, and tells the world.
pub async fn book(bus: Bus, order: Event<orders::OrderPlaced>) -> Result<(), Failure> {
    if order.total == 0 {
        return Err(Failure::permanent("an empty order cannot be booked"));
    }
    println!("ledger: booked {} for {} cents", order.order_id, order.total);
    let booked = orders::OrderBooked { order_id: order.order_id.clone() };
    orders::Booked.publish(&bus, &booked).key(&order.order_id).caused_by(&order).await?;
    Ok(())
}
