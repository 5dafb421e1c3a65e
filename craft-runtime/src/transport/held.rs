use rustc_hash::FxHashMap;

use super::Receipt;

/// What a feed remembers of each delivery that it holds.
pub(super) struct Held<T> {
    pub entries: FxHashMap<Receipt, T>,
    issued: u64,
}

impl<T> Default for Held<T> {
    fn default() -> Self {
        Self { entries: FxHashMap::default(), issued: 0 }
    }
}

impl<T> Held<T> {
    pub fn hold(&mut self, entry: T) -> Receipt {
        self.issued += 1;
        self.entries.insert(Receipt(self.issued), entry);
        Receipt(self.issued)
    }
}
