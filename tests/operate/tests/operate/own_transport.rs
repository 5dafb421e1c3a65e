//! A transport with no `Operator`, which can only read what it has stored.

use std::sync::Arc;

use craft_runtime::Bus;
use craft_runtime::admin::{AdminError, Filter};
use craft_runtime::transport::{
    Capabilities, Feed, GroupSpec, Memory, Record, Subscriber, TransportError, async_trait,
};

const LETTER: &str = r#"{"dead_lettered_at":"2027-01-02T09:30:00Z","reason":"permanent","error":"",
    "delivery_attempts":1,"consumer_group":"g","consumer_name":"c","original_topic":"t","event":{}}"#;

/// Has 600 dead letters.
struct Archive;

#[async_trait]
impl Subscriber for Archive {
    fn capabilities(&self) -> Capabilities {
        Memory::new().capabilities()
    }

    async fn subscribe(&self, _: &[GroupSpec]) -> Result<Vec<Arc<dyn Feed>>, TransportError> {
        Ok(Vec::new())
    }

    async fn read(
        &self,
        _topic: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, Record)>, TransportError> {
        let first = after.map_or(0, |position| position.parse::<u32>().unwrap() + 1);
        let letter = |n: u32| {
            let id = n.to_string();
            (id.clone(), Record { id: id.into(), body: LETTER.into(), ..Record::default() })
        };
        Ok((first..600).take(limit).map(letter).collect())
    }
}

#[tokio::test]
async fn its_dead_letters_are_listed_and_the_rest_is_refused() {
    let bus = Bus::builder("shop").halves(Memory::new(), Archive);
    let letters = bus.dead_letters("t").await.unwrap();
    assert!(letters.iter().map(|letter| letter.id.parse::<u32>().unwrap()).eq(0..600));
    let refusal = bus.admin().replay("t", Filter::all()).await.unwrap_err();
    assert!(matches!(refusal, AdminError::Unsupported), "{refusal}");
}
