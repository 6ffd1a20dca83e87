//! What became of each of a request's attempts. It is kept in a condition of the request, so that
//! it is written together with the rest of the status, and outlasts our process and vCenter's tasks.

use std::{collections::BTreeMap, fmt, ops::RangeInclusive};

use api_types::Condition;

use crate::api::RequestStatus;

/// The condition's type. Its message is like `attempt 1 refused, attempt 2 failed`.
pub const CONDITION: &str = "kinship.dev/Attempts";

/// Of older attempts, only the number of failures is kept.
const RECENT: i64 = 20;
const EARLIER: &str = "earlier failures: ";

/// How an attempt ended, if not in a whole item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum End {
    /// vCenter did not start it, for a cause that can be mended.
    Refused,
    /// vCenter turned down what it asks for, and it made nothing.
    Rejected,
    /// It started and failed, and no item of it is left.
    Failed,
    /// It started and failed, and the item that is there may be its own.
    HalfMade,
    /// Nothing was heard of it, and it may yet turn up.
    Lost,
}

impl End {
    const ALL: [Self; 5] =
        [Self::Refused, Self::Rejected, Self::Failed, Self::HalfMade, Self::Lost];

    fn name(self) -> &'static str {
        match self {
            Self::Refused => "refused",
            Self::Rejected => "rejected",
            Self::Failed => "failed",
            Self::HalfMade => "half-made",
            Self::Lost => "lost",
        }
    }

    /// Whether it counts against `backoffLimit`. No later news changes that.
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Refused | Self::Lost)
    }

    /// Of an attempt whose work has failed with this error.
    pub fn of_failure(error: &vsphere::Error) -> Self {
        match error {
            vsphere::Error::AlreadyExists(_) => Self::Rejected,
            _ => Self::Failed,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct History {
    latest: i64,
    earlier_failures: i64,
    /// Every recent attempt but the latest has an end.
    ends: BTreeMap<i64, End>,
}

impl History {
    /// An earlier attempt that is not on record, as VM Operator's are not, is lost until vCenter
    /// tells more.
    pub fn of(status: &RequestStatus) -> Self {
        let mut history =
            Self { latest: status.attempts, earlier_failures: 0, ends: BTreeMap::new() };
        let recent = history.recent();
        history.ends.extend((*recent.start()..history.latest).map(|number| (number, End::Lost)));
        let record = Condition::find(&status.conditions, CONDITION).map_or("", |it| &it.message);
        for entry in record.split(", ") {
            let earlier = match parse(entry) {
                Some((number, end)) if recent.contains(&number) => {
                    history.ends.insert(number, end);
                    0
                }
                Some((number, end)) => i64::from(end.is_failure() && number < history.latest),
                None => entry.strip_prefix(EARLIER).and_then(|n| n.parse().ok()).unwrap_or(0),
            };
            history.earlier_failures = history.earlier_failures.saturating_add(earlier);
        }
        history
    }

    fn recent(&self) -> RangeInclusive<i64> {
        self.latest.saturating_sub(RECENT - 1).max(1).min(self.latest)..=self.latest
    }

    /// `None` while the latest attempt is open.
    pub fn latest(&self) -> Option<End> {
        self.ends.get(&self.latest).copied()
    }

    pub fn has(&self, end: End) -> bool {
        self.ends.values().any(|it| *it == end)
    }

    pub fn failures(&self) -> i64 {
        let recent = self.ends.values().map(|end| i64::from(end.is_failure()));
        recent.fold(self.earlier_failures, i64::saturating_add)
    }

    /// The earlier attempts whose task may yet show, the newest first.
    pub fn unsettled(&self) -> impl Iterator<Item = i64> {
        let earlier = self.ends.range(..self.latest).rev();
        earlier.filter(|(_, end)| !end.is_failure()).map(|(number, _)| *number)
    }

    /// Takes in news of an attempt. A failure that is on record stands.
    pub fn learn(&mut self, attempt: i64, end: End) {
        if !self.ends.get(&attempt).is_some_and(|known| known.is_failure()) {
            self.ends.insert(attempt, end);
        }
    }

    /// Notes that the library has been seen without an item of ours.
    pub fn clear_item(&mut self) {
        self.ends
            .values_mut()
            .filter(|end| **end == End::HalfMade)
            .for_each(|end| *end = End::Failed);
    }
}

fn parse(entry: &str) -> Option<(i64, End)> {
    let (number, name) = entry.strip_prefix("attempt ")?.split_once(' ')?;
    Some((number.parse().ok()?, End::ALL.into_iter().find(|end| end.name() == name)?))
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let earlier =
            (self.earlier_failures > 0).then(|| format!("{EARLIER}{}", self.earlier_failures));
        let ends = self.ends.iter().map(|(number, end)| format!("attempt {number} {}", end.name()));
        f.write_str(&Vec::from_iter(earlier.into_iter().chain(ends)).join(", "))
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn read(attempts: i64, record: &str) -> History {
        let mut status = RequestStatus { attempts, ..RequestStatus::default() };
        Condition::set(
            &mut status.conditions,
            CONDITION,
            true,
            "Ended",
            record,
            Timestamp::UNIX_EPOCH,
        );
        History::of(&status)
    }

    #[test]
    fn the_record_stays_short_and_forgets_no_failure() {
        let mut record = String::new();
        for attempt in 1..=500 {
            let mut history = read(attempt, &record);
            assert_eq!(history.latest(), None);
            history.learn(attempt, End::ALL[attempt as usize % 5]);
            record = history.to_string();
            assert_eq!(read(attempt, &record), history);
        }
        assert_eq!(read(500, &record).failures(), 300);
        assert!(record.len() < 500, "{record}");
    }

    #[test]
    fn attempts_without_a_record_are_lost_and_no_count_is_too_odd() {
        assert_eq!(
            read(3, "attempt 2 failed, junk, attempt 9 failed").to_string(),
            "attempt 1 lost, attempt 2 failed"
        );
        let counts =
            [i64::MIN, -1, 0, 1, i64::MAX].map(|attempts| read(attempts, "").unsettled().count());
        assert_eq!(counts, [0, 0, 0, 0, 19]);
    }
}
