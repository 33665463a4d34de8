//! The Windlass loop, its journal, and the traits that plug into it.
