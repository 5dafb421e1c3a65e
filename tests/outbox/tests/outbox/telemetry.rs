//! The outbox in metrics and traces.

use craft_runtime::{Bus, Format, Telemetry};
use craft_test_support::eventually;
use opentelemetry::Context;
use opentelemetry::trace::{FutureExt, TraceContextExt, Tracer, TracerProvider};
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use sqlx::Sqlite;

use crate::broker::Broker;
use crate::contracts::note;
use crate::database::{Site, spawn_relay};

fn observed(broker: &Broker, telemetry: Telemetry) -> Bus {
    Bus::builder("notary").format(Format::Bare).telemetry(telemetry).publisher(broker.clone())
}

#[tokio::test]
async fn the_backlog_and_what_was_relayed_show_in_metrics() {
    let (site, broker) = (Site::<Sqlite>::new().await, Broker::default());
    let registry = prometheus::Registry::new();
    let exporter = opentelemetry_prometheus::exporter().with_registry(registry.clone());
    let provider = SdkMeterProvider::builder().with_reader(exporter.build().unwrap()).build();
    let outbox = site.outbox(&observed(&broker, Telemetry::new().metrics(&provider))).await;
    broker.refuse(0);
    let later = (0..5).map(|_| note(9).delay(std::time::Duration::MAX));
    let keyed = (0..3).map(|number| note(number).key("k"));
    site.commit(&outbox, keyed.chain((3..7).map(note)).chain(later)).await;
    spawn_relay(&outbox);

    let value = |name: &str| {
        let text = prometheus::TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
        let line = text.lines().find(|line| line.starts_with(&format!("messaging_{name}{{")))?;
        line.rsplit(' ').next()?.parse::<f64>().ok()
    };
    eventually("the count shows", async || value("outbox_held") == Some(2.0)).await;
    let names = ["outbox_waiting", "outbox_set_aside", "outbox_delayed", "events_published_total"];
    assert_eq!(names.map(value), [3.0, 1.0, 5.0, 4.0].map(Some));
    assert!(value("outbox_oldest_age_seconds").unwrap() > 0.0);
}

#[tokio::test]
async fn an_event_stays_in_the_trace_that_added_it() {
    let (site, broker) = (Site::<Sqlite>::new().await, Broker::default());
    let provider = SdkTracerProvider::builder().build();
    let outbox = site.outbox(&observed(&broker, Telemetry::new().spans(&provider))).await;
    let [request, other] = ["request", "other"]
        .map(|name| Context::new().with_span(provider.tracer("test").start(name)));
    site.commit(&outbox, [note(1)]).with_context(request.clone()).await;
    outbox.flush().with_context(other).await.unwrap();
    let span = request.span().span_context().clone();
    let expected = format!("00-{}-{}-01", span.trace_id(), span.span_id());
    assert_eq!(broker.stored.all()[0].header("traceparent").unwrap(), &expected);
}
