//! What vCenter has said about one hardware version, in the cluster's terms.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use vsphere::ConfigOption;

use crate::{api::Summary, entry::Entry, fields, guest_name};

/// What the clusters that own a hardware version say about it. A guest counts if any reports it.
#[derive(Debug, Clone, Default)]
pub struct Answers {
    /// In the order of the clusters' IDs. The first that reports a guest describes it.
    pub given: Vec<Arc<Answer>>,
    /// The reason and the message for each owner that gave no answer.
    pub failures: Vec<(&'static str, String)>,
    /// Whether each cluster, asked again after `--grace`, has left out what it leaves out now.
    pub is_confirmed: bool,
}

/// One cluster's answer. The default is "no config option at all".
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub found: bool,
    pub summary: Summary,
    /// By guest name. Where IDs share a name, they are in order.
    pub offers: BTreeMap<String, Vec<Offer>>,
}

/// One guest OS, as one hardware version describes it.
#[derive(Debug, PartialEq, Eq)]
pub struct Offer {
    pub id: String,
    pub full_name: String,
    pub family: String,
    pub entry: Entry,
}

impl Answers {
    pub fn is_found(&self) -> bool {
        self.given.iter().any(|answer| answer.found)
    }

    /// The names of the guests, some of them more than once.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.given.iter().flat_map(|answer| answer.offers.keys())
    }

    /// Where IDs share a name, prefers the one that the guest was made for: `spec.id` is immutable.
    pub fn offer(&self, name: &str, id: Option<&str>) -> Option<&Offer> {
        let offers = || self.given.iter().filter_map(|answer| answer.offers.get(name)).flatten();
        offers().find(|offer| Some(&*offer.id) == id).or(offers().next())
    }

    /// The summary of the first cluster that has guests, followed by the IDs that only the other
    /// clusters or `kept` have. The index of the default guest therefore stays true.
    pub fn summary(&self, kept: &[String]) -> Summary {
        let first = self.given.iter().min_by_key(|it| (it.offers.is_empty(), !it.found));
        let mut summary = first.map(|answer| answer.summary.clone()).unwrap_or_default();
        let ids = summary.guest_ids.get_or_insert_default();
        let mut seen = BTreeSet::from_iter(ids.clone());
        let others = self.given.iter().flat_map(|it| it.summary.guest_ids.iter().flatten());
        ids.extend(others.chain(kept).filter(|&id| seen.insert(id.clone())).cloned());
        summary
    }
}

impl From<ConfigOption> for Answer {
    fn from(option: ConfigOption) -> Self {
        let mut offers = BTreeMap::<String, Vec<Offer>>::new();
        for guest in &option.guests {
            let Some(name) = guest_name(&guest.id) else { continue };
            // A guest's status needs a full name.
            let full_name = if guest.full_name.is_empty() { &guest.id } else { &guest.full_name };
            let namesakes = offers.entry(name).or_insert_with(|| Vec::with_capacity(1));
            namesakes.push(Offer {
                id: guest.id.clone(),
                full_name: full_name.clone(),
                family: fields::family(&guest.family).into(),
                entry: Entry::of(&guest.fields),
            });
            namesakes.sort_by(|a, b| a.id.cmp(&b.id));
        }
        let summary = Summary {
            description: option.description,
            guest_ids: Some(option.guests.iter().map(|guest| guest.id.clone()).collect()),
            default_guest: option.default_guest,
            supported_monitor_types: option.monitor_types,
            supported_ovf_environment_transports: option.ovf_environment_transports,
            supported_ovf_install_transports: option.ovf_install_transports,
        };
        Self { found: true, summary, offers }
    }
}
