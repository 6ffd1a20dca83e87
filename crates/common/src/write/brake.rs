//! Safety rule 9: at most so many deletes in any ten minutes, shared among the tenants.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

use crate::metrics::SHARED;

const WINDOW: Duration = Duration::from_secs(600);
/// Deletes that are this close together are counted as of the last of them.
const BATCH: Duration = Duration::from_secs(10);
/// A longer record leaves out the tenants' names, so that it fits into an annotation.
const LONGEST_RECORD: usize = 32 << 10;

type ByTenant = BTreeMap<String, usize>;

#[derive(Debug)]
pub struct Brake {
    limit: usize,
    state: Mutex<Deletes>,
    /// Under leader election, the number of the last ticket that the Lease is known to count.
    stored: Option<watch::Sender<u64>>,
    has_news: Notify,
}

#[derive(Debug, Default)]
struct Deletes {
    sent: VecDeque<Batch>,
    under_way: ByTenant,
    tickets: u64,
}

#[derive(Debug)]
struct Batch {
    first: Instant,
    last: Instant,
    entry: Entry,
}

/// One item of the record that the Lease holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Entry {
    at: Timestamp,
    deletes: ByTenant,
}

/// Why a delete has to wait, and for how long.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Braked {
    pub delay: Duration,
    /// Whether there is room left, which is kept for other tenants.
    pub is_share: bool,
}

/// Room for one delete. It is given back unless it is spent.
pub struct Ticket<'a> {
    brake: &'a Brake,
    tenant: &'a str,
    number: u64,
}

impl Brake {
    /// With `is_stored`, a delete waits until [`Brake::mark_stored`] covers it.
    pub fn new(limit: usize, is_stored: bool) -> Self {
        let stored = is_stored.then(watch::Sender::default);
        Self { limit, state: Mutex::default(), stored, has_news: Notify::new() }
    }

    /// A tenant may have its equal share of the limit, and beyond that as much as it leaves unused
    /// for the others. `tenants` counts them, and is called only where the number matters.
    pub fn admit<'a>(
        &'a self,
        tenant: &'a str,
        tenants: impl FnOnce() -> usize,
    ) -> Result<Ticket<'a>, Braked> {
        let mut state = self.state.lock();
        state.expire();
        let own: usize = state.counts().filter_map(|counts| counts.get(tenant)).sum();
        let free = self.limit.saturating_sub(total(state.counts()));
        if free > 0 && (own < free || own < self.limit / tenants().max(1)) {
            *state.under_way.entry(tenant.into()).or_default() += 1;
            state.tickets += 1;
            return Ok(Ticket { brake: self, tenant, number: state.tickets });
        }
        SHARED.braked.inc();
        let delay = match state.sent.front() {
            _ if !state.under_way.is_empty() => Duration::from_secs(1),
            oldest => WINDOW.saturating_sub(oldest.map(|it| it.last.elapsed()).unwrap_or_default()),
        };
        Err(Braked { delay, is_share: free > 0 })
    }

    /// The deletes that count now, as text for the Lease, and the number of the last ticket in it.
    pub fn record(&self) -> (Option<String>, u64) {
        let mut state = self.state.lock();
        state.expire();
        let mut entries = Vec::from_iter(state.sent.iter().map(|batch| batch.entry.clone()));
        if !state.under_way.is_empty() {
            entries.push(Entry { at: Timestamp::now(), deletes: state.under_way.clone() });
        }
        let mut text = serde_json::json!(entries).to_string();
        if text.len() > LONGEST_RECORD {
            for Entry { deletes, .. } in &mut entries {
                *deletes = [(String::new(), deletes.values().sum())].into();
            }
            text = serde_json::json!(entries).to_string();
        }
        ((!entries.is_empty()).then_some(text), state.tickets)
    }

    pub fn mark_stored(&self, ticket: u64) {
        self.stored.iter().for_each(|stored| _ = stored.send_replace(ticket));
    }

    /// Resolves once a delete waits for the record to be stored.
    pub async fn news(&self) {
        self.has_news.notified().await;
    }

    /// Takes over an earlier leader's record, unless this process knows of more deletes. A time in
    /// the future counts as now, so a wrong clock cannot hold deletes up for longer than the window.
    pub fn take_over(&self, record: &str) -> serde_json::Result<()> {
        let (now, clock) = (Instant::now(), Timestamp::now());
        let mut entries: Vec<Entry> = serde_json::from_str(record)?;
        entries.sort_by_key(|entry| entry.at);
        let batch = |Entry { at, mut deletes }| {
            let age = Duration::try_from(clock.duration_since(at)).unwrap_or_default();
            let last = now.checked_sub(age).unwrap_or(now);
            deletes.values_mut().for_each(|count| *count = (*count).min(u32::MAX as usize));
            let entry = Entry { at: at.min(clock), deletes };
            (age < WINDOW).then_some(Batch { first: last, last, entry })
        };
        let theirs =
            Deletes { sent: entries.into_iter().filter_map(batch).collect(), ..Deletes::default() };
        let mut state = self.state.lock();
        state.expire();
        if total(theirs.counts()) > total(state.counts()) {
            state.sent = theirs.sent;
        }
        Ok(())
    }
}

impl Deletes {
    fn expire(&mut self) {
        while self.sent.pop_front_if(|batch| batch.last.elapsed() >= WINDOW).is_some() {}
    }

    fn counts(&self) -> impl Iterator<Item = &ByTenant> {
        self.sent.iter().map(|batch| &batch.entry.deletes).chain([&self.under_way])
    }
}

fn total<'a>(counts: impl Iterator<Item = &'a ByTenant>) -> usize {
    counts.flat_map(BTreeMap::values).sum()
}

impl Ticket<'_> {
    /// Waits until the Lease counts this delete, so that a crash cannot make it free.
    pub async fn stored(&self) {
        let Some(stored) = &self.brake.stored else { return };
        if *stored.borrow() < self.number {
            self.brake.has_news.notify_one();
            let _ = stored.subscribe().wait_for(|stored| *stored >= self.number).await;
        }
    }

    pub fn spend(self) {
        let (sent, now) = (&mut self.brake.state.lock().sent, Instant::now());
        let open = sent.pop_back_if(|batch| now - batch.first < BATCH);
        let (first, mut deletes) =
            open.map_or((now, ByTenant::new()), |it| (it.first, it.entry.deletes));
        *deletes.entry(self.tenant.into()).or_default() += 1;
        sent.push_back(Batch { first, last: now, entry: Entry { at: Timestamp::now(), deletes } });
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let under_way = &mut self.brake.state.lock().under_way;
        match under_way.get_mut(self.tenant) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(under_way.remove(self.tenant)),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::json;

    use super::*;

    /// How many deletes the tenant gets before it is braked.
    fn exhaust(brake: &Brake, tenant: &str, tenants: usize) -> usize {
        std::iter::from_fn(|| brake.admit(tenant, || tenants).ok().map(Ticket::spend)).count()
    }

    #[tokio::test(start_paused = true)]
    async fn it_counts_deletes_sent_or_under_way_for_ten_minutes() {
        let brake = Brake::new(2, false);
        let admit = || brake.admit("a", || 1);
        admit().unwrap().spend();
        let under_way = admit().unwrap();
        assert!(admit().is_err());
        drop(under_way);
        tokio::time::advance(Duration::from_secs(100)).await;
        admit().unwrap().spend();
        assert_eq!(admit().err().unwrap().delay, Duration::from_secs(500));
        tokio::time::advance(Duration::from_secs(500)).await;
        assert!(admit().is_ok());
        assert_eq!(exhaust(&Brake::new(0, false), "a", 1), 0);
    }

    #[test]
    fn a_busy_tenant_leaves_room_for_the_others() {
        let shares = |limit, tenants| {
            let brake = Brake::new(limit, false);
            ["a", "b", "c"].map(|tenant| exhaust(&brake, tenant, tenants))
        };
        assert_eq!(shares(50, 1), [50, 0, 0]);
        assert_eq!(shares(50, 2), [25, 25, 0]);
        assert_eq!(shares(50, 3), [25, 16, 9]);
        assert_eq!(shares(50, 500), [25, 13, 6]);
        assert_eq!(shares(1, 500), [1, 0, 0]);
    }

    #[test]
    fn a_delete_waits_for_its_record_and_the_next_leader_counts_it() {
        let first = Brake::new(4, true);
        first.admit("a", || 2).unwrap().spend();
        let ticket = first.admit("a", || 2).unwrap();
        assert!(ticket.stored().now_or_never().is_none());
        let (record, number) = first.record();
        first.mark_stored(number);
        assert!(ticket.stored().now_or_never().is_some());

        let second = Brake::new(4, true);
        second.take_over(&record.unwrap()).unwrap();
        assert_eq!(["a", "b"].map(|tenant| exhaust(&second, tenant, 2)), [0, 2]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_record_holds_for_ten_minutes_at_most() {
        let (brake, now) = (Brake::new(5, true), Timestamp::now());
        let entry = |at: Timestamp| json!({"at": at, "deletes": {"a": 2}});
        let record = json!([entry(now + WINDOW * 100), entry(now - WINDOW)]);
        brake.take_over(&record.to_string()).unwrap();
        assert_eq!(exhaust(&brake, "a", 1), 3);
        tokio::time::advance(WINDOW).await;
        assert_eq!(brake.record().0, None);
    }

    #[test]
    fn the_record_of_very_many_tenants_still_fits_and_counts() {
        let (first, second) = (Brake::new(1001, true), Brake::new(1001, true));
        (0..1000).for_each(|it| first.admit(&format!("{it:060}"), || 1).unwrap().spend());
        let record = first.record().0.unwrap();
        assert!(record.len() < LONGEST_RECORD);
        second.take_over(&record).unwrap();
        assert_eq!(exhaust(&second, "a", 1), 1);
    }
}
