//! Runs contenders in turns, and prints their medians.

use std::pin::Pin;

type Run = Box<dyn Fn() -> Pin<Box<dyn Future<Output = f64> + Send>> + Send + Sync>;

pub struct Race {
    title: String,
    unit: &'static str,
    contenders: Vec<(String, Run)>,
}

pub fn rounds() -> usize {
    std::env::var("ROUNDS").map_or(5, |rounds| rounds.parse().expect("ROUNDS is a number"))
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Race {
    pub fn new(title: impl Into<String>, unit: &'static str) -> Self {
        Self { title: title.into(), unit, contenders: Vec::new() }
    }

    pub fn with<F>(
        mut self,
        name: impl Into<String>,
        run: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = f64> + Send + 'static,
    {
        self.contenders.push((name.into(), Box::new(move || Box::pin(run()))));
        self
    }

    /// `ONLY` picks contenders by the start of their name, for a profile.
    pub async fn run(mut self) {
        let only = std::env::var("ONLY").unwrap_or_default();
        self.contenders.retain(|(name, _)| name.starts_with(&only));
        let mut results = vec![Vec::new(); self.contenders.len()];
        for _ in 0..rounds() {
            for ((_, run), results) in self.contenders.iter().zip(&mut results) {
                results.push(run().await);
            }
        }
        let names = self.contenders.iter().map(|(name, _)| name.as_str());
        print(&self.title, self.unit, names.zip(results.into_iter().map(median)));
    }
}

pub fn print<'a>(title: &str, unit: &str, rows: impl IntoIterator<Item = (&'a str, f64)>) {
    println!("{title}");
    let mut first = None;
    for (name, value) in rows {
        let ratio = first.map(|first| format!("the first is {:.2}x this", first / value));
        println!("  {name:<44}{value:>10.0} {unit}  {}", ratio.unwrap_or_default());
        first.get_or_insert(value);
    }
}
