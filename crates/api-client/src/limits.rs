//! How much one API server may send us. Past a limit that one read fails, and nothing else does.

use api_types::{Category, Error, Result};

const MIB: usize = 1 << 20;

/// Of the body of an error. The rest of a longer one is not read, and its status stands for it.
pub(super) const REFUSAL: usize = MIB;

#[derive(Debug, PartialEq, Eq)]
pub struct Limits {
    /// The bytes of one reply. A page that is larger is asked for again with fewer objects.
    pub reply: usize,
    /// The bytes of one event of a watch. The API server stores no object over 3 MiB, but JSON can
    /// spell a byte with several.
    pub object: usize,
    /// The objects of one list or cache.
    pub objects: usize,
    /// The bytes, as they were sent, of the objects that one read or cache keeps.
    pub held: usize,
}

impl Limits {
    /// For the cluster that the process works for.
    pub const OWN: Self =
        Self { reply: 48 * MIB, object: 16 * MIB, objects: 5_000_000, held: usize::MAX };

    /// For one of many clusters that others run, of which we read the metadata of a few objects.
    pub const TENANT: Self =
        Self { reply: 4 * MIB, object: 4 * MIB, objects: 5_000, held: 16 * MIB };

    pub(super) fn check_count(&self, objects: usize) -> Result<()> {
        match objects > self.objects {
            true => Err(Error::new(
                Category::TooLarge,
                format!("there are more objects than the limit of {}", self.objects),
            )),
            false => Ok(()),
        }
    }

    pub(super) fn check_held(&self, objects: usize, bytes: usize) -> Result<()> {
        self.check_count(objects)?;
        check_size("the sum of the objects", bytes, self.held)
    }
}

pub(super) fn check_size(what: &str, bytes: usize, limit: usize) -> Result<()> {
    match bytes > limit {
        true => Err(Error::new(
            Category::TooLarge,
            format!("{what} is larger than the limit of {} MiB", limit / MIB),
        )),
        false => Ok(()),
    }
}
