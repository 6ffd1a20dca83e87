//! Lets callers share a live read without any of them getting an answer older than its question.

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
};

use api_types::{Query, Result};
use parking_lot::Mutex;

use super::Item;

type Answer = Result<Arc<[Item]>>;

/// The last answer to one query, and the tick at which its request was sent.
type Slot = tokio::sync::Mutex<Option<(u64, Answer)>>;

#[derive(Default)]
pub struct SharedReads {
    slots: Mutex<HashMap<Query, Weak<Slot>>>,
    clock: AtomicU64,
}

impl SharedReads {
    pub async fn share(&self, query: &Query, fetch: impl Future<Output = Answer>) -> Answer {
        let asked = self.clock.fetch_add(1, Ordering::SeqCst);
        let slot = self.slot(query);
        let mut last = slot.lock().await;
        if let Some((_, answer)) = last.as_ref().filter(|(sent, _)| *sent > asked) {
            return answer.clone();
        }
        // Let the others that are ready in this turn ask before the request goes out.
        tokio::task::yield_now().await;
        let sent = self.clock.fetch_add(1, Ordering::SeqCst);
        let answer = fetch.await;
        *last = Some((sent, answer.clone()));
        answer
    }

    fn slot(&self, query: &Query) -> Arc<Slot> {
        let mut slots = self.slots.lock();
        slots.get(query).and_then(Weak::upgrade).unwrap_or_else(|| {
            slots.retain(|_, slot| slot.strong_count() > 0);
            let slot = Arc::default();
            slots.insert(query.clone(), Arc::downgrade(&slot));
            slot
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use api_types::Resource;
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_request_in_flight_answers_nobody_who_asks_later() {
        let (reads, requests) = (SharedReads::default(), AtomicU64::new(0));
        let query = Query::one(&Resource::namespaced("v1", "Pod", "pods"), "a", "b");
        let ask = async |after| {
            sleep(Duration::from_millis(after)).await;
            let fetch = async {
                let number = requests.fetch_add(1, Ordering::SeqCst) + 1;
                sleep(Duration::from_millis(100)).await;
                Ok([Item::from(&number.into())].into())
            };
            reads.share(&query, fetch).await.unwrap()[0].parse::<u64>().unwrap()
        };
        assert_eq!(futures::future::join_all([0, 0, 10, 20].map(&ask)).await, [1, 1, 2, 2]);
    }
}
