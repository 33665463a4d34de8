//! Holds dependencies until the crates that use them arrive.
