//! A map for what only some objects have.

use crate::graph::Id;

/// It finds a value with no hashing, as every run asks several of these about every object.
pub(super) struct Sparse<T> {
    /// One more than each object's place among the values, or zero. It ends at the last that has one.
    places: Vec<u32>,
    values: Vec<(Id, T)>,
}

impl<T> Default for Sparse<T> {
    fn default() -> Self {
        Self { places: Vec::new(), values: Vec::new() }
    }
}

impl<T> Sparse<T> {
    fn place(&self, id: Id) -> Option<usize> {
        Some(self.places.get(id as usize)?.checked_sub(1)? as usize)
    }

    pub(super) fn has(&self, id: Id) -> bool {
        self.place(id).is_some()
    }

    pub(super) fn get(&self, id: Id) -> Option<&T> {
        Some(&self.values[self.place(id)?].1)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Id, &T)> {
        self.values.iter().map(|(id, value)| (*id, value))
    }
}

impl<T: Default> Sparse<T> {
    /// The object's value, which is the default if it had none.
    pub(super) fn entry(&mut self, id: Id) -> &mut T {
        let place = self.place(id).unwrap_or_else(|| {
            self.values.push((id, T::default()));
            self.places.resize(self.places.len().max(id as usize + 1), 0);
            self.places[id as usize] = self.values.len() as u32;
            self.values.len() - 1
        });
        &mut self.values[place].1
    }
}

impl<T> Sparse<Vec<T>> {
    pub(super) fn list(&self, id: Id) -> &[T] {
        self.get(id).map_or(&[], Vec::as_slice)
    }
}

impl FromIterator<Id> for Sparse<()> {
    fn from_iter<I: IntoIterator<Item = Id>>(ids: I) -> Self {
        let mut set = Self::default();
        ids.into_iter().for_each(|id| *set.entry(id) = ());
        set
    }
}
