//! The embedded model of Windlass.
