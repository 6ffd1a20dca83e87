//! What this process knows at first hand of each request's latest attempt. It lasts only until
//! the attempt's end is in the request's history; without it, vCenter's tasks and items are asked.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use api_types::Name;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Slot;
use crate::{api::Request, snapshot::Call};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Attempt {
    pub request: Name,
    pub uid: String,
    pub number: i64,
}

impl Attempt {
    pub fn latest(request: &Request) -> Self {
        let (meta, number) = (&request.metadata, request.status().attempts);
        Self { request: meta.key(), uid: meta.uid.clone(), number }
    }
}

struct Record {
    attempt: Attempt,
    call: Call,
    /// Kept after a lost reply too, as the upload may be running.
    slot: Option<Arc<Slot>>,
    /// Dropping it stops the wait for the reply.
    _waiting: Option<oneshot::Sender<()>>,
}

#[derive(Default)]
struct Records {
    by_request: HashMap<Name, Record>,
    /// Each item that was made, with its request. Thousands can be waiting for their images.
    made: BTreeSet<(String, Name)>,
}

impl Records {
    fn get(&self, request: &Name) -> Option<&Record> {
        self.by_request.get(request)
    }

    fn insert(&mut self, record: Record) {
        let request = record.attempt.request.clone();
        self.remove(&request);
        if let Call::Made(item) = &record.call {
            self.made.insert((item.clone(), request.clone()));
        }
        self.by_request.insert(request, record);
    }

    fn remove(&mut self, request: &Name) -> Option<Record> {
        let record = self.by_request.remove(request)?;
        if let Call::Made(item) = &record.call {
            self.made.remove(&(item.clone(), request.clone()));
        }
        Some(record)
    }
}

#[derive(Clone, Default)]
pub struct Calls(Arc<Mutex<Records>>);

impl Calls {
    pub fn get(&self, attempt: &Attempt) -> Option<Call> {
        let records = self.0.lock();
        let record = records.get(&attempt.request).filter(|record| record.attempt == *attempt);
        record.map(|record| record.call.clone())
    }

    /// Whether the attempt after this revision's latest is in flight already.
    pub fn is_ahead_of(&self, request: &Request) -> bool {
        let number = request.status().attempts.saturating_add(1);
        self.get(&Attempt { number, ..Attempt::latest(request) }) == Some(Call::InFlight)
    }

    /// Notes a call as in flight, and gives the future that makes it and notes its end.
    pub fn track<F: Future<Output = Call>>(
        &self,
        attempt: Attempt,
        slot: Arc<Slot>,
        call: F,
    ) -> impl Future<Output = ()> + use<F> {
        let (waiting, mut forgotten) = oneshot::channel();
        let record =
            Record { attempt, call: Call::InFlight, slot: Some(slot), _waiting: Some(waiting) };
        let (calls, name) = (self.clone(), record.attempt.request.clone());
        self.0.lock().insert(record);
        async move {
            let call = tokio::select! {
                biased;
                _ = &mut forgotten => return,
                call = call => call,
            };
            let mut records = calls.0.lock();
            if let Some(mut record) = records.remove(&name) {
                record.slot.take_if(|_| call != Call::Lost);
                records.insert(Record { call, ..record });
            }
        }
    }

    /// Notes an end that vCenter's records have shown, and stops waiting for a reply.
    pub fn settle(&self, attempt: Attempt, call: Call) {
        self.0.lock().insert(Record { attempt, call, slot: None, _waiting: None });
    }

    pub fn requests(&self) -> Vec<Name> {
        self.0.lock().by_request.keys().cloned().collect()
    }

    pub fn forget(&self, request: &Name) {
        self.0.lock().remove(request);
    }

    /// Forgets a call that another leader's attempt, or a namesake's, has overtaken. It would keep
    /// its slot for good. A later attempt's record only means that the cache is behind.
    pub fn forget_before(&self, attempt: &Attempt) {
        self.forget_if(&attempt.request, |record| {
            record.attempt.uid != attempt.uid || record.attempt.number < attempt.number
        });
    }

    /// Forgets a call that has ended, or was for an earlier request of this name.
    pub fn forget_unless_in_flight(&self, request: &Request) {
        let meta = &request.metadata;
        self.forget_if(&meta.key(), |record| {
            record.attempt.uid != meta.uid || record.call != Call::InFlight
        });
    }

    fn forget_if(&self, request: &Name, is_over: impl FnOnce(&Record) -> bool) {
        let mut records = self.0.lock();
        if records.get(request).is_some_and(is_over) {
            records.remove(request);
        }
    }

    /// The requests that made the item with this ID.
    pub fn makers(&self, item: &str) -> Vec<Name> {
        let records = self.0.lock();
        let from = records.made.range((item.to_owned(), Name::new("", ""))..);
        from.take_while(|(made, _)| made == item).map(|(_, request)| request.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_leads_to_its_request_for_as_long_as_that_is_remembered() {
        let calls = Calls::default();
        let [a, b] = ["a", "b"].map(|name| Name::new("ns", name));
        let made = |request: &Name, item: &str| {
            let attempt = Attempt { request: request.clone(), uid: "uid".into(), number: 1 };
            calls.settle(attempt, Call::Made(item.into()));
        };
        made(&a, "item-1");
        made(&b, "item-10");
        assert_eq!(calls.makers("item-1"), std::slice::from_ref(&a));
        made(&a, "item-2");
        calls.forget(&b);
        assert_eq!(["item-1", "item-10", "item-2"].map(|item| calls.makers(item).len()), [0, 0, 1]);
    }
}
