//! What vCenter has said about one hardware version, in the cluster's terms.

use std::collections::BTreeMap;

use vsphere::ConfigOption;

use crate::{api::Summary, entry::Entry, fields, guest_name};

/// The default is the answer "no config option at all".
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

impl Answer {
    /// Where IDs share a name, prefers the one that the guest was made for: `spec.id` is immutable.
    pub fn offer(&self, name: &str, id: Option<&str>) -> Option<&Offer> {
        let offers = self.offers.get(name)?;
        offers.iter().find(|offer| Some(&*offer.id) == id).or(offers.first())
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
            guest_ids: option.guests.iter().map(|guest| guest.id.clone()).collect(),
            default_guest: option.default_guest,
            supported_monitor_types: option.monitor_types,
            supported_ovf_environment_transports: option.ovf_environment_transports,
            supported_ovf_install_transports: option.ovf_install_transports,
        };
        Self { found: true, summary, offers }
    }
}
