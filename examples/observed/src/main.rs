//! Books orders, and serves `/metrics` and `/health` on `LISTEN` (127.0.0.1:9464).

use axum::routing::get;
use axum::{Json, Router, http::StatusCode};
use craft_runtime::prelude::*;
use craft_runtime::{Telemetry, middleware::AccessLog};
use opentelemetry_sdk::metrics::SdkMeterProvider;
use prometheus::{Registry, TextEncoder};

craft_runtime::include_design!();

const LEDGER: Group = Group::new("order-ledger");

async fn book(order: Event<orders::OrderPlaced>) -> Result<(), Failure> {
    if order.total == 0 {
        Err(Failure::permanent("an empty order cannot be booked"))
    } else {
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let setting = |name, default: &str| std::env::var(name).unwrap_or_else(|_| default.into());
    tracing_subscriber::fmt().init();
    let registry = Registry::new();
    let exporter = opentelemetry_prometheus::exporter().with_registry(registry.clone()).build()?;
    let meters = SdkMeterProvider::builder().with_reader(exporter).build();

    let bus = Bus::builder("observed")
        .middleware(AccessLog)
        .telemetry(Telemetry::new().metrics(&meters))
        .connect(&setting("CRAFT_URL", "memory://"))
        .await?;
    orders::Placed.subscribe(&bus, LEDGER, book)?;
    for (id, total) in [("order-1", 4200), ("order-2", 0)] {
        orders::Placed.publish(&bus, &orders::OrderPlaced { order_id: id.into(), total }).await?;
    }

    let probed = bus.clone();
    let health = async move || {
        let health = probed.health();
        let status =
            if health.is_ready() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        (status, Json(health))
    };
    let metrics = async move || {
        let text = TextEncoder::new().encode_to_string(&registry.gather());
        text.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    let routes = Router::new().route("/health", get(health)).route("/metrics", get(metrics));
    let listener = tokio::net::TcpListener::bind(setting("LISTEN", "127.0.0.1:9464")).await?;
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(bus.run().await?)
}
