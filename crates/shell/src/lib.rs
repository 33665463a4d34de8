//! The shell tool of Windlass, its sandbox and its permission rules.
