//! Finds *twins*: HostedClusters whose kubeconfigs lead to the same guest, as those of a
//! HostedCluster and of its trial restore do.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use api_types::Name;
use parking_lot::Mutex;

/// Something that only one guest has.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Sign {
    /// Where its API server is.
    Address(String),
    /// The UID of one of its copies, which is the same by whichever address it is read.
    Copy(String),
}

pub struct Twins {
    state: Mutex<State>,
    /// Is told of each HostedCluster that has gained or lost a twin.
    changed: Box<dyn Fn(&Name) + Send + Sync>,
}

#[derive(Default)]
struct State {
    holders: HashMap<Sign, Vec<Name>>,
    /// How many signs each HostedCluster shares with each of its twins.
    shared: HashMap<Name, BTreeMap<Name, isize>>,
}

/// Says that a HostedCluster's guest has a sign, until it is dropped.
pub struct Sighting {
    twins: Arc<Twins>,
    cluster: Name,
    sign: Sign,
}

impl Twins {
    pub fn new(changed: impl Fn(&Name) + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { state: Mutex::default(), changed: Box::new(changed) })
    }

    pub fn of(&self, cluster: &Name) -> Vec<Name> {
        self.state
            .lock()
            .shared
            .get(cluster)
            .into_iter()
            .flat_map(BTreeMap::keys)
            .cloned()
            .collect()
    }

    pub fn sight(self: &Arc<Self>, cluster: &Name, sign: Sign) -> Sighting {
        let mut state = self.state.lock();
        self.count(&mut state, cluster, &sign, 1);
        let holders = state.holders.entry(sign.clone()).or_insert_with(|| Vec::with_capacity(1));
        holders.push(cluster.clone());
        Sighting { twins: self.clone(), cluster: cluster.clone(), sign }
    }

    /// Changes the number of signs that `cluster` shares with each other holder of this one.
    fn count(&self, State { holders, shared }: &mut State, cluster: &Name, sign: &Sign, by: isize) {
        let others = holders.get(sign).into_iter().flatten().filter(|other| *other != cluster);
        for (one, other) in others.flat_map(|other| [(cluster, other), (other, cluster)]) {
            let twins = shared.entry(one.clone()).or_default();
            let before = twins.remove(other).unwrap_or_default();
            if before + by > 0 {
                twins.insert(other.clone(), before + by);
            } else if twins.is_empty() {
                shared.remove(one);
            }
            if before == 0 || before + by == 0 {
                (self.changed)(one);
            }
        }
    }
}

impl Drop for Sighting {
    fn drop(&mut self) {
        let Self { twins, cluster, sign } = self;
        let mut state = twins.state.lock();
        if let Some(holders) = state.holders.get_mut(sign)
            && let Some(place) = holders.iter().position(|holder| holder == cluster)
        {
            holders.swap_remove(place);
            if holders.is_empty() {
                state.holders.remove(sign);
            }
        }
        twins.count(&mut state, cluster, sign, -1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_clusters_are_twins_while_they_share_any_sign() {
        let told = Arc::new(Mutex::new(0));
        let counter = told.clone();
        let twins = Twins::new(move |_| *counter.lock() += 1);
        let [a, b, c] = ["a", "b", "c"].map(|name| Name::new("ns", name));
        let (address, copy) = (|| Sign::Address("x".into()), || Sign::Copy("x".into()));
        let own = [address(), address(), copy()].map(|sign| twins.sight(&a, sign));
        let apart = twins.sight(&c, Sign::Address("y".into()));
        assert_eq!((twins.of(&a), *told.lock()), (vec![], 0));

        let [by_address, by_copy] = [address(), copy()].map(|sign| twins.sight(&b, sign));
        drop(by_address);
        assert_eq!([&a, &b, &c].map(|it| twins.of(it)), [vec![b.clone()], vec![a.clone()], vec![]]);
        drop(by_copy);
        assert_eq!((twins.of(&a), twins.of(&b), *told.lock()), (vec![], vec![], 4));

        drop((own, apart));
        let state = twins.state.lock();
        assert!(state.holders.is_empty() && state.shared.is_empty());
    }
}
