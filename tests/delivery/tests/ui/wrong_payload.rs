use craft_delivery_tests::shop;
use craft_runtime::prelude::*;

async fn index(_: Event<shop::Document>) -> Result<(), Failure> {
    Ok(())
}

fn main() {
    let _ = shop::Added.subscribe(&Bus::memory("search"), Group::new("search"), index);
}
