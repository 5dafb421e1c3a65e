//! Places a few orders and handles them: in memory, or on the broker that `CRAFT_URL` names.

use ::orders::{orders, register};
use craft_runtime::prelude::*;

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let url = std::env::var("CRAFT_URL").unwrap_or_else(|_| "memory://".into());
    let bus = Bus::connect("orders", &url).await?;
    register(&bus)?;
    println!("plan: {}", serde_json::to_string_pretty(&bus.plan())?);
    bus.start().await?;

    for (id, total) in [("order-1", 4200), ("order-2", 0), ("order-3", 990), ("order-4", -5)] {
        let order = orders::OrderPlaced { order_id: id.into(), total };
        if let Err(error) = orders::Placed.publish(&bus, &order).key(id).await {
            println!("refused {id}: {error}");
        }
    }

    bus.drain().await?;
    for letter in bus.dead_letters(orders::Placed::TOPIC).await? {
        println!("dead letter from {} ({}): {}", letter.group, letter.reason, letter.error);
    }
    Ok(bus.shutdown().await?)
}
