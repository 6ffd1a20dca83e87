//! Reads a step's facts live, so that all of them are as fresh as they can be at once.

use std::time::Duration;

use api_client::{Cluster, Item};
use api_types::{Name, Result};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::{Stop, scans::Scans};
use crate::Fact;

/// How long one of a step's facts may wait for the others before it is read again.
const FRESH: Duration = Duration::from_millis(500);
/// Each takes a connection.
pub(super) const READS_AT_ONCE: usize = 32;
/// A step with this many long lists is worth holding back, so that others can share them.
const SCAN_FROM: usize = 10;

/// Gives the connection to the cluster that a fact names.
pub(super) type Clusters<'a> = &'a (dyn Fn(&Option<Name>) -> Result<Cluster> + Sync);

pub(super) async fn verify(
    facts: &[Fact],
    cluster: Clusters<'_>,
    scans: &Scans,
) -> Result<(), Stop> {
    let check =
        |place: usize| async move { check(&cluster(&facts[place].cluster)?, &facts[place]).await };
    let (lists, rest): (Vec<_>, Vec<_>) =
        (0..facts.len()).partition(|place| facts[*place].is_by_page());
    // Long lists first, so that the other answers do not grow old waiting for them.
    if lists.len() >= SCAN_FROM {
        scans.verify(lists.iter().map(|place| facts[*place].clone()).collect(), cluster).await?;
    } else {
        round(lists.into_iter(), &check).await?;
    }
    together(rest.len(), &|place| check(rest[place])).await
}

/// Makes all the checks, and once more those that passed long before the last.
///
/// Reads that are slow each time cannot all end together. So an answer may also be older by twice
/// the time that another has needed in both rounds. A read that is slow only once earns nothing.
async fn together<F>(count: usize, check: &(impl Fn(usize) -> F + Sync)) -> Result<(), Stop>
where
    F: Future<Output = Result<(), Stop>> + Send,
{
    let began = Instant::now();
    let mut answers = round(0..count, check).await?;
    let again = Instant::now();
    let old: Vec<_> = (0..count).filter(|place| again - answers[*place] > FRESH).collect();
    let mut steady = Duration::ZERO;
    for (place, at) in old.iter().zip(round(old.iter().copied(), check).await?) {
        steady = steady.max((answers[*place] - began).min(at - again));
        answers[*place] = at;
    }
    match answers.iter().any(|at| at.elapsed() > FRESH + 2 * steady) {
        true => Err(Stop::Stale("the reads before the write ended too far apart".into())),
        false => Ok(()),
    }
}

/// When each check passed.
async fn round<F>(
    places: impl Iterator<Item = usize>,
    check: &(impl Fn(usize) -> F + Sync),
) -> Result<Vec<Instant>, Stop>
where
    F: Future<Output = Result<(), Stop>> + Send,
{
    let timed = |(order, place)| {
        async move { check(place).await.map(|()| (order, Instant::now())) }.boxed()
    };
    let checks: Vec<_> = places.enumerate().map(timed).collect();
    let mut answers: Vec<_> =
        stream::iter(checks).buffer_unordered(READS_AT_ONCE).try_collect().await?;
    answers.sort_unstable();
    Ok(answers.into_iter().map(|(_, at)| at).collect())
}

async fn check(cluster: &Cluster, fact: &Fact) -> Result<(), Stop> {
    cluster.ensure_exhaustive(&fact.query).await?;
    if !fact.is_by_page() {
        return judge(fact, &cluster.read(&fact.query).await?);
    }
    let mut pages = cluster.pages(&fact.query);
    while let Some(page) = pages.next().await? {
        judge(fact, &page.items)?;
    }
    Ok(())
}

pub(super) fn judge(fact: &Fact, found: &[Item]) -> Result<(), Stop> {
    match fact.holds(found).map_err(|error| error.context(&fact.query))? {
        true => Ok(()),
        false => Err(Stop::Stale(format!("it is no longer true that {fact}"))),
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::*;

    /// Each fact takes these milliseconds the first and the second time. Gives the number of reads,
    /// if the step may go ahead.
    async fn reads(delays: &[[u64; 2]]) -> Option<usize> {
        let counts = Mutex::new(vec![0; delays.len()]);
        let check = |place: usize| {
            let mut counts = counts.lock();
            counts[place] += 1;
            tokio::time::sleep(Duration::from_millis(delays[place][counts[place] - 1])).map(Ok)
        };
        together(delays.len(), &check).await.ok().map(|()| counts.lock().iter().sum())
    }

    #[tokio::test(start_paused = true)]
    async fn facts_that_are_steadily_slow_are_accepted() {
        assert_eq!(reads(&[[5, 5], [400, 400]]).await, Some(2));
        assert_eq!(reads(&[[5, 5], [705, 705]]).await, Some(3));
        assert_eq!(reads(&[[5, 5], [700, 800], [1400, 1400]]).await, Some(5));
        assert!(reads(&[[100, 110]; 1000]).await.is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn a_read_that_is_slow_once_does_not_let_another_grow_old() {
        assert_eq!(reads(&[[5, 9000], [9000, 5]]).await, None);
    }
}
