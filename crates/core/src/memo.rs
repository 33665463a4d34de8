//! Work on a context's first messages that need not be done again while they stay as they are.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A value, and how many messages it was made from. Losing it costs time and changes no result.
pub(crate) struct Memo<T>(Mutex<Option<(usize, T)>>);

impl<T> Memo<T> {
    pub(crate) fn take(&self) -> Option<(usize, T)> {
        self.slot().take()
    }

    pub(crate) fn keep(&self, messages: usize, value: T) {
        *self.slot() = Some((messages, value));
    }

    /// Forgets the value if the message at `place`, or a later one, went into it.
    pub(crate) fn forget_from(&self, place: usize) {
        self.slot().take_if(|(messages, _)| *messages > place);
    }

    fn slot(&self) -> MutexGuard<'_, Option<(usize, T)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// A copy starts empty.
impl<T> Clone for Memo<T> {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl<T> fmt::Debug for Memo<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Memo")
    }
}
