//! Spans and metrics as an operator sees them.

mod metrics;
mod scrape;
mod spans;

craft_runtime::include_design!();

fn order(total: i64) -> orders::OrderPlaced {
    orders::OrderPlaced { order_id: "secret-id".into(), total }
}

/// The sum of the series of this name that have all of these labels, in Prometheus' text.
fn sum(text: &str, name: &str, labels: &[&str]) -> f64 {
    let series = text.lines().filter(|line| line.starts_with(&format!("messaging_{name}{{")));
    let matching = series.filter(|line| labels.iter().all(|label| line.contains(label)));
    matching.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}
